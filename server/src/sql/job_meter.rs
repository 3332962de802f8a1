//! Counts what jobs do, and how long requests wait behind them.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rosetta_protocol::telemetry::JobStats;
use sqlite_strategies::{Cause, Chunks};

use crate::telemetry::{DurationHistogram, RequestTiming, bucket_us};

/// A database remembers this many of its runs. A longer wait behind older ones names no job.
const MAX_REMEMBERED_RUNS: usize = 256;

/// The figures of all jobs, for `/stats`. Each lock is held only to add or copy.
pub struct JobMeters {
    jobs: Vec<JobMeter>,
    /// The latest runs on each database, oldest first.
    runs: Vec<Mutex<VecDeque<RunSpan>>>,
}

struct JobMeter {
    is_write: bool,
    counts: Mutex<JobStats>,
    run_times: DurationHistogram,
    waits_us: Mutex<BTreeMap<u64, u64>>,
}

struct RunSpan {
    job: usize,
    started: Instant,
    ended: Option<Instant>,
}

impl JobMeters {
    /// Each job is given as its description, with all counts at 0. Its position is its number.
    pub fn new(jobs: Vec<JobStats>, databases: usize) -> Self {
        let meter = |stats: JobStats| JobMeter {
            is_write: stats.is_write,
            counts: stats.into(),
            run_times: DurationHistogram::default(),
            waits_us: Mutex::default(),
        };
        let runs = (0..databases).map(|_| Mutex::default()).collect();
        Self { jobs: jobs.into_iter().map(meter).collect(), runs }
    }

    /// Measures one run of a job on a database. The run was `late` when it began.
    pub async fn measure(
        &self,
        job: usize,
        database: usize,
        late: Duration,
        run: impl Future<Output = Chunks>,
    ) -> Chunks {
        let meter = &self.jobs[job];
        let started = self.begin(job, database);
        meter.counts.lock().started += 1;
        let chunks = run.await;
        let ended = Instant::now();
        let is_own = |span: &&mut RunSpan| span.job == job && span.started == started;
        if let Some(span) = self.runs[database].lock().iter_mut().rfind(is_own) {
            span.ended = Some(ended);
        }
        meter.run_times.record(ended - started);
        let mut counts = meter.counts.lock();
        counts.late_us += late.as_micros() as u64;
        counts.chunks += chunks.outcomes.len() as u64;
        for effect in chunks.outcomes.iter().flat_map(|outcome| &outcome.effects) {
            counts.rows_changed += effect.rows_changed;
            counts.rows_returned += effect.rows_returned;
        }
        match chunks.error.as_ref().filter(|error| !error.is_planned()) {
            Some(error) => {
                counts.failed += 1;
                counts.last_error = Some(error.to_string());
            }
            None => counts.completed += 1,
        }
        chunks
    }

    fn begin(&self, job: usize, database: usize) -> Instant {
        let mut runs = self.runs[database].lock();
        if runs.len() >= MAX_REMEMBERED_RUNS
            && let Some(oldest) = runs.iter().position(|span| span.ended.is_some())
        {
            runs.remove(oldest);
        }
        let started = Instant::now();
        runs.push_back(RunSpan { job, started, ended: None });
        started
    }

    pub fn note_skipped(&self, job: usize, runs: u64) {
        self.jobs[job].counts.lock().skipped += runs;
    }

    /// Charges the waits of a request that has just ended to the jobs that ran on its database
    /// meanwhile, the latest first. No job is charged for longer than it overlapped the request.
    pub fn note_request(&self, request: &RequestTiming, weight: u32) {
        let Some((database, _)) = request.call.filter(|_| !self.jobs.is_empty()) else { return };
        let total = request.stages.total();
        let now = Instant::now();
        let arrived = now.checked_sub(total).unwrap_or(now);
        let mut uncharged = request.stages;
        for span in self.runs[database as usize].lock().iter().rev() {
            let meter = &self.jobs[span.job];
            let mut overlap = span.ended.unwrap_or(now) - span.started.max(arrived);
            if overlap.is_zero() {
                continue;
            }
            let holding = if meter.is_write { Cause::Write } else { Cause::Reads };
            for cause in [holding, Cause::Workers] {
                let waited = uncharged[cause].min(overlap);
                uncharged[cause] -= waited;
                overlap -= waited;
                if !waited.is_zero() {
                    *meter.waits_us.lock().entry(bucket_us(total)).or_default() +=
                        waited.as_micros() as u64 * u64::from(weight);
                }
            }
        }
    }

    pub fn stats(&self) -> Vec<JobStats> {
        let stats = |meter: &JobMeter| JobStats {
            run_us: meter.run_times.buckets(),
            request_waits_us: meter.waits_us.lock().clone().into_iter().collect(),
            ..meter.counts.lock().clone()
        };
        self.jobs.iter().map(stats).collect()
    }
}
