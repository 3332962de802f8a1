//! The built-in generator: a thread for each of its cores, in this process, so that no header and
//! no value is ever written to a file or a command line.

mod alarm;
mod client;
mod counter;
mod lane;
mod schedule;
mod server_timing;
mod tls;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub use client::Client;
pub(crate) use client::{Connection, wait_for};
use rosetta_protocol::os::Usage;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::{JoinSet, LocalSet};

use self::counter::Counter;
use self::lane::{Lane, Load};
use crate::{
    Account, CpuUse, Generator, Job, Requests, Running, SecondTally, Setup, Stream, interrupt,
    process,
};

/// The threads get this long to be ready before the first request is due.
const LEAD: Duration = Duration::from_millis(50);
const FAILED: &str = "the built-in generator failed";

pub struct Builtin;

impl Generator for Builtin {
    fn start(&self, setup: &Setup<'_>, jobs: Vec<Job>) -> Result<Box<dyn Running>> {
        let cpus = setup.cpus;
        let thread_count = if setup.shares_cpus { 1 } else { cpus.len().max(1) };
        reserve_descriptors(&jobs, thread_count)?;
        let load = Arc::new(Load {
            client: Client::new(setup.base, setup.access)?,
            counter: Mutex::new(Counter::new(&jobs, setup.seeds.shard.is_some())),
            given: setup.access.headers.clone(),
            seeds: setup.seeds,
            start: Instant::now() + LEAD,
            end_ms: AtomicU64::new(u64::MAX),
            rows: setup.rows.clone(),
            failure: OnceLock::new(),
            jobs,
        });
        let mut by_thread = lanes(&load, thread_count);
        by_thread.retain(|lanes| !lanes.is_empty());
        let thread_count = by_thread.len();
        let start = load.start;
        let mut running = Threads { load, thread_count, threads: Vec::new(), stops: Vec::new() };
        for lanes in by_thread {
            let (stop, stopped) = oneshot::channel();
            let cpus = cpus.to_vec();
            let thread = thread::Builder::new().name("generator".to_owned());
            running.threads.push(thread.spawn(move || work(lanes, &cpus, stopped))?);
            running.stops.push(stop);
        }
        interrupt::sleep_until(start)?;
        Ok(Box::new(running))
    }
}

fn reserve_descriptors(jobs: &[Job], thread_count: usize) -> Result<()> {
    let connections: u64 = jobs.iter().map(|job| u64::from(job.stream.connections)).sum();
    let needed = connections * 5 / 4 + ((jobs.len() + 4) * thread_count) as u64 + 64;
    process::ensure_descriptors("the generator", needed)?;
    // Linux pauses a process with threads for milliseconds whenever its table of descriptors
    // doubles. Asking for a high one now keeps that out of the load.
    rustix::io::fcntl_dupfd_cloexec(tempfile::tempfile()?, i32::try_from(needed - 1)?)?;
    Ok(())
}

/// Returns each thread's lanes. A log has one lane, which keeps its order.
fn lanes(load: &Arc<Load>, thread_count: usize) -> Vec<Vec<Lane>> {
    let mut by_thread = vec![Vec::new(); thread_count];
    let mut turns = (0..thread_count).cycle();
    for (job, Job { stream, requests, .. }) in load.jobs.iter().enumerate() {
        let count = match requests {
            Requests::Logged(_) => 1,
            _ => thread_count.min(stream.connections as usize),
        };
        for (number, thread) in (0..count).zip(&mut turns) {
            by_thread[thread].push(Lane { load: load.clone(), job, number, count });
        }
    }
    by_thread
}

pub(crate) fn runtime() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

fn work(lanes: Vec<Lane>, cpus: &[usize], stopped: oneshot::Receiver<()>) -> Result<()> {
    process::pin_this_thread(cpus)?;
    let all = async {
        let mut tasks = JoinSet::new();
        lanes.into_iter().for_each(|lane| drop(tasks.spawn_local(lane.run())));
        while tasks.join_next().await.transpose()?.transpose()?.is_some() {}
        Ok(())
    };
    let runtime = runtime()?;
    LocalSet::new().block_on(&runtime, async {
        tokio::select! {
            result = all => result,
            _ = stopped => Ok(()),
        }
    })
}

struct Threads {
    load: Arc<Load>,
    thread_count: usize,
    /// The threads that have not ended.
    threads: Vec<JoinHandle<Result<()>>>,
    /// Dropping one stops its thread.
    stops: Vec<oneshot::Sender<()>>,
}

impl Running for Threads {
    fn started(&self) -> [Instant; 2] {
        [self.load.start; 2]
    }

    fn is_finished(&mut self) -> Result<bool> {
        for thread in self.threads.extract_if(.., |thread| thread.is_finished()) {
            thread.join().ok().context(FAILED)?.context(FAILED)?;
        }
        if let Some(failure) = self.load.failure.get() {
            bail!("{failure:#}");
        }
        Ok(self.threads.is_empty())
    }

    fn take_recent(&mut self) -> Option<SecondTally> {
        Some(self.load.counter().take_recent())
    }

    fn cut_short(&mut self) -> Option<Duration> {
        // The clock is read under the lock, so that no request past the new end has been counted.
        let mut counter = self.load.counter();
        let window = counter.cut_short(self.load.start.elapsed())?;
        let end = window.start + window.length + Stream::TAIL;
        self.load.end_ms.store(end.as_millis() as u64, Relaxed);
        Some(window.length)
    }

    /// The rest of this process only samples the server once a second.
    fn cpu(&self) -> Result<Option<Vec<CpuUse>>> {
        let usage = Usage::of(std::process::id());
        Ok(usage.map(|usage| vec![CpuUse { secs: usage.cpu_secs, threads: self.thread_count }]))
    }

    fn account(self: Box<Self>) -> Result<Account> {
        Ok(self.load.counter.lock().ok().context(FAILED)?.close())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.stops.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
