//! What a replay makes of a recording's events. All times here are in microseconds.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use own_workload::DataSource;
use own_workload::recording::Recording;
use rosetta_protocol::Strategy;
use rosetta_protocol::script::{Begin, Effect, Pause};
use rosetta_protocol::telemetry::ReplayStats;
use sqlite_record::{
    Connection, Event, Poll, Pragma, Request, Scheduling, Snapshot, Span, Statement, Thread, Values,
};

const READ: &str = "SELECT x FROM t";
const WRITE: &str = "INSERT INTO t VALUES (1)";
const SQLX: &str = "sqlx-sqlite-worker-0";
const WORKER: &str = "worker";
const POOL: &str = "tokio-rt-worker";

/// A service with one database, whose SQL runs on one kind of thread.
struct Service {
    events: Vec<Event>,
    is_on_worker: bool,
}

fn span(start_us: u64, end_us: u64) -> Span {
    Span { start_ns: 1000 * start_us, end_ns: 1000 * end_us }
}

impl Service {
    /// The first request, which has no SQL, arrives at 1,000.
    fn new(thread: &str) -> Self {
        let events = vec![
            Event::Thread(Thread { id: 1, name: thread.into() }),
            Event::Snapshot(Snapshot { database: "/app.db".into(), file: "none.db".into() }),
        ];
        let mut service = Self { events, is_on_worker: thread == WORKER };
        service.request(999, &[(1000, 1001)]);
        service
    }

    /// The request is woken as each of its polls begins.
    fn request(&mut self, id: u64, polls: &[(u64, u64)]) {
        for &(start, end) in polls {
            let poll = Poll { request: id, span: span(start, end), ..Poll::default() };
            self.events.push(Event::Poll(poll));
        }
        let span = span(polls[0].0, polls[polls.len() - 1].1);
        self.events.push(Event::Request(Request { id, span, ..Request::default() }));
    }

    fn transaction(&mut self, request: Option<u64>, connection: u64, all: &[(&str, u64, u64)]) {
        let transaction = self.events.len() as u64;
        for &(sql, start, end) in all {
            self.events.push(Event::Statement(Statement {
                connection,
                database: "/app.db".into(),
                thread: 1,
                is_on_worker: self.is_on_worker,
                request,
                transaction,
                sql: sql.into(),
                span: span(start, end),
                is_read_only: [READ, "BEGIN", "COMMIT"].contains(&sql),
                is_in_transaction: all.len() > 1,
                rows_changed: (sql == WRITE).into(),
                values: Some(Values { sql: sql.into(), parameters: Vec::new() }),
                ..Statement::default()
            }));
        }
    }

    fn recording(self) -> Recording {
        Recording::from_events(self.events).unwrap()
    }
}

fn pause(busy_us: u64, idle_us: u64) -> Pause {
    Pause { busy: Duration::from_micros(busy_us), idle: Duration::from_micros(idle_us) }
}

/// Returns the own time before the read, at 50,000, of a request with these polls. A job holds the
/// read's connection for the given time.
fn own_time(thread: &str, polls: &[(u64, u64)], job: (u64, u64)) -> Pause {
    let mut service = Service::new(thread);
    service.transaction(None, 1, &[(WRITE, job.0, job.1)]);
    service.transaction(Some(1), 1, &[(READ, 50_000, 50_010)]);
    service.request(1, polls);
    service.recording().requests[1].calls[0].0
}

#[test]
fn a_wait_for_the_connection_is_no_own_time_but_the_same_time_without_a_holder_is() {
    let (held, free) = ((5000, 49_950), (5000, 6000));
    let for_a_pool = [(10_000, 10_020), (49_960, 49_990), (50_100, 50_110)];
    assert_eq!(own_time(SQLX, &for_a_pool, held), pause(30, 0));
    assert_eq!(own_time(SQLX, &for_a_pool, free), pause(30, 39_940));
    let then_a_slow_hop = [(10_000, 10_020), (47_000, 47_020), (49_970, 49_990), (50_100, 50_120)];
    assert_eq!(own_time(SQLX, &then_a_slow_hop, (5000, 46_950)), pause(0, 0));
    let in_a_queue = [(10_000, 10_020), (50_100, 50_110)];
    assert_eq!(own_time(POOL, &in_a_queue, held), pause(20, 0));
    assert_eq!(own_time(POOL, &in_a_queue, free), pause(20, 39_980));
    // A connection's own thread may have been busy with the job's closure before its first statement.
    assert_eq!(own_time("", &in_a_queue, (30_000, 49_950)), pause(20, 0));
    let for_a_mutex = [(10_000, 50_110)];
    assert_eq!(own_time(WORKER, &for_a_mutex, held), pause(0, 0));
    assert_eq!(own_time(WORKER, &for_a_mutex, free), pause(40_000, 0));
}

