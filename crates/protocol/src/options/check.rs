//! Refuses flags that are each valid, but not together.

use std::collections::HashSet;

use super::flags::{MAX_ACCOUNTS, MAX_BLOCKS_PER_SEC};
use super::{MAX_DBS, Options, StoreType};
use crate::ledger::MAX_BLOCKS;

/// Each sync task keeps a 16-byte balance per account, so this limit takes 320 MB.
const MAX_BALANCES: u64 = 20_000_000;

impl Options {
    pub fn check(&self) -> Result<(), String> {
        self.check_tokens()?;
        self.check_workloads()?;
        self.check_faults()?;
        self.check_funds()?;
        if self.store_type == StoreType::InMemory && self.store_dir.is_some() {
            return Err("--store-type in-memory keeps nothing in --store-dir: drop one".to_owned());
        }
        if self.store_type == StoreType::InMemory && self.disk.is_modelled() {
            return Err("--store-type in-memory has no files for --disk: drop one".to_owned());
        }
        self.check_own_workload()?;
        self.check_pairing()
    }

    fn check_own_workload(&self) -> Result<(), String> {
        let is_own = self.own_workload().is_some();
        let refusals = [
            (
                is_own && self.store_type == StoreType::InMemory,
                "--sql and --recording copy database files: drop --store-type in-memory",
            ),
            (
                !is_own && self.chunks.repeats().is_some(),
                "--chunks divides the jobs of --sql or --recording: for sync, use --batch-size",
            ),
            (!is_own && self.jobs_apart, "--jobs-apart needs --sql or --recording"),
            (!is_own && self.setup_sql.is_some(), "--setup-sql needs --sql or --recording"),
            (self.recording.is_none() && self.speed != 1.0, "--speed needs --recording"),
            (self.recording.is_none() && self.awaits_outside, "--awaits-outside needs --recording"),
        ];
        let refusal = refusals.into_iter().find(|(applies, _)| *applies);
        refusal.map_or(Ok(()), |(_, reason)| Err(reason.to_owned()))
    }

    fn check_tokens(&self) -> Result<(), String> {
        let tokens = self.tokens();
        let mut seen = HashSet::new();
        if let Some(twice) = tokens.iter().find(|token| !seen.insert(token.canister_id)) {
            return Err(format!("--multi-tokens names {} twice", twice.canister_id));
        }
        let count = tokens.len();
        let sizes = self.token_sizes.len();
        if count > MAX_DBS as usize {
            return Err(format!("--multi-tokens takes at most {MAX_DBS} tokens"));
        }
        if sizes > count {
            return Err(format!(
                "--token-sizes has {sizes} sizes for {count} token(s): drop some, or raise --dbs"
            ));
        }
        match self.catching_up {
            Some(behind) if behind as usize > count => Err(format!(
                "--catching-up {behind} is more than the {count} token(s): lower it, or raise --dbs"
            )),
            Some(1..) if self.backlog == 0 => {
                Err("--catching-up needs a --backlog to catch up with".to_owned())
            }
            _ => Ok(()),
        }
    }

    fn check_workloads(&self) -> Result<(), String> {
        let workloads = self.workloads();
        for workload in &workloads {
            let size = workload.initial_blocks;
            if size + workload.backlog > MAX_BLOCKS {
                return Err(format!(
                    "--initial-blocks or --token-sizes, plus --backlog, must not pass {MAX_BLOCKS}"
                ));
            }
            let scaled = |flag, limit: f64| {
                format!("--token-sizes scales {flag} past {limit} for the size {size}: lower it")
            };
            if workload.accounts > MAX_ACCOUNTS {
                return Err(scaled("--accounts", MAX_ACCOUNTS.into()));
            }
            if workload.blocks_per_sec > MAX_BLOCKS_PER_SEC {
                return Err(scaled("--block-rate", MAX_BLOCKS_PER_SEC));
            }
        }
        if workloads.iter().map(|workload| u64::from(workload.accounts)).sum::<u64>() > MAX_BALANCES
        {
            return Err(format!(
                "the accounts of all tokens must not pass {MAX_BALANCES}: lower --dbs or --accounts"
            ));
        }
        Ok(())
    }

    /// Checks that the strategy can work with this store.
    fn check_pairing(&self) -> Result<(), String> {
        let strategy = self.strategy;
        let single = "use a strategy with one connection, such as --strategy tokio_rusqlite";
        let is_pooled = strategy.max_connections(2) > 1;
        if self.store_type == StoreType::InMemory && is_pooled {
            return Err(format!(
                "{strategy} opens several connections, and each would get an empty in-memory \
                 database of its own: {single}"
            ));
        }
        let is_exclusive = self.pragmas().get("locking_mode") == Some("exclusive");
        if is_exclusive && strategy.max_connections(self.pool_size) > 1 {
            return Err(format!(
                "{strategy} opens several connections, and under exclusive locking the first \
                 would lock the others out: {single}"
            ));
        }
        Ok(())
    }
}
