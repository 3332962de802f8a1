//! One change to try against a tail, and the user's own command with that change.

use rosetta_protocol::{Cause, Disk, Profile, Strategy};

use crate::record::{Run, quote};

const MAX_POOL_SIZE: u32 = 1024;

/// The flags that a remedy may change, each with its other spellings.
pub const CHANGED_FLAGS: [(&str, &[&str]); 9] = [
    ("strategies", &["--strategy"]),
    ("pool-sizes", &["--pool-size"]),
    ("dbs", &["--num-databases"]),
    ("readers", &["--readers-per-db", "-r"]),
    ("rate", &[]),
    ("connections", &[]),
    ("split-without", &[]),
    ("pragmas", &[]),
    ("disk", &[]),
];

/// A flag of `run`, without its dashes, and its new value.
type Change = (&'static str, String);

pub struct Remedy {
    pub sentence: String,
    /// There is no command if no flag makes the change, or the record has measured it already.
    pub command: Option<String>,
}

impl Remedy {
    /// Chooses the remedy for a run's tail. `measured` are the runs of all strategies in the same
    /// case.
    pub fn of(run: &Run, measured: &[&Run], command: Option<&str>) -> Option<Self> {
        let strategy = run.row.conditions.strategy()?;
        let is_new = |name: &str| measured.iter().all(|it| it.row.conditions.approach != name);
        let cause = run.row.figures.tail_cause.parse().ok()?;
        let (advice, change) = choose(cause, strategy, run, is_new("split"))?;
        let sentence = format!("{advice}.");
        let Some((flag, value)) = change else { return Some(Self { sentence, command: None }) };
        let mut changes = vec![("strategies", strategy.to_string())];
        if flag == "strategies" {
            changes[0].1 = value.split(',').filter(|it| is_new(it)).collect::<Vec<_>>().join(",");
            if changes[0].1.is_empty() {
                let sentence = format!("{advice}, as {} do.", value.replace(',', " and "));
                return Some(Self { sentence, command: None });
            }
        } else {
            changes.push((flag, value));
        }
        // A server at a URL is not ours to change.
        let command = command.filter(|_| !run.server_flags.is_empty());
        Some(Self { sentence, command: command.and_then(|command| changed(command, &changes)) })
    }
}

/// Chooses the advice, and the change of a flag that follows it. The arms are the remedies that
/// depend on the strategy or the settings. Every other case gets the advice of the table of causes.
fn choose(
    cause: Cause,
    strategy: Strategy,
    run: &Run,
    is_split_new: bool,
) -> Option<(&'static str, Option<Change>)> {
    let case = &run.row.conditions;
    let pool_size = case.pool_size?;
    let set = |flag, value: &str| Some((flag, value.to_owned()));
    let moved = |flag, from: u32, to: u32| (from != to).then(|| (flag, to.to_string()));
    let pools = set("strategies", "r2d2,split");
    let split = set("strategies", "split");
    let larger_pool =
        moved("pool-sizes", pool_size, pool_size.saturating_mul(4).min(MAX_POOL_SIZE));
    let journal = run.server.as_ref().and_then(|server| server.pragmas.get("journal_mode"));
    let loads = [
        ("rate", case.rate_per_sec),
        ("readers", case.readers_per_db),
        ("connections", case.connections),
    ];
    let (load_flag, load) = loads.into_iter().find_map(|(flag, count)| Some((flag, count?)))?;
    let less_load = moved(load_flag, load, load.div_ceil(2));
    let mut parts_off: Vec<_> = case.split_without.words().collect();
    Some(match cause {
        Cause::Workers if strategy.blocks_worker() => ("Take SQL off the workers", pools),
        Cause::Workers if strategy.name() == "split" && !parts_off.contains(&"inline") => {
            parts_off.push("inline");
            ("Run no read on a worker", set("split-without", &parts_off.join(",")))
        }
        Cause::Write if !strategy.reads_pass_writes() => ("Read on a second connection", pools),
        Cause::Write if journal.is_some_and(|mode| mode != "wal") => {
            // With this profile, only a `--pragma` can have set another mode.
            let profile = set("pragmas", "wal").filter(|_| !case.pragmas.is(Profile::Wal));
            ("Use a WAL, so that reads can pass a write", profile)
        }
        Cause::Write if strategy.max_connections(pool_size) == 1 => {
            ("Read on a second connection", larger_pool)
        }
        Cause::Write if is_split_new => ("Queue the writes, and let them share commits", split),
        Cause::Write => {
            let dbs = case.num_databases?;
            let more = dbs.saturating_mul(2).min(rosetta_protocol::options::MAX_DBS);
            ("Spread the writes over more databases", moved("dbs", dbs, more))
        }
        Cause::Reads if strategy.max_connections(MAX_POOL_SIZE) == 1 => {
            ("Read on several connections", pools)
        }
        Cause::Reads if larger_pool.is_some() => ("Give reads more connections", larger_pool),
        Cause::Disk if is_split_new && run.row.figures.checkpoints != Some(0) => {
            ("Pace the checkpoints, so that reads come first", split)
        }
        Cause::Disk if case.disk.is_modelled() && !case.disk.is(Disk::SSD) => {
            ("See what a faster disk would give", set("disk", "ssd"))
        }
        Cause::Sql => (advice_on_sql(run), None),
        _ => (cause.wording().less_load_advice?, less_load),
    })
}

/// The report shows the query plan below this advice, so an index is advised only where the plan
/// lacks one.
fn advice_on_sql(run: &Run) -> &'static str {
    let plan = run.tail.as_ref().and_then(|tail| tail.query_plan.as_ref());
    let steps: Vec<_> = plan.iter().flat_map(|plan| plan.steps.lines()).map(str::trim).collect();
    let is_computed = |source: &str| {
        let mut made = steps.iter().filter_map(|step| step.split_once(' '));
        made.any(|(kind, name)| ["MATERIALIZE", "CO-ROUTINE"].contains(&kind) && name == source)
    };
    let lacks_index = |step: &&str| match step.strip_prefix("SCAN ") {
        Some(source) => {
            !is_computed(source) && !source.contains("CONSTANT ROW") && !source.contains("VIRTUAL")
        }
        None => step.contains("AUTOMATIC"),
    };
    if steps.iter().any(lacks_index) {
        "The plan reads a whole table: add an index, or have the statement visit fewer rows"
    } else if steps.iter().any(|step| step.contains("TEMP B-TREE")) {
        "The plan sorts its rows: have the statement visit fewer, or keep an index in that order"
    } else {
        "Have the statement visit fewer rows, or do less with each"
    }
}

/// Applies the changes to a command. Gives `None` unless it is a `run` in which they would take
/// effect.
fn changed(command: &str, changes: &[Change]) -> Option<String> {
    let all = shlex::split(command)?;
    let (ours, servers) = all.split_at(all.iter().position(|it| it == "--").unwrap_or(all.len()));
    let mut spellings = Vec::new();
    for (long, _) in changes {
        let (_, others) = CHANGED_FLAGS.iter().find(|(known, _)| known == long)?;
        spellings.push(format!("--{long}"));
        spellings.extend(others.iter().map(|&other| other.to_owned()));
    }
    let starts_flag = |word: &String| {
        let is_short = |spelling: &str| spelling.len() == 2 && word.starts_with(spelling);
        spellings.iter().any(|it| word.split('=').next() == Some(it) || is_short(it))
    };
    if !ours.iter().any(|word| word == "run") || servers.iter().any(starts_flag) {
        return None;
    }
    let mut kept = Vec::new();
    let mut words = ours.iter();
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
