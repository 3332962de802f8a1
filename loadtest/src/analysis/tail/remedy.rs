//! One change to try against a tail, and the user's own command with that change.

use clap::{Arg, CommandFactory};
use sqlite_strategies::{Cause, Strategy};

use crate::plan::RunSettings;
use crate::record::{Run, quote};

const MAX_POOL_SIZE: u32 = 1024;

/// A flag of `run`, without its dashes, and its new value.
type Change = (&'static str, String);

pub struct Remedy {
    pub sentence: String,
    /// Absent if the record has measured the change already, or cannot be measured again by `run`.
    pub command: Option<String>,
}

impl Remedy {
    /// `measured` are the runs of all strategies in the same case.
    pub fn of(run: &Run, measured: &[&Run], command: Option<&str>) -> Option<Self> {
        let strategy: Strategy = run.row.conditions.approach.parse().ok()?;
        let is_new = |name: &str| measured.iter().all(|it| it.row.conditions.approach != name);
        let cause = run.row.figures.tail_cause.parse().ok()?;
        let (advice, (flag, value)) = choose(cause, strategy, run, is_new("split"))?;
        let mut changes = vec![("strategies", strategy.to_string())];
        if flag == "strategies" {
            changes[0].1 = value.split(',').filter(|it| is_new(it)).collect::<Vec<_>>().join(",");
            if changes[0].1.is_empty() {
                let sentence = format!("{advice}, as {} do.", value.replace(',', " and "));
                return Some(Self { sentence, command: None });
            }
        } else if !flag.is_empty() {
            changes.push((flag, value));
        }
        // A server at a URL is not ours to change.
        let command = command.filter(|_| !run.server_flags.is_empty());
        Some(Self {
            sentence: format!("{advice}."),
            command: command.and_then(|command| changed(command, &changes)),
        })
    }
}

fn choose(
    cause: Cause,
    strategy: Strategy,
    run: &Run,
    is_split_new: bool,
) -> Option<(&'static str, Change)> {
    let case = &run.row.conditions;
    let pool_size = case.pool_size?;
    let pools = ("strategies", "r2d2,split".to_owned());
    let split = ("strategies", "split".to_owned());
    let larger_pool = ("pool-sizes", pool_size.saturating_mul(4).min(MAX_POOL_SIZE).to_string());
    let journal = run.server.as_ref().and_then(|server| server.pragmas.get("journal_mode"));
    let half = |flag, count: Option<u32>| Some((flag, count?.div_ceil(2).to_string()));
    let less_load = half("rate", case.rate_per_sec)
        .or(half("readers", case.readers_per_db))
        .or(half("connections", case.connections))?;
    Some(match cause {
        Cause::Workers if strategy.blocks_worker() => ("Take SQL off the workers", pools),
        Cause::Workers => ("Run no read on a worker", ("split-without", "inline".into())),
        Cause::Write if !strategy.reads_pass_writes() => ("Read on a second connection", pools),
        Cause::Write if journal.is_some_and(|mode| mode != "wal") => {
            ("Use a WAL, so that reads can pass a write", ("pragmas", "wal".into()))
        }
        Cause::Write if strategy.max_connections(pool_size) == 1 => {
            ("Read on a second connection", larger_pool)
        }
        Cause::Write if is_split_new => ("Queue the writes, and let them share commits", split),
        Cause::Write => {
            let dbs = case.num_databases?.saturating_mul(2).min(rosetta_mock::config::MAX_DBS);
            ("Spread the writes over more databases", ("dbs", dbs.to_string()))
        }
        Cause::Reads if strategy.max_connections(MAX_POOL_SIZE) == 1 => {
            ("Read on several connections", pools)
        }
        Cause::Reads => ("Give reads more connections", larger_pool),
        Cause::Disk if is_split_new => ("Pace the checkpoints, so that reads come first", split),
        Cause::Disk if !["", "none", "ssd"].contains(&&*case.disk) => {
            ("See what a faster disk would give", ("disk", "ssd".into()))
        }
        Cause::Disk => ("Use a faster disk or more memory, or lower the load", less_load),
        Cause::Sql => ("Add an index or ask for fewer rows, and measure again", Change::default()),
        Cause::Cpu => ("Use more cores, or a quieter machine, or lower the load", less_load),
        Cause::Other => return None,
    })
}

/// `None` unless it is a command of `run` in which the changes would take effect.
fn changed(command: &str, changes: &[Change]) -> Option<String> {
    let all = shlex::split(command)?;
    let (ours, servers) = all.split_at(all.iter().position(|it| it == "--").unwrap_or(all.len()));
    let parser = RunSettings::command();
    let is_changed = |flag: &&Arg| changes.iter().any(|(long, _)| flag.get_long() == Some(long));
    let mut spellings = Vec::new();
    for flag in parser.get_arguments().filter(is_changed) {
        let longs = flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
        spellings.extend(longs.map(|long| format!("--{long}")));
        spellings.extend(flag.get_short().map(|short| format!("-{short}")));
    }
    let starts_flag = |word: &String| {
        let is_short = |spelling: &str| spelling.len() == 2 && word.starts_with(spelling);
        spellings.iter().any(|it| word.split('=').next() == Some(it) || is_short(it))
    };
    if !ours.iter().any(|word| word == "run") || servers.iter().any(starts_flag) {
        return None;
    }
    let (mut kept, mut words) = (Vec::new(), ours.iter());
    while let Some(word) = words.next() {
        if spellings.contains(word) {
            words.next();
        } else if !starts_flag(word) {
            kept.push(quote(word));
        }
    }
    kept.extend(changes.iter().map(|(long, value)| format!("--{long} {value}")));
    kept.extend(servers.iter().map(|word| quote(word)));
    Some(kept.join(" "))
}
