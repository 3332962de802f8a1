//! Whether the machine has the descriptors and the space that the settings need.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rosetta_protocol::ledger::estimated_bytes;
use rosetta_protocol::options::{Options, StoreType, TokenWorkload};
use sqlite_strategies::Maintenance;

use crate::store::{self, Contents};

/// These descriptors are kept for standard streams, listeners, the runtimes and the admin port's
/// clients.
const OTHER_DESCRIPTORS: u64 = 96;
const MIN_CLIENTS: u64 = 256;
const MAX_CLIENTS: u64 = 16_384;
/// From this limit on, a strategy that closes idle databases leaves an eighth of it to clients.
const USUAL_LIMIT: u64 = 1024;

/// How many clients fit beside the databases, whose descriptors they must never take.
pub fn max_clients(options: &Options) -> Result<usize> {
    let connections = u64::from(options.strategy.max_connections(options.pool_size));
    let per_db = match options.store_type {
        StoreType::InMemory => 0,
        // The file and its WAL for each connection, and one shared index.
        StoreType::File if options.pragmas().is_wal() => 2 * connections + 1,
        // The file for each connection; the journal and the folder during a commit.
        StoreType::File => connections + 2,
    };
    let limits = options.limits();
    let maintenance = Maintenance::of(options.strategy, &limits);
    let dbs = limits.databases;
    let open = maintenance.max_open_databases;
    let reserved = u64::from(open) * per_db + OTHER_DESCRIPTORS;
    let limit = rosetta_protocol::os::raise_descriptor_limit();
    let reserved = match maintenance.fits_descriptor_limit {
        true => reserved.min(limit.max(USUAL_LIMIT) - (limit / 8).max(MIN_CLIENTS)),
        false => reserved,
    };
    let needed = reserved + MIN_CLIENTS;
    ensure!(
        limit >= needed,
        "{dbs} databases under {} need {needed} file descriptors, and the limit is {limit}: raise \
         it (ulimit -n {needed}), or lower --dbs or --pool-size",
        options.strategy
    );
    Ok((limit - reserved).min(MAX_CLIENTS) as usize)
}

/// How many databases are prepared at once: twice the cores, since much of the time goes to
/// waiting for fsync.
pub fn parallel_tasks() -> usize {
    2 * rosetta_protocol::os::cores()
}

/// Refuses a first fill that would not fit the folder or, without one, the memory.
pub fn check_space(
    folder: Option<&Path>,
    tokens: impl Iterator<Item = (TokenWorkload, Option<Contents>)>,
) -> Result<()> {
    let mut needed = 0;
    let mut journals = Vec::new();
    for (workload, contents) in tokens {
        let bytes = |blocks| estimated_bytes(blocks, workload.accounts);
        let goal = contents.map_or(workload.initial_blocks, |stored| stored.initial_blocks);
        let blocks = contents.map_or(0, |stored| stored.blocks);
        if goal > blocks {
            needed += bytes(goal) - bytes(blocks);
            journals.push(store::estimated_journal_bytes(goal - blocks, workload.accounts));
        }
    }
    journals.sort_unstable();
    let (free, place) = match folder {
        None => (
            rosetta_protocol::os::available_memory_bytes().unwrap_or(u64::MAX),
            "memory".to_owned(),
        ),
        Some(folder) => {
            needed += journals.iter().rev().take(parallel_tasks()).sum::<u64>();
            let place = folder.display().to_string();
            let volume = rustix::fs::statvfs(folder)
                .with_context(|| format!("cannot tell the free space of {place}"))?;
            (volume.f_bavail.saturating_mul(volume.f_frsize), place)
        }
    };
    let mb = |bytes: u64| bytes.div_ceil(1_000_000);
    ensure!(
        needed <= free,
        "the initial blocks need about {} MB, and {place} has {} MB free, which is {} MB short: \
         lower --dbs, --initial-blocks or --token-sizes, or use another --store-dir",
        mb(needed),
        mb(free),
        mb(needed - free)
    );
    Ok(())
}
