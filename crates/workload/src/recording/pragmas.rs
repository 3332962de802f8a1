//! The pragmas that a recorded service ran with.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;

use rosetta_protocol::Pragma;

use super::trace::Trace;
use super::transaction::Transaction;

/// The header of a database in WAL mode has a 2 at this offset.
const WRITE_VERSION_OFFSET: u64 = 18;

/// Every connection of a replay gets the same pragmas. The last value that a connection set wins,
/// and one that wrote wins over one that only read. The set-up's connections do not count.
pub fn in_effect(trace: &Trace, transactions: &[Transaction]) -> Vec<Pragma> {
    let connection = |transaction: &Transaction| transaction.first().connection;
    let used: HashSet<_> = transactions.iter().map(connection).collect();
    let writers: HashSet<_> =
        transactions.iter().filter(|it| it.is_write()).map(connection).collect();
    let mut values = BTreeMap::from([("synchronous", "full")]);
    for connections in [used, writers] {
        for pragma in trace.pragmas.iter().filter(|it| connections.contains(&it.connection)) {
            values.insert(&pragma.name, &pragma.value);
        }
    }
    // The snapshot has its page size already.
    values.remove("page_size");
    // WAL mode lasts in the file, so no connection need have set it.
    let last_mode = trace.pragmas.iter().rfind(|pragma| pragma.name == "journal_mode");
    let is_wal = trace.is_wal.or(last_mode.map(|pragma| pragma.value == "wal"));
    if is_wal.unwrap_or_else(|| has_wal_snapshot(trace)) {
        values.insert("journal_mode", "wal");
    } else if values.get("journal_mode").is_none_or(|mode| *mode == "wal") {
        values.insert("journal_mode", "delete");
    }
    // SQLite ignores a pragma that it does not know, and so does the replay.
    let parse = |(name, value)| format!("{name}={}", usual_spelling(value)).parse().ok();
    values.into_iter().filter_map(parse).collect()
}

fn usual_spelling(value: &str) -> &str {
    match value {
        "true" | "yes" => "1",
        "false" | "no" => "0",
        other => other,
    }
}

fn has_wal_snapshot(trace: &Trace) -> bool {
    let mut version = [0];
    let file = trace.snapshots.first().and_then(|path| File::open(path).ok());
    file.is_some_and(|file| file.read_exact_at(&mut version, WRITE_VERSION_OFFSET).is_ok())
        && version == [2]
}
