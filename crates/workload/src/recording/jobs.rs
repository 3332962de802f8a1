//! The transactions of a recording that belong to no request.

use std::time::Duration;

use rosetta_protocol::telemetry::JobStats;

use super::RecordedCall;
use super::own_time::OwnTime;
use super::trace::Trace;
use super::transaction::Transaction;

/// The kinds beyond this many share one name.
const MAX_KINDS: usize = 100;
const OTHER_KINDS: &str = "other statements";
/// A job that spends less time in the hops of sqlx is hardly longer for being recorded.
const MIN_NOTED_HOPS: Duration = Duration::from_millis(5);

pub struct JobRun {
    pub at: Duration,
    /// The time for which the job computes and no worker serves a request, up to `at`.
    pub lead_up: Duration,
    /// The position in [`super::Recording::job_kinds`].
    pub kind: usize,
    pub call: RecordedCall,
}

/// Transactions of a database that followed one another share a lane, so they keep their order, and
/// a slower replay never has more of them under way than the recording had.
pub fn build(
    trace: &Trace,
    transactions: Vec<Transaction>,
    own_time: &OwnTime<'_>,
    origin_ns: u64,
) -> (Vec<JobStats>, Vec<Vec<JobRun>>) {
    let mut kinds = Vec::new();
    // Each lane has the time at which its last run ended.
    let mut lanes: Vec<Vec<(u64, Vec<JobRun>)>> = trace.snapshots.iter().map(|_| vec![]).collect();
    for transaction in transactions {
        let span = transaction.span();
        let lead_up = Duration::from_nanos(transaction.lead_up_ns);
        let call = RecordedCall::new(transaction, own_time);
        let lanes = &mut lanes[call.database];
        let free = lanes.iter().position(|&(end_ns, _)| end_ns <= span.start_ns);
        let lane = free.unwrap_or_else(|| {
            lanes.push((0, Vec::new()));
            lanes.len() - 1
        });
        let (end_ns, runs) = &mut lanes[lane];
        *end_ns = span.end_ns;
        let at = Duration::from_nanos(span.start_ns.saturating_sub(origin_ns));
        runs.push(JobRun { at, lead_up, kind: kind_of(trace, &call, &mut kinds), call });
    }
    (kinds, lanes.into_iter().flatten().map(|(_, runs)| runs).collect())
}

/// The recorder's few microseconds for each statement make the hops of sqlx slower too.
pub fn note_recorders_cost(lanes: &[Vec<JobRun>], notes: &mut Vec<String>) {
    let paced = |call: &RecordedCall| call.script.sqlx_pace * call.statements.len() as u32;
    if lanes.iter().flatten().any(|run| paced(&run.call) >= MIN_NOTED_HOPS) {
        notes.push(
            "Recording slows a job of many short statements under sqlx, so the recorded p99 and \
             the gain may be too high. Measure the service without sqlite-record for its own p99."
                .to_owned(),
        );
    }
}

fn kind_of(trace: &Trace, call: &RecordedCall, kinds: &mut Vec<JobStats>) -> usize {
    // The write says more about a loop than the read that comes before it.
    let mut pass = call.repeats[0]..call.repeats.get(1).copied().unwrap_or(call.statements.len());
    let named_after = pass.find(|&at| call.script.steps[at].is_write).unwrap_or(call.repeats[0]);
    let name = &trace.texts[call.statements[named_after].text].masked;
    let known = kinds.iter().position(|kind| *kind.name == **name);
    let position = known.unwrap_or(kinds.len().min(MAX_KINDS));
    if position == kinds.len() {
        let name = if position == MAX_KINDS { OTHER_KINDS } else { name };
        kinds.push(JobStats { name: name.to_owned(), ..JobStats::default() });
    }
    let kind = &mut kinds[position];
    kind.is_write |= call.is_write;
    kind.repeat = kind.repeat.max(call.repeat() as u64);
    position
}
