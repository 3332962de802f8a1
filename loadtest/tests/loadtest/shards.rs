//! `--shard` and `merge`, with real shards.

use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;

use crate::scripted::Scripted;
use crate::support::Invocation;

fn time(from_now_secs: i32) -> String {
    let time = SystemTime::now() - Duration::from_secs(3600);
    let time = time + Duration::from_secs((3600 + from_now_secs) as u64);
    humantime::format_rfc3339_millis(time).to_string()
}

fn shard(url: &str, position: &str, start_at: &str, flags: &str) -> Invocation {
    let flags = format!("--shard {position} --start-at {start_at} -d 1 --warmup 0 {flags}");
    Invocation::spawn(&format!("run --url {url} --timeout 60 {flags}"), &[])
}

fn merge(shards: &[&Invocation], status: i32) -> Invocation {
    let files: Vec<_> = shards.iter().map(|own| own.result("run_").display().to_string()).collect();
    Invocation::run(&format!("merge {}", files.join(" ")), status)
}

fn merged_counts_are_sums_and_a_missing_shard_is_unanswered(generator: &str) {
    let server = Scripted::start(|number| Some(if number % 5 == 0 { 503 } else { 200 }));
    let (start_at, flags) =
        (time(1), &format!("--generator {generator} --rate 101 --mix balance=3,status=1"));
    let shards = ["0/2", "1/2"].map(|position| shard(&server.url, position, &start_at, flags));
    let [first, second] = &shards.map(|shard| shard.ends_with(3));

    let merged = merge(&[second, first], 3);
    let [row, first_row, second_row] = [&merged, first, second].map(|own| own.rows().remove(0));
    for column in ["read_requests_completed", "requests_failed", "requests_unanswered"] {
        assert_eq!(row.number(column), first_row.number(column) + second_row.number(column));
    }
    let columns = ["rate_per_sec", "requests_scheduled", "shards"];
    assert_eq!(columns.map(|column| row.number(column)), [101.0, 101.0, 2.0]);
    assert!(row.number("requests_failed") > 0.0);
    let balance = merged.record()["runs"][0]["endpoints"][0].take();
    let statuses =
        json!({ "200": balance["completed"], "503": row.number("requests_failed") as u64 });
    assert_eq!(balance["statuses"], statuses);
    assert!(!row.0["health_p99_ms"].is_empty() && second_row.0["health_p99_ms"].is_empty());
    Invocation::run(&format!("report {}", merged.result("run_").display()), 0);

    let partial = merge(&[first], 3);
    let row = partial.rows().remove(0);
    assert_eq!(row.number("requests_scheduled"), 101.0);
    assert_eq!(row.number("requests_unanswered"), first_row.number("requests_unanswered") + 50.0);
    assert!(partial.text("stderr").contains("Shard 1 is missing"));
    assert!(partial.record()["description"].as_str().unwrap().contains("Shard 1 is missing"));

    assert!(merge(&[first, first], 1).text("stderr").contains("both shard 0"));
    assert!(merge(&[first, &merged], 1).text("stderr").contains("not the result of a run with"));
}

fn shards_send_different_requests_and_a_late_one_says_so(generator: &str) {
    let folder = tempfile::tempdir().unwrap();
    let line = |number| json!({ "network_identifier": {}, "number": number }).to_string() + "\n";
    std::fs::write(folder.path().join("balance.jsonl"), (0..40).map(line).collect::<String>())
        .unwrap();
    let flags = format!(
        "--generator {generator} --rate 100 --mix balance --workload {}",
        folder.path().display()
    );
    let (servers, start_at) = ([(); 2].map(|()| Scripted::start(|_| Some(200))), time(-100));
    let shards = [0, 1].map(|at| shard(&servers[at].url, &format!("{at}/2"), &start_at, &flags));
    let [first, second] = &shards.map(|shard| shard.ends_with(0));
    let [one, other] = servers.map(|server| -> BTreeSet<_> {
        server.requests().iter().filter_map(|request| request.body["number"].as_u64()).collect()
    });
    assert!(!one.is_empty() && !other.is_empty() && one.is_disjoint(&other), "{one:?} {other:?}");

    let late_secs = second.record()["runs"][0]["shard"]["late_secs"].as_f64().unwrap();
    assert!(late_secs >= 100.0);
    assert!(second.text("stderr").contains(&format!("Shard 1 started {late_secs:.2} s late")));
    assert!(merge(&[first, second], 1).text("stderr").contains("they differ in --url"));
}

