//! The tables and charts of `docs/results.md`. Each experiment fills the block of its name.

mod split_targets;

use rosetta_results::analysis::{Spread, comparisons, format};
use rosetta_results::lists::group_by;
use rosetta_results::record::{Body, InsertRow, Run, StepRow};
use rosetta_results::report::document::{Chart, Shape, Table};
use rosetta_results::report::markdown::escape;
use rosetta_results::report::tail;

use crate::experiment::{Experiment, experiment};
use crate::loads::*;
use crate::measurement::Measurement;
use crate::metrics::*;
use crate::results::Results;
use crate::rows::Row;
use crate::table::{across, by, by_strategy, groups, titled, with_published};

pub const EXPERIMENTS: &[Experiment] = &[
    experiment("default", &[DEFAULT], |results| {
        plain(results, &DEFAULT, &[ANSWERED, P50, P99, SYNC_LAG, CPU_PER_REQUEST, THREADS])
    }),
    experiment("production", &[PRODUCTION], production),
    experiment("model-and-kernel", &[PRODUCTION, REAL_DISK], model_and_kernel),
    experiment("icrc", &[ICRC], |results| plain(results, &ICRC, &[ANSWERED, P50, P99, SYNC_LAG])),
    experiment("catch-up", &[CATCH_UP_LOAD], |results| {
        plain(results, &CATCH_UP_LOAD, &[ANSWERED, P50, P99, HEALTH_P99, SYNCED_BLOCKS])
    }),
    experiment("noisy-neighbour", &[NOISY_NEIGHBOUR], |results| {
        plain(results, &NOISY_NEIGHBOUR, &[ANSWERED, P50, P99, FLOOD_SCANS])
    }),
    experiment("thousand", &[SPLIT_1000_AGED, SHORT_CYCLE_1000], thousand),
    experiment("ten-thousand", &[SPLIT_1000, SPLIT_10000], ten_thousand),
    experiment("overload", &[OVERLOAD_CAPACITY, OVERLOAD], overload),
    experiment("starvation", &[STARVATION_1S], starvation),
    experiment("pool", &[POOL], pool),
    experiment("inserts", &[INSERT_LOAD], inserts),
    experiment("pragmas", &[PRAGMAS], pragmas),
    split_targets::EXPERIMENT,
];

