use std::path::Path;

use super::catalogue::{Catalogue, Experiment, Measurement};
use super::saved::{self, Results, Saved};
use super::{block, estimate, target};
use crate::record::{InsertRow, Machine, Ms, Record, Row, Run};

const INF: f64 = f64::INFINITY;
/// Marks a run that failed.
const FAILED: f64 = -1.0;
/// Marks a run without the figure.
const EMPTY: f64 = -2.0;

/// For each strategy, its p99 in each repeat. Its throughput is 100 times that.
fn measured(commit: &str, strategies: &[(&str, &[f64])]) -> Saved {
    let mut runs = Vec::new();
    for (name, repeats) in strategies {
        runs.extend((1..).zip(*repeats).map(|(repeat, &p99_ms)| Run {
            figures: Row {
                approach: name.to_string(),
                repeat: Some(repeat),
                p99_read_latency_ms: (p99_ms >= 0.0).then_some(Ms(p99_ms)),
                read_throughput_per_sec: (p99_ms >= 0.0).then_some(100.0 * p99_ms),
                error: if p99_ms == FAILED { "it crashed" } else { "" }.to_owned(),
                ..Row::default()
            },
            ..Run::default()
        }));
    }
    let machine = Some(Machine { commit: Some(commit.to_owned()), ..Machine::default() });
    Saved { record: Record { runs, machine, ..Record::default() }, extracts: Vec::new() }
}

fn only(strategies: &[(&str, &[f64])]) -> Results {
    Results::from([("a".to_owned(), measured("1", strategies))])
}

/// The measured and verdict cells of a target on the p99 of `split` in measurement `a`.
fn judge(keys: &str, results: &Results) -> String {
    let of = "of = { from = 'a', figure = 'p99', approach = 'split' }";
    let text = format!("[[target]]\ncase = ''\nsays = ''\n{of}\n{keys}");
    let table = target::table(&Experiment::parse("x", &text).unwrap().targets, results);
    format!("{} {}: {}", table.rows[0][1], table.rows[0][3], table.rows[0][4]).trim().to_owned()
}

#[test]
fn a_target_is_met_only_by_its_whole_range() {
    let cases: [(&str, &[f64], &str); 13] = [
        ("at_most = 2", &[2.001, 2.002], "2.00: MISSED (out of bounds by less than the rounding)"),
        ("at_most = 2", &[1.0, 2.0, 1.5], "1.50 (1.00–2.00): met"),
        ("at_most = 2", &[1.0, 2.1, 1.5], "1.50 (1.00–2.10): undecided"),
        ("at_most = 2", &[2.0, 3.0, 4.0], "3.00 (2.00–4.00): undecided"),
        ("at_most = 2", &[2.1, 3.0, INF], "3.00 (2.10–missed): MISSED"),
        ("at_least = 2", &[2.0, 3.0], "3.00 (2.00–3.00): met"),
        ("at_least = 2", &[1.0, 1.9], "1.90 (1.00–1.90): MISSED"),
        ("at_least = 2\nat_most = 3", &[1.0, 4.0], "4.00 (1.00–4.00): undecided"),
        ("at_most = 2", &[1.0], "1.00: met (a single run)"),
        ("at_most = 2", &[1.0, 1.0, FAILED], "1.00: undecided (a run failed)"),
        ("at_most = 2", &[1.0, 1.0, EMPTY], "1.00: undecided (a figure is missing)"),
        ("at_most = 2", &[FAILED, FAILED], "-: undecided (a run failed)"),
        ("at_most = 2", &[], "-: undecided (a figure is missing)"),
    ];
    for (bound, repeats, expected) in cases {
        assert_eq!(judge(bound, &only(&[("split", repeats)])), expected);
    }
    assert_eq!(judge("at_most = 2", &Results::new()), "-: not measured");
}

#[test]
fn a_ratio_pairs_the_repeats() {
    let over = |own: &[f64], other: &[f64], keys: &str| {
        let keys = format!("over = {{ approach = 'r2d2'{keys} }}\nat_most = 0.5");
        judge(&keys, &only(&[("split", own), ("r2d2", other)]))
    };
    assert_eq!(over(&[1.0, 10.0], &[2.0, 20.0], ""), "0.500x: met");
    assert_eq!(over(&[1.0, 1.0], &[4.0], ""), "0.250x: met (a single run)");
    assert_eq!(over(&[1.0, 1.0], &[9.0, 1.0], ", repeat = 'best'"), "1.00x: MISSED");
    assert_eq!(over(&[1.0, INF], &[4.0, INF], ""), "0.250x: undecided (a figure is missing)");
    assert_eq!(over(&[1.0; 3], &[4.0, 4.0], ""), "0.250x: undecided (a figure is missing)");
}

