//! A model of a service, which gives the events that the recorder would. Calls are served in order.

use std::time::Duration;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rosetta_results::diagnosis::Diagnosis;
use sqlite_record::{
    Arrival, Event, Gaps, Poll, ReadError, Request, Scheduling, Statement, Storage, StorageKind,
};

use crate::spans::{MS, Span, span};
use crate::{Source, analyse};

pub const US: u64 = 1000;
const HAND_OVER_NS: u64 = 30 * US;
const WORKER: u64 = 1000;

/// A request, or a job if it has no route.
#[derive(Clone, Default)]
pub struct Call {
    pub route: Option<&'static str>,
    pub sql: &'static str,
    pub is_write: bool,
    pub is_transaction: bool,
    pub executions: u64,
    pub each_ns: u64,
    pub scanned_rows: u64,
    pub vm_steps: u64,
    /// The part of each execution in which its thread has no core.
    pub starved_ns: u64,
    /// After each execution, the program waits this long for a core.
    pub starved_between_ns: u64,
    pub await_before_ns: u64,
    pub await_before_commit_ns: u64,
    /// The connection is kept for this long after the last statement.
    pub keep_ns: u64,
    pub sync_ns: u64,
    pub checkpoint_ns: u64,
}

#[derive(Default)]
pub struct Service {
    pub is_on_workers: bool,
    pub has_rollback_journal: bool,
    pub gaps: Gaps,
    /// Another process may set this.
    pub lock_free_ns: u64,
    connections_free_ns: Vec<u64>,
    starved_ns: u64,
    calls: u64,
    events: Vec<(u64, Event)>,
}

/// The call that is being served.
struct Running<'a> {
    call: &'a Call,
    connection: u64,
    now_ns: u64,
    locked_ns: Option<u64>,
}

impl Service {
    pub fn with_connections(count: usize) -> Self {
        Self { connections_free_ns: vec![0; count], ..Self::default() }
    }

