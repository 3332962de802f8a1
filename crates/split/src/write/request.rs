//! A write, with its result held back until its transaction has ended.

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::error::{Error, Result, catch_panic};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Commit {
    Shared,
    Alone,
}

/// The outer error is this crate's, and the inner one the closure's.
type Answer<T, E> = Result<Result<T, E>>;

pub(super) struct Request {
    pub commit: Commit,
    call: Box<dyn Call>,
}

impl Request {
    pub fn new<T: Send + 'static, E: Send + 'static>(
        commit: Commit,
        write: impl FnMut(&Connection) -> Result<T, E> + Send + 'static,
    ) -> (Self, oneshot::Receiver<Answer<T, E>>) {
        let (reply, answer) = oneshot::channel();
        (Self { commit, call: Box::new(Typed { write, answer: None, reply }) }, answer)
    }

    /// Whether the closure returned `Ok`.
    pub fn run(&mut self, connection: &Connection) -> bool {
        self.call.run(connection)
    }

    /// Replaces the result.
    pub fn fail(&mut self, error: Error) {
        self.call.fail(error);
    }

    pub fn is_abandoned(&self) -> bool {
        self.call.is_abandoned()
    }

    /// This drops the caller's values. A panic in that must not cost the next write its reply.
    pub fn reply(self) {
        let _ = catch_panic(|| self.call.reply());
    }
}

trait Call: Send {
    fn run(&mut self, connection: &Connection) -> bool;
    fn fail(&mut self, error: Error);
    fn is_abandoned(&self) -> bool;
    fn reply(self: Box<Self>);
}

struct Typed<F, T, E> {
    write: F,
    answer: Option<Answer<T, E>>,
    reply: oneshot::Sender<Answer<T, E>>,
}

impl<F, T: Send, E: Send> Call for Typed<F, T, E>
where
    F: FnMut(&Connection) -> Result<T, E> + Send,
{
    fn run(&mut self, connection: &Connection) -> bool {
        matches!(self.answer.insert(catch_panic(|| (self.write)(connection))), Ok(Ok(_)))
    }

    fn fail(&mut self, error: Error) {
        self.answer = Some(Err(error));
    }

    fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    fn reply(self: Box<Self>) {
        if let Some(answer) = self.answer {
            let _ = self.reply.send(answer);
        }
    }
}