#[test]
fn the_best_peer_is_chosen_in_each_repeat() {
    let peers = |last| only(&[("split", &[1.0, 1.0]), ("a", &[2.0, 8.0]), ("b", &[5.0, last])]);
    let best = "over = { approach = 'best peer' }\nat_most = 0.5";
    assert_eq!(judge(best, &peers(4.0)), "(a, b) 0.500x (0.250x–0.500x): met");
    assert_eq!(judge(best, &peers(FAILED)), "(a) 0.500x (0.125x–0.500x): undecided (a run failed)");
    let busiest = "over = { approach = 'best peer', by = 'throughput' }\nat_most = 0.5";
    assert_eq!(judge(busiest, &peers(4.0)), "(b, a) 0.200x (0.125x–0.200x): met");
    assert_eq!(judge(best, &only(&[("split", &[1.0, 1.0])])), "-: undecided (a figure is missing)");
}

#[test]
fn runs_that_do_not_belong_together_decide_nothing() {
    let mut results = only(&[("split", &[1.0, 1.0])]);
    results.insert("b".to_owned(), measured("2", &[("split", &[1.0, 1.0])]));
    let verdict = judge("over = { from = 'b' }\nat_most = 2", &results);
    assert_eq!(verdict, "1.00x: undecided (the builds or machines differ)");
    let twice = only(&[("split", &[1.0, 1.0]), ("split", &[9.0, 9.0])]);
    assert_eq!(judge("at_most = 2", &twice), "-: undecided (several cases match)");
}

#[test]
fn a_table_shows_ranks_failures_and_what_is_not_measured() {
    let text = "[[table]]\nfrom = ['a', 'b']\nfigures = ['p99_rank', 'p99', 'sync_lag']\n\
                published = [['split', '', '7']]";
    let results = only(&[("split", &[1.0, 3.0]), ("r2d2", &[2.0, FAILED]), ("sqlx", &[3.0, 2.0])]);
    let block = block::render(&Experiment::parse("x", text).unwrap(), &results, "here");
    let table = "| strategy | rank by p99 | p99, ms |\n|---|---:|---:|\n\
                 | split | 2 (1–2) | 3.00 (1.00–3.00) |\n\
                 | published: split |  | 7 |\n\
                 | r2d2 (1 of 2 runs failed) | 2 | 2.00 |\n\
                 | sqlx | 3 (1–3) | 3.00 (2.00–3.00) |\n";
    assert!(block.starts_with(table), "{block}");
    assert!(block.ends_with("*not measured*: `make results ONLY=b`"), "{block}");
}

#[test]
fn a_list_in_a_filter_allows_any_of_its_values() {
    let text = "[[table]]\nfrom = ['a']\nfigures = ['p99']\nwhere.approach = ['sqlx', 'split']";
    let results = only(&[("split", &[1.0]), ("r2d2", &[2.0]), ("sqlx", &[3.0])]);
    let block = block::render(&Experiment::parse("x", text).unwrap(), &results, "here");
    assert!(block.contains("---:|\n| split | 1.00 |\n| sqlx | 3.00 |\n\n"), "{block}");
}

#[test]
fn a_result_counts_only_for_the_arguments_that_made_it() {
    let text = "[[measure]]\nname = 'a'\nargs = 'run --rate {rate} --repeats 3 -d 5'\n\
                formerly = 'run -d 4'\nrate = { times = 2, probe = 'run' }\n\
                [[table]]\nfrom = ['a']\nfigures = ['p99']";
    let measurement = &Experiment::parse("x", text).unwrap().measurements[0];
    let counts = |args| measurement.was_made_by(&format!("rosetta-loadtest run {args}"));
    let saved = ["--rate 9 --repeats 1 -d 5", "-d 4", "--rate 9 --repeats 3 -d 6", "--rate 9"];
    assert_eq!(saved.map(counts), [true, true, false, false]);
    assert_eq!([2, 9].map(|most| measurement.words(Some(most)).unwrap().remove(4)), ["2", "3"]);
}

#[test]
fn a_mistake_in_a_file_is_named() {
    let measure = "[[measure]]\nname = 'a'\nargs = 'run'\n";
    let table = "[[table]]\nfrom = ['a']\nfigures = ['p99']\n";
    let target = "[[target]]\ncase = ''\nsays = ''\nof = { from = 'a', figure = 'p99' }\n";
    let cases = [
        (table.replace("p99", "p98"), "there is no figure \"p98\""),
        (format!("{table}where = {{ dbs = 1 }}"), "no CSV has a column \"dbs\""),
        (format!("{table}line = []"), "unknown field `line`"),
        (table.replace("'a'", "'b'"), "\"b\", which no [[measure]] defines"),
        (format!("{measure}{table}"), "2 measurements are named a"),
        (format!("{}{table}", measure.replace("'a'", "'../a'")), "cannot be a name"),
        (target.to_owned(), "give `at_least` or `at_most`"),
        (format!("{target}at_most = 1\nover.approach = 'best peer'"), "needs an `approach`"),
        (String::new(), "it has no [[table]]"),
    ];
    for (text, expected) in cases {
        let experiment = Experiment::parse("x", &format!("{measure}{text}"));
        let error = experiment.and_then(|it| Catalogue::new(vec![it])).err().unwrap();
        assert!(format!("{error:#}").contains(expected), "{error:#}");
    }
}

