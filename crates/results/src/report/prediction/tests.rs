use serde_json::{Value, json};

use crate::record::{EndpointFigures, Ms, Record, Run};
use crate::report::{document, terminal};

/// The control has a p99 of 15 ms, and its route one of 19 ms, which `split` brings to 4.
fn report(recorded: Value) -> String {
    let run = |change: Value, control: Value, route_ms: f64| Run {
        replay: serde_json::from_value(json!({"change": change, "speed": 1, "control": control}))
            .unwrap(),
        endpoints: vec![EndpointFigures {
            endpoint: "POST /a".into(),
            p99_ms: Some(Ms(route_ms)),
            ..EndpointFigures::default()
        }],
        ..Run::of(json!({"p99_read_latency_ms": 15}))
    };
    let runs =
        vec![run(json!([]), recorded, 19.0), run(json!([{"strategy": "split"}]), json!(null), 4.0)];
    let text = terminal::render(&document(&Record::of(runs)));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_route_whose_control_is_off_gets_no_gain() {
    let with = |route_ms: f64| {
        report(json!({"recorded_p99_ms": 14, "recorded_p99_ms_by_route": {"POST /a": route_ms}}))
    };
    let (holds, off) = (with(18.0), with(4.0));
    assert!(holds.contains("It helps POST /a") && !holds.contains("is off for"), "{holds}");
    assert!(
        off.contains("The control is off for POST /a (19.0 against 4.00 ms recorded)"),
        "{off}"
    );
    assert!(off.contains("No change is advised") && !off.contains("It helps"), "{off}");
}

#[test]
fn a_control_that_lacks_another_process_says_so_and_explains_no_tail() {
    let text = report(json!({"recorded_p99_ms": 160, "cause": {"kind": "other_process"}}));
    assert!(text.contains("A replay lacks the other process"), "{text}");
    assert!(!text.contains("quiet machine") && !text.contains("With no change"), "{text}");
}
