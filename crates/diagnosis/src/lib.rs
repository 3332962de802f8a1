//! Names the cause of a service's slowest requests, from a recording of sqlite-record.
//!
//! The recording is read twice, through a `history` of bounded size. The `survey` finds the p99 and
//! what is usual. The second pass has `explain` charge each moment of the slowest 1% to a cause and
//! a culprit, and `findings` names the culprits that cost enough.

mod explain;
mod findings;
mod history;
mod spans;
mod standstill;
mod survey;
#[cfg(test)]
mod tests;
mod timeline;

use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use rosetta_results::diagnosis::Diagnosis;
use rosetta_results::lists::distinct;
use sqlite_record::{Event, Gaps, Reader};
pub use sqlite_record::{ReadError, ReadErrorCause};

use crate::explain::Explainer;
use crate::findings::Tail;
use crate::history::{History, Window};
use crate::survey::Survey;

/// Diagnoses all the processes that recorded into `folder`. With `measured`, only the requests that
/// arrived in that time count.
pub fn diagnose(
    folder: &Path,
    measured: Option<Range<SystemTime>>,
) -> Result<Diagnosis, ReadError> {
    let files = sqlite_record::files(folder)?;
    let unix_ns = measured.map_or(0..u64::MAX, |times| unix_ns(times.start)..unix_ns(times.end));
    analyse(files.len(), |number| Reader::open(&files[number]), &unix_ns)
}

/// The events of one process, from its recording or from a test.
trait Source: Iterator<Item = Result<Event, ReadError>> {
    fn started_unix_ns(&self) -> u64;
    /// The gaps are final once the events have ended.
    fn gaps(&self) -> Gaps;
}

impl Source for Reader {
    fn started_unix_ns(&self) -> u64 {
        unix_ns(self.started())
    }

    fn gaps(&self) -> Gaps {
        Reader::gaps(self).clone()
    }
}

fn unix_ns(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Places the times of one process among those of all.
struct Clock {
    started_unix_ns: u64,
    measured_unix_ns: Range<u64>,
}

impl Clock {
    fn unix_ns(&self, at_ns: u64) -> u64 {
        self.started_unix_ns.saturating_add(at_ns)
    }

    fn is_measured(&self, at_ns: u64) -> bool {
        self.measured_unix_ns.contains(&self.unix_ns(at_ns))
    }
}

fn analyse<S: Source>(
    processes: usize,
    open: impl Fn(usize) -> Result<S, ReadError>,
    measured_unix_ns: &Range<u64>,
) -> Result<Diagnosis, ReadError> {
    let clock = |source: &S| Clock {
        started_unix_ns: source.started_unix_ns(),
        measured_unix_ns: measured_unix_ns.clone(),
    };
    let mut survey = Survey::default();
    let mut surveyed = Vec::new();
    for number in 0..processes {
        let mut source = open(number)?;
        let clock = clock(&source);
        let mut history = History::default();
        let mut events = 0;
        survey.begin_process();
        for event in &mut source {
            let event = event?;
            events += 1;
            survey.add_event(&event, &clock);
            history.add(event, |window| survey.add_window(window, &clock));
        }
        survey.unanswered += history.unanswered();
        history.finish(|window| survey.add_window(window, &clock));
        surveyed.push((events, source.gaps()));
    }

    let mut tail = Tail::default();
    for (number, (events, gaps)) in surveyed.iter().enumerate() {
        let source = open(number)?;
        let clock = clock(&source);
        let sees_all_sql = !gaps.has_lost_records();
        let mut judge = |window: &Window<'_>| {
            let explainer =
                Explainer { window, survey: &survey, sees_all_sql, charges: Vec::new() };
            tail.add_window(explainer, &clock);
        };
        let mut history = History::default();
        // The file of a running service has grown since the survey.
        for event in source.take(*events) {
            history.add(event?, &mut judge);
        }
        history.finish(judge);
    }

    let mut diagnosis = tail.into_diagnosis(&survey);
    diagnosis.has_lost_records = surveyed.iter().any(|(_, gaps)| gaps.has_lost_records());
    let has_no_requests = surveyed.iter().all(|(_, gaps)| gaps.has_no_requests);
    let gaps = surveyed.into_iter().map(|(_, gaps)| Gaps { has_no_requests, ..gaps });
    diagnosis.blind_spots.splice(..0, distinct(gaps.flat_map(|gaps| gaps.sentences())));
    Ok(diagnosis)
}
