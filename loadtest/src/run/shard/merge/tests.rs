use super::*;
use crate::analysis::{Slo, target_misses};
use crate::record::{Conditions, EndpointFigures, Figures, Ms, Row, Second, WholeLoad};

/// One second at 100 requests a second for each of `count` shards, `slow` of which take 80 ms.
fn shard(index: u32, count: u32, slow: u64) -> Input {
    let latency_us = vec![(1000, 100 - slow), (80_000, slow)];
    let run = Run {
        row: Row {
            conditions: Conditions { test_duration_secs: Some(1.0), ..Conditions::default() },
            figures: Figures {
                requests_scheduled: Some(100),
                requests_never_sent: Some(0),
                ..Figures::default()
            },
            warnings: "few_samples".to_owned().into(),
            ..Row::default()
        },
        endpoints: vec![EndpointFigures {
            scheduled: 100,
            completed: 100,
            throughput_per_sec: 100.0,
            latency_us: latency_us.clone(),
            ..EndpointFigures::default()
        }],
        series: vec![Second { completed: 100, ..Second::default() }],
        shard: Some(ShardData {
            index,
            count,
            start_at: "noon".to_owned(),
            clock_offset: Some(ClockOffset { least_secs: 3.0, most_secs: 3.1 }),
            whole: WholeLoad { rate_per_sec: Some(100 * count), ..WholeLoad::default() },
            latency_us_by_second: vec![latency_us],
            ..ShardData::default()
        }),
        ..Run::default()
    };
    let record = Record { body: crate::record::Body::Sweep(vec![run]), ..Record::default() };
    Input { name: format!("{index}.json"), record }
}

fn changed(mut input: Input, change: impl FnOnce(&mut Run)) -> Input {
    change(&mut input.record.body.runs_mut().unwrap()[0]);
    input
}

fn data(run: &mut Run) -> &mut ShardData {
    run.shard.as_mut().unwrap()
}

fn merged(inputs: &[Input]) -> Merged {
    merge(inputs, BTreeMap::new()).unwrap()
}

fn refusal(inputs: &[Input]) -> String {
    format!("{:#}", merge(inputs, BTreeMap::new()).err().unwrap())
}

fn misses(merged: &Merged) -> String {
    let target = Slo { p99_ms: Some(50.0), ..Slo::default() };
    target_misses(&merged.run, target).join("; ")
}

#[test]
fn a_percentile_comes_from_all_samples_and_not_from_the_shards_percentiles() {
    // The second shard's own p99 is 80 ms in both.
    for (slow, p99_ms) in [(2, 1.0), (3, 80.0)] {
        let run = merged(&[shard(1, 2, slow), shard(0, 2, 0)]).run;
        let p99s =
            [run.row.figures.p99_read_latency_ms, run.endpoints[0].p99_ms, run.series[0].p99_ms];
        assert_eq!(p99s, [Some(Ms(p99_ms)); 3]);
        assert_eq!(run.latency_us, [(1000, 200 - slow), (80_000, slow)]);
        assert_eq!(run.row.figures.read_throughput_per_sec, Some(200.0));
    }
}

#[test]
fn one_missing_shard_in_a_hundred_is_unanswered_and_never_a_pass() {
    let inputs: Vec<_> = (0..100).map(|index| shard(index, 100, 0)).collect();
    let whole = merged(&inputs);
    assert_eq!((misses(&whole).as_str(), whole.run.row.warnings.0.len()), ("", 0));
    let partial = merged(&inputs[1..]);
    let row = &partial.run.row;
    assert_eq!(
        (row.figures.requests_scheduled, row.figures.requests_unanswered),
        (Some(10_000), Some(100))
    );
    assert_eq!(
        (partial.run.series[0].missed, row.figures.p99_read_latency_ms),
        (100, Some(Ms(1.0)))
    );
    assert_eq!(misses(&partial), "a shard is missing");
}

