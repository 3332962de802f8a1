//! One database's queue of writes, and its turns on the write threads.
//!
//! A database has at most one turn at a time. A turn is a commit, its replies, and a checkpoint if
//! one is due. The database then goes to the back of the line, so a busy one starves no other.

mod batch;
mod checkpoint;
mod connection;
mod request;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::Connection;
use tokio::sync::oneshot;

use self::batch::Outcome;
pub(crate) use self::checkpoint::Checkpoints;
pub(crate) use self::connection::WriteConnection;
pub(crate) use self::request::Commit;
use self::request::Request;
use crate::error::{Error, Queue, Result, catch_panic, no_reply};
use crate::files::Files;
use crate::lock::Lock;

const MAX_WAITING_WRITES: usize = 1024;

pub(crate) struct Writer {
    files: Arc<Files>,
    on_closed: Box<dyn Fn() + Send + Sync>,
    /// Never held across SQL or a caller's code, so a worker may take it.
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Request>,
    /// A turn is running or waits for a thread.
    has_turn: bool,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    #[default]
    Open,
    Closing(Vec<oneshot::Sender<Result<()>>>),
    Closed,
}

impl Writer {
    pub fn new(files: Arc<Files>, on_closed: Box<dyn Fn() + Send + Sync>) -> Arc<Self> {
        Arc::new(Self { files, on_closed, state: Lock::default() })
    }

    pub async fn write<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        commit: Commit,
        write: impl FnMut(&Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<Result<T, E>> {
        let commit = if self.files.shared.settings.group_commit { commit } else { Commit::Alone };
        let (request, answer) = Request::new(commit, write);
        self.accept(request)?;
        answer.await.map_err(no_reply)?
    }

    fn accept(self: &Arc<Self>, request: Request) -> Result<()> {
        let mut state = self.state.lock();
        if !matches!(state.phase, Phase::Open) {
            return Err(Error::Closed);
        }
        if state.waiting.len() >= MAX_WAITING_WRITES {
            return Err(Error::Overloaded(Queue::Writes));
        }
        if !state.has_turn {
            // First, so that the state is unchanged if no thread starts.
            self.ask_for_turn()?;
            state.has_turn = true;
        }
        state.waiting.push_back(request);
        Ok(())
    }

    pub fn is_closing(&self) -> bool {
        !matches!(self.state.lock().phase, Phase::Open)
    }

    /// Begins to close at once. The future only waits for the end.
    pub fn close(self: &Arc<Self>) -> impl Future<Output = Result<()>> + use<> {
        let (reply, answer) = oneshot::channel();
        let mut state = self.state.lock();
        match &mut state.phase {
            Phase::Open => state.phase = Phase::Closing(vec![reply]),
            Phase::Closing(replies) => replies.push(reply),
            Phase::Closed => _ = reply.send(Ok(())),
        }
        // The last turn is never given back, so a closed database gets no other.
        let had_turn = std::mem::replace(&mut state.has_turn, true);
        drop(state);
        if !had_turn && self.ask_for_turn().is_err() {
            // No write waits. Blocking here is better than leaving the files open.
            self.close_files();
        }
        async { answer.await.map_err(no_reply)? }
    }

    fn ask_for_turn(self: &Arc<Self>) -> std::io::Result<()> {
        let writer = self.clone();
        self.files.shared.writes.spawn(move || writer.take_turns())
    }

    fn take_turns(self: &Arc<Self>) {
        loop {
            // Closures have their own guard. This one is for destructors, which are callers' too.
            let _ = catch_panic(|| self.commit_next());
            let mut state = self.state.lock();
            if state.waiting.is_empty() {
                if matches!(state.phase, Phase::Open) {
                    state.has_turn = false;
                    return;
                }
                drop(state);
                return self.close_files();
            }
            drop(state);
            // With nobody else in line it keeps the thread, which saves a hand-over.
            if self.files.shared.writes.has_waiting_jobs() && self.ask_for_turn().is_ok() {
                return;
            }
        }
    }

    fn commit_next(&self) {
        let Some(mut first) = self.next(|_| true) else { return };
        let mut connection = match self.files.lend::<WriteConnection>() {
            Ok(connection) => connection,
            Err(error) => {
                first.fail(error);
                return first.reply();
            }
        };
        let more = || self.next(|request| request.commit == Commit::Shared);
        match batch::run(&mut connection, first, more) {
            Outcome::Committed(requests) => {
                self.files.shared.commits.fetch_add(1, Relaxed);
                requests.into_iter().for_each(Request::reply);
                connection.checkpoint_if_due(&self.files);
            }
            Outcome::Failed(request) => {
                drop(connection);
                request.reply();
            }
            Outcome::Lost(requests) => {
                let mut state = self.state.lock();
                for mut request in requests.into_iter().rev() {
                    request.commit = Commit::Alone;
                    state.waiting.push_front(request);
                }
            }
        }
    }

    /// The first write whose caller still waits, if it `fits`.
    fn next(&self, fits: impl Fn(&Request) -> bool) -> Option<Request> {
        loop {
            let request = self.state.lock().waiting.pop_front_if(|request| fits(request))?;
            if !request.is_abandoned() {
                return Some(request);
            }
            request.reply();
        }
    }

    fn close_files(&self) {
        let mut result = catch_panic(|| self.files.close()).flatten();
        if let Err(error) = &result {
            tracing::warn!(%error, path = %self.files.path.display(), "cannot close a database");
        }
        (self.on_closed)();
        let phase = std::mem::replace(&mut self.state.lock().phase, Phase::Closed);
        if let Phase::Closing(replies) = phase {
            // An error cannot be cloned, so only the first caller gets it.
            for reply in replies.into_iter().filter(|reply| !reply.is_closed()) {
                let _ = reply.send(std::mem::replace(&mut result, Ok(())));
            }
        }
    }
}
