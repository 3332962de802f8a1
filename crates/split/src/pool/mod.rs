//! A thread pool that stays as small as its work allows.
//!
//! The most recently idle thread is woken first, so the others time out after a burst. Only one
//! thread is called at a time. It waits for a free core, takes a job, and calls the next if jobs
//! remain. A burst of short jobs therefore needs few threads, while jobs that sleep soon have one
//! each.

mod cores;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::{Arc, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

pub(crate) use self::cores::{Claim, Cores};
use crate::error::{Result, catch_panic, no_reply};
use crate::lock::Lock;
use crate::os::ThreadProbe;

const IDLE_TIMEOUT: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 5 });
/// How often the called thread looks whether a running job has fallen asleep.
const LOOK_INTERVAL: Duration = Duration::from_millis(1);

/// What a job wants after one of its steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    /// The job goes to the back of the line. With nobody else there, it keeps its thread.
    Again(Claim),
    Done,
}

type Job = Box<dyn FnMut() -> Next + Send>;
type Guard<'a> = MutexGuard<'a, State>;

pub(crate) struct Pool {
    name: &'static str,
    max_threads: usize,
    state: Lock<State>,
}

struct State {
    /// The callers bound this queue: each database has only a few jobs here at a time.
    jobs: VecDeque<(Claim, Job)>,
    cores: Cores,
    /// A stack. Whoever removes a thread from it wakes that thread.
    idle: Vec<Thread>,
    threads: usize,
    /// A thread has been woken or started, and has not yet taken a job.
    has_called: bool,
    /// The called thread, while it waits for a core.
    waiting_for_core: Option<Thread>,
    is_closed: bool,
    #[cfg(test)]
    refuses_threads: bool,
}

impl State {
    /// The place of the first job that a core is free for.
    fn next_job(&self) -> Option<usize> {
        let is_available = self.cores.availability();
        self.jobs.iter().position(|(claim, _)| is_available(*claim))
    }
}

impl Pool {
    pub fn new(name: &'static str, max_threads: usize, cores: Cores) -> Arc<Self> {
        let state = State {
            jobs: VecDeque::new(),
            cores,
            idle: Vec::new(),
            threads: 0,
            has_called: false,
            waiting_for_core: None,
            is_closed: false,
            #[cfg(test)]
            refuses_threads: false,
        };
        Arc::new(Self { name, max_threads, state: Lock::new(state) })
    }

    /// If the pool has no thread and the system refuses one, the job runs here, as it would on
    /// plain SQLite. So the caller must hold no lock.
    pub fn spawn_steps(
        self: &Arc<Self>,
        claim: Claim,
        mut job: impl FnMut() -> Next + Send + 'static,
    ) {
        let mut state = self.state.lock();
        if state.threads == 0 {
            // The lock is held, so that no other job comes to rely on a thread that never starts.
            if self.thread_builder(&state).spawn(self.thread_main()).is_err() {
                drop(state);
                while let Ok(Next::Again(_)) = catch_panic(&mut job) {}
                return;
            }
            state.threads = 1;
            state.has_called = true;
        }
        state.jobs.push_back((claim, Box::new(job)));
        self.call_thread(state);
    }

    pub fn spawn(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        let mut job = Some(job);
        self.spawn_steps(Claim::AnyCore, move || {
            job.take().into_iter().for_each(|job| job());
            Next::Done
        });
    }