#[test]
fn an_await_under_load_stays_own_time_and_a_wait_whose_call_is_missing_does_not() {
    let mut service = Service::new(POOL);
    for start in (2000..50_000).step_by(2000) {
        service.transaction(None, 1, &[(WRITE, start, start + 1990)]);
    }
    service.transaction(Some(1), 1, &[(READ, 50_000, 50_010)]);
    service.request(1, &[(10_000, 10_010), (30_010, 30_020), (50_100, 50_110)]);
    service.request(2, &[(11_000, 11_010), (49_000, 49_010)]);
    let recording = service.recording();
    assert_eq!(recording.requests[1].calls[0].0, pause(20, 20_000));
    assert_eq!(recording.requests[2].before_end, pause(20, 0));
}

#[test]
fn a_transaction_keeps_its_kind_and_its_await_unless_that_is_moved_out() {
    let mut service = Service::new(SQLX);
    let statements = [("BEGIN", 2050, 2060), (WRITE, 2200, 2210), ("COMMIT", 22_400, 22_410)];
    service.transaction(Some(1), 1, &statements);
    let polls = [2000, 2100, 2300, 22_310, 22_500].map(|start| (start, start + 10));
    service.request(1, &polls);
    let mut recording = service.recording();
    let (_, call) = &recording.requests[1].calls[0];
    assert_eq!((call.script.begin, call.script.before_end), (Begin::Deferred, pause(0, 20_000)));
    let changed = |rows_changed| [Effect { rows_changed, rows_returned: 0 }];
    assert_eq!([0, 1, 2].map(|rows| call.diverges(&changed(rows))), [true, false, true]);
    recording.move_awaits_out_of_transactions();
    let request = &recording.requests[1];
    assert!(!request.calls[0].1.script.idles() && request.before_end == pause(0, 20_000));
}

#[test]
fn a_slow_hop_in_a_job_of_sqlx_is_dropped_and_a_long_await_is_kept() {
    let mut service = Service::new(SQLX);
    let at = |row: u64| {
        2000 + 50 * row
            + if row < 20 {
                0
            } else if row < 40 {
                3000
            } else {
                33_010
            }
    };
    let rows = Vec::from_iter((0..60).map(|row| (WRITE, at(row), at(row) + 10)));
    service.transaction(None, 1, &rows);
    let mut own = Pause::default();
    service.recording().job_lanes[0][0].call.script.steps.iter().for_each(|step| own += step.pause);
    assert_eq!(own, pause(0, 30_000));
}

#[test]
fn a_job_of_sqlx_keeps_its_pace_in_chunks_too_and_its_longer_work_everywhere() {
    let replayed = |thread, sql_us: u64, gap_us: u64| {
        let mut service = Service::new(thread);
        let at = |row: u64| 2000 + (sql_us + gap_us) * row;
        let rows = Vec::from_iter((0..200).map(|row| (WRITE, at(row), at(row) + sql_us)));
        service.transaction(None, 1, &rows);
        let recording = service.recording();
        let (_, script) = &recording.job_lanes[0][0].call.chunks("25".parse().unwrap())[1];
        let is_noted = recording.notes.iter().any(|note| note.starts_with("Recording slows"));
        (script.sqlx_pace.as_micros(), script.steps[0].pause, is_noted)
    };
    assert_eq!(replayed(SQLX, 5, 40), (45, pause(0, 0), true));
    assert_eq!(replayed(SQLX, 5, 120), (55, pause(70, 0), true));
    // An index may cure the 5 ms.
    assert_eq!(replayed(SQLX, 5000, 40), (80, pause(0, 0), true));
    assert_eq!(replayed(POOL, 5, 40), (0, pause(40, 0), false));
}

#[test]
fn queries_of_one_closure_are_one_call_and_those_of_two_are_two() {
    let count_calls = |polls: &[(u64, u64)]| {
        let mut service = Service::new(POOL);
        service.transaction(Some(1), 1, &[(READ, 2100, 2110)]);
        service.transaction(Some(1), 1, &[(READ, 2300, 2310)]);
        service.request(1, polls);
        service.recording().requests[1].calls.len()
    };
    assert_eq!(count_calls(&[(2000, 2010), (2400, 2410)]), 1);
    assert_eq!(count_calls(&[(2000, 2010), (2200, 2210), (2400, 2410)]), 2);
}

