use std::path::Path;

use super::catalogue::{Catalogue, Experiment};
use super::sample::{self, Results, Saved};
use super::{block, estimate, saved, target};
use crate::analysis::metric;
use crate::record::{Machine, Ms, Record, Run, Second};

const HERE: block::Page = block::Page { folder: "here", origin: None };
const INF: f64 = f64::INFINITY;
/// Marks a run that failed.
const FAILED: f64 = -1.0;
/// Marks a run without the figure.
const EMPTY: f64 = -2.0;

/// For each strategy, its p99 in each repeat. Its throughput is 100 times that.
fn measured(commit: &str, strategies: &[(&str, &[f64])]) -> Saved {
    let mut runs = Vec::new();
    for (name, repeats) in strategies {
        runs.extend((1..).zip(*repeats).map(|(repeat, &p99_ms)| {
            Run::of(serde_json::json!({
                "approach": name, "repeat": repeat,
                "p99_read_latency_ms": (p99_ms >= 0.0).then_some(Ms(p99_ms)),
                "read_throughput_per_sec": (p99_ms >= 0.0).then_some(100.0 * p99_ms),
                "error": if p99_ms == FAILED { "it crashed" } else { "" },
            }))
        }));
    }
    let machine = Some(Machine { commit: Some(commit.to_owned()), ..Machine::default() });
    Saved::new("a", Record { machine, ..Record::of(runs) }, Vec::new())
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
fn a_table_shows_failures_and_what_is_not_measured() {
    let text = "[[table]]\nfrom = ['a', 'b']\nfigures = ['p99', 'sync_lag']\n\
                published = [['split', '7']]";
    let results = only(&[("split", &[1.0, 3.0]), ("r2d2", &[2.0, FAILED]), ("sqlx", &[3.0, 2.0])]);
    let block = block::render(&Experiment::parse("x", text).unwrap(), &results, &HERE);
    let table = "| strategy | p99, ms |\n|---|---:|\n\
                 | split | 3.00 (1.00–3.00) |\n\
                 | published: split | 7 |\n\
                 | r2d2 (1 of 2 runs failed) | 2.00 |\n\
                 | sqlx | 3.00 (2.00–3.00) |\n";
    assert!(block.starts_with(table), "{block}");
    assert!(block.ends_with("*not measured*: `make results ONLY=b`"), "{block}");
}

#[test]
fn a_list_in_a_filter_allows_any_of_its_values() {
    let text = "[[table]]\nfrom = ['a']\nfigures = ['p99']\nwhere.approach = ['sqlx', 'split']";
    let results = only(&[("split", &[1.0]), ("r2d2", &[2.0]), ("sqlx", &[3.0])]);
    let block = block::render(&Experiment::parse("x", text).unwrap(), &results, &HERE);
    assert!(block.contains("---:|\n| split | 1.00 |\n| sqlx | 3.00 |\n\n"), "{block}");
}

#[test]
fn a_page_that_states_its_machine_still_names_any_other() {
    let mut results = only(&[("split", &[1.234, 1.234])]);
    for (name, commit) in [("b", "1"), ("c", "other")] {
        results.insert(name.to_owned(), measured(commit, &[("sqlx", &[1.0])]));
    }
    let origin = block::usual_origin(&results);
    let render = |from: &str| {
        let text = format!("[[table]]\nfrom = ['{from}']\nfigures = ['p99']");
        let page = block::Page { origin: origin.as_deref(), ..HERE };
        block::render(&Experiment::parse("x", &text).unwrap(), &results, &page)
    };
    assert!(render("a").contains("<details>") && !render("a").contains("commit"));
    assert!(render("c").contains("commit other"));
}

#[test]
fn the_queue_has_cleared_after_its_last_slow_second() {
    let cleared = |p99s_ms: &[f64]| {
        let second = |&p99_ms| Second { p99_ms: Some(Ms(p99_ms)), ..Second::default() };
        let run = Run { series: p99s_ms.iter().map(second).collect(), ..Run::default() };
        sample::values(metric::RUNS, &run)["queue_cleared"].0
    };
    let runs: [&[f64]; 3] = [&[9.0, 9.0], &[900.0, 9.0, INF, 9.0, 9.0], &[9.0, 900.0]];
    assert_eq!(runs.map(cleared), [1.0, 4.0, INF]);
}

#[test]
fn a_result_counts_only_for_the_arguments_that_made_it() {
    let text = "[[measure]]\nname = 'a'\nargs = 'run --rate {rate} --repeats 3 -d 5'\n\
                rate = { times = 2, probe = 'run' }\n\
                [[table]]\nfrom = ['a']\nfigures = ['p99']";
    let measurement = &Experiment::parse("x", text).unwrap().measurements[0];
    let counts = |args| measurement.was_made_by(&format!("rosetta-loadtest run {args}"));
    let saved = ["--rate 9 --repeats 1 -d 5", "-d 4", "--rate 9 --repeats 3 -d 6", "--rate 9"];
    assert_eq!(saved.map(counts), [true, false, false, false]);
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
        // Experiments run at the top of the checkout, and these tests one folder below.
        let words = measurement.words(None).unwrap();
        let args: Vec<_> = words.iter().map(|it| it.replace("examples/", "../examples/")).collect();
        let planned = estimate(measurement, &args, crate::cli::estimate);
        let planned = planned.unwrap_or_else(|error| panic!("{}: {error:#}", measurement.name));
        assert!(planned.runs > 0 && !planned.time.is_zero(), "{}", measurement.name);
    }
}

#[test]
fn the_published_results_are_under_3_mb() {
    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/results");
    let sizes = published.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < 3_000_000);
}