fn catalogue() -> Catalogue {
    Catalogue::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("experiments")).unwrap()
}

/// Experiments run at the top of the checkout, and these tests one folder below.
fn words(measurement: &Measurement, max_repeats: Option<u32>) -> Vec<String> {
    let words = measurement.words(max_repeats).unwrap();
    words.iter().map(|word| word.replace("examples/", "../examples/")).collect()
}

#[test]
fn the_released_names_still_select() {
    let catalogue = catalogue();
    let select = |name: &str| -> Vec<_> {
        catalogue.select(&[name.to_owned()]).unwrap().iter().map(|it| it.name.clone()).collect()
    };
    let single = "default flat-out noisy-neighbour overload calm scale catch-up icrc capacity \
                  starvation-100ms starvation-1s starvation-10s pool inserts inserts-split pragmas \
                  pragmas-http chain-10k chain-1m sync";
    single.split(' ').for_each(|name| assert_eq!(select(name), [name]));
    assert_eq!(select("checkpoints"), ["steady-100-long"]);
    assert_eq!(select("checkpoints-1000"), ["steady-1000-long"]);
    assert_eq!(select("size-targets"), ["chain-1m", "chain-10k", "sync", "scale"]);
    assert!(select("split-targets").contains(&"split-10000".to_owned()));
    assert!(select("tables").is_empty());
    assert_eq!(select("all").len(), catalogue.measurements().count());
}

#[test]
fn no_published_target_names_runs_that_its_measurements_lack() {
    let catalogue = catalogue();
    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/results");
    let results = saved::load_all(&catalogue, &published).unwrap();
    for experiment in &catalogue.experiments {
        for row in target::table(&experiment.targets, &results).rows {
            let finds_no_runs = row[3] == "-" && row[4].starts_with("undecided");
            assert!(!finds_no_runs, "{}: {row:?}", experiment.name);
        }
    }
}

#[test]
fn the_arguments_of_every_measurement_parse_and_plan() {
    for measurement in catalogue().measurements() {
        let args = words(measurement, None);
        let planned = estimate(measurement, &args, crate::cli::estimate);
        let planned = planned.unwrap_or_else(|error| panic!("{}: {error:#}", measurement.name));
        assert!(planned.runs > 0 && !planned.time.is_zero(), "{}", measurement.name);
    }
}

/// A real run, with its histograms and series, and with a value in every column.
fn full_run() -> Run {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/loadtest/data/format-1.json");
    let run = Record::load(&path).unwrap().runs.remove(0);
    let mut row = serde_json::json!(run.figures);
    for column in row.as_object().unwrap().keys().cloned().collect::<Vec<_>>() {
        for value in [serde_json::json!(12.345), 1234.into(), "fresh".into()] {
            let mut fuller = row.clone();
            fuller[&column] = value;
            let is_empty = row[&column].is_null() || row[&column] == "";
            if is_empty && serde_json::from_value::<Row>(fuller.clone()).is_ok() {
                row = fuller;
            }
        }
    }
    Run { figures: serde_json::from_value(row).unwrap(), ..run }
}

#[test]
fn five_repeats_of_everything_are_published_in_under_3_mb() {
    const CHARTS_BYTES: usize = 100_000;
    let (run, mut bytes) = (full_run(), CHARTS_BYTES);
    for measurement in catalogue().measurements() {
        let args = words(measurement, Some(1));
        let planned = estimate(measurement, &args, crate::cli::estimate).unwrap().runs;
        // `pool` has four cases for each core, and is published from a machine with two.
        let cases = if measurement.name == "pool" { 8 } else { planned };
        let mut record = Record::default();
        match args[0].as_str() {
            // `sql pragmas` has nine lines a run, each as long as an insert's.
            "sql" => {
                let lines = cases * 5 * if args[1] == "pragmas" { 9 } else { 1 };
                let (number, ms) = (Some(12345.678901), Some(Ms(12.345)));
                let (wall_secs, inserts_per_sec, p50_ms, p99_ms) = (number, number, ms, ms);
                let row =
                    InsertRow { wall_secs, inserts_per_sec, p50_ms, p99_ms, ..Default::default() };
                record.inserts = vec![row; lines];
            }
            "capacity" => record.runs = vec![run.clone(); cases * 2],
            _ => record.runs = vec![run.clone(); cases * 5],
        }
        let files = saved::encode(&record, true).unwrap();
        bytes += files.iter().map(|(_, contents)| contents.len()).sum::<usize>();
    }
    assert!(bytes < 3_000_000, "{bytes} bytes");

    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/results");
    let sizes = published.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < 3_000_000);
}
