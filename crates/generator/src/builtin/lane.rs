//! One thread's part of one job: its connections, and the loop that keeps them sending.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hyper::HeaderMap;
use hyper::http::response::Parts;
use own_workload::Sampler;
use own_workload::http_request::HttpRequest;
use own_workload::session::CapturedRows;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{self, JoinSet};
use tokio::time::{sleep, sleep_until, timeout, timeout_at};

use super::alarm::Alarm;
use super::client::{Client, Connection, Reuse};
use super::counter::{Counter, Outcome};
use super::schedule::{Schedule, Scheduled, Times};
use crate::requests::Draft;
use crate::{Job, Pace, Requests, Seeds};

/// A closed loop would otherwise try a server that is down as fast as a core allows.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(10);
/// How often a request that waits for a connection checks that its thread still runs.
const STALL_CHECK: Duration = Duration::from_millis(5);
/// How often a long wait for the next request checks whether the load was cut short.
const END_CHECK: Duration = Duration::from_millis(200);

/// What all threads share.
pub struct Load {
    pub jobs: Vec<Job>,
    pub client: Client,
    /// The headers of `-H`.
    pub given: HeaderMap,
    pub seeds: Seeds,
    pub start: Instant,
    /// Held only to count, and never over a wait.
    pub counter: Mutex<Counter>,
    /// An interrupt lowers this time, after which nothing is sent.
    pub end_ms: AtomicU64,
    pub rows: Arc<CapturedRows>,
    /// The first fault in a session, which fails the run.
    pub failure: OnceLock<anyhow::Error>,
}

impl Load {
    pub fn counter(&self) -> MutexGuard<'_, Counter> {
        self.counter.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A request's route, when it was due, and from when a connection was free for it.
#[derive(Clone, Copy)]
struct Slot {
    route: usize,
    due: Duration,
    could_go: Duration,
}

#[derive(Clone)]
pub struct Lane {
    pub load: Arc<Load>,
    pub job: usize,
    /// Which of the job's `count` lanes it is.
    pub number: usize,
    pub count: usize,
}

/// The connections of an open loop that are not in use.
struct Pool {
    idle: Vec<Connection>,
    /// How many are opened before any is used again, so that the warm-up pays for them.
    unopened: u32,
    sampler: Sampler,
}

impl Pool {
    /// Any one, as if there were many clients. Taking turns would leave each idle for the same
    /// time, which could be just when the server closes it.
    fn take(&mut self) -> Option<Connection> {
        if self.unopened > 0 {
            self.unopened -= 1;
            return None;
        }
        let last = self.idle.len().checked_sub(1)?;
        Some(self.idle.swap_remove(self.sampler.up_to(last as u64) as usize))
    }
}

impl Lane {
    /// Ends when its last request has.
    pub async fn run(self) -> Result<()> {
        let job = self.job();
        let sampler = self.load.seeds.sampler(job.number, self.number);
        match (&job.requests, job.stream.pace) {
            (Requests::Logged(log), _) => {
                let schedule =
                    Schedule::of_log(log.clone(), job.stream.speed, self.load.given.clone());
                self.open_loop(schedule, 0).await
            }
            (_, Pace::FlatOut) => self.closed_loop(sampler, Duration::ZERO).await,
            (_, Pace::AtMost { rate_per_sec }) => {
                self.closed_loop(sampler, Duration::from_secs(self.count as u64) / rate_per_sec)
                    .await
            }
            (requests, pace) => {
                let times = Times::new(pace, self.job_draw().fraction(), self.number, self.count);
                let schedule = Schedule::Paced { times, requests, sampler: Box::new(sampler) };
                self.open_loop(schedule, self.connections()).await
            }
        }
    }

    fn job(&self) -> &Job {
        &self.load.jobs[self.job]
    }

    /// All lanes of the job get the same draws, which stand apart from those of their requests.
    fn job_draw(&self) -> Sampler {
        self.load.seeds.sampler(self.job().number, u16::MAX.into())
    }

    fn connections(&self) -> u32 {
        (self.job().stream.connections + self.number as u32) / self.count as u32
    }

    fn now(&self) -> Duration {
        self.load.start.elapsed()
    }

    fn end(&self) -> Duration {
        self.job().stream.length.min(Duration::from_millis(self.load.end_ms.load(Relaxed)))
    }

    /// Returns false if the load ends first.
    async fn wait_until(&self, alarm: &Alarm, due: Duration) -> Result<bool> {
        while due < self.end() && self.now() < due {
            alarm.wait_until(self.load.start + due.min(self.now() + END_CHECK)).await?;
        }
        Ok(due < self.end())
    }

    /// A request waits for a connection until its time-out or the end of the load. The schedule is
    /// the queue, so waiting takes no memory.
    async fn open_loop(&self, mut schedule: Schedule<'_>, unopened: u32) -> Result<()> {
        let stream = &self.job().stream;
        let start = self.load.start;
        let pool = Pool { idle: Vec::new(), unopened, sampler: self.job_draw() };
        let pool = Rc::new(RefCell::new(pool));
        let alarm = Alarm::new()?;
        let free = Arc::new(Semaphore::new(self.connections() as usize));
        let mut waited_until = Duration::ZERO;
        alarm.wait_until(start).await?;
        while let Some(Scheduled { due, route, draft }) = schedule.next().await?
            && self.wait_until(&alarm, due).await?
        {
            let give_up = self.end().min(due + stream.timeout);
            let mut permit = free.clone().try_acquire_owned().ok();
            if permit.is_none() && self.now() < give_up {
                let stall;
                (permit, stall) = wait_for_connection(&free, start + give_up).await?;
                waited_until = self.now().saturating_sub(stall);
            }
            let could_go = due.max(waited_until);
            let Some(permit) = permit.filter(|_| self.now() < self.end()) else {
                let end = self.now();
                let late = end.saturating_sub(could_go);
                self.load.counter().count(Outcome {
                    job: self.job,
                    route,
                    due,
                    sent_at: None,
                    late,
                    end,
                    answer: None,
                    reuse: Reuse::Fine,
                });
                task::coop::consume_budget().await;
                continue;
            };
            let lane = self.clone();
            let pool = pool.clone();
            task::spawn_local(async move {
                let mut kept = pool.borrow_mut().take();
                lane.send(&mut kept, draft, Slot { route, due, could_go }).await;
                pool.borrow_mut().idle.extend(kept);
                drop(permit);
            });
        }
        drop(free.acquire_many(self.connections()).await?);
        Ok(())
    }

