//! Each test plants one fault in a modelled service, and expects it as the only finding.

mod service;

use std::time::Duration;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rosetta_results::diagnosis::{Activity, Diagnosis, Finding, Kind};
use sqlite_record::{Event, Gaps};

use self::service::{Call, Service, US};
use crate::history::History;
use crate::spans::{MS, span};

const READ: &str = "GET /notes/{id}";
const WRITE: &str = "POST /notes";
const REPORT: &str = "GET /report";

fn read() -> Call {
    Call { route: Some(READ), sql: "SELECT a", executions: 1, each_ns: 40 * US, ..Call::default() }
}

fn write() -> Call {
    Call { route: Some(WRITE), sql: "UPDATE a", is_write: true, each_ns: 100 * US, ..read() }
}

fn report() -> Call {
    Call { route: Some(REPORT), sql: "SELECT sum", ..read() }
}

/// The job takes 210 ms.
fn import() -> Call {
    let insert = Call { route: None, sql: "INSERT", each_ns: 180 * US, ..write() };
    Call { is_transaction: true, executions: 1000, ..insert }
}

/// Of 100 requests, 4 are reports, 16 are writes and 80 are reads.
fn mix(report: Call, write: Call) -> impl Fn(u64) -> Call {
    move |number| match number {
        ..4 => report.clone(),
        4..20 => write.clone(),
        _ => read(),
    }
}

fn pool() -> Service {
    Service::with_connections(4)
}

#[track_caller]
fn only_finding<'a>(diagnosis: &'a Diagnosis, kind: Kind, route: Option<&str>) -> &'a Finding {
    let [finding] = &diagnosis.findings[..] else { panic!("{:#?}", diagnosis.findings) };
    assert_eq!((finding.kind, finding.route.as_deref()), (kind, route));
    assert!((0.8..=1.001).contains(&finding.share) && !diagnosis.is_calm, "{finding:?}");
    finding
}

fn share(diagnosis: &Diagnosis, cause: &str) -> f64 {
    diagnosis.parts_ms.get(cause).map_or(0.0, |ms| ms / diagnosis.tail_ms())
}

#[test]
fn a_bulk_job_is_named_and_not_the_pool_that_its_waiting_writes_use_up() {
    let diagnosis = pool().load(10, Some(import()), mix(report(), write())).diagnose();
    let finding = only_finding(&diagnosis, Kind::LongTransaction, None);
    assert_eq!(finding.sql.as_deref(), Some("INSERT"));
    let figures = [finding.executions, finding.duration_ms, finding.period_secs.unwrap()];
    assert_eq!(figures.map(f64::round), [1000.0, 210.0, 3.0]);
    assert_eq!(finding.exhausted_connections, Some(4));
    assert!(share(&diagnosis, "write") > 0.95);

    let holder = &diagnosis.timeline[0];
    assert_eq!((holder.activity, &holder.route), (Activity::HoldsWriteLock, &None));
    assert_eq!((holder.spans[0].end_ms - holder.spans[0].start_ms).round(), 210.0);
}

#[test]
fn sql_on_workers_is_named_although_it_hides_the_arrivals() {
    let mut service = Service::with_connections(1);
    service.is_on_workers = true;
    let job = Call { route: None, each_ns: 150 * MS, ..report() };
    let diagnosis = service.load(10, Some(job), mix(read(), write())).diagnose();
    assert_eq!(
        only_finding(&diagnosis, Kind::SqlOnWorkers, None).sql.as_deref(),
        Some("SELECT sum")
    );
    // One moment in 20 is in a stall, so the slowest 1% arrive in its first fifth.
    assert!((100.0..150.0).contains(&diagnosis.p99_ms.unwrap()), "{diagnosis:?}");
    assert!(share(&diagnosis, "workers") > 0.95 && diagnosis.unread_ms > 100.0);
}

#[test]
fn reads_behind_a_write_on_one_connection_are_named() {
    let service = Service::with_connections(1);
    let diagnosis = service.load(10, Some(import()), |_| read()).diagnose();
    assert_eq!(only_finding(&diagnosis, Kind::SharedConnection, None).exhausted_connections, None);
}