#[test]
fn shards_may_have_unequal_parts_of_one_flood() {
    let flooding = |index, part| {
        changed(shard(index, 2, 0), |run| {
            run.row.conditions.load.flood_connections = Some(part);
            data(run).whole.flood_connections = Some(5);
        })
    };
    let run = merged(&[flooding(0, 3), flooding(1, 2)]).run;
    assert_eq!(run.row.conditions.load.flood_connections, Some(5));
}

#[test]
fn a_failed_shard_is_missing_with_its_reason() {
    let failed = changed(shard(1, 2, 0), |run| run.row.error = "oha ended early".to_owned());
    let merged = merged(&[shard(0, 2, 0), failed]);
    assert_eq!(merged.notes, ["Shard 1 is missing: oha ended early."]);
    assert_eq!(merged.run.row.figures.requests_unanswered, Some(100));
}

#[test]
fn shards_that_started_apart_never_pass_and_equally_late_ones_do() {
    let late = |index, secs| changed(shard(index, 2, 0), |run| data(run).late_secs = secs);
    let apart = merged(&[late(0, 0.02), late(1, 3.24)]);
    assert_eq!(apart.notes, ["Shard 1 started 3.2 s late."]);
    assert_eq!(misses(&apart), "the shards started apart");
    assert_eq!(misses(&merged(&[late(0, 3.0), late(1, 3.24)])), "");
}

#[test]
fn starts_are_compared_by_the_servers_clock() {
    let with = |offset_secs: Option<f64>, late_secs| {
        let second = changed(shard(1, 2, 0), |run| {
            let bounds = |least_secs| ClockOffset { least_secs, most_secs: least_secs + 0.1 };
            (data(run).clock_offset, data(run).late_secs) = (offset_secs.map(bounds), late_secs);
        });
        merged(&[shard(0, 2, 0), second])
    };
    let behind = with(Some(63.0), 0.0);
    assert_eq!(behind.notes, ["The clock of shard 1 is -60.0 s from the first's."]);
    assert_eq!(misses(&behind), "the shards started apart");
    // This shard is as late as its clock is ahead, so it started with the other.
    assert_eq!(misses(&with(Some(1.0), 2.0)), "");
    assert_eq!(misses(&with(Some(2.91), 0.55)), "the shards started apart");
    assert!(with(None, 0.0).notes[0].contains("a wrong clock may be missed"));
}

#[test]
fn what_cannot_be_added_up_is_refused_with_its_cause() {
    type Change = fn(&mut Run);
    let changes: [(Change, &str); 12] = [
        (|run| data(run).index = 0, "0.json and 1.json are both shard 0"),
        (|run| data(run).start_at = "later".to_owned(), "differ in --start-at"),
        (|run| data(run).count = 3, "differ in number of shards (2 and 3)"),
        (|run| data(run).whole.rate_per_sec = Some(9), "differ in load"),
        (|run| data(run).whole.seed = Some(2), "differ in --seed"),
        (|run| data(run).whole.rate_connections = Some(2), "differ in --rate-connections"),
        (|run| data(run).requests_fingerprint = Some("f".to_owned()), "differ in their requests"),
        (|run| run.warmup_secs = Some(9.0), "differ in --warmup"),
        (|run| run.shard = None, "1.json is not the result of a run with --shard"),
        (|run| run.endpoints[0].failed = u64::MAX, "1.json is damaged"),
        (|run| data(run).latency_us_by_second.clear(), "1.json is damaged"),
        (|run| data(run).index = 2, "1.json is damaged"),
    ];
    for (change, cause) in changes {
        let message = refusal(&[shard(0, 2, 0), changed(shard(1, 2, 0), change)]);
        assert!(message.contains(cause), "{message}");
    }
    let closed_loop = changed(shard(0, 2, 0), |run| data(run).whole.rate_per_sec = None);
    assert!(refusal(&[closed_loop]).contains("Shard 1 is missing. A closed loop has no schedule"));
}
