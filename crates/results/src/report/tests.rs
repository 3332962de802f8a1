//! `format-1.json` is one real sweep, as the first release saved it.

use serde_json::json;

use super::*;
use crate::analysis::compare::compare;
use crate::record::{DisturbedAttempt, Ms, QueryPlan, Row, Run, Second, Tail};

pub fn record() -> Record {
    serde_json::from_str(include_str!("../../../../loadtest/tests/loadtest/data/format-1.json"))
        .unwrap()
}

fn runs(record: &mut Record) -> &mut Vec<Run> {
    record.body.runs_mut().unwrap()
}

#[test]
fn text_from_outside_stays_text() {
    let hostile = "=cmd|</script><img src=x>[a](b)\u{1b}[2J";
    let mut record = record();
    (record.scenario, record.description) = (hostile.into(), hostile.into());
    let row = &mut runs(&mut record)[0].row;
    (row.conditions.approach, row.error) = (hostile.into(), hostile.into());
    let document = document(&record);

    let page = html::render(&document);
    assert!(!page.contains("<img src=x>") && page.contains("&lt;img src=x&gt;"));
    assert_eq!(page.matches("</script>").count(), 1);
    let summary = markdown::render(&document);
    assert!(
        summary.contains(r"=cmd\|\</script\>\<img src=x\>\[a\](b)") && !summary.contains("cmd|")
    );
    assert!(
        [summary, terminal::render(&document), ascii::render(&document)]
            .iter()
            .all(|text| !text.contains('\u{1b}'))
    );
    let table = String::from_utf8(csv::render(&record).unwrap()).unwrap();
    assert_eq!((table.matches("'=cmd").count(), table.matches("=cmd").count()), (2, 2));
}

#[test]
fn a_miss_shows_as_one_in_every_format_and_the_terminal_is_not_overrun() {
    let document = document(&record());
    let text = terminal::render(&document);
    let fits = |line: &str| line.chars().count() <= 100 || line.starts_with("Command");
    assert!(text.contains("missed") && text.lines().all(fits), "{text}");
    assert!(
        text.contains("completion\n") && text.contains("  highest"),
        "a cell was broken: {text}"
    );
    assert!(markdown::render(&document).contains("| missed |"));
    assert!(ascii::render(&document).contains("xxx> missed"));
    assert!(html::render(&document).contains(">missed</text>"));
}

#[test]
fn compare_shows_changes_beyond_the_noise_and_warns_of_other_differences() {
    let (old, mut new) = (record(), record());
    let text = |new: &Record| {
        terminal::render(&comparison_document(compare(&old, new).unwrap(), false).unwrap())
    };
    assert!(text(&new).starts_with("No change") && !text(&new).contains("differ"));

    for run in runs(&mut new).iter_mut().filter(|run| run.row.conditions.approach == "split") {
        run.row.figures.p99_read_latency_ms = Some(Ms(900.0));
    }
    new.machine.as_mut().unwrap().cores = 64;
    runs(&mut new)[0].server.as_mut().unwrap().pool_size = 9;
    let changed = text(&new);
    for part in ["INCONCLUSIVE: 2 figure(s) look worse", "machines differ", "pool_size differ"] {
        assert!(changed.contains(part), "{part} is not in {changed}");
    }
}

#[test]
fn an_earlier_result_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..3 {
        Output::create(folder.path()).unwrap().save(&record()).unwrap();
    }
    drop(Output::create(folder.path()).unwrap());
    assert_eq!(folder.path().read_dir().unwrap().count(), 3 * 6);
}

