//! `--fault`, and the watchdog.

use std::time::{Duration, Instant};

use rosetta_mock::ledger::Token;
use serde_json::{Value, json};

use crate::chain::check_data;
use crate::support::{Server, network, wait_for};

const SMALL: &str = "--dbs 2 --accounts 6 --initial-blocks 10 --sync-interval 10";

fn second_token() -> Value {
    json!({ "network_identifier": network(&Token::numbered(1).canister_id.to_text()) })
}

/// Reads one metric of the first token.
fn metric(server: &Server, name: &str) -> u64 {
    let page = server.admin("/metrics");
    let series = format!("{name}{{token_display_name=\"ckBTC-mxzaz\"}} ");
    page.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
}

#[test]
fn errors_hit_their_share_of_one_tokens_requests_and_repeat_with_the_seed() {
    let failures = |token: &str| {
        let server = Server::start(&format!("{SMALL} --fault error:{token}=25%"));
        let fails = |_| {
            server.tip();
            let (status, answer) = server.post("/network/status", second_token());
            assert!(status == 200 || server.listed_error(&answer)["retriable"] == true);
            status == 500
        };
        (0..200).map(fails).collect::<Vec<_>>()
    };
    let first = failures("1");
    assert!((35..65).contains(&first.iter().filter(|&&failed| failed).count()));
    assert_eq!(failures("tkn1"), first);
}

#[test]
fn latency_delays_one_tokens_answers() {
    let server = Server::start(&format!("{SMALL} --fault latency:0=1h,latency:1=300"));
    let started = Instant::now();
    server.ok("/network/status", second_token());
    assert!(started.elapsed() >= Duration::from_millis(300));
    assert_eq!(server.get("/health").0, 200);
}

#[test]
fn a_stalled_token_shows_and_is_started_again_while_the_other_syncs() {
    let server =
        Server::start(&format!("{SMALL} --fault stall:ckBTC --watchdog-timeout-seconds 0.2"));
    wait_for("restarts", || {
        (metric(&server, "blockchain_sync_thread_restarts_total") >= 2).then_some(())
    });
    let (status, answer) = server.get("/ready");
    assert!(status == 503 && answer.contains("mxzaz") && answer.contains("stalled"), "{answer}");
    assert_eq!((metric(&server, "rosetta_sync_stalled"), server.tip()), (1, 9));
    wait_for("the other token", || (server.stats().sync.rounds[1] > 0).then_some(()));
}

/// Another connection holds the write lock, so writes hang, and commit after their task is gone.
#[test]
fn sync_goes_on_after_the_watchdog_has_cut_writes_short() {
    for strategy in ["split", "tokio_rusqlite"] {
        let folder = tempfile::TempDir::new().unwrap();
        let server = Server::start(&format!(
            "{SMALL} --strategy {strategy} --watchdog-timeout-seconds 1 \
             --pragma busy_timeout=90000 --store-dir {}",
            folder.path().display()
        ));
        let other = rusqlite::Connection::open(crate::support::db_file(folder.path())).unwrap();
        wait_for("the write lock", || other.execute_batch("BEGIN IMMEDIATE").ok());
        let restarts = || metric(&server, "blockchain_sync_thread_restarts_total");
        wait_for("a restart", || (restarts() > 0).then_some(()));
        let rounds = server.stats().sync.rounds[0];
        drop(other);
        wait_for("rounds", || (server.stats().sync.rounds[0] > rounds + 1).then_some(()));
        wait_for("readiness", || (server.get("/ready").0 == 200).then_some(()));
        check_data(&server, server.tip(), 50);
    }
}

#[test]
fn a_stall_with_a_time_ends() {
    let server = Server::start(&format!("{SMALL} --fault stall=700ms"));
    wait_for("a write", || (server.tip() > 9).then_some(()));
    assert!(server.stats().uptime_secs >= 0.7);
}
