use serde_json::json;

use super::*;
use crate::report::{self, html, markdown, terminal};

const HOSTILE: &str = "SELECT \"</title><script>alert(1)</script>\u{1b}[2J\" | `a`\n# b";

fn diagnosis(sql: &str, route: Option<&str>) -> Diagnosis {
    let span = json!({ "start_ms": 0.0, "end_ms": 210.0, "sql": sql });
    let stored = json!({
        "requests": 2000, "p50_ms": 0.5, "p99_ms": 228.0,
        "parts_ms": { "write": 210.0 }, "unexplained_ms": 20.0,
        "findings": [{
            "kind": "long_transaction", "share": 0.91, "route": route, "sql": sql,
            "executions": 1000.0, "duration_ms": 210.0, "period_secs": 3.0,
            "exhausted_connections": 4,
        }],
        "statements": [{ "sql": sql, "executions": 3000, "total_ms": 600.0 }],
        "timeline": [{ "activity": "holds_write_lock", "route": route, "spans": [span] }],
    });
    serde_json::from_value(stored).unwrap()
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_text_names_the_culprit_its_statement_and_the_remedy() {
    let text = words(&terminal::render(&document(&diagnosis("INSERT INTO entries", None))));
    for part in [
        "The tail comes from a long transaction of a job.",
        "1 request in 100 takes 228 ms or more",
        "91% of that time, requests waited to write behind a transaction of a job outside any \
         request: INSERT INTO entries 1,000 times, for 210 ms, every 3.0 s",
        "Reads waited too, since writes held all 4 connections. Commit the transaction in chunks",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
}

#[test]
fn sql_and_routes_stay_text_in_every_format() {
    let document = document(&diagnosis(HOSTILE, Some(HOSTILE)));
    let page = html::render(&document);
    assert!(page.contains("&lt;script&gt;alert") && !page.contains("<script>alert"));
    assert!(!terminal::render(&document).contains('\u{1b}'));
    let summary = markdown::render(&document);
    let mut prose = summary.lines().filter(|line| !line.starts_with("    "));
    assert!(prose.all(|line| !line.contains("<script>") && !line.starts_with("# b")), "{summary}");
}

#[test]
fn a_run_keeps_its_diagnosis_and_says_what_only_the_client_saw() {
    let run = Run::of(json!({ "approach": "app", "p99_read_latency_ms": 900.0 }));
    let run = Run { diagnosis: Some(diagnosis("INSERT INTO entries", None)), ..run };
    let stored = serde_json::to_string(&Record::of(vec![run])).unwrap();
    let text = words(&terminal::render(&report::document(&serde_json::from_str(&stored).unwrap())));
    assert!(text.contains("app: The tail comes from a long transaction of a job."), "{text}");
    assert!(text.contains("The client measured 900 ms"), "{text}");
    assert!(text.contains("Statements by their time, in app"), "{text}");
}

#[test]
fn a_culprit_is_doubted_if_other_programs_can_have_made_the_tail() {
    let text = |p99_ms: f64| {
        let run = Run::of(json!({ "p99_read_latency_ms": p99_ms, "other_programs_pct": 81 }));
        let run = Run { diagnosis: Some(diagnosis("UPDATE parcels", None)), ..run };
        words(&terminal::render(&report::document(&Record::of(vec![run]))))
    };
    let (short, long) = (text(36.0), text(228.0));
    assert!(short.contains("may be this machine's, since other programs took 81%"), "{short}");
    assert!(!short.contains("The tail comes from") && long.contains("The tail comes from"));
}

#[test]
fn a_kind_of_a_later_version_is_read() {
    let stored = json!({ "findings": [{ "kind": "new", "share": 1.0 }] });
    let diagnosis: Diagnosis = serde_json::from_value(stored).unwrap();
    assert!(headline(&diagnosis).contains("this version does not know"));
}

#[test]
fn the_scan_of_a_write_may_lie_behind_a_foreign_key_or_a_trigger() {
    for (sql, is_write) in [
        ("delete from a where id = ?", true),
        ("WITH b AS (SELECT ?) UPDATE a SET c = ?", true),
        ("SELECT replace(last_update, ?, ?) FROM a", false),
    ] {
        let finding = json!({ "kind": "scan", "sql": sql, "scanned_rows": 1e5 });
        let remedy = wording::of(&serde_json::from_value(finding).unwrap()).remedy;
        assert_eq!(
            remedy.contains("foreign key") && remedy.contains("triggers"),
            is_write,
            "{sql}"
        );
    }
}

#[test]
fn a_busy_machine_acquits_no_statement() {
    let finding = serde_json::from_value(json!({ "kind": "busy_machine" })).unwrap();
    assert!(wording::of(&finding).remedy.contains("cannot tell whether it hides another cause"));
}
