//! A write, with its result held back until its transaction has ended.

use std::time::Instant;

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::caller::{Call, Caller};
use crate::error::{Error, Result, catch_panic};
use crate::stats::Counters;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    SharedCommit,
    OwnCommit,
    Maintenance,
}

/// What a closure gets: maintenance alone may have the connection to itself.
pub(crate) enum Access<'a> {
    Transaction(&'a Connection),
    Whole(&'a mut Connection),
}

/// The outer error is this crate's, and the inner one the closure's.
pub(super) type Answer<T, E> = Result<Result<T, E>>;

pub(super) struct Request {
    /// Rises along the queue.
    pub ticket: u64,
    pub kind: Kind,
    pub caller: Caller,
    call: Call,
    started_at: Option<Instant>,
    work: Box<dyn Work>,
}

impl Request {
    pub fn new<T: Send + 'static, E: Send + 'static>(
        call: Call,
        kind: Kind,
        closure: impl FnMut(Access<'_>) -> Result<T, E> + Send + 'static,
    ) -> (Self, oneshot::Receiver<Answer<T, E>>) {
        let (reply, answer) = oneshot::channel();
        let (caller, work) =
            (Caller::new(Instant::now()), Box::new(Typed { closure, answer: None, reply }));
        (Self { ticket: 0, kind, caller, call, started_at: None, work }, answer)
    }

    /// Whether the closure returned `Ok`.
    pub fn run(&mut self, access: Access<'_>) -> bool {
        self.started_at = Some(Instant::now());
        let ran = self.caller.run(self.call, || self.work.run(access));
        ran.map_err(|panic| self.work.fail(panic)) == Ok(true)
    }

    /// Replaces the result.
    pub fn fail(&mut self, error: Error) {
        self.work.fail(error);
    }

    /// This drops the caller's values. A panic in that must not cost the next write its reply.
    pub fn reply(self, counters: &Counters) {
        if let Some(started_at) = self.started_at {
            let is_write = self.kind != Kind::Maintenance;
            let timer = if is_write { &counters.writes } else { &counters.maintenance };
            timer.record(started_at - self.caller.called_at, started_at.elapsed());
        }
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
        self.answer = Some(Err(error));
    }

    fn reply(self: Box<Self>) {
        if let Some(answer) = self.answer {
            let _ = self.reply.send(answer);
        }
    }
}