    /// Serves about 200 requests a second. `choose` gets a number below 100 for each.
    pub fn load(mut self, secs: u64, job: Option<Call>, choose: impl Fn(u64) -> Call) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(7);
        let mut next_job_ns = 1000 * MS;
        let mut at_ns = 0;
        while at_ns < secs * 1000 * MS {
            at_ns += 2 * MS + random.next_u64() % (6 * MS);
            if let Some(job) = job.as_ref().filter(|_| at_ns >= next_job_ns) {
                self.serve(job, next_job_ns);
                next_job_ns += 3000 * MS;
            }
            self.serve(&choose(random.next_u64() % 100), at_ns);
        }
        self
    }

    fn serve(&mut self, call: &Call, sent_ns: u64) {
        self.calls += 1;
        let free = self.connections_free_ns.iter().copied().zip(0..).min();
        let (free_ns, connection) = free.unwrap();
        // A blocked worker does not see the request arrive.
        let at_ns = if self.is_on_workers { sent_ns.max(free_ns) } else { sent_ns };
        let now_ns = (at_ns + call.await_before_ns).max(free_ns) + HAND_OVER_NS;
        let mut running = Running { call, connection, now_ns, locked_ns: None };
        if call.is_transaction {
            self.execute(&mut running, "BEGIN IMMEDIATE", [false, true]);
        }
        for _ in 0..call.executions {
            self.execute(&mut running, call.sql, [call.is_transaction; 2]);
        }
        if call.is_transaction {
            running.now_ns += call.await_before_commit_ns;
            self.execute(&mut running, "COMMIT", [true, false]);
        }
        let end_ns = running.now_ns + call.keep_ns;
        // A connection is not reserved during an await before the call.
        if call.await_before_ns == 0 {
            self.connections_free_ns[connection as usize] = end_ns;
        }
        if let Some(route) = call.route {
            self.answer(route, span(at_ns, end_ns));
        }
    }

    fn answer(&mut self, route: &str, span: Span) {
        let id = self.calls;
        let arrival =
            Arrival { request: id, at_ns: span.start_ns, route: route.into(), workers: 2 };
        self.events.push((span.start_ns, Event::Arrival(arrival)));
        if self.is_on_workers {
            let poll = Poll { request: id, thread: WORKER, is_on_worker: true, span, ready_ns: 0 };
            self.events.push((span.end_ns, Event::Poll(poll)));
        }
        let request = Request { id, route: route.into(), span, ..Request::default() };
        self.events.push((span.end_ns, Event::Request(request)));
    }

    fn execute(&mut self, running: &mut Running<'_>, sql: &str, in_transaction: [bool; 2]) {
        let call = running.call;
        let is_main = sql == call.sql;
        let start_ns = running.now_ns;
        let mut storage = Vec::new();
        let needs_lock =
            running.locked_ns.is_none() && (call.is_write || self.has_rollback_journal);
        let lock_wait_ns = if needs_lock { self.lock_free_ns.saturating_sub(start_ns) } else { 0 };
        let mut now_ns = start_ns + lock_wait_ns;
        storage.push((StorageKind::LockWait { is_acquired: true }, span(start_ns, now_ns)));
        let locked_ns = *running.locked_ns.get_or_insert(now_ns);
        now_ns += if is_main { call.each_ns } else { 10 * US };
        let commits = call.is_write && !in_transaction[1];
        let [sync_ns, checkpoint_ns] =
            if commits { [call.sync_ns, call.checkpoint_ns] } else { [0; 2] };
        if commits {
            storage.push((StorageKind::Sync, span(now_ns, now_ns + sync_ns)));
            now_ns += sync_ns;
            let is_wal = !self.has_rollback_journal;
            storage.push((StorageKind::WriteLock { is_wal }, span(locked_ns, now_ns)));
            self.lock_free_ns = now_ns;
            let checkpoint = span(now_ns, now_ns + checkpoint_ns);
            storage.push((StorageKind::Sync, checkpoint));
            storage.push((StorageKind::Checkpoint { pages: 1000, is_automatic: true }, checkpoint));
            now_ns += checkpoint_ns;
        }
        let statement = Statement {
            connection: running.connection,
            database: "app.db".into(),
            thread: if self.is_on_workers { WORKER } else { running.connection },
            is_on_worker: self.is_on_workers,
            request: call.route.map(|_| self.calls),
            transaction: self.calls,
            sql: sql.into(),
            span: span(start_ns, now_ns),
            is_read_only: !call.is_write,
            was_in_transaction: in_transaction[0],
            is_in_transaction: in_transaction[1],
            full_scan_steps: if is_main { call.scanned_rows } else { 0 },
            vm_steps: if is_main { call.vm_steps } else { 0 },
            lock_wait_ns,
            sync_ns,
            checkpoint_ns,
            syncs: u64::from(sync_ns > 0),
            ..Statement::default()
        };
        self.record(statement, storage, call.starved_ns + call.starved_between_ns);
        running.now_ns = now_ns + HAND_OVER_NS + call.starved_between_ns;
    }

    fn record(&mut self, statement: Statement, storage: Vec<(StorageKind, Span)>, starved_ns: u64) {
        let Statement { connection, thread, request, span: whole, .. } = statement;
        for (kind, span) in storage.into_iter().filter(|(_, span)| span.duration_ns() > 0) {
            let database = statement.database.clone();
            let transaction = Some(statement.transaction);
            let storage =
                Storage { kind, span, database, connection, thread, transaction, request };
            self.events.push((whole.end_ns, Event::Storage(storage)));
        }
        if starved_ns > 0 {
            self.starved_ns += starved_ns;
            let run_queue_ns = self.starved_ns;
            let sample = Scheduling { thread, at_ns: whole.end_ns, cpu_ns: 0, run_queue_ns };
            self.events.push((whole.end_ns, Event::Scheduling(sample)));
        }
        self.events.push((whole.end_ns, Event::Statement(statement)));
    }

    /// Adds six threads that each wait for a core for 5 ms in every 20.
    pub fn on_busy_machine(mut self) -> Self {
        let end_ns = self.events.iter().map(|(end_ns, _)| *end_ns).max().unwrap();
        for round in 1..=end_ns / (20 * MS) + 1 {
            let at_ns = round * 20 * MS;
            for thread in 2000..2006 {
                let sample = Scheduling { thread, at_ns, cpu_ns: 0, run_queue_ns: at_ns / 4 };
                self.events.push((at_ns, Event::Scheduling(sample)));
            }
        }
        self
    }

    pub fn diagnose(self) -> Diagnosis {
        self.diagnose_from(Duration::ZERO)
    }

    pub fn diagnose_from(self, warm_up: Duration) -> Diagnosis {
        let gaps = self.gaps.clone();
        diagnose(&self.events(), &gaps, warm_up)
    }

    /// The events come in the order of their ends.
    pub fn events(mut self) -> Vec<Event> {
        self.events.sort_by_key(|(end_ns, _)| *end_ns);
        self.events.into_iter().map(|(_, event)| event).collect()
    }
}

pub fn diagnose(events: &[Event], gaps: &Gaps, warm_up: Duration) -> Diagnosis {
    let open = |_| Ok(Events(events.iter(), gaps));
    analyse(1, open, &(warm_up.as_nanos() as u64..u64::MAX)).unwrap()
}

struct Events<'a>(std::slice::Iter<'a, Event>, &'a Gaps);

impl Iterator for Events<'_> {
    type Item = Result<Event, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().cloned().map(Ok)
    }
}

impl Source for Events<'_> {
    fn started_unix_ns(&self) -> u64 {
        0
    }

    fn gaps(&self) -> Gaps {
        self.1.clone()
    }
}