    /// The job is skipped if the future is dropped before it begins.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.spawn(move || {
            if !reply.is_closed() {
                let _ = reply.send(job());
            }
        });
        answer.await.map_err(no_reply)?
    }

    pub fn threads(&self) -> usize {
        self.state.lock().threads
    }

    /// From now on a thread ends as soon as it has no job.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.idle.iter().for_each(Thread::unpark);
    }

    /// Wakes or starts one thread if jobs wait and none is on its way.
    fn call_thread(self: &Arc<Self>, mut state: Guard<'_>) {
        if state.jobs.is_empty() {
            return;
        }
        if state.has_called {
            let waiting = state.waiting_for_core.as_ref().filter(|_| state.next_job().is_some());
            waiting.into_iter().for_each(Thread::unpark);
        } else if let Some(thread) = state.idle.pop() {
            state.has_called = true;
            drop(state);
            thread.unpark();
        } else if state.threads < self.max_threads {
            state.threads += 1;
            state.has_called = true;
            let builder = self.thread_builder(&state);
            drop(state);
            if let Err(error) = builder.spawn(self.thread_main()) {
                tracing::warn!(%error, pool = self.name, "cannot start another thread");
                let mut state = self.state.lock();
                state.threads -= 1;
                state.has_called = false;
                // A thread that became idle meanwhile must take the jobs.
                if !state.idle.is_empty() {
                    self.call_thread(state);
                }
            }
        }
    }

    fn thread_builder(&self, _state: &State) -> thread::Builder {
        let builder = thread::Builder::new().name(self.name.to_owned());
        #[cfg(test)]
        if _state.refuses_threads {
            return builder.stack_size(1 << 60);
        }
        builder
    }

    fn thread_main(self: &Arc<Self>) -> impl FnOnce() + Send + 'static {
        let pool = self.clone();
        move || {
            let probe = ThreadProbe::current();
            let mut called = Some(pool.state.lock());
            while let Some(state) = called {
                let state = pool.wait_for_core(state);
                let state = pool.run_jobs(state, probe);
                called = pool.wait_for_call(state);
            }
        }
    }

    fn wait_for_core<'a>(&'a self, mut state: Guard<'a>) -> Guard<'a> {
        let must_wait = |state: &State| !state.jobs.is_empty() && state.next_job().is_none();
        while must_wait(&state) {
            let counted: Vec<_> = state.cores.counted().collect();
            state.waiting_for_core = Some(thread::current());
            drop(state);
            let seen: Vec<_> =
                counted.iter().map(|(id, probe)| (*id, probe.is_computing())).collect();
            state = self.state.lock();
            seen.into_iter().for_each(|(id, is_computing)| state.cores.note(id, is_computing));
            if must_wait(&state) {
                drop(state);
                thread::park_timeout(LOOK_INTERVAL);
                state = self.state.lock();
            }
        }
        state.waiting_for_core = None;
        state.has_called = false;
        state
    }

    fn run_jobs<'a>(self: &'a Arc<Self>, mut state: Guard<'a>, probe: ThreadProbe) -> Guard<'a> {
        let me = thread::current().id();
        while let Some((claim, mut job)) = state.next_job().and_then(|at| state.jobs.remove(at)) {
            if claim != Claim::Nothing {
                state.cores.start(me, probe);
            }
            self.call_thread(state);
            // A job that is done is dropped here, outside the lock.
            let again = catch_panic(move || match job() {
                Next::Again(claim) => Some((claim, job)),
                Next::Done => None,
            });
            state = self.state.lock();
            state.cores.finish(me);
            state.jobs.extend(again.ok().flatten());
        }
        state
    }

    /// `None` if the thread is to end.
    fn wait_for_call<'a>(&'a self, mut state: Guard<'a>) -> Option<Guard<'a>> {
        if !state.jobs.is_empty() && !state.has_called {
            state.has_called = true;
            return Some(state);
        }
        let me = thread::current();
        let idle_since = Instant::now();
        state.idle.push(me.clone());
        while let Some(place) = state.idle.iter().rposition(|idle| idle.id() == me.id()) {
            let mut left = IDLE_TIMEOUT.saturating_sub(idle_since.elapsed());
            if left.is_zero() || state.is_closed {
                // A thread that is being started may yet fail, so it cannot be left alone.
                if !state.has_called || state.waiting_for_core.is_some() {
                    state.idle.remove(place);
                    state.threads -= 1;
                    return None;
                }
                left = Duration::from_millis(10);
            }
            drop(state);
            thread::park_timeout(left);
            state = self.state.lock();
        }
        Some(state)
    }
}
