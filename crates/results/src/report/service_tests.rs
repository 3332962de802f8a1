//! Reports on a user's own services.

use super::*;
use crate::analysis::Outcome;
use crate::analysis::outside::tests::with_shared_stall;
use crate::analysis::seeded::{self, Dice, Request};
use crate::record::{Machine, Run, Warning};

fn of(runs: Vec<Run>) -> Record {
    let machine = Machine { sqlite: "3.99".into(), ..Machine::default() };
    Record { scenario: "load".into(), machine: Some(machine), ..Record::of(runs) }
}

/// Five rounds, in which the second service takes twice as long for `create`.
fn before_and_after(names: [&str; 2]) -> Record {
    let mut dice = Dice(1);
    let mut runs = Vec::new();
    for round in 1..=5 {
        for (name, create_ms) in names.into_iter().zip([10.0, 20.0]) {
            let latency_ms = |it: &Request| if it.route == "create" { create_ms } else { 4.0 };
            let mut run = seeded::run(name, 2, &mut dice, latency_ms);
            run.row.repeat = Some(round);
            runs.push(run);
        }
    }
    of(runs)
}

fn every_format(document: &Document) -> [String; 4] {
    [terminal::render, markdown::render, ascii::render, html::render].map(|render| render(document))
}

#[test]
fn several_services_lead_with_the_route_that_changed() {
    let document = document(&before_and_after(["before", "after"]));
    assert!(
        document.verdict[0].starts_with("Worse: the p50 of create rose 1.99x"),
        "{:?}",
        document.verdict
    );
    for text in every_format(&document) {
        assert!(!text.to_lowercase().contains("strateg") && !text.contains("Pick "), "{text}");
    }
    let summary = compare::summary(&document);
    assert!(summary.contains("| route | figure | change | factor | before | after |"), "{summary}");
    assert!(
        summary.contains("| create | p50, ms | worse | 1.99x") && summary.len() < 2000,
        "{summary}"
    );
}

#[test]
fn a_gain_that_three_rounds_cannot_prove_is_still_named() {
    let mut record = before_and_after(["after", "before"]);
    let runs = record.body.runs_mut().unwrap();
    runs.truncate(6);
    runs.reverse();
    let verdict = document(&record).verdict.join(" ");
    assert!(verdict.contains("Looks better: the p50 of create fell"), "{verdict}");
    assert!(!verdict.contains("No change beyond the noise"), "{verdict}");
}

#[test]
fn a_recorded_culprit_replaces_the_guess_from_outside() {
    let diagnosis = serde_json::json!({ "findings": [{ "kind": "long_transaction" }] });
    let run = Run { diagnosis: serde_json::from_value(diagnosis).unwrap(), ..with_shared_stall(1) };
    let text = terminal::render(&document(&of(vec![run])));
    assert!(text.contains("a long transaction") && !text.contains("stall together"), "{text}");
}

#[test]
fn names_of_services_and_routes_stay_text() {
    let hostile = "<img src=x>|[a](b)**@admin";
    let mut record = before_and_after([hostile, "# after"]);
    for run in record.body.runs_mut().unwrap() {
        run.endpoints[2].endpoint = hostile.into();
    }
    let document = document(&record);
    assert!(!html::render(&document).contains("<img"));
    let summary = compare::summary(&document);
    assert!(summary.contains(r"| \<img src=x\>\|\[a\](b)\*\*@"), "{summary}");
    assert!(!summary.contains("@admin") && !summary.contains("\n# "), "{summary}");
}

#[test]
fn a_service_has_its_name_its_cause_and_nothing_of_ours() {
    let mut run = with_shared_stall(1);
    run.row.conditions.approach = "split".into();
    run.endpoints[0].without_row = 7;
    let document = document(&of(vec![run]));
    assert!(document.verdict[0].starts_with("split has a slow tail"));
    assert!(document.verdict[1].starts_with("Every 3.0 s, all routes but /health stall together"));
    for text in every_format(&document) {
        assert!(!text.to_lowercase().contains("strateg") && !text.contains("3.99"), "{text}");
        assert!(text.contains("sqlite-record") && !text.contains("Tokio"), "{text}");
    }
    assert!(markdown::render(&document).contains("| had no row |"));
    let mut charts = document.sections.iter().flat_map(|section| &section.charts);
    assert!(charts.all(|chart| chart.series.iter().any(|series| series.points.len() > 1)));
}

#[test]
fn a_service_at_a_url_is_called_by_its_host() {
    let run = Run { is_service: false, ..seeded::run("external", 1, &mut Dice(1), |_| 1.0) };
    let command = Some("rosetta-loadtest run --url http://shop:8080/v1 --requests a.toml".into());
    let text = markdown::render(&document(&Record { command, ..of(vec![run]) }));
    assert!(text.contains("shop:8080 keeps up") && !text.contains("external"), "{text}");
}

#[test]
fn a_partial_run_is_marked_and_passes_no_target() {
    let mut run = seeded::run("app", 2, &mut Dice(1), |_| 1.0);
    run.row.warnings.0.insert(Warning::Partial);
    let record = Record { slo_p99_ms: Some(50.0), ..of(vec![run]) };
    let text = terminal::render(&document(&record));
    assert!(text.starts_with("Partial: a run of app was interrupted after 2 s."), "{text}");
    assert!(text.contains("app (partial)") && !text.contains("PASS"), "{text}");
    assert_eq!(Outcome::of(&record), Outcome::Inconclusive);
}

#[test]
fn a_target_binds_every_service_but_the_baseline() {
    let mut record = Record { slo_p99_ms: Some(15.0), ..before_and_after(["quick", "slow"]) };
    assert_eq!(Outcome::of(&record), Outcome::Fail);
    record.body.runs_mut().unwrap().swap(0, 1);
    assert_eq!(Outcome::of(&record), Outcome::Pass);
}

#[test]
fn the_headline_names_a_missed_target_although_nothing_changed() {
    let mut record = Record { slo_p99_ms: Some(1.0), ..before_and_after(["before", "after"]) };
    record.body.runs_mut().unwrap().swap(0, 1);
    assert_eq!(Outcome::of(&record), Outcome::Fail);
    assert_eq!(document(&record).verdict[0], "FAIL: the target is missed.");
}

#[test]
fn a_service_that_was_recorded_is_not_told_how_to_record() {
    let run = Run { diagnosis: Some(Default::default()), ..with_shared_stall(1) };
    let text = terminal::render(&document(&of(vec![run])));
    assert!(text.contains("stall together") && !text.contains("recording.md"), "{text}");
}