/// The sweep's case of 100 DBs, with a target and the figures of later releases.
fn with_target() -> Record {
    let mut record = Record { slo_p99_ms: Some(50.0), planned_runs: None, ..record() };
    runs(&mut record).retain(|run| run.row.conditions.num_databases == Some(100));
    for Run { row: Row { conditions, figures, .. }, series, .. } in runs(&mut record) {
        (figures.sync_lag_secs_max, conditions.disk) =
            (Some(1.25), crate::settings::TextColumn::from_text("cloud"));
        let second = Second { checkpoints: Some(7), sync_lag_secs: Some(1.0), ..series[0].clone() };
        *series = vec![second; 1000];
        series[0].checkpoints = None;
        series[501].checkpoints = Some(90);
    }
    record
}

#[test]
fn every_format_opens_with_the_pick_and_tables_show_the_outcome() {
    let document = document(&with_target());
    assert!(terminal::render(&document).starts_with("Pick split, the only one that meets"));
    assert!(ascii::render(&document).is_ascii() && ascii::render(&document).contains("target: 50"));
    let summary = markdown::render(&document);
    for part in [
        "## Verdict\n\n- Pick split",
        "| direct | FAIL |",
        "| split | PASS |",
        "| sync lag, s |",
        "The disk is modelled: cloud.",
        "\n- split: ",
        "\n- sync lag: ",
    ] {
        assert!(summary.contains(part), "{part} is not in {summary}");
    }
    assert!(!summary.contains("- r2d2: ") && !summary.contains("- flood: "));
}

#[test]
fn a_report_shows_status_codes_and_the_repeats_that_were_run_again() {
    let mut record = with_target();
    let run =
        runs(&mut record).iter_mut().find(|run| run.row.conditions.approach == "split").unwrap();
    let first = Run::of(json!({"p99_read_latency_ms": 80})).row;
    run.disturbed_attempts.push(DisturbedAttempt { cause: "the host froze".into(), row: first });
    (run.endpoints[0].failed, run.endpoints[0].statuses) = (1200, [(200, 5), (401, 1200)].into());
    let document = document(&record);
    let summary = markdown::render(&document);
    for part in [
        "| split | FAIL |",
        "split (balance got status 401 for 1,200 of",
        "| 401: 1,200 |",
        "Requests to balance got status 401, and count as missed. Measure the server at an address",
        "Repeat 1 of split was run again, since the host froze (p99: 80.0 ms). Only the last",
    ] {
        assert!(summary.contains(part), "{part} is not in {summary}");
    }
    assert!(
        terminal::render(&document).contains("By endpoint") && !summary.contains("ower the load")
    );
}

#[test]
fn charts_show_the_target_and_none_has_only_equal_bars() {
    let document = document(&with_target());
    let charts = &document.sections[0].charts;
    let titles: Vec<_> = charts.iter().map(|chart| chart.title.split(" (").next()).collect();
    let titles: Vec<_> = titles.into_iter().flatten().take(4).collect();
    assert_eq!(titles, ["p99, ms", "CPU per request, µs", "threads", "memory, MB"]);
    let file = svg(&charts[0]);
    assert!(file.starts_with("<svg xmlns=") && file.contains(">target 50<"), "{file}");
    assert!(file.contains("split".parse::<rosetta_protocol::Strategy>().unwrap().colour()));
}

#[test]
fn timelines_share_their_steps_and_a_long_run_keeps_its_peaks() {
    let document = document(&with_target());
    let is_timeline = |chart: &&document::Chart| chart.shape == document::Shape::Timeline;
    let panels: Vec<_> = document.sections[0].charts.iter().filter(is_timeline).collect();
    let units: Vec<_> = panels.iter().map(|chart| (&*chart.y_title, chart.target)).collect();
    assert_eq!(
        units,
        [("p99, ms", Some(50.0)), ("checkpoints", None), ("lag, s", Some(3.3)), ("threads", None)]
    );
    for series in panels.iter().flat_map(|chart| &chart.series) {
        assert!(
            series
                .points
                .iter()
                .map(|point| &point.x)
                .eq(&(1..=250).map(|step| (4 * step).to_string()).collect::<Vec<_>>())
        );
    }
    assert_eq!(panels[1].series[0].points[125].y, 90.0);
}

