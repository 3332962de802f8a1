//! Logs and metrics.

use serde_json::{Value, json};

use crate::support::{Server, network, wait_for};

#[test]
fn metrics_count_requests_and_take_no_text_from_them() {
    let server = Server::start("--dbs 1 --initial-blocks 10 --backlog 5 --block-rate 0");
    wait_for("the backlog", || (server.stats().sync.rounds == [1]).then_some(()));
    server.block(1);
    server.block(2);
    server.get("/marker");
    server.post("/construction/marker", json!({}));
    server.post("/network/status", json!({ "network_identifier": network("marker") }));
    server.send_raw(b"MARKER /block HTTP/1.1\r\n\r\n");

    let page = server.admin("/metrics");
    assert!(!page.to_lowercase().contains("marker"));
    let token = "{token_display_name=\"ckBTC-mxzaz\"";
    for line in [
        format!("rosetta_api_status_total{token},status_code=\"200\"}} 2\n"),
        format!(
            "rosetta_http_request_duration_seconds_count{token},\
             endpoint=\"/block\",method=\"POST\",status=\"200\"}} 2\n"
        ),
        format!("rosetta_synched_block_height{token}}} 14\n"),
        format!("rosetta_sync_lag_blocks{token}}} 0\n"),
        format!("ledger_sync_blocks_fetched_total{token}}} 5\n"),
        "rosetta_db_operation_duration_seconds_count{access_type=\"read\"} 2\n".into(),
        "rosetta_db_connection_lock_acquisition_duration_seconds_count{access_type=\"write\"} 1\n"
            .into(),
        "rosetta_sync_write_duration_seconds_count 1\n".into(),
        "rosetta_canary_lateness_seconds_count".into(),
    ] {
        assert!(page.contains(&line), "{line} is not in {page}");
    }
    assert!(server.get("/metrics").1.contains("rosetta_target_block_height"));
}

#[test]
fn requests_are_logged_only_on_demand() {
    for (level, expected) in [("", 0), ("rosetta_mock=debug", 1)] {
        let flags = "--dbs 1 --initial-blocks 1 --log-format json";
        let server = Server::spawn(flags, &[("RUST_LOG", level)]).ready();
        server.block(0);
        let log = server.file("stderr");
        let events: Vec<Value> =
            log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(events.iter().any(|event| event["fields"]["message"] == "serving"));
        let requests = events.iter().filter(|event| event["fields"]["endpoint"] == "/block");
        assert_eq!(requests.count(), expected);
    }
}

#[test]
fn a_log_level_that_cannot_be_read_is_reported() {
    for (level, is_ignored) in [("info, x=debug,", false), ("x=loud", true), ("x[y]=debug", true)] {
        let server = Server::spawn("--dbs 1 --initial-blocks 1", &[("RUST_LOG", level)]).ready();
        let log = server.file("stderr");
        assert!(log.contains("serving"), "{level}: {log}");
        assert_eq!(log.contains(&format!("RUST_LOG={level} is ignored")), is_ignored, "{log}");
    }
}

/// The first token's write is held for an hour, and the second's is not due.
#[test]
fn stats_show_lag_and_writes_that_have_not_finished() {
    let flags = "--dbs 2 --initial-blocks 5 --write-delay 1h --strategy direct --workers 1";
    let server = Server::start(flags);
    let stuck = wait_for("lag", || Some(server.stats()).filter(|s| s.lag_secs_max > Some(0.3)));
    assert!(matches!(stuck.unfinished_write_us[..], [waited] if waited > 250_000), "{stuck:?}");
    assert!(stuck.lag_us.is_empty() && stuck.checkpoints == 0);
    assert_eq!(stuck.tokens[0].period_secs, Some(3601.0));
    assert!(stuck.tokens[1].since_round_secs < -1000.0);
    assert_eq!(stuck.conditions.cpus, rosetta_protocol::os::cpus());
    assert_eq!((&*stuck.conditions.disk, &*stuck.conditions.start), ("none", "fresh"));
}

#[test]
fn lag_leaves_out_tokens_that_were_given_a_backlog() {
    let flags = "--dbs 2 --initial-blocks 5 --backlog 50 --sync-interval 10";
    for (more, steady) in [("", [false, false]), ("--catching-up 1", [false, true])] {
        let server = Server::start(&format!("{flags} {more}"));
        wait_for("rounds", || server.stats().sync.rounds.iter().all(|&n| n >= 2).then_some(()));
        let stats = server.stats();
        let counted: Vec<_> = stats.tokens.iter().map(|t| t.period_secs.is_some()).collect();
        assert_eq!(counted, steady);
        assert_eq!(stats.lag_secs_max.is_some(), steady[1]);
        assert_eq!(stats.lag_us.is_empty(), !steady[1]);
    }
}

#[test]
fn idle_connections_do_not_shut_the_admin_port() {
    let server = Server::start("--dbs 1 --initial-blocks 1 --client-timeout 1h");
    let address = format!("127.0.0.1:{}", server.file("admin"));
    let _idle: Vec<_> = (0..100).map(|_| std::net::TcpStream::connect(&address).unwrap()).collect();
    assert_eq!(server.stats().settings.dbs, 1);
}

#[test]
fn stats_name_the_parts_that_split_runs_without() {
    let server = Server::start("--dbs 1 --initial-blocks 1 --split-without pacing,inline");
    assert_eq!(server.stats().conditions.split_without, ["inline", "pacing"]);
}

#[test]
fn stats_keeps_its_keys() {
    let server = Server::start("--dbs 1");
    let answer: serde_json::Map<_, _> = serde_json::from_str(&server.admin("/stats")).unwrap();
    let keys = "canary checkpoints conditions jobs lag_secs_max lag_us process replay settings \
                sync tokens unfinished_write_us uptime_secs wal_bytes";
    assert_eq!(Vec::from_iter(answer.keys()), Vec::from_iter(keys.split(' ')));
}