#[test]
fn what_precedes_the_load_is_data_and_a_later_job_is_cut_between_the_passes_of_its_loop() {
    let mut service = Service::new(POOL);
    service.transaction(None, 9, &[("CREATE TABLE t (x)", 10, 20)]);
    let passes = (0..5).flat_map(|pass| [(READ, 5010 + 20 * pass), (WRITE, 5020 + 20 * pass)]);
    let all = [("BEGIN", 5000)].into_iter().chain(passes).chain([("COMMIT", 6000)]);
    service.transaction(None, 1, &Vec::from_iter(all.map(|(sql, at)| (sql, at, at + 5))));
    service.transaction(None, 2, &[(READ, 5500, 5510)]);
    service.transaction(None, 2, &[(READ, 7000, 7010)]);
    service.transaction(None, 2, &[("VACUUM", 8000, 9000)]);
    let recording = service.recording();
    assert!(
        matches!(&recording.databases[0], DataSource::Recorded { set_up, .. } if set_up.len() == 1)
    );
    assert_eq!(Vec::from_iter(recording.job_lanes.iter().map(Vec::len)), [2, 1]);
    let run = &recording.job_lanes[0][0];
    let kind = &recording.job_kinds[run.kind];
    assert_eq!((run.at.as_micros(), &*kind.name, kind.repeat), (4000, WRITE, 5));
    let chunks = run.call.chunks("2".parse().unwrap()).into_iter().map(|(range, _)| range);
    assert_eq!(Vec::from_iter(chunks), [0..4, 4..8, 8..10]);
    let counts = ReplayStats { calls: 3, ..ReplayStats::default() };
    assert!(recording.why_untrusted(&counts).unwrap().contains("1 could not be replayed"));
    assert!(recording.notes.concat().contains("1 run(s) of VACUUM"), "{:?}", recording.notes);
}

#[test]
fn the_strategy_follows_from_the_threads_and_the_connections() {
    let infer = |thread, connection_of: fn(u64) -> u64| {
        let mut service = Service::new(thread);
        for id in 0..40 {
            let at = 2000 * (id + 1);
            let sql = if id % 4 == 0 { WRITE } else { READ };
            service.transaction(Some(id), connection_of(id), &[(sql, at + 20, at + 30)]);
            service.request(id, &[(at, at + 50)]);
        }
        let found = service.recording().strategy.unwrap();
        (found.strategy, found.pool_size)
    };
    assert_eq!(infer(SQLX, |id| id % 3), (Strategy::Sqlx, 3));
    assert_eq!(infer(WORKER, |_| 1), (Strategy::Direct, 1));
    assert_eq!(infer(WORKER, |id| id % 3), (Strategy::R2d2Inline, 3));
    assert_eq!(infer("", |_| 1), (Strategy::TokioRusqlite, 1));
    assert_eq!(infer(POOL, |_| 1), (Strategy::SpawnBlocking, 1));
    assert_eq!(infer(POOL, |id| id % 3), (Strategy::R2d2, 3));
    assert_eq!(infer(POOL, |id| id % 4), (Strategy::PoolWriter, 4));
    assert_eq!(infer(POOL, |id| id).0, Strategy::PerCall);
    assert_eq!(infer("split-read", |id| id % 2).0, Strategy::Split);
}

#[test]
fn a_jobs_own_connection_is_no_part_of_the_pool() {
    let infer = |job_connection| {
        let mut service = Service::new(WORKER);
        service.transaction(None, job_connection, &[(WRITE, 2000, 3000)]);
        service.transaction(Some(1), 1, &[(READ, 4010, 4020)]);
        service.request(1, &[(4000, 4030)]);
        let found = service.recording().strategy.unwrap();
        (found.strategy, found.pool_size, found.has_jobs_apart)
    };
    assert_eq!([1, 2].map(infer), [(Strategy::Direct, 1, false), (Strategy::Direct, 1, true)]);
}

#[test]
fn a_burst_after_sql_has_blocked_the_workers_arrived_during_the_block() {
    let arrivals_ms = |thread| {
        let mut service = Service::new(thread);
        service.transaction(None, 1, &[(READ, 11_000, 50_900)]);
        for (id, at) in [(1, 50_950), (2, 50_980), (3, 51_000), (4, 61_000)] {
            service.request(id, &[(at, at + 10)]);
        }
        let requests = service.recording().requests;
        Vec::from_iter(
            requests.iter().map(|it| (it.at.as_millis(), it.latency.unwrap().as_millis())),
        )
    };
    assert_eq!(arrivals_ms(WORKER), [(0, 0), (16, 33), (29, 19), (43, 6), (60, 0)]);
    assert_eq!(arrivals_ms(POOL), [(0, 0), (49, 0), (49, 0), (50, 0), (60, 0)]);
}

