//! One database's writes, and its turns on the write threads.
//!
//! A database has at most one turn at a time. A turn is a commit, its replies, and a checkpoint if
//! one is due. The database then goes to the back of the line, so a busy one starves no other.

mod batch;
mod checkpoint;
mod maintenance;
mod queue;
mod request;

use std::sync::Arc;
use std::time::Instant;

use rusqlite::{Connection, ffi};

use self::batch::Outcome;
use self::checkpoint::Cycle;
use self::queue::Waiting;
use self::request::{Access, Answer, Kind, Request};
use crate::caller::Call;
use crate::error::{Error, Queue, Result, catch_panic, failure, no_reply};
use crate::lifecycle::{Files, Phase};
use crate::lock::Lock;
use crate::shared::Shared;

pub(crate) struct Writer {
    shared: Arc<Shared>,
    files: Arc<Files>,
    /// Never held across SQL or a caller's code, so a worker may take it.
    waiting: Lock<Waiting>,
    /// Only the turn takes it.
    cycle: Lock<Cycle>,
}

/// Takes a write out of the queue if its caller leaves.
struct Place<'a>(&'a Writer, u64);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        // It holds the caller's values, so it is dropped after the lock.
        let _request = self.0.waiting.lock().remove(self.1);
    }
}

impl Writer {
    pub fn new(shared: Arc<Shared>, files: Arc<Files>, ordinal: u32) -> Arc<Self> {
        let cycle = Lock::new(Cycle::new(ordinal));
        Arc::new(Self { shared, files, waiting: Lock::default(), cycle })
    }

    pub fn queued(&self) -> usize {
        self.waiting.lock().len()
    }

    pub async fn write<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        may_share: bool,
        mut write: impl FnMut(&Connection) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        let is_shared = may_share && self.shared.settings.group_commit;
        let kind = if is_shared { Kind::SharedCommit } else { Kind::OwnCommit };
        self.call(kind, move |access| match access {
            Access::Transaction(connection) => write(connection),
            Access::Whole(connection) => write(connection),
        })
        .await
    }

    pub async fn maintain<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        maintain: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        let mut maintain = Some(maintain);
        self.call(Kind::Maintenance, move |access| match (maintain.take(), access) {
            (Some(maintain), Access::Whole(connection)) => maintain(connection),
            _ => unreachable!("maintenance runs once, on a connection of its own"),
        })
        .await
    }

    async fn call<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        kind: Kind,
        closure: impl FnMut(Access<'_>) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        let call = Call::Write(self.files.number());
        if call.is_waiting() {
            return Err(Error::Reentrant);
        }
        let (request, answer) = Request::new(call, kind, closure);
        let place = Place(self, self.accept(request)?);
        let answer = answer.await;
        std::mem::forget(place);
        answer.map_err(no_reply)?
    }

    fn accept(self: &Arc<Self>, request: Request) -> Result<u64> {
        let mut waiting = self.waiting.lock();
        if self.files.phase() != Phase::Open {
            drop(waiting);
            return Err(self.files.refusal());
        }
        if waiting.is_full() {
            self.files.counters.refusals.add(1);
            return Err(Error::Overloaded(Queue::Writes));
        }
        if !waiting.has_turn {
            // First, so that the state is unchanged if no thread starts.
            self.ask_for_turn()?;
            waiting.has_turn = true;
        }
        Ok(waiting.push(request))
    }

    /// Accepts no more writes, and runs `ending` after the last that it has accepted.
    pub fn end_with(self: &Arc<Self>, ending: impl FnOnce() + Send + 'static) {
        self.shared.lifecycle.begin_closing(&self.files);
        let mut waiting = self.waiting.lock();
        waiting.endings.push_back(Box::new(ending));
        let had_turn = std::mem::replace(&mut waiting.has_turn, true);
        drop(waiting);
        if !had_turn && self.ask_for_turn().is_err() {
            // No write waits. Blocking here is better than leaving the files open.
            self.take_turns();
        }
    }

    fn ask_for_turn(self: &Arc<Self>) -> std::io::Result<()> {
        let writer = self.clone();
        self.shared.writes.spawn(move || writer.take_turns())
    }

    fn take_turns(self: &Arc<Self>) {
        loop {
            // Closures have their own guard. This one is for destructors, which are callers' too.
            let _ = catch_panic(|| self.shared.lifecycle.paced(|| self.take_turn()));
            let mut waiting = self.waiting.lock();
            if waiting.is_empty() {
                waiting.has_turn = false;
                return;
            }
            drop(waiting);
            // With nobody else in line it keeps the thread, which saves a hand-over.
            if self.shared.writes.has_waiting_jobs() && self.ask_for_turn().is_ok() {
                return;
            }
        }
    }

    fn take_turn(&self) {
        let mut waiting = self.waiting.lock();
        let Some(mut first) = waiting.pop() else {
            let ending = waiting.endings.pop_front();
            drop(waiting);
            return ending.into_iter().for_each(|ending| ending());
        };
        drop(waiting);
        let began = Instant::now();
        if first.kind != Kind::Maintenance {
            return self.commit(first, began);
        }
        match maintenance::run(&self.shared.lifecycle, &self.files, &mut first) {
            Ok(()) => first.reply(&self.files.counters),
            Err(error) => self.fail_or_retry(vec![first], error, began),
        }
    }

    fn commit(&self, first: Request, began: Instant) {
        let files = &self.files;
        let mut connection = match self.shared.lifecycle.writer(files) {
            Ok(connection) => connection,
            Err(error) => return self.fail_or_retry(vec![first], error, began),
        };
        let more = || self.waiting.lock().pop_shared();
        match batch::run(&mut connection, &files.identity, first, more) {
            Outcome::Committed(requests) => {
                files.counters.commits.add(1);
                requests.into_iter().for_each(|request| request.reply(&files.counters));
                self.cycle.lock().after_commit(&connection, files, &self.shared);
            }
            Outcome::Failed(request) => {
                drop(connection);
                request.reply(&files.counters);
            }
            Outcome::Lost(requests, error) => {
                drop(connection);
                self.fail_or_retry(requests, error, began);
            }
        }
    }

    fn fail_or_retry(&self, mut requests: Vec<Request>, error: Error, began: Instant) {
        self.shared.lifecycle.abandon_if_lost(&self.files, &error);
        let fail = |mut request: Request, error| {
            request.fail(error);
            request.reply(&self.files.counters);
        };
        if let Error::OutcomeUnknown(cause) = &error {
            // To run them again could store them twice.
            requests.into_iter().for_each(|it| fail(it, Error::OutcomeUnknown(cause.clone())));
        } else if error.is_busy() {
            // Those in the queue have been waiting for the same lock. One that came late gets its own wait.
            let is_open = self.files.phase() == Phase::Open;
            let since = if is_open { began + began.elapsed() / 10 } else { Instant::now() };
            let mut waiting = self.waiting.lock();
            requests.extend(std::iter::from_fn(|| waiting.pop_called_before(since)));
            drop(waiting);
            let locked = || failure(ffi::SQLITE_BUSY, "database is locked").into();
            requests.into_iter().for_each(|request| fail(request, locked()));
        } else {
            match <[Request; 1]>::try_from(requests) {
                Ok([only]) => fail(only, error),
                Err(requests) => self.waiting.lock().retry(requests),
            }
        }
    }
}