/// Each chart comes with the name of its file, and is `None` if its runs have not been made.
pub fn charts(results: &Results) -> [(&'static str, Option<Chart>); 2] {
    let production =
        results.record(&PRODUCTION).and_then(|it| tail::chart(&comparisons(it.body.runs())));
    let runs = results.rows::<Run>(&STARVATION_1S).all;
    let cases = group_by(runs, |run| (run.strategy(), run.row.conditions.num_databases));
    let points = cases.iter().filter_map(|((strategy, dbs), repeats)| {
        Some((*strategy, (*dbs)?.to_string(), WRITE_COMPLETION.spread(repeats)))
    });
    let starvation = Chart::new(&WRITE_COMPLETION, Shape::Steps, "DBs", points);
    [("production.svg", production), ("starvation-1s.svg", starvation)]
}

fn image((file, chart): (&str, Option<Chart>)) -> String {
    chart.map(|chart| format!("![{}](results/{file})", escape(&chart.title))).unwrap_or_default()
}

/// One table without a title, with a line for each strategy.
pub fn plain(results: &Results, measurement: &Measurement, metrics: &[Metric]) -> Vec<String> {
    vec![titled("", by_strategy(&results.rows(measurement), metrics))]
}

fn production(results: &Results) -> Vec<String> {
    let [chart, _] = charts(results);
    let metrics = [ANSWERED, P50, P99, HEALTH_P99, SYNCED_BLOCKS, THREADS];
    [vec![image(chart)], plain(results, &PRODUCTION, &metrics)].concat()
}

fn model_and_kernel(results: &Results) -> Vec<String> {
    let is_in_both = |run: &Run| ["sqlx", "deadpool", "split"].contains(&run.strategy());
    let disks = [
        ("disk model".to_owned(), results.rows(&PRODUCTION).filter(is_in_both)),
        ("real kernel".to_owned(), results.rows(&REAL_DISK)),
    ];
    let table = across("strategy", &disks, &[P99, SYNCED_BLOCKS]);
    vec![titled("The p99 in ms, and the blocks synced a second:", table)]
}

fn thousand(results: &Results) -> Vec<String> {
    let metrics = [P50, P99, CHECKPOINTS, WAL, THREADS, MEMORY];
    let table = |measurement| by_strategy(&results.rows(measurement), &metrics);
    let short = "With a checkpoint every 96 pages, which is how often `split` runs one here:";
    vec![
        titled("With default settings:", table(&SPLIT_1000_AGED)),
        titled(short, table(&SHORT_CYCLE_1000)),
    ]
}

fn ten_thousand(results: &Results) -> Vec<String> {
    let mut runs = results.rows::<Run>(&SPLIT_1000);
    runs.all.extend(results.rows::<Run>(&SPLIT_10000).all);
    let dbs = |run: &Run| run.row.conditions.num_databases.unwrap_or_default().to_string();
    let metrics = [ANSWERED, P50, P99, WRITE_COMPLETION, THREADS, MEMORY];
    vec![titled("", by(&runs, "databases", dbs, &metrics))]
}

fn overload(results: &Results) -> Vec<String> {
    let table = |measurement, metrics: &[Metric]| by_strategy(&results.rows(measurement), metrics);
    let metrics = [OFFERED_RATE, THROUGHPUT, SLOWEST_ANSWER, THREADS, MEMORY];
    vec![
        titled("Flat out, with 100 connections:", table(&OVERLOAD_CAPACITY, &[THROUGHPUT, P99])),
        titled("At four times the capacity of `split`:", table(&OVERLOAD, &metrics)),
    ]
}

fn starvation(results: &Results) -> Vec<String> {
    // These figures are from mbjorkqvist/rust-sqlite-async-benchmark.
    let theirs: &[&[&str]] = &[
        &["direct", "100% / 3 / 2,000", "27% / 16 / 1,000", "6% / 32 / 1,000", "2% / 40 / 1,000"],
        &[
            "spawn_blocking",
            "100% / 3 / 1,000",
            "100% / 30 / 2,000",
            "100% / 130 / 3,000",
            "100% / 256 / 3,000",
        ],
        &[
            "tokio_rusqlite",
            "100% / 3 / 1,000",
            "100% / 30 / 1,000",
            "100% / 150 / 1,000",
            "100% / 301 / 1,000",
        ],
    ];
    let by_dbs =
        groups(&results.rows::<Run>(&STARVATION_1S), |run| run.row.conditions.num_databases);
    let table = across("strategy, by DBs", &by_dbs, &[WRITE_COMPLETION, THROUGHPUT, P99]);
    let [_, chart] = charts(results);
    vec![image(chart), titled("", with_published(table, theirs))]
}

fn pool(results: &Results) -> Vec<String> {
    // These figures are from "CPU Bottleneck and SQLite Pooling" (cruzluna.dev).
    let theirs: &[&[&str]] = &[
        &["8 cores", "2.33x (9,151 to 21,316 a second)"],
        &["2 vCPUs", "0.933x (2,354 to 2,197 a second)"],
    ];
    let by_cores = groups(&results.rows::<Run>(&POOL), |run| run.row.conditions.server_cores);
    let ratios = by_cores.iter().map(|(cores, runs)| {
        let rate = |strategy| runs.of(strategy).figure(&THROUGHPUT);
        vec![cores.clone(), rate("r2d2_inline").over(rate("async_mutex")).text()]
    });
    let header = vec!["server cores".to_owned(), THROUGHPUT.heading()];
    let ratios = Table { header, rows: ratios.collect(), label_columns: 1, ..Table::default() };
    vec![
        titled("The pool over the mutex:", with_published(ratios, theirs)),
        titled("Requests a second:", across("strategy, by server cores", &by_cores, &[THROUGHPUT])),
    ]
}

fn inserts(results: &Results) -> Vec<String> {
    // These figures are from "15k inserts/s with Rust and SQLite" (kerkour.com).
    let theirs = ["sqlx", "", "15,329", "9,751"];
    let by_writers = groups(&results.rows::<InsertRow>(&INSERT_LOAD), |row| Some(row.concurrency));
    let table = across("strategy, by concurrency", &by_writers, &[INSERT_RATE]);
    vec![titled("Inserts a second:", with_published(table, &[&theirs]))]
}

fn pragmas(results: &Results) -> Vec<String> {
    // These are the shares of the cycles that ic-rusqlite's benchmark reports, which are, in
    // millions: 1,940; 20,050; 6,270; 202.28; 781.46; 9.03; 23.14; 29,880; and 1,530.
    let theirs = ["canister", "3.1%", "33%", "10.3%", "0.3%", "1.2%", "0%", "0%", "49.2%", "2.5%"];
    let Some(Body::Steps(rows)) = results.record(&PRAGMAS).map(|record| &record.body) else {
        return Vec::new();
    };
    let steps = group_by(rows, |row| &row.figures.step);
    let cpu_ms = |repeats: &[&StepRow], scale| {
        Spread::of(repeats.iter().map(|row| scale * row.figures.cpu_ms), true)
    };
    let total_ms: f64 =
        steps.iter().filter_map(|(_, repeats)| Some(cpu_ms(repeats, 1.0)?.median)).sum();
    let mut header = vec!["profile, by step".to_owned()];
    let mut line = vec!["canister".to_owned()];
    for (step, repeats) in steps {
        header.push(step.clone());
        line.extend(cpu_ms(&repeats, 100.0 / total_ms).map(|share| share.in_line(format::percent)));
    }
    let table = Table { header, rows: vec![line], label_columns: 1, ..Table::default() };
    vec![titled("Each step's share of the total:", with_published(table, &[&theirs]))]
}