#[test]
fn cpu_time_of_a_worker_that_nothing_explains_leads_up_to_the_next_job() {
    let lead_up_ms = |thread, cpu_us: u64, poll_end| {
        let mut service = Service::new(thread);
        for span in [span(10_000, poll_end), span(39_900, 39_910)] {
            let poll = Poll { request: 999, thread: 2, is_on_worker: true, span, ready_ns: 0 };
            service.events.push(Event::Poll(poll));
        }
        for (at_us, cpu_us) in [(9000, 0), (60_000, cpu_us)] {
            let (at_ns, cpu_ns) = (1000 * at_us, 1000 * cpu_us);
            let sample = Scheduling { thread: 2, at_ns, cpu_ns, run_queue_ns: 0 };
            service.events.push(Event::Scheduling(sample));
        }
        service.transaction(None, 1, &[(WRITE, 40_000, 70_000)]);
        service.recording().job_lanes[0][0].lead_up.as_millis()
    };
    assert_eq!(lead_up_ms(POOL, 21_500, 10_100), 20);
    // The worker slept, a request used it, or it made the hops of sqlx.
    assert_eq!(lead_up_ms(POOL, 2000, 10_100), 0);
    assert_eq!(lead_up_ms(POOL, 21_000, 30_000), 0);
    assert_eq!(lead_up_ms(SQLX, 21_000, 10_100), 0);
}

#[test]
fn a_pool_that_used_one_of_its_connections_is_still_a_pool() {
    let mut service = Service::new(POOL);
    for id in 1..=5 {
        let opened = Connection { id, database: "/app.db".into(), ..Connection::default() };
        service.events.push(Event::Opened(opened));
    }
    service.events.push(Event::Closed { connection: 5, at_ns: 1 });
    service.transaction(Some(1), 1, &[(READ, 2010, 2020)]);
    service.request(1, &[(2000, 2030)]);
    let found = service.recording().strategy.unwrap();
    assert_eq!((found.strategy, found.pool_size), (Strategy::R2d2, 4));
}

#[test]
fn only_the_pragmas_of_connections_under_load_count() {
    let mut service = Service::new(POOL);
    service.transaction(None, 1, &[(WRITE, 2000, 2010)]);
    for (connection, name, value) in
        [(9, "journal_mode", "wal"), (9, "synchronous", "off"), (1, "foreign_keys", "false")]
    {
        let (name, value) = (name.into(), value.into());
        service.events.push(Event::Pragma(Pragma { connection, name, value, ..Pragma::default() }));
    }
    let expected = ["foreign_keys=0", "journal_mode=wal", "synchronous=full"];
    assert_eq!(service.recording().pragmas, expected.map(|text| text.parse().unwrap()));
}

#[test]
fn a_recording_that_would_fill_the_memory_is_refused_before_it_does() {
    let mut service = Service::new(POOL);
    let parameters = vec![sqlite_record::Value::ZeroBlob(u64::MAX)];
    let values = Some(Values { sql: WRITE.into(), parameters });
    let database = "/app.db".into();
    service.events.push(Event::Statement(Statement { database, values, ..Statement::default() }));
    let error = Recording::from_events(service.events).err().unwrap();
    assert!(error.to_string().contains("record a shorter time"), "{error}");
}

#[test]
fn a_shared_commit_is_a_call_for_each_write_and_the_crates_checkpoint_is_none() {
    let mut service = Service::new("split-write");
    let write = ["SAVEPOINT split_write", WRITE, "RELEASE split_write"];
    let all = [&["BEGIN IMMEDIATE"][..], &write, &write, &["COMMIT"]].concat().into_iter();
    let times = (2000..).step_by(10);
    service.transaction(
        None,
        1,
        &Vec::from_iter(all.zip(times).map(|(sql, at)| (sql, at, at + 5))),
    );
    service.transaction(None, 1, &[("PRAGMA main.wal_checkpoint = passive", 3000, 4000)]);
    let recording = service.recording();
    let shapes = recording.calls().map(|call| (call.script.begin, call.statements.len()));
    assert_eq!(Vec::from_iter(shapes), [(Begin::Immediate, 1); 2]);
    assert_eq!((recording.incomplete_calls, recording.notes.len()), (0, 0));
}
