//! A recording of sqlite-record as a workload: its data, its requests and its jobs.
//!
//! `trace` keeps the events that matter, `transaction` groups the statements, and `set_up` takes
//! out those that made the starting data. `requests` and `jobs` turn the rest into calls, between
//! which `own_time` keeps the program's own time and drops its waits.

mod call;
mod holds;
mod jobs;
mod lead_up;
mod own_time;
mod pragmas;
mod requests;
mod set_up;
mod strategy;
mod trace;
mod transaction;
mod verb;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use rosetta_protocol::Pragma;
use rosetta_protocol::telemetry::{JobStats, ReplayStats};
use sqlite_record::{Event, Gaps, Reader};

pub use self::call::RecordedCall;
pub use self::jobs::JobRun;
use self::own_time::OwnTime;
pub use self::requests::RecordedRequest;
pub use self::set_up::SetUpStatement;
pub use self::strategy::RecordedStrategy;
use self::trace::Trace;
pub(crate) use self::verb::Verb;
use crate::DataSource;
use crate::database::IsCancelled;

/// A replay in which more calls go wrong is no longer the recorded workload.
const MAX_WRONG_PERCENT: u64 = 5;

/// All times count from the arrival of the first request.
pub struct Recording {
    /// The file that was read.
    pub path: PathBuf,
    /// When the first request arrived, by the wall clock.
    pub first_arrival: SystemTime,
    /// What each database starts from, by its number.
    pub databases: Vec<DataSource>,
    pub pragmas: Vec<Pragma>,
    /// Each distinct statement, by its number.
    pub texts: Vec<SqlText>,
    /// Each method and route, such as `GET /notes/{id}`, with the busiest first.
    pub routes: Vec<Arc<str>>,
    /// The requests, in the order of their arrival. There is at least one.
    pub requests: Vec<RecordedRequest>,
    /// A job is the transactions that have the same most frequent statement. Its counts are zero.
    pub job_kinds: Vec<JobStats>,
    /// The runs of a lane follow one another. Runs that overlapped are in different lanes.
    pub job_lanes: Vec<Vec<JobRun>>,
    /// The strategy that the recording looks like, or `None` if no request ran SQL.
    pub strategy: Option<RecordedStrategy>,
    /// The number of Tokio workers, if the requests ran on Tokio.
    pub workers: Option<u32>,
    /// The calls that the replay leaves out, in whole or in part.
    pub incomplete_calls: u64,
    /// What the recorder missed. With lost records, no prediction can be trusted.
    gaps: Gaps,
    /// A sentence on each thing that the replay cannot do. No sentence holds a value.
    pub notes: Vec<String>,
}

pub struct SqlText {
    /// The text as the program prepared it, which may hold the user's data as literals.
    pub sql: Arc<str>,
    /// The text without its literals.
    pub masked: Arc<str>,
    /// The first database that ran the statement.
    pub database: usize,
}

impl Recording {
    /// Reads a recording's file, or the newest file of a folder that has requests.
    pub fn open(path: &Path, cancelled: IsCancelled) -> Result<Self> {
        Self::read(path, cancelled).with_context(|| format!("in {}", path.display()))
    }

    fn read(path: &Path, cancelled: IsCancelled) -> Result<Self> {
        let files = sqlite_record::files(path)?;
        for file in files.iter().rev() {
            let mut reader = Reader::open(file)?;
            ensure!(
                reader.has_values(),
                "it has no values, and a replay needs them: record with --record, or with \
                 SQLITE_RECORD_VALUES=1"
            );
            let mut trace = Trace::default();
            for event in &mut reader {
                ensure!(!cancelled(), "cancelled");
                trace.add(event?)?;
            }
            if trace.requests.is_empty() {
                continue;
            }
            let mut recording = Self::from_trace(trace, reader.gaps(), reader.started())?;
            recording.path = file.clone();
            if files.len() > 1 {
                recording.notes.push(format!(
                    "The folder has the recordings of {} processes, and only the last that had \
                     requests is replayed.",
                    files.len()
                ));
            }
            return Ok(recording);
        }
        bail!("it has no request: add sqlite_record::layer() to the router, and send it some")
    }

