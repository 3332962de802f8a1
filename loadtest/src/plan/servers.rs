//! The servers that a sweep starts, as flags that `rosetta-mock` has been seen to accept.

use anyhow::{Result, anyhow, bail, ensure};
use rosetta_protocol::options::{Options, StoreType};

use super::settings::ServerFlags;
use super::{Subject, Sweeps, cross};
use crate::lists::distinct;
use crate::values::{self, clap_cause};

/// Server flags that the load test sets apart from its sweeps, each with what to do instead.
const RESERVED_FLAGS: [(&[&str], &str); 7] = [
    (&["--sql"], "use its own --sql"),
    (&["--recording"], "use its own --recording"),
    (&["--speed"], "use its own --speed"),
    (&["--strategy"], "use its own --strategies"),
    (&["--store-dir", "--multi-tokens-store-dir", "--rewind"], "choose the disk with TMPDIR"),
    (&["--host", "--port", "-p", "--port-file", "-P"], "drop it, or use --url"),
    (&["--admin-port", "--admin-port-file"], "drop it, or use --url"),
];
/// A result has a column for each of these. Any other sweep goes into `other_settings`.
const FLAGS_WITH_A_COLUMN: &str = "--pragmas --disk --start --dbs --write-delay --sync-interval \
                                   --workers --pool-size --split-without";

#[derive(Clone, Debug)]
pub struct ServerPlan {
    pub flags: Vec<String>,
    /// What the server will make of the flags.
    pub options: Options,
    /// The swept flags that have no column, such as `batch-size=500`.
    pub other_settings: String,
}

impl ServerPlan {
    pub(super) fn new(strategy: &str, swept: &[String], fixed: &[String]) -> Result<Self> {
        let flags = [&[format!("--strategy={strategy}")], swept, fixed].concat();
        let options = Options::from_flags(&flags)
            .map_err(|error| anyhow!("rosetta-mock would refuse: {}", clap_cause(&error)))?;
        let others = swept.iter().filter(|word| {
            FLAGS_WITH_A_COLUMN.split(' ').all(|flag| word.split('=').next() != Some(flag))
        });
        let others: Vec<_> = others.map(|word| word.trim_start_matches('-')).collect();
        Ok(Self { flags, options, other_settings: others.join(" ") })
    }

    pub fn has_files(&self) -> bool {
        self.options.store_type == StoreType::File
    }
}

/// Refuses a server flag of the user's that the load test sets too.
pub fn check_reserved(server: &ServerFlags, sweeps: &Sweeps) -> Result<()> {
    for (flags, remedy) in RESERVED_FLAGS {
        if let Some(flag) = flags.iter().find(|flag| server.passes(flag)) {
            bail!("the load test sets the server's {flag}: {remedy}");
        }
    }
    for sweep in sweeps.all().into_iter().filter(|sweep| !sweep.values.is_empty()) {
        let flag = sweep.server_flag;
        let own = sweep.name.replace('_', "-");
        ensure!(
            !server.passes(flag),
            "the load test sets the server's {flag}: use its own --{own}"
        );
    }
    Ok(())
}

/// Plans each shape of server under each strategy that can run it. `skipped` gets the reasons why
/// the others cannot.
pub fn sweep(
    server: &ServerFlags,
    subject: &Subject,
    skipped: &mut Vec<String>,
) -> Result<Vec<Vec<ServerPlan>>> {
    let mut sweeps = server.sweeps.clone();
    let mut fixed = server.server_flags.clone();
    if let Subject::Sql(file) = subject {
        ensure!(
            !file.jobs.is_empty() || sweeps.chunks.iter().all(|chunk| chunk.repeats().is_none()),
            "--chunks divides jobs, and the file has no [[job]]"
        );
        // Such a server has no sync.
        (sweeps.write_delays, sweeps.sync_interval) = Default::default();
        fixed.insert(0, format!("--sql={}", file.path.display()));
    }
    check_reserved(server, &sweeps)?;
    let mut shapes = vec![Vec::new()];
    for sweep in sweeps.all().into_iter().filter(|sweep| !sweep.values.is_empty()) {
        let flag = sweep.server_flag;
        let add = |(earlier, value)| [earlier, vec![format!("{flag}={value}")]].concat();
        shapes = cross(shapes, distinct(sweep.values))?.into_iter().map(add).collect();
    }
    let mut all = Vec::new();
    for swept in shapes {
        // `direct` pairs with every store, so what it is refused for is wrong for all.
        ServerPlan::new("direct", &swept, &fixed)?;
        let plans = values::strategies(&server.strategies).into_iter().filter_map(|strategy| {
            let plan = ServerPlan::new(strategy.name(), &swept, &fixed);
            plan.inspect_err(|error| skipped.push(error.to_string())).ok()
        });
        all.push(plans.collect::<Vec<_>>());
    }
    all.retain(|plans| !plans.is_empty());
    ensure!(!all.is_empty(), skipped.swap_remove(0));
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swept_flag_without_a_column_still_tells_runs_apart() {
        let swept = ["--dbs=3", "--batch-size=500", "--split-without=none"].map(String::from);
        assert_eq!(ServerPlan::new("split", &swept, &[]).unwrap().other_settings, "batch-size=500");
    }
}