#[test]
fn a_name_is_not_mistaken_for_a_range_or_a_list() {
    let mut record = record();
    record.description = "1. first".into();
    runs(&mut record)[0].row.conditions.approach = "- a–b\nc".into();
    let document = document(&record);
    let summary = markdown::render(&document);
    assert!(summary.contains("\n1\\. first\n") && summary.contains("| - a–b c |"), "{summary}");
    assert!(!summary.contains("(c)"), "{summary}");
    assert!(ascii::render(&document).contains("  - a–b c |"));
    assert!(terminal::render(&document).contains("\n- a–b c "));
}

#[test]
fn the_most_rows_give_a_report_of_linear_size() {
    let run = |number: usize| {
        let name = format!("fork {number}");
        Run::of(json!({"approach": name, "num_databases": number, "read_throughput_per_sec": 1}))
    };
    let summary = markdown::render(&document(&Record::of((0..crate::record::MAX_RUNS).map(run))));
    assert!(summary.contains("| fork 9999 |") && summary.len() < 2_000_000);
}

#[test]
fn a_table_too_wide_for_the_terminal_is_continued_and_no_word_is_broken() {
    let mut record = with_target();
    for Run { row: Row { conditions, figures, .. }, .. } in runs(&mut record) {
        conditions.approach = "spawn_blocking".into();
        (figures.recovery_p99_ms, figures.write_completion_ratio) = (Some(Ms(12345.0)), None);
    }
    let text = terminal::render(&document(&record));
    assert!(text.lines().all(|line| line.chars().count() <= 100 || line.starts_with("Command")));
    assert_eq!(text.matches("\nspawn_blocking ").count(), 2, "{text}");
    assert!(text.contains(" 12,345") && text.contains(" blocks/s\n"), "{text}");
}

#[test]
fn a_tail_is_explained_in_every_format_and_an_old_result_has_none() {
    let mut record = with_target();
    assert!(document(&record).explanation.is_none());
    let run =
        runs(&mut record).iter_mut().find(|it| it.row.conditions.approach == "split").unwrap();
    assert_eq!(run.row.figures.tail_cause, "");
    let steps = "SCAN <b>\n  SEARCH \u{1b}u".into();
    run.tail = Some(Tail {
        client_ms: Some(40.0),
        parts_ms: [("sql".into(), 30.0), ("<i>".into(), 2.0)].into(),
        query_plan: Some(QueryPlan { endpoint: "find".into(), steps }),
        ..Tail::default()
    });
    run.row.figures.tail_cause = "sql".into();
    for run in runs(&mut record).iter_mut().filter(|it| it.row.conditions.approach == "split") {
        run.row.conditions.approach = "sqlx".into();
    }
    let document = document(&record);
    for text in [terminal::render(&document), markdown::render(&document), ascii::render(&document)]
    {
        for part in [
            "The query plan of find:",
            "    SCAN <b>\n      SEARCH  u\n",
            &format!("sqlx |00{}{} 40.0 ms, 75% sql", "S".repeat(30), ".".repeat(8)),
            "examples/sqlx_pool.rs",
        ] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    }
    let page = html::render(&document);
    assert!(!page.contains("<b>") && !page.contains("<i>") && page.contains("SqlitePoolOptions"));
    let places =
        ["<strong>", "75% sql", "<table>", "Requests queued for"].map(|part| page.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{places:?}");
}

#[test]
fn the_page_has_every_table_of_the_lead_once() {
    let mut document = document(&record());
    let table = |(title, in_terminal): (&str, bool)| document::Table {
        title: title.to_owned(),
        in_terminal,
        ..Default::default()
    };
    let tables = [("at 1x", true), ("by route", false), ("at 2x", true)];
    document.lead.tables = tables.map(table).into();
    let page = html::render(&document);
    assert_eq!(tables.map(|(title, _)| page.matches(&format!("<h3>{title}<")).count()), [1; 3]);
}