    /// Requests start at least `gap` apart.
    async fn closed_loop(&self, sampler: Sampler, gap: Duration) -> Result<()> {
        Alarm::new()?.wait_until(self.load.start).await?;
        let shared = Rc::new((RefCell::new(sampler), Cell::default()));
        let mut connections = JoinSet::new();
        for _ in 0..self.connections() {
            let lane = self.clone();
            let shared = shared.clone();
            connections
                .spawn_local(async move { lane.keep_sending(&shared.0, &shared.1, gap).await });
        }
        while connections.join_next().await.transpose()?.transpose()?.is_some() {}
        Ok(())
    }

    async fn keep_sending(
        &self,
        sampler: &RefCell<Sampler>,
        next_slot: &Cell<Duration>,
        gap: Duration,
    ) -> Result<()> {
        let mut kept = None;
        loop {
            if !gap.is_zero() {
                let slot = next_slot.get().max(self.now());
                next_slot.set(slot + gap);
                sleep_until((self.load.start + slot).into()).await;
            }
            let draft = self.job().requests.draft(&mut sampler.borrow_mut())?;
            let at = self.now();
            if at >= self.end() {
                return Ok(());
            }
            let is_sent =
                self.send(&mut kept, draft, Slot { route: 0, due: at, could_go: at }).await;
            if !is_sent || kept.is_none() {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    /// Returns whether the request was sent.
    async fn send(&self, kept: &mut Option<Connection>, draft: Draft, slot: Slot) -> bool {
        let (request, values, choice) = match draft {
            Draft::InSession { request, values, choice } => (request, values, choice),
            Draft::Complete(request) => {
                self.exchange(kept, request, None, slot).await;
                return true;
            }
        };
        let Some(lease) = self.load.rows.lease(&request, values, choice) else {
            self.load.counter().count_without_row(self.job, slot.due);
            return false;
        };
        let in_session = async {
            let filled = request.fill(&lease.values).with_context(|| request.entry.label())?;
            let mut body = Vec::new();
            let wanted = request.session.reads_body().then_some(&mut body);
            let head = self.exchange(kept, filled, wanted, slot).await;
            head.map_or(Ok(()), |head| self.load.rows.add(&request, &lease.values, &head, &body))
        };
        in_session.await.map_err(|failure| self.load.failure.set(failure)).is_ok()
    }

    /// Sends and counts one request, and returns the head of its answer.
    async fn exchange(
        &self,
        kept: &mut Option<Connection>,
        mut request: HttpRequest,
        body: Option<&mut Vec<u8>>,
        Slot { route, due, could_go }: Slot,
    ) -> Option<Parts> {
        let sent_at = self.now();
        let expect = std::mem::take(&mut request.expect);
        let mut reuse = Reuse::Fine;
        let sending = self.load.client.send(kept, request, body, &mut reuse);
        let head = timeout(self.job().stream.timeout, sending).await.ok().and_then(Result::ok);
        let end = self.now();
        let answer = head.as_ref().map(|head| (head, expect.allows(head.status.as_u16())));
        self.load.counter().count(Outcome {
            job: self.job,
            route,
            due,
            sent_at: Some(sent_at),
            late: sent_at - could_go,
            end,
            answer,
            reuse,
        });
        head
    }
}

/// Also returns the longest that this thread stood still meanwhile. A connection may have been free
/// by then, so that part of the wait is the generator's lateness and not the server's doing.
async fn wait_for_connection(
    free: &Arc<Semaphore>,
    deadline: Instant,
) -> Result<(Option<OwnedSemaphorePermit>, Duration)> {
    let mut acquiring = pin!(free.clone().acquire_owned());
    let mut stall = Duration::ZERO;
    loop {
        let check = deadline.min(Instant::now() + STALL_CHECK);
        let permit = timeout_at(check.into(), &mut acquiring).await.ok().transpose()?;
        stall = stall.max(check.elapsed());
        if permit.is_some() || check == deadline {
            return Ok((permit, stall));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_during_the_wait_for_a_connection_is_the_generators() {
        let free = Arc::new(Semaphore::new(0));
        let waiting = wait_for_connection(&free, Instant::now() + Duration::from_secs(600));
        let stalling = async {
            std::thread::sleep(10 * STALL_CHECK);
            sleep(STALL_CHECK).await;
            free.add_permits(1);
        };
        let both = async { tokio::join!(biased; waiting, stalling).0 };
        let (permit, stall) = super::super::runtime().unwrap().block_on(both).unwrap();
        // A busy machine can only lengthen the stall.
        assert!(permit.is_some() && stall >= 9 * STALL_CHECK, "{stall:?}");
    }
}
