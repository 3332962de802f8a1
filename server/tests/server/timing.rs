//! What a request waited for, as `--server-timing`, `/timings` and `/metrics` tell it.

use std::fs;
use std::net::TcpStream;
use std::time::Duration;

use rosetta_protocol::telemetry::Timings;
use serde_json::json;
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::support::{PATIENCE, Server, answer_within, wait_for};

const CALLS: &str = r#"
schema = "schema.sql"
call = [{ name = "add", sql = "INSERT INTO t VALUES (1)" }, { name = "all", sql = "SELECT x FROM t" }]
"#;
const HELD_MS: f64 = 200.0;

fn serve(folder: &TempDir, flags: &str) -> Server {
    fs::write(folder.path().join("schema.sql"), "CREATE TABLE t (x)").unwrap();
    fs::write(folder.path().join("calls.toml"), CALLS).unwrap();
    let folder = folder.path().display();
    Server::start(&format!(
        "--sql {folder}/calls.toml --store-dir {folder} --server-timing {flags}"
    ))
}

fn stage_ms(request: TcpStream, stage: &str) -> f64 {
    let answer = answer_within(request, PATIENCE).unwrap();
    let header = answer.lines().find_map(|line| line.strip_prefix("server-timing: ")).unwrap();
    let stages = header.split(", ").map(|part| part.split_once(";dur=").unwrap());
    let stages: Vec<(_, f64)> = stages.map(|(name, ms)| (name, ms.parse().unwrap())).collect();
    let [parts @ .., ("total", total_ms)] = &stages[..] else { panic!("{header}") };
    assert!((parts.iter().map(|(_, ms)| ms).sum::<f64>() - total_ms).abs() < 0.01, "{header}");
    stages.iter().find(|(name, _)| *name == stage).map_or(0.0, |(_, ms)| *ms)
}

/// The test holds the first database's lock. A write then blocks the only worker, or does not.
#[test]
#[cfg(target_os = "linux")]
fn the_time_before_a_handler_starts_is_charged_to_the_blocked_worker() {
    for strategy in Strategy::all().filter(|it| it.blocks_worker() || it.name() == "r2d2") {
        let folder = TempDir::new().unwrap();
        let flags =
            format!("--strategy {strategy} --workers 1 --dbs 2 --pragma busy_timeout=90000");
        let server = serve(&folder, &flags);
        let file = own_workload::database::file_in(folder.path(), 0);
        let lock = rusqlite::Connection::open(file).unwrap();
        lock.execute_batch("BEGIN IMMEDIATE").unwrap();
        let write = server.send_post("/sql/0/add", "", "");
        let is_blocked = || server.stats().canary.overdue_us > 500_000;
        wait_for("the write", || (!strategy.blocks_worker() || is_blocked()).then_some(()));
        let read = server.send_post("/sql/1/all", "", "");
        std::thread::sleep(Duration::from_secs_f64(HELD_MS / 1e3));
        drop(lock);

        let workers_ms = stage_ms(read, "workers");
        let is_right =
            if strategy.blocks_worker() { workers_ms > HELD_MS / 2.0 } else { workers_ms == 0.0 };
        assert!(is_right, "{strategy}: {workers_ms}");
        assert!(
            !strategy.blocks_worker() || stage_ms(write, "write") > HELD_MS / 2.0,
            "{strategy}"
        );
    }
}

#[test]
fn a_commit_that_waits_for_the_device_is_charged_to_the_disk() {
    for strategy in Strategy::all() {
        let folder = TempDir::new().unwrap();
        let flags = format!("--strategy {strategy} --pragmas durable --disk fsync={HELD_MS}ms");
        let server = serve(&folder, &flags);
        let disk_ms = stage_ms(server.send_post("/sql/0/add", "", ""), "disk");
        assert!(disk_ms > HELD_MS / 2.0, "{strategy}: {disk_ms}");

        let timings: Timings = serde_json::from_str(&server.admin("/timings")).unwrap();
        let [group] = &timings.groups[..] else { panic!("{timings:?}") };
        let disk = timings.stages.iter().position(|stage| stage == "disk").unwrap();
        assert_eq!((&*group.route, group.database, group.requests), ("add", Some(0), 1));
        assert!((group.stages_us[disk] as f64 / 1e3 - disk_ms).abs() < 0.01, "{group:?}");
        let metrics = server.admin("/metrics");
        let series = "stage_seconds_total{stage=\"disk\"} ";
        let secs = metrics.split_once(series).unwrap().1.lines().next().unwrap();
        assert!((1e3 * secs.parse::<f64>().unwrap() - disk_ms).abs() < 0.01, "{secs}");
    }
}

#[test]
fn the_header_comes_only_on_demand_and_each_route_has_its_query_plan() {
    let server = Server::start("--dbs 1 --initial-blocks 5");
    let answer = answer_within(server.send_post("/network/list", "", ""), PATIENCE).unwrap();
    assert!(answer.contains("200 OK") && !answer.contains("server-timing"), "{answer}");
    server.ok("/search/transactions", json!({ "type": "MINT" }));
    let timings: Timings = serde_json::from_str(&server.admin("/timings")).unwrap();
    assert!(timings.query_plans["/search/transactions"].contains("INDEX blocks_by_kind"));
}
