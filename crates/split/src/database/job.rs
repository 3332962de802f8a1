//! A call that runs on a thread: its closure, and its result until that may be sent.

use std::panic::Location;
use std::sync::Weak;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::caller::Caller;
use crate::error::{Error, Result, catch_panic};

/// The place in the user's code that made a call.
pub(crate) type Place = &'static Location<'static>;

pub(super) enum Kind {
    /// A call of `read_inline` that could not run inline.
    ShortRead {
        caller: Weak<()>,
    },
    /// The read is interrupted once its caller has dropped the other end of `caller`. A slow read
    /// is a call of `read_inline` that passed its budget.
    LongRead {
        caller: Weak<()>,
        is_slow: bool,
    },
    Write {
        mode: WriteMode,
        place: Place,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WriteMode {
    /// The write may share a commit, and may run once more.
    Shared,
    Alone,
    /// The second run of a write that found an attached file locked. It locks them all first.
    AloneLockingAll,
    Maintenance,
}

/// What a closure gets: maintenance alone may have the connection to itself.
pub(super) enum Access<'a> {
    Transaction(&'a Connection),
    Whole(&'a mut Connection),
}

impl<'a> Access<'a> {
    pub fn shared(self) -> &'a Connection {
        match self {
            Self::Transaction(connection) => connection,
            Self::Whole(connection) => connection,
        }
    }
}

/// The outer error is this crate's, and the inner one the closure's.
pub(super) type Answer<T, E> = Result<Result<T, E>>;

pub(super) struct Job {
    /// Finds the job in its queue when its caller leaves.
    pub ticket: u64,
    pub kind: Kind,
    pub caller: Caller,
    pub queued_at: Instant,
    /// When the closure last began, and how long it took.
    pub last_run: Option<(Instant, Duration)>,
    work: Box<dyn Work>,
}

impl Job {
    pub fn new<T: Send + 'static, E: Send + 'static>(
        kind: Kind,
        called_at: Instant,
        closure: impl FnMut(Access<'_>) -> Result<T, E> + Send + 'static,
    ) -> (Self, oneshot::Receiver<Answer<T, E>>) {
        let (reply, answer) = oneshot::channel();
        let work = Box::new(Typed { closure, answer: None, reply });
        let caller = Caller::new(called_at);
        (Self { ticket: 0, kind, caller, queued_at: called_at, last_run: None, work }, answer)
    }

    pub fn write_mode(&self) -> Option<WriteMode> {
        match self.kind {
            Kind::Write { mode, .. } => Some(mode),
            _ => None,
        }
    }

    /// Whether the closure returned `Ok`.
    pub fn run(&mut self, access: Access<'_>) -> bool {
        let started_at = Instant::now();
        let ran = self.caller.run(|| self.work.run(access));
        self.last_run = Some((started_at, started_at.elapsed()));
        ran.map_err(|panic| self.fail(panic)) == Ok(true)
    }

    /// Replaces the result.
    pub fn fail(&mut self, error: Error) {
        let _ = catch_panic(|| self.work.fail(error));
    }

    /// This drops the caller's values. A panic in that must not cost the next call its reply.
    pub fn reply(self) {
        let _ = catch_panic(|| self.work.reply());
    }
}

trait Work: Send {
    fn run(&mut self, access: Access<'_>) -> bool;
    fn fail(&mut self, error: Error);
    fn reply(self: Box<Self>);
}

struct Typed<F, T, E> {
    closure: F,
    answer: Option<Answer<T, E>>,
    reply: oneshot::Sender<Answer<T, E>>,
}

impl<F, T: Send, E: Send> Work for Typed<F, T, E>
where
    F: FnMut(Access<'_>) -> Result<T, E> + Send,
{
    fn run(&mut self, access: Access<'_>) -> bool {
        matches!(self.answer.insert(Ok((self.closure)(access))), Ok(Ok(_)))
    }

    fn fail(&mut self, error: Error) {
        drop(self.answer.replace(Err(error)));
    }

    fn reply(self: Box<Self>) {
        let Self { closure, answer, reply } = *self;
        // The closure may hold a handle. That goes first, so that the caller's own can be the last.
        let _ = catch_panic(|| drop(closure));
        if let Some(answer) = answer {
            let _ = reply.send(answer);
        }
    }
}