#[test]
fn a_scan_is_named_also_when_others_wait_behind_it() {
    for connections in [4, 1] {
        let scan = Call { each_ns: 30 * MS, scanned_rows: 100_000, ..report() };
        let service = Service::with_connections(connections);
        let diagnosis = service.load(10, None, mix(scan, write())).diagnose();
        assert_eq!(only_finding(&diagnosis, Kind::Scan, Some(REPORT)).scanned_rows.round(), 1e5);
        let first = &diagnosis.statements[0];
        assert_eq!((&*first.sql, first.scanned_rows), ("SELECT sum", first.executions * 100_000));
    }
}

#[test]
fn a_slow_statement_without_a_scan_gets_no_advice_to_add_an_index() {
    let diagnosis = pool().load(10, None, mix(Call { each_ns: 30 * MS, ..report() }, write()));
    only_finding(&diagnosis.diagnose(), Kind::SlowStatement, Some(REPORT));
}

#[test]
fn a_transaction_across_an_await_is_named() {
    let idle = Call { is_transaction: true, await_before_commit_ns: 25 * MS, ..write() };
    let diagnosis = pool().load(10, None, mix(report(), idle)).diagnose();
    let finding = only_finding(&diagnosis, Kind::IdleTransaction, Some(WRITE));
    assert_eq!(finding.sql.as_deref(), Some("UPDATE a"));
    assert!(finding.sql_ms < 1.0 && finding.duration_ms > 25.0, "{finding:?}");
}

#[test]
fn a_transaction_across_an_await_is_named_although_nobody_waits_for_it() {
    let idle = Call { is_transaction: true, await_before_commit_ns: 25 * MS, ..report() };
    let diagnosis = Service::with_connections(64).load(10, None, mix(idle, read())).diagnose();
    only_finding(&diagnosis, Kind::IdleTransaction, Some(REPORT));
    assert!(share(&diagnosis, "other") > 0.95);
}

#[test]
fn a_connection_that_is_kept_across_an_await_is_named() {
    let service = Service::with_connections(1);
    let keeps = Call { keep_ns: 100 * MS, ..report() };
    let diagnosis = service.load(10, None, mix(keeps, write())).diagnose();
    let finding = &diagnosis.findings[0];
    assert_eq!((finding.kind, finding.route.as_deref()), (Kind::HeldConnection, Some(REPORT)));
}

#[test]
fn hundreds_of_queries_in_one_request_are_named() {
    let many = Call { executions: 300, ..report() };
    let diagnosis = pool().load(10, None, mix(many, write())).diagnose();
    assert_eq!(only_finding(&diagnosis, Kind::ManyQueries, Some(REPORT)).executions.round(), 300.0);
}

#[test]
fn a_sync_for_each_commit_is_named_and_not_the_lock_that_it_holds() {
    let synced = Call { sync_ns: 12 * MS, ..write() };
    let diagnosis = pool().load(10, None, mix(report(), synced)).diagnose();
    only_finding(&diagnosis, Kind::CommitSync, Some(WRITE));
    assert_eq!(diagnosis.statements[0].syncs, diagnosis.statements[0].executions);
}

#[test]
fn a_fault_that_many_routes_share_is_one_finding() {
    let routes = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J"];
    let choose = |number: u64| match routes.get(number as usize) {
        Some(route) => Call { route: Some(route), sync_ns: 12 * MS, ..write() },
        None => read(),
    };
    let findings = pool().load(30, None, choose).diagnose().findings;
    assert!(matches!(&findings[..], [it] if it.includes_others && it.share > 0.9), "{findings:?}");
}

#[test]
fn a_chunk_is_no_long_transaction_for_the_checkpoint_in_its_commit() {
    let chunk = Call { executions: 25, each_ns: 20 * US, checkpoint_ns: 200 * MS, ..import() };
    let diagnosis = Service::with_connections(1).load(10, Some(chunk), |_| write()).diagnose();
    assert_eq!(only_finding(&diagnosis, Kind::Checkpoint, None).duration_ms.round(), 200.0);
}

