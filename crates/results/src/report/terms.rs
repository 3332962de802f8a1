//! A line on each strategy and term that a report uses.

use std::sync::LazyLock;

use rosetta_protocol::{Cause, Strategy};
use strum::VariantArray;

use super::document::Document;
use crate::record::{Body, Record};

static TAIL_CAUSE: LazyLock<String> = LazyLock::new(|| {
    let named = Cause::VARIANTS.iter().filter(|&&cause| cause != Cause::Other);
    let causes: String = named.map(|it| format!(" {it}: {}.", it.wording().awaited)).collect();
    let opening = "What the slowest 1% of the answered requests waited for most.";
    format!("{opening}{causes} none: nothing of note.")
});

#[rustfmt::skip]
static TERMS: LazyLock<[(&str, &str); 28]> = LazyLock::new(|| [
    ("PASS", "Every repeat met the target. One repeat that misses it makes a FAIL."),
    ("INCONCLUSIVE", "The runs cannot tell, as when one was disturbed or cut short. It is no pass."),
    ("The lead", "Strategies are compared within each round of repeats. A lead is clear from five \
                  rounds won of five, or from three that are each won by 2x."),
    ("factor", "The new figure over the old. Of services that took turns, it is the median of that \
                ratio within each round, with the lowest and highest."),
    ("had no row", "Requests that were due and not sent, since no captured row was left for them."),
    ("answered", "The share of the scheduled requests that got a good answer."),
    ("p50", "Half of the requests took at most this long."),
    ("p99", "99% of the requests took at most this long. At a fixed rate, a request is timed \
             from when it was due."),
    ("tail cause", &TAIL_CAUSE),
    ("unattributed", "Time outside the server, such as in the generator, or in it for no known cause. \
                      Of a Server-Timing header, all but the largest part, as parts may overlap."),
    ("missed", "The percentile lands on a request without a good answer, which counts as \
                infinitely slow."),
    ("/health", "A route that touches no database. It is slow when the Tokio workers are blocked."),
    ("recovery", "Light load just after the measured load ended."),
    ("sync lag", "Sync writes each token's new blocks to its database. Its lag is the age of the \
                  oldest block not yet stored, on the worst token."),
    ("write completion", "The sync rounds that finished, as a share of those that were due."),
    ("worst token", "The token whose sync did worst. Each token has a database of its own."),
    ("synced blocks", "How fast a backlog of blocks was written."),
    ("checkpoint", "SQLite copies its write-ahead log into the database file and syncs both."),
    ("canary", "How late a timer in the server fired. It is late when the workers are blocked."),
    ("flood", "Connections that send slow searches to one token without pause."),
    ("CPU per request", "The server's whole CPU time, over the requests that it answered."),
    ("threads", "The most that the server had. Memory, descriptors and WAL are peaks too."),
    ("WAL", "SQLite's write-ahead logs, over all databases."),
    ("generator", "What sends the load: oha, or the built-in one. If it is busy or late, it may be the limit."),
    ("steal", "CPU time that the host gave to other virtual machines. It adds to every latency."),
    ("modelled", "The disk's delays were computed and added on top of the real disk's."),
    ("busy errors", "Attempts that met a locked database or an empty pool, and were made again."),
    ("VM steps", "Instructions that SQLite's virtual machine ran."),
]);

/// These terms describe our own server, even where a user's route has one of them in its name.
const OF_OUR_SERVER: [&str; 9] = [
    "/health",
    "tail cause",
    "recovery",
    "sync lag",
    "checkpoint",
    "canary",
    "flood",
    "WAL",
    "modelled",
];

pub fn used(record: &Record, document: &Document) -> Vec<(&'static str, &'static str)> {
    if record.body.runs().iter().any(|run| run.is_service) {
        return of_figures(document);
    }
    let names: Vec<_> = match &record.body {
        Body::Inserts(rows) => rows.iter().map(|row| &row.approach).collect(),
        body => body.runs().iter().map(|run| &run.row.conditions.approach).collect(),
    };
    let strategies = Strategy::all().filter(|known| names.iter().any(|&name| name == known.name()));
    let strategies = strategies.map(|strategy| (strategy.name(), strategy.summary()));
    strategies.chain(found(document)).collect()
}

/// The terms that hold for any server.
pub fn of_figures(document: &Document) -> Vec<(&'static str, &'static str)> {
    found(document).filter(|(term, _)| !OF_OUR_SERVER.contains(term)).collect()
}

fn found(document: &Document) -> impl Iterator<Item = (&'static str, &'static str)> {
    let tables =
        document.sections.iter().chain([&document.lead]).flat_map(|section| &section.tables);
    let cells = tables.flat_map(|table| table.header.iter().chain(table.rows.iter().flatten()));
    let texts = document.verdict.iter().chain(cells);
    TERMS.iter().copied().filter(move |(term, _)| texts.clone().any(|text| text.contains(term)))
}
