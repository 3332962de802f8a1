//! Known behaviour must show in the figures. A busy machine only adds to the delays that these
//! tests look for.

use std::sync::{Barrier, Mutex};
use std::thread::sleep;
use std::time::Duration;

use crate::scripted::{BROKEN, Scripted};
use crate::support::{Invocation, Row};

fn measure(generator: &str, server: &Scripted, flags: &str, status: i32) -> Row {
    let arguments = format!(
        "run --generator {generator} --url {} --mix balance --warmup 0 {flags}",
        server.url
    );
    Invocation::run(&arguments, status).rows().remove(0)
}

/// Requests are numbered as they arrive, on one connection. The window has the first 100.
fn the_counts_are_those_of_the_server(generator: &str) {
    let server = Scripted::start(|number| match number {
        3 | 40 | 41 => Some(404),
        50 | 120 => Some(503),
        60 | 70 => Some(BROKEN),
        _ => Some(200),
    });
    let flags = "--mix balance --rate 100 --rate-connections 1 -d 1 --warmup 0 --timeout 60";
    let run =
        Invocation::run(&format!("run --generator {generator} --url {} {flags}", server.url), 3);
    // A slow machine may leave some of them unsent.
    let arrived = server.balance_requests().min(100);
    let among = |numbers: &[u64]| numbers.iter().filter(|&&number| number < arrived).count() as u64;
    let (not_found, overloaded, broken) = (among(&[3, 40, 41]), among(&[50]), among(&[60, 70]));
    let columns = ["read_requests_completed", "requests_failed", "requests_unanswered"];
    let row = run.rows().remove(0);
    assert_eq!(
        columns.map(|column| row.number(column) as u64),
        [arrived - not_found - overloaded - broken, not_found + overloaded, 100 - arrived + broken]
    );
    assert_eq!(run.record()["runs"][0]["endpoints"][0]["statuses"]["404"], not_found);
    assert_eq!(run.record()["runs"][0]["endpoints"][0]["dropped"], broken);
}

fn a_one_second_freeze_shows_in_the_tail_and_misses_the_target(generator: &str) {
    let turn = Mutex::new(());
    let server = Scripted::start(move |number| {
        let _turn = turn.lock().unwrap();
        sleep(Duration::from_secs((number == 50).into()));
        Some(200)
    });
    // With two connections, a tool that timed requests from their sending would see two slow ones.
    let load = "--mix balance --rate 100 --rate-connections 2 -d 4 --warmup 0 --timeout 60";
    let run = format!("run --generator {generator} --url {} {load} --slo-p99 500ms", server.url);
    let row = Invocation::run_and_miss(&run).rows().remove(0);
    assert_eq!(row.number("requests_scheduled"), 400.0);
    assert!(
        row.number("p99_read_latency_ms") >= 900.0 && row.number("max_read_latency_ms") >= 1000.0
    );
    assert!(row.number("avg_read_latency_ms") >= 100.0);
    let warnings = &row.0["warnings"];
    assert!(warnings.contains("connections_busy") || warnings.contains("never_sent"), "{warnings}");
}

fn a_second_of_held_requests_does_not_use_up_the_connections(generator: &str) {
    let all_arrived = Barrier::new(50);
    let server = Scripted::start(move |number| {
        if number < 50 {
            all_arrived.wait();
        }
        Some(200)
    });
    let row = measure(generator, &server, "--rate 50 -d 4 --timeout 60", 0);
    assert!(row.number("read_requests_completed") >= 50.0);
}

fn fast_errors_never_improve_a_percentile(generator: &str) {
    let server = Scripted::start(|number| {
        if number % 4 == 0 {
            return Some(503);
        }
        sleep(Duration::from_millis(30));
        Some(200)
    });
    let row = measure(generator, &server, "--rate 100 -d 2 --timeout 60", 3);
    assert!(row.number("requests_failed") > 0.0 && row.0["warnings"].contains("requests_failed"));
    assert!(row.number("p50_read_latency_ms") >= 30.0 && row.number("avg_read_latency_ms") >= 30.0);
    assert_eq!(row.0["p99_read_latency_ms"], "inf");
}

fn a_hung_server_ends_as_misses_in_both_loops(generator: &str) {
    for load in ["--rate 100", "--connections 3"] {
        let row = measure(
            generator,
            &Scripted::start(|_| None),
            &format!("{load} -d 1 --timeout 0.4"),
            3,
        );
        assert!(row.number("requests_unanswered") >= 3.0, "{load}");
        assert_eq!(
            (row.number("read_throughput_per_sec"), &*row.0["p50_read_latency_ms"]),
            (0.0, "inf")
        );
        assert_eq!(row.0["avg_read_latency_ms"], "");
        assert!(row.0["warnings"].contains("timed_out"));
    }
}

/// Little's law holds at any speed, but for the requests that straddle the window's ends.
fn in_closed_loop_connections_equal_throughput_times_mean_latency(generator: &str) {
    let server = Scripted::start(|_| {
        sleep(Duration::from_millis(40));
        Some(200)
    });
    let row = measure(generator, &server, "--connections 8 -d 4 --warmup 1 --timeout 60", 0);
    let in_flight = row.number("read_throughput_per_sec") * row.number("avg_read_latency_ms") / 1e3;
    let edge_effect = 2.0 * row.number("max_read_latency_ms") / 4000.0;
    assert!((in_flight / 8.0 - 1.0).abs() < 0.1 + edge_effect, "{in_flight}");
}

