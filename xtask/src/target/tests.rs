use rosetta_results::analysis::metric::{P99, THROUGHPUT};
use rosetta_results::record::Run;
use serde_json::json;

use super::Bound::{AtLeast, AtMost};
use super::*;
use crate::rows::Rows;

const INF: f64 = f64::INFINITY;
/// Marks a run that failed.
pub const FAILED: f64 = -1.0;
/// Marks a run without the figure.
const EMPTY: f64 = -2.0;

/// Takes each strategy's p99 in each repeat. Its throughput is the same number.
pub fn measured(strategies: &[(&str, &[f64])]) -> Rows<'static> {
    let mut runs = Vec::<Run>::new();
    for (name, repeats) in strategies {
        for (repeat, &p99_ms) in (1..).zip(*repeats) {
            let known = (p99_ms >= 0.0).then_some(p99_ms);
            let columns = json!({
                "approach": name, "repeat": repeat,
                "p99_read_latency_ms": if p99_ms == INF { json!("inf") } else { json!(known) },
                "read_throughput_per_sec": known,
                "error": if p99_ms == FAILED { "it crashed" } else { "" },
            });
            runs.push(serde_json::from_value(json!({ "figures": columns })).unwrap());
        }
    }
    Rows { all: runs.leak().iter().collect(), origin: Some("here".to_owned()) }
}

fn p99(repeats: &[f64]) -> Figure {
    measured(&[("split", repeats)]).figure(&P99)
}

/// Gives the best peers, the measured figure and the verdict.
fn judge(bound: Bound, figure: Figure) -> String {
    let mut targets = Targets::default();
    targets.add("", bound, figure);
    let row = &targets.rows[0];
    format!("{} {}: {}", row[1], row[3], row[4]).trim().to_owned()
}

#[test]
fn a_target_is_met_only_by_its_whole_range() {
    let cases: [(Bound, &[f64], &str); 12] = [
        (AtMost(2.0), &[2.001, 2.002], "2.00: MISSED (out of bounds by less than the rounding)"),
        (AtMost(2.0), &[1.0, 2.0, 1.5], "1.50 (1.00–2.00): met"),
        (AtMost(2.0), &[1.0, 2.1, 1.5], "1.50 (1.00–2.10): undecided"),
        (AtMost(2.0), &[2.0, 3.0, 4.0], "3.00 (2.00–4.00): undecided"),
        (AtMost(2.0), &[2.1, 3.0, INF], "3.00 (2.10–missed): MISSED"),
        (AtLeast(2.0), &[2.0, 3.0], "3.00 (2.00–3.00): met"),
        (AtLeast(2.0), &[1.0, 1.9], "1.90 (1.00–1.90): MISSED"),
        (AtMost(2.0), &[1.0], "1.00: met (a single run)"),
        (AtMost(2.0), &[1.0, 1.0, FAILED], "1.00: undecided (a run failed)"),
        (AtMost(2.0), &[1.0, 1.0, EMPTY], "1.00: undecided (a figure is missing)"),
        (AtMost(2.0), &[FAILED, FAILED], "-: undecided (a run failed)"),
        (AtMost(2.0), &[], "-: undecided (a figure is missing)"),
    ];
    for (bound, repeats, expected) in cases {
        assert_eq!(judge(bound, p99(repeats)), expected);
    }
    let absent = Rows { origin: None, ..measured(&[]) };
    assert_eq!(judge(AtMost(2.0), p99(&[1.0]).over(absent.figure(&P99))), "-: not measured");
}

#[test]
fn a_ratio_pairs_the_repeats() {
    let over = |own: &[f64], other: &[f64]| judge(AtMost(0.5), p99(own).over(p99(other)));
    assert_eq!(over(&[1.0, 10.0], &[2.0, 20.0]), "0.500x: met");
    assert_eq!(over(&[1.0, 1.0], &[4.0]), "0.250x: met (a single run)");
    assert_eq!(over(&[1.0, INF], &[4.0, INF]), "0.250x: undecided (a figure is missing)");
    assert_eq!(over(&[1.0; 3], &[4.0, 4.0]), "0.250x: undecided (a figure is missing)");
}

#[test]
fn one_repeat_can_stand_for_all() {
    let worst = p99(&[1.0, 30.0, 2.0]).reduced_to(|spread| spread.high);
    let median = p99(&[1.0, 9.0, 2.0]).reduced_to(|spread| spread.median);
    assert_eq!(judge(AtMost(10.0), worst.over(median)), "15.0x: MISSED");
}

#[test]
fn the_best_peer_is_chosen_in_each_repeat() {
    let peers = |last| measured(&[("split", &[1.0, 1.0]), ("a", &[2.0, 8.0]), ("b", &[5.0, last])]);
    let best = |rows: Rows, metric| judge(AtMost(0.5), rows.split_over_best_peer(metric));
    assert_eq!(best(peers(4.0), &P99), "(a, b) 0.500x (0.250x–0.500x): met");
    assert_eq!(best(peers(FAILED), &P99), "(a) 0.500x (0.125x–0.500x): undecided (a run failed)");
    assert_eq!(best(peers(4.0), &THROUGHPUT), "(b, a) 0.125x (0.125x–0.200x): met");
    assert_eq!(
        best(measured(&[("split", &[1.0, 1.0])]), &P99),
        "-: undecided (a figure is missing)"
    );
}

#[test]
fn runs_that_do_not_belong_together_decide_nothing() {
    let other = Rows { origin: Some("there".to_owned()), ..measured(&[("split", &[1.0, 1.0])]) };
    let verdict = judge(AtMost(2.0), p99(&[1.0, 1.0]).over(other.figure(&P99)));
    assert_eq!(verdict, "1.00x: undecided (the builds or machines differ)");
    let twice = measured(&[("split", &[1.0, 1.0]), ("split", &[9.0, 9.0])]);
    assert_eq!(judge(AtMost(2.0), twice.figure(&P99)), "-: undecided (several cases match)");
}
