//! What a report says about each kind of finding.

use crate::analysis::format::{count, number};
use crate::diagnosis::{Finding, Kind};

const INDIRECT_WORK: &str = " The work may lie in another table: index each foreign key that refers \
    to this one, and check the statements of its triggers.";

pub struct Wording {
    /// The headline completes "The tail comes from ...".
    pub headline: String,
    /// The activity completes "91% of that time, ...".
    pub activity: String,
    pub remedy: String,
}

pub fn of(finding: &Finding) -> Wording {
    let owner = finding.route.as_deref().unwrap_or("a job outside any request");
    let owner = format!("{owner}{}", if finding.includes_others { ", among others," } else { "" });
    let whose = finding.route.as_deref().unwrap_or("a job");
    let (headline, activity, remedy) = match finding.kind {
        Kind::LongTransaction => (
            format!("a long transaction of {whose}"),
            format!("requests waited to write behind a transaction of {owner}"),
            "Commit the transaction in chunks, which gives up its atomicity. Let other writes in \
             between: sleep after each chunk for as long as it took, or queue all writes for one \
             connection.",
        ),
        Kind::IdleTransaction => (
            format!("a transaction that {whose} keeps open while it runs no SQL"),
            format!("{owner} kept a transaction open while it ran no SQL, as across an await"),
            "Do the other work before BEGIN or after COMMIT. Then only its own caller waits for it.",
        ),
        Kind::HeldConnection => (
            format!("a connection that {whose} keeps while it runs no SQL"),
            format!("requests waited for a connection that {owner} kept after this statement"),
            "Return the connection before the other work, as before an await.",
        ),
        Kind::RollbackJournal => (
            "a database that is not in WAL mode".to_owned(),
            format!("reads and the writes of {owner} locked each other out"),
            "Set journal_mode = WAL, under which reads and a write run together.",
        ),
        Kind::OtherProcess => (
            "another process that holds the write lock".to_owned(),
            "writes waited for a lock that no connection of this process held".to_owned(),
            "Find the other program that writes to the database, and shorten its transactions.",
        ),
        Kind::CompetingWrites => (
            "writes that wait for each other".to_owned(),
            format!("writes waited for the short writes of {owner}"),
            "Send all writes through one connection, and let those that wait share a commit.",
        ),
        Kind::SqlOnWorkers => (
            "SQL on Tokio's workers".to_owned(),
            format!("Tokio's workers were blocked by the SQL of {owner}"),
            "Run SQL on other threads, as with spawn_blocking, and take connections from a pool.",
        ),
        Kind::SharedConnection => (
            "reads and writes that share a connection".to_owned(),
            format!("reads waited for a connection that {owner} was writing on"),
            "Give reads connections of their own. In WAL mode they then do not wait for a write.",
        ),
        Kind::BusyConnections => (
            "reads that wait for a connection".to_owned(),
            format!("requests waited for a connection that {owner} was reading on"),
            "Add connections, or give long reads a pool of their own.",
        ),
        Kind::Scan => (
            format!("a full scan in {whose}"),
            format!("requests waited for a full scan in {owner}"),
            "Add an index on the columns that it filters, joins or sorts by.",
        ),
        Kind::SlowStatement => (
            format!("a slow statement of {whose}"),
            format!("requests waited for a statement of {owner}"),
            "Let it touch fewer rows. EXPLAIN QUERY PLAN shows whether its index fits.",
        ),
        Kind::ManyQueries => (
            format!("the many queries of {whose}"),
            format!("{owner} ran one query after another"),
            "Do it in one statement, with a join or a list of ids.",
        ),
        Kind::CommitSync => (
            "a sync for each commit".to_owned(),
            format!("the commits of {owner} waited for the disk to sync"),
            "Let writes share a commit, or use WAL mode with synchronous = NORMAL, under which a \
             power cut may lose the last commits.",
        ),
        Kind::Checkpoint => (
            "long checkpoints".to_owned(),
            format!("a checkpoint ran in a statement of {owner} or in the commit after it"),
            "Set wal_autocheckpoint = 0 and checkpoint often, on a connection that serves no request.",
        ),
        Kind::SlowDisk => (
            "a slow disk".to_owned(),
            format!("a statement of {owner} waited for the disk to read or write pages"),
            "Use a faster disk or more memory, or let it touch fewer pages.",
        ),
        Kind::SlowHandler => (
            format!("the handler of {whose}, and not from SQLite"),
            format!("the handler of {owner} awaited something outside SQLite"),
            "That time passed outside its statements. Look at what else the handler awaits.",
        ),
        Kind::BlockingHandler => (
            format!("the handler of {whose}, and not from SQLite"),
            format!("the handler of {owner} computed or blocked on a worker, outside SQLite"),
            "That time passed outside its statements. Profile the handler, or move its work to spawn_blocking.",
        ),
        Kind::BusyMachine => (
            "a machine that is short of CPU".to_owned(),
            "the service's threads waited for a core".to_owned(),
            "That share is an upper bound, and the recording cannot tell whether it hides another \
             cause. Record again with more cores, a quieter machine or a lower load.",
        ),
        Kind::BusySql => (
            format!("cores that the SQL of {whose} keeps busy"),
            format!("threads waited for a core, and a statement of {owner} needs much of one"),
            "Let it touch fewer rows or run it less often, or use more cores.",
        ),
        Kind::Unknown => (
            "a cause that this version does not know".to_owned(),
            "requests waited for a cause that a later version has recorded".to_owned(),
            "Draw the report with that version.",
        ),
    };
    let activity = activity.trim_end_matches(',').to_owned();
    let is_scan_beside = finding.is_scan() && finding.kind != Kind::Scan;
    let index = if is_scan_beside { " An index may also spare the scan." } else { "" };
    let is_slow_itself = finding.is_scan() || finding.kind == Kind::SlowStatement;
    let is_slow_write = is_slow_itself && finding.sql.as_deref().is_some_and(is_write);
    let indirect = if is_slow_write { INDIRECT_WORK } else { "" };
    let pool = finding.exhausted_connections.map(|connections| match connections {
        1 => "Reads waited too, since a waiting write held their connection. ".to_owned(),
        _ => format!("Reads waited too, since writes held all {connections} connections. "),
    });
    Wording { headline, activity, remedy: pool.unwrap_or_default() + remedy + index + indirect }
}