#[test]
fn a_long_checkpoint_is_named_and_not_its_syncs() {
    let choose =
        |number| if number == 0 { Call { checkpoint_ns: 90 * MS, ..write() } } else { read() };
    let diagnosis = Service::with_connections(1).load(10, None, choose).diagnose();
    assert_eq!(only_finding(&diagnosis, Kind::Checkpoint, Some(WRITE)).duration_ms.round(), 90.0);
}

#[test]
fn reads_that_a_rollback_journal_locks_out_are_named() {
    let mut service = Service::with_connections(64);
    service.has_rollback_journal = true;
    only_finding(
        &service.load(10, Some(import()), |_| read()).diagnose(),
        Kind::RollbackJournal,
        None,
    );
}

#[test]
fn a_lock_that_no_recorded_connection_held_is_another_process() {
    let mut service = Service::with_connections(64);
    service.lock_free_ns = 1000 * MS;
    only_finding(&service.load(5, None, mix(read(), write())).diagnose(), Kind::OtherProcess, None);
}

#[test]
fn a_slow_handler_blames_no_statement() {
    let slow = Call { await_before_ns: 40 * MS, ..report() };
    for connections in [4, 1] {
        let service = Service::with_connections(connections);
        let diagnosis = service.load(10, None, mix(slow.clone(), write())).diagnose();
        assert_eq!(only_finding(&diagnosis, Kind::SlowHandler, Some(REPORT)).sql, None);
    }
}

#[test]
fn a_recording_with_holes_leaves_time_outside_its_statements_unexplained() {
    let mut service = pool();
    service.gaps.dropped_when_slow = 5;
    let slow = Call { await_before_ns: 40 * MS, ..report() };
    let diagnosis = service.load(10, None, mix(slow, write())).diagnose();
    assert!(diagnosis.findings.is_empty() && !diagnosis.is_calm && diagnosis.unexplained_ms > 39.0);
    assert!(diagnosis.blind_spots[0].contains("dropped"), "{:?}", diagnosis.blind_spots);
}

#[test]
fn a_calm_service_gets_no_culprit() {
    let diagnosis = pool().load(10, None, mix(report(), write())).diagnose();
    assert!(diagnosis.is_calm && diagnosis.findings.is_empty() && diagnosis.blind_spots.is_empty());
}

#[test]
fn statements_that_waited_for_a_core_are_not_blamed() {
    let starved = Call { each_ns: 20 * MS, starved_ns: 20 * MS - 40 * US, ..read() };
    let diagnosis = Service::with_connections(1).load(10, None, mix(starved, write())).diagnose();
    assert_eq!(only_finding(&diagnosis, Kind::BusyMachine, None).sql, None);
}

#[test]
fn a_bulk_job_that_a_busy_machine_stretches_is_no_idle_transaction() {
    let job = Call { executions: 100, starved_between_ns: 3 * MS, ..import() };
    let findings = pool().load(10, Some(job), mix(report(), write())).diagnose().findings;
    assert_eq!(findings[0].kind, Kind::LongTransaction);
}

#[test]
fn a_scan_that_fills_the_cores_is_not_put_down_to_the_machine() {
    let scan = Call { each_ns: 10 * MS, scanned_rows: 100_000, ..report() };
    let starved = Call { each_ns: 200 * MS, starved_ns: 200 * MS - 40 * US, ..read() };
    let choose = |number| match number {
        ..2 => starved.clone(),
        2..50 => scan.clone(),
        _ => read(),
    };
    let diagnosis = Service::with_connections(64).load(10, None, choose).diagnose();
    assert!(only_finding(&diagnosis, Kind::BusySql, Some(REPORT)).is_scan());
}

#[test]
fn the_waits_of_other_threads_for_a_core_hide_no_rare_await() {
    let idle = Call { is_transaction: true, await_before_commit_ns: 120 * MS, ..write() };
    let slow = Call { await_before_ns: 120 * MS, ..write() };
    for (call, kind) in [(idle, Kind::IdleTransaction), (slow, Kind::SlowHandler)] {
        let choose = |number| match number {
            ..2 => call.clone(),
            2..20 => Call { route: Some(WRITE), sql: "UPDATE a", ..read() },
            _ => read(),
        };
        let service = Service::with_connections(64).load(10, None, choose);
        only_finding(&service.on_busy_machine().diagnose(), kind, Some(WRITE));
    }
}