fn another_server_sees_only_standard_reads_and_has_no_server_side_figures(generator: &str) {
    let server = Scripted::start(|_| Some(200));
    let row = Invocation::run(
        &format!("run --generator {generator} --url {} --rate 50 -d 1 --warmup 0", server.url),
        0,
    )
    .rows()
    .remove(0);
    let reads = "/account/balance /block /block/transaction /health /network/list \
                 /network/status /search/transactions";
    assert_eq!(server.paths().join(" "), reads);
    assert_eq!((&*row.0["approach"], row.number("num_databases")), ("external", 1.0));
    for column in ["write_completion_ratio", "canary_p99_ms", "server_cpu_pct", "worker_threads"] {
        assert_eq!(row.0[column], "", "{column}");
    }
}

fn an_exported_workload_can_be_replayed_and_measured(generator: &str) {
    let server = Scripted::start(|_| Some(200));
    let load = format!(
        "run --generator {generator} --url {} --mix balance --rate 20 -d 1 --warmup 0",
        server.url
    );
    let export = Invocation::run(&format!("{load} --timeout 9 --export-workload out"), 0);
    let folder = export.folder.path().join("out");
    assert_eq!(server.balance_requests(), 0);
    let replay = std::process::Command::new("sh")
        .arg(folder.join("replay.sh"))
        .env("NO_COLOR", "1")
        .output()
        .unwrap();
    assert!(server.balance_requests() > 0, "{replay:?}");
    let script = std::fs::read_to_string(folder.join("replay.sh")).unwrap();
    assert!(script.contains("-t 9000ms --connect-timeout 9000ms"), "{script}");

    let fresh = Scripted::start(|_| Some(200));
    measure(generator, &fresh, &format!("--rate 20 -d 1 --workload {}", folder.display()), 0);
    assert_eq!(fresh.paths(), ["/account/balance", "/health"]);
    let again = Invocation::run(&format!("{load} --export-workload {}", folder.display()), 1);
    assert!(again.text("stderr").contains("exists"));
}

/// The server refuses by the number of connections that a trial opens, which follows its rate, so
/// the speed of the machine plays no part: 100 a second need 104 and pass, and 110 need 114.
fn capacity_confirms_the_rate_that_a_server_can_hold(generator: &str) {
    let server = Scripted::with_most_connections(108);
    let flags = "--mix balance --rate 100 -d 2 --warmup 0 --timeout 60 --slo-p99 1m";
    let search = Invocation::run(
        &format!("capacity --generator {generator} --url {} {flags}", server.url),
        0,
    );
    let found = search.record()["capacities"][0].take();
    assert_eq!((&found["passed_per_sec"], &found["failed_per_sec"]), (&100.into(), &110.into()));
    let confirmations = search.rows().into_iter().filter(|row| row.number("rate_per_sec") == 100.0);
    assert_eq!(confirmations.count(), 2);
    assert!(search.text("stdout").contains("a p99 of 60000 ms (sync not measured)"));
    let progress = search.text("stderr");
    assert!(progress.contains("PASS: answered 100%") && progress.contains("FAIL ("), "{progress}");
}

fn bursts_arrive_together_at_the_same_rate(generator: &str) {
    // No request is answered until a whole burst is there.
    let all_arrived = Barrier::new(20);
    let server = Scripted::start(move |_| {
        all_arrived.wait();
        Some(200)
    });
    let row = measure(generator, &server, "--rate 40 --burst 20 -d 3 --timeout 60", 0);
    let scheduled = row.number("requests_scheduled");
    assert!(scheduled % 20.0 == 0.0 && (20.0..=120.0).contains(&scheduled), "{scheduled}");
    assert_eq!((row.number("read_requests_completed"), row.number("burst")), (scheduled, 20.0));
}

/// A busy machine can only lower the count, or lengthen the time.
fn no_phase_sends_faster_than_was_asked(generator: &str) {
    let server = Scripted::start(|_| Some(200));
    let row = measure(generator, &server, "--rate 10 -d 2 --timeout 60 --recovery", 0);
    assert!(!row.0["recovery_p99_ms"].is_empty());
    let requests = server.requests();
    let count = |path| requests.iter().filter(|request| request.path == path).count();
    // The load lasts 2.6 s, and the recovery probe 3.5 s. Discovery asks for /health once.
    assert!(
        (30..=64).contains(&count("/account/balance")) && count("/health") <= 5,
        "{requests:?}"
    );
    let discovery: Vec<_> =
        requests.iter().take_while(|request| request.path != "/health").collect();
    let time = discovery[discovery.len() - 1].arrived - discovery[0].arrived;
    assert!(discovery.len() == 8 && time >= Duration::from_millis(600), "{discovery:?}");
}

fn recovery_after_a_closed_loop_is_a_closed_loop(generator: &str) {
    let server = Scripted::start(|_| {
        sleep(Duration::from_millis(50));
        Some(200)
    });
    let row = measure(generator, &server, "--connections 1 -d 1 --timeout 60 --recovery", 0);
    assert!(row.number("recovery_p99_ms").is_finite() && server.balance_requests() <= 110);
}

crate::support::under_both_generators!(
    the_counts_are_those_of_the_server,
    a_one_second_freeze_shows_in_the_tail_and_misses_the_target,
    a_second_of_held_requests_does_not_use_up_the_connections,
    fast_errors_never_improve_a_percentile,
    a_hung_server_ends_as_misses_in_both_loops,
    in_closed_loop_connections_equal_throughput_times_mean_latency,
    another_server_sees_only_standard_reads_and_has_no_server_side_figures,
    an_exported_workload_can_be_replayed_and_measured,
    capacity_confirms_the_rate_that_a_server_can_hold,
    bursts_arrive_together_at_the_same_rate,
    no_phase_sends_faster_than_was_asked,
    recovery_after_a_closed_loop_is_a_closed_loop,
);