fn a_shard_reads_the_servers_clock_and_other_requests_are_not_merged(generator: &str) {
    let server = Scripted::answering(|_| Some((200, String::new())));
    server.set_clock_ahead(Duration::from_millis(90_400));
    let (folder, start_at) = (tempfile::tempdir().unwrap(), time(0));
    let start = |(index, path): (usize, &str)| {
        let file = folder.path().join(format!("{index}.toml"));
        std::fs::write(&file, format!("[[request]]\nname = 'a'\npath = '{path}'")).unwrap();
        let flags = format!("--generator {generator} --rate 30 --requests {}", file.display());
        shard(&server.url, &format!("{index}/3"), &start_at, &flags)
    };
    let shards = [(0, "/one"), (1, "/one"), (2, "/other")].map(start);
    let [first, same, other] = &shards.map(|shard| shard.ends_with(0));
    let offset = first.record()["runs"][0]["shard"]["clock_offset"].take();
    let [least, most] = ["least_secs", "most_secs"].map(|bound| offset[bound].as_f64().unwrap());
    assert!((least..=most).contains(&90.4), "{offset}");
    assert!(!merge(&[first, same], 3).text("stderr").contains("clock"));
    assert!(merge(&[first, other], 1).text("stderr").contains("they differ in their requests"));
}

#[test]
fn a_shard_sends_its_load_only_from_its_time() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("requests.toml");
    std::fs::write(&file, "[[request]]\nname = 'a'\npath = '/one'").unwrap();
    let flags = format!("--rate 30 --requests {}", file.display());
    // A shard that is ready only at its time proves nothing, so a slow one gets a later time.
    for lead_secs in [3, 12, 48] {
        let server = Scripted::answering(|_| Some((200, String::new())));
        // The agreed time is rounded down to a millisecond.
        let agreed = Instant::now() + Duration::from_millis(1000 * lead_secs as u64 - 1);
        let run = shard(&server.url, "0/1", &time(lead_secs), &flags).ends_with(0);
        if run.text("stderr").contains(", in 0s") {
            continue;
        }
        let sent = server.requests().into_iter().filter(|request| request.path == "/one");
        let (early, load): (Vec<_>, Vec<_>) = sent.partition(|request| request.arrived < agreed);
        assert_eq!(early.len(), 1, "only the trial request may come early");
        assert!(!load.is_empty());
        return;
    }
    panic!("the shard was never ready before its time");
}

#[test]
fn a_load_that_cannot_be_divided_is_refused() {
    let server = Scripted::start(|_| Some(200));
    for (flags, cause) in [
        ("--repeats 2", "without a sweep or --repeats"),
        ("--burst 50", "drop --burst"),
        ("--rate 20", "divided among 4 shards"),
        ("--readers 3", "each of the 4 shards needs a connection"),
    ] {
        let refused = shard(&server.url, "0/4", &time(0), flags).ends_with(2);
        assert!(refused.text("stderr").contains(cause), "{}", refused.text("stderr"));
    }
    let untimed = Invocation::run(&format!("run --url {} --shard 0/2", server.url), 2);
    assert!(untimed.text("stderr").contains("--start-at"));
    assert!(server.requests().is_empty());
}

crate::support::under_both_generators!(
    merged_counts_are_sums_and_a_missing_shard_is_unanswered,
    shards_send_different_requests_and_a_late_one_says_so,
    a_shard_reads_the_servers_clock_and_other_requests_are_not_merged,
);
