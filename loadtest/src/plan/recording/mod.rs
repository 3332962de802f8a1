//! A recording as the subject of a plan: its window, its starting data, and its requests.

mod changes;
mod servers;
mod window;

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use own_workload::database;
use own_workload::recording::{RecordedRequest, Recording};
use rosetta_generator::RecordedTraffic;
use rosetta_results::diagnosis::Finding;
use tempfile::TempDir;

pub use self::servers::{Prediction, ReplayFlags};
pub use self::window::MeasuredWindow;
use crate::interrupt;
use crate::lists::group_by;
use crate::process::scratch_folder;
use crate::progress::whole_seconds;
use crate::record::{Latencies, Ms, P99};

/// Each change is replayed several times, so by default a long recording gives only its start.
const DEFAULT_LENGTH: Duration = Duration::from_secs(60);
const MAX_ROUTES: usize = 50;
const OTHER_ROUTES: &str = "other";

pub struct RecordedLoad {
    pub recording: Arc<Recording>,
    pub traffic: RecordedTraffic,
    /// The requests that are judged arrived in this time. The earlier ones are the warm-up.
    pub window: Range<Duration>,
    /// The file that each database starts from.
    pub databases: Vec<PathBuf>,
    _folder: TempDir,
}

impl RecordedLoad {
    /// `warmup` and `duration` are in the recording's own time.
    pub fn open(path: &Path, warmup: Option<Duration>, duration: Option<Duration>) -> Result<Self> {
        let cancelled = || interrupt::check().is_err();
        let mut recording = Recording::open(path, cancelled)?;
        let measured = MeasuredWindow::beside(&recording.path)?;
        // A later recording in the same folder has nothing to do with the window.
        let measured = measured.filter(|it| it.times.end > recording.first_arrival);
        let since_first = |time: std::time::SystemTime| {
            time.duration_since(recording.first_arrival).unwrap_or_default()
        };
        let whole = measured.as_ref().map_or(Duration::ZERO..recording.length(), |it| {
            since_first(it.times.start)..since_first(it.times.end)
        });
        let start = warmup.unwrap_or(whole.start);
        let end = whole.end.min(start + duration.unwrap_or(DEFAULT_LENGTH));
        if duration.is_none() && end < whole.end {
            recording.notes.push(format!(
                "Only the first {} of the recording's {} are replayed: raise --duration.",
                whole_seconds(end),
                whole_seconds(whole.end)
            ));
        }
        let folder = scratch_folder()?;
        let mut databases = Vec::new();
        for (number, data) in recording.databases.iter().enumerate() {
            let file = database::file_in(folder.path(), number);
            database::create(data, &file, cancelled)?;
            // Otherwise the kernel would write it back during a measurement.
            File::open(&file)?.sync_all()?;
            databases.push(file);
        }
        recording.notes.extend(database::check_recording(&recording, &databases)?);
        let recording = Arc::new(recording);
        let load = Self {
            traffic: RecordedTraffic {
                route_names: route_names(&recording),
                probe: measured.and_then(|measured| measured.probe),
                recording: recording.clone(),
            },
            window: start..end,
            recording,
            databases,
            _folder: folder,
        };
        ensure!(
            load.judged().next().is_some(),
            "the recording has no request in the window: lower --warmup"
        );
        Ok(load)
    }

    fn judged(&self) -> impl Iterator<Item = &RecordedRequest> {
        self.traffic.sent().filter(|request| self.window.contains(&request.at))
    }

    pub fn length(&self) -> Duration {
        self.window.end - self.window.start
    }

    pub fn rate_per_sec(&self) -> f64 {
        self.judged().count() as f64 / self.length().as_secs_f64()
    }

    /// Counts the runs of each kind of job that began in the window.
    pub fn jobs_due(&self) -> Vec<u64> {
        let mut counts = vec![0; self.recording.job_kinds.len()];
        let runs = self.recording.job_lanes.iter().flatten();
        runs.filter(|run| self.window.contains(&run.at)).for_each(|run| counts[run.kind] += 1);
        counts
    }

    fn p99_ms_by_route(&self) -> BTreeMap<String, Ms> {
        let routes = group_by(self.judged(), |request| self.traffic.route_of(request)).into_iter();
        let p99 = |(route, requests): (usize, _)| {
            Some((self.traffic.route_names[route].clone(), p99_ms(requests)?))
        };
        routes.filter_map(p99).collect()
    }

    fn findings(&self) -> Result<Vec<Finding>> {
        let Recording { path, first_arrival, .. } = &*self.recording;
        let times = *first_arrival + self.window.start..*first_arrival + self.window.end;
        Ok(rosetta_diagnosis::diagnose(path, Some(times))?.findings)
    }
}

fn p99_ms(requests: Vec<&RecordedRequest>) -> Option<Ms> {
    let answered = requests.iter().filter_map(|request| request.latency);
    let answered_us: Vec<_> = answered.map(|latency| (latency.as_micros() as u64, 1)).collect();
    let missed = requests.len() - answered_us.len();
    Latencies::new(answered_us, missed as u64).percentile(P99)
}

fn route_names(recording: &Recording) -> Vec<String> {
    let names = recording.routes.iter().take(MAX_ROUTES).map(|route| crate::text::one_line(route));
    names.chain((recording.routes.len() > MAX_ROUTES).then(|| OTHER_ROUTES.to_owned())).collect()
}