#[test]
fn a_scan_that_a_busy_machine_stretches_is_named() {
    let scan = Call { each_ns: 60 * MS, starved_ns: 56 * MS, scanned_rows: 100_000, ..report() };
    let choose = |number| if number < 2 { scan.clone() } else { read() };
    let diagnosis = Service::with_connections(1).load(10, None, choose).diagnose();
    only_finding(&diagnosis, Kind::Scan, Some(REPORT));
}

#[test]
fn a_statement_of_millions_of_steps_is_long_although_its_thread_seems_never_to_have_run() {
    let job = Call { route: None, each_ns: 400 * MS, starved_ns: 400 * MS, ..write() };
    let job = Call { sql: "UPDATE all", vm_steps: 2_000_000, ..job };
    let diagnosis = pool().load(10, Some(job), mix(report(), write())).diagnose();
    only_finding(&diagnosis, Kind::LongTransaction, None);
}

#[test]
fn a_process_that_stood_still_is_told_from_a_pause_of_the_load() {
    let steady = || (0..400).map(|number| number * 10 * MS);
    let stop = 2000 * MS..2500 * MS;
    let stopped = steady().map(|ns| if stop.contains(&ns) { stop.end } else { ns });
    assert_eq!(crate::standstill::find(stopped.collect()), [span(1990 * MS, stop.end)]);
    assert_eq!(crate::standstill::find(steady().filter(|ns| !stop.contains(ns)).collect()), []);
}

#[test]
fn the_warm_up_does_not_count() {
    let mut service = pool();
    service.lock_free_ns = 1000 * MS;
    let service = service.load(5, None, mix(report(), write()));
    let diagnosis = service.diagnose_from(Duration::from_secs(2));
    assert!(diagnosis.is_calm && (2.9..3.1).contains(&diagnosis.duration_secs), "{diagnosis:?}");
    assert!(diagnosis.statements.iter().all(|statement| statement.max_ms < 1.0));
}

#[test]
fn a_long_recording_is_judged_in_windows_and_each_request_once() {
    let events = pool().load(200, Some(import()), mix(report(), write())).events();
    let requests = events.iter().filter(|event| matches!(event, Event::Request(_))).count();
    let diagnosis = service::diagnose(&events, &Gaps::default(), Duration::ZERO);
    assert_eq!(diagnosis.requests, requests as u64);
    assert!(only_finding(&diagnosis, Kind::LongTransaction, None).share > 0.97);

    let mut history = History::default();
    let mut remembered = Vec::new();
    for event in events {
        history.add(event, |window| remembered.push(window.end_by_request.len()));
    }
    assert!(remembered.len() >= 3 && remembered.iter().all(|&it| it < 31_000), "{remembered:?}");
}

/// A damaged file may hold any numbers, in any order.
#[test]
fn absurd_events_cause_no_panic_and_no_share_over_the_whole() {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let clean = pool().load(
        2,
        Some(Call { executions: 30, each_ns: MS, ..import() }),
        mix(report(), write()),
    );
    let clean = clean.events();
    for _ in 0..30 {
        let mut events = clean.clone();
        for _ in 0..40 {
            let mut number = || random.next_u64() >> (random.next_u64() % 64);
            let [a, b, position] = [number(), number(), number() % clean.len() as u64];
            match &mut events[position as usize] {
                Event::Request(request) => request.span = span(a, b),
                Event::Statement(statement) if a % 2 == 0 => statement.span = span(a, b),
                Event::Statement(statement) => statement.lock_wait_ns = b,
                Event::Storage(storage) => storage.span = span(a, u64::MAX),
                _ => events.swap(position as usize, a as usize % clean.len()),
            }
        }
        let diagnosis = service::diagnose(&events, &Gaps::default(), Duration::ZERO);
        assert!(diagnosis.findings.iter().map(|finding| finding.share).sum::<f64>() < 1.001);
    }
}