/// Whether the statement can fire triggers and the actions of foreign keys.
fn is_write(sql: &str) -> bool {
    let sql = sql.to_ascii_uppercase();
    let mut words = sql.split(|it: char| !it.is_alphanumeric() && it != '_');
    let is_verb = |word: &str| matches!(word, "DELETE" | "UPDATE" | "INSERT");
    match words.next() {
        Some("WITH") => words.any(is_verb),
        first => first.is_some_and(|word| is_verb(word) || word == "REPLACE"),
    }
}

/// Words a finding's figures, as in "1,000 times, for 210 ms, every 3.0 s".
pub fn figures(finding: &Finding) -> String {
    let is_repeated = finding.executions >= 1.5;
    let duration = number(finding.duration_ms);
    let time = match finding.kind {
        Kind::IdleTransaction => {
            format!("open for {duration} ms, with {} ms of SQL", number(finding.sql_ms))
        }
        Kind::HeldConnection => format!("then kept for {duration} ms"),
        Kind::CommitSync => format!("{duration} ms of syncs"),
        Kind::Checkpoint => format!("a checkpoint of {duration} ms"),
        Kind::ManyQueries => format!("in a request of {duration} ms"),
        _ => format!("for {duration} ms"),
    };
    let frequency = match finding.period_secs {
        Some(secs) if secs >= 0.5 => format!("every {secs:.1} s"),
        Some(secs) => format!("{} times a second", count(1.0 / secs)),
        None => "once".to_owned(),
    };
    let parts = [
        is_repeated.then(|| format!("{} times", count(finding.executions))),
        finding.is_scan().then(|| format!("{} rows scanned", count(finding.scanned_rows))),
        Some(time),
        Some(frequency),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
