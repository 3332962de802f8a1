//! A thread pool that stays as small as its work allows.
//!
//! The most recently idle thread is woken first, so the others time out after a burst. Only one
//! thread is being woken or started at a time, and it calls the next if jobs remain. A burst of
//! short jobs therefore needs few threads, while jobs that block soon have one each.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::error::{Result, catch_panic, no_reply};
use crate::lock::Lock;
use crate::os;

const IDLE_TIMEOUT: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 5 });

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    name: &'static str,
    pub max_threads: usize,
    niceness: Option<i32>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// Bounded by the callers: each database has only a few jobs here at a time.
    jobs: VecDeque<Job>,
    /// A stack. Whoever removes a thread from it wakes that thread.
    idle: Vec<Thread>,
    threads: usize,
    /// A thread has been woken or started, and has not yet looked for a job.
    is_waking: bool,
    is_closed: bool,
    #[cfg(test)]
    refuses_threads: bool,
}

impl Pool {
    /// `lower_by` is added to the calling thread's nice value.
    pub fn new(name: &'static str, max_threads: usize, lower_by: Option<i32>) -> Arc<Self> {
        let niceness = lower_by.map(|steps| os::niceness() + steps);
        Arc::new(Self { name, max_threads, niceness, state: Lock::default() })
    }

    /// Fails only if the pool has no thread and cannot start one. The job is then dropped.
    pub fn spawn(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let job = Box::new(job);
        let mut state = self.state.lock();
        if state.threads == 0 {
            // Under the lock, so that no other job comes to rely on a thread that never starts.
            self.thread_builder(&state).spawn(self.thread_main())?;
            (state.threads, state.is_waking) = (1, true);
        }
        state.jobs.push_back(job);
        self.call_thread(state);
        Ok(())
    }

    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.spawn(move || {
            if !reply.is_closed() {
                let _ = reply.send(job());
            }
        })?;
        answer.await.map_err(no_reply)?
    }

    pub fn has_waiting_jobs(&self) -> bool {
        !self.state.lock().jobs.is_empty()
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

    #[cfg(test)]
    pub fn refuse_threads(&self, refuses: bool) {
        self.state.lock().refuses_threads = refuses;
    }

    /// Wakes or starts one thread if jobs wait and none is on its way.
    fn call_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.jobs.is_empty() || state.is_waking {
            return;
        }
        if let Some(thread) = state.idle.pop() {
            state.is_waking = true;
            drop(state);
            thread.unpark();
        } else if state.threads < self.max_threads {
            (state.threads, state.is_waking) = (state.threads + 1, true);
            let builder = self.thread_builder(&state);
            drop(state);
            if let Err(error) = builder.spawn(self.thread_main()) {
                tracing::warn!(%error, pool = self.name, "cannot start another thread");
                let mut state = self.state.lock();
                (state.threads, state.is_waking) = (state.threads - 1, false);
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
            if let Some(niceness) = pool.niceness {
                os::set_niceness(niceness);
            }
            pool.work();
        }
    }

    fn work(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.is_waking = false;
        loop {
            while let Some(job) = state.jobs.pop_front() {
                self.call_thread(state);
                let _ = catch_panic(job);
                state = self.state.lock();
            }
            match self.wait_for_call(state) {
                Some(called) => state = called,
                None => return,
            }
        }
    }

    /// `None` if the thread is to end.
    fn wait_for_call<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
    ) -> Option<MutexGuard<'a, State>> {
        let (me, idle_since) = (thread::current(), Instant::now());
        state.idle.push(me.clone());
        loop {
            let Some(place) = state.idle.iter().rposition(|idle| idle.id() == me.id()) else {
                state.is_waking = false;
                return Some(state);
            };
            let mut left = IDLE_TIMEOUT.saturating_sub(idle_since.elapsed());
            if left.is_zero() || state.is_closed {
                // A thread that is being started may yet fail, so it cannot be left alone.
                if !state.is_waking {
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
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn a_trickle_of_jobs_does_not_keep_the_threads_of_a_burst() {
        let (pool, all_running) = (Pool::new("test", 40, None), Arc::new(Barrier::new(41)));
        for _ in 0..40 {
            let all_running = all_running.clone();
            pool.spawn(move || _ = all_running.wait()).unwrap();
        }
        all_running.wait();
        let started = Instant::now();
        // Woken in turn, each thread would have a job well within its timeout.
        while pool.threads() > 2 {
            assert!(started.elapsed() < Duration::from_secs(90), "{} stay", pool.threads());
            pool.run(|| Ok(())).await.unwrap();
            thread::sleep(Duration::from_millis(2));
        }
    }

    #[tokio::test]
    async fn jobs_go_to_the_running_thread_when_no_other_starts() {
        let (pool, release) = (Pool::new("test", 4, None), Arc::new(Barrier::new(2)));
        let held = release.clone();
        pool.spawn(move || _ = (held.wait(), held.wait())).unwrap();
        release.wait();
        pool.refuse_threads(true);
        pool.spawn(|| panic!("on purpose")).unwrap();
        release.wait();
        assert_eq!(pool.run(|| Ok(7)).await.unwrap(), 7);
        assert_eq!(pool.threads(), 1);
    }
}
