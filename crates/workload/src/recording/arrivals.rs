//! Estimates when requests arrived that waited in their sockets, where the recorder cannot see them.
//!
//! While SQL blocks the workers no request reaches the recorder, and afterwards all come at once.
//! Replayed so, they would miss the block that they really waited for.

use std::collections::HashMap;

use sqlite_record::{RequestId, Span};

use super::trace::Trace;
use super::transaction::Transaction;

/// A shorter silence hides no wait that is worth estimating.
const MIN_SILENCE_NS: u64 = 5_000_000;
/// Requests that have waited reach the recorder at most this far apart.
const MAX_BURST_GAP_NS: u64 = 2_000_000;

/// Returns the earlier arrival of each request that came in a burst as a block ended. The burst is
/// spread evenly over the silence before it.
pub fn estimate(trace: &Trace, transactions: &[Transaction]) -> HashMap<RequestId, u64> {
    let mut seen = Vec::from_iter(trace.requests.values().map(|it| (it.span.start_ns, it.id)));
    seen.sort_unstable();
    let mean_gap_ns = (seen[seen.len() - 1].0 - seen[0].0) / seen.len() as u64;
    let burst_gap_ns = MAX_BURST_GAP_NS.min(mean_gap_ns / 2);
    let mut estimates = HashMap::new();
    let on_workers = transactions.iter().filter(|it| it.first().is_on_worker);
    for Span { start_ns, end_ns } in on_workers.map(Transaction::span) {
        let first = seen.partition_point(|&(at_ns, _)| at_ns < end_ns);
        let Some(&(last_seen_ns, _)) = seen[..first].last() else { continue };
        let silent_ns = start_ns.max(last_seen_ns);
        if end_ns.saturating_sub(silent_ns) < MIN_SILENCE_NS {
            continue;
        }
        let mut until_ns = end_ns;
        let is_in_burst = |&&(at_ns, _): &&(u64, RequestId)| {
            let is_close = at_ns - until_ns <= burst_gap_ns;
            until_ns = if is_close { at_ns } else { until_ns };
            is_close
        };
        let count = seen[first..].iter().take_while(is_in_burst).count();
        let step_ns = (until_ns - silent_ns) / (count as u64 + 1);
        for (&(at_ns, request), place) in seen[first..first + count].iter().zip(1..) {
            estimates.entry(request).or_insert(at_ns.min(silent_ns + place * step_ns));
        }
    }
    estimates
}