    /// Makes a workload of events that come from no file.
    pub fn from_events(events: impl IntoIterator<Item = Event>) -> Result<Self> {
        let mut trace = Trace::default();
        events.into_iter().try_for_each(|event| trace.add(event))?;
        Self::from_trace(trace, &Gaps::default(), SystemTime::UNIX_EPOCH)
    }

    fn from_trace(mut trace: Trace, gaps: &Gaps, started: SystemTime) -> Result<Self> {
        let arrivals = trace.requests.values().map(|request| request.span.start_ns);
        let origin_ns = arrivals.min().context("it has no request")?;
        let mut transactions = transaction::group(&mut trace);
        let databases = set_up::take(&trace, gaps, &mut transactions, origin_ns)?;
        let mut notes = gaps.sentences();
        let incomplete_calls = transaction::drop_unusable(&mut transactions, &mut notes);
        lead_up::estimate(&trace, &mut transactions, &mut notes);
        let own_time = OwnTime::new(&trace, &transactions);
        let strategy = strategy::infer(&trace, &transactions, &own_time);
        let arrivals = requests::hidden_arrivals(&trace, &transactions, &mut notes);
        let pragmas = pragmas::in_effect(&trace, &transactions);
        let (of_requests, of_jobs) = transactions.into_iter().partition(|it| it.request.is_some());
        let (routes, requests) =
            requests::build(&trace, of_requests, &own_time, &arrivals, origin_ns);
        let (job_kinds, job_lanes) = jobs::build(&trace, of_jobs, &own_time, origin_ns);
        jobs::note_recorders_cost(&job_lanes, &mut notes);
        Ok(Self {
            path: PathBuf::new(),
            first_arrival: started + Duration::from_nanos(origin_ns),
            databases,
            pragmas,
            routes,
            requests,
            job_kinds,
            job_lanes,
            strategy,
            workers: u32::try_from(trace.workers).ok().filter(|&workers| workers > 0),
            incomplete_calls,
            gaps: gaps.clone(),
            notes,
            texts: trace.texts,
        })
    }

    /// Returns the time from the first arrival to just after the last.
    pub fn length(&self) -> Duration {
        self.requests.last().map_or(Duration::ZERO, |last| last.at) + Duration::from_micros(1)
    }

    /// Lists the calls of all requests and jobs.
    pub fn calls(&self) -> impl Iterator<Item = &RecordedCall> {
        let of_requests = self.requests.iter().flat_map(|request| &request.calls);
        let of_jobs = self.job_lanes.iter().flatten().map(|run| &run.call);
        of_requests.map(|(_, call)| call).chain(of_jobs)
    }

    /// Returns why a replay with these counts supports no prediction, if it does not.
    pub fn why_untrusted(&self, replayed: &ReplayStats) -> Option<String> {
        if self.gaps.dropped_records() > 0 {
            return Some("the recorder dropped records".to_owned());
        }
        if self.gaps.has_lost_records() {
            return Some("the recorder could not see a connection".to_owned());
        }
        let ReplayStats { calls, failed, diverged, .. } = *replayed;
        // A replay may cover only a part of the recording.
        let left_out = self.incomplete_calls * calls / self.calls().count().max(1) as u64;
        (100 * (failed + diverged + left_out) > MAX_WRONG_PERCENT * calls).then(|| {
            format!(
                "of {calls} calls, {failed} failed, {diverged} diverged and {left_out} could not \
                 be replayed whole, which is over {MAX_WRONG_PERCENT}%"
            )
        })
    }

    /// Changes the program, so that it awaits nothing inside a transaction. A request awaits the
    /// same time after the transaction instead.
    pub fn move_awaits_out_of_transactions(&mut self) {
        for request in &mut self.requests {
            let mut moved = Duration::ZERO;
            for (before, call) in &mut request.calls {
                before.idle += moved;
                moved = call.take_awaits();
            }
            request.before_end.idle += moved;
        }
        for run in self.job_lanes.iter_mut().flatten() {
            run.call.take_awaits();
        }
    }
}

/// Returns each distinct item with its count. The most frequent comes first.
fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}
