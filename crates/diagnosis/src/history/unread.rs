//! Estimates the arrivals that blocked workers hid.
//!
//! While no worker reads the sockets, no request seems to arrive. Those that waited there show up
//! in a burst afterwards, and look quick. Without this step, the worst stalls would leave no tail.

use std::collections::HashMap;

use sqlite_record::{Request, RequestId};

use super::Window;
use crate::spans::{MS, Span, overlap, span};

/// A shorter block hides too little to matter.
const MIN_BLOCK_NS: u64 = 5 * MS;
/// The first request is read within this time of the end of a block.
const MAX_RESUME_NS: u64 = 2 * MS;
/// Fewer requests may have come together by chance.
const MIN_BURST: usize = 3;

/// Spreads each burst that follows a block evenly over the time in which it was hidden.
pub fn estimated_arrivals(
    window: &Window<'_>,
    mut requests: Vec<&Request>,
) -> HashMap<RequestId, u64> {
    requests.sort_by_key(|request| request.span.start_ns);
    let seen: Vec<_> = requests.iter().map(|request| request.span.start_ns).collect();
    let mut estimates = HashMap::new();
    let [first, .., last] = seen[..] else { return estimates };
    let mean_gap_ns = (last - first) / (seen.len() as u64 - 1);
    let mut position = 1;
    while position < seen.len() {
        let Some(hidden_from) = block_start(window, span(seen[position - 1], seen[position]))
        else {
            position += 1;
            continue;
        };
        let gaps = seen[position..].windows(2).map(|pair| span(pair[0], pair[1]));
        let gaps = gaps.take_while(|&gap| is_at_once(window, gap, mean_gap_ns / 2));
        // A load of bursts has short gaps of its own, but no more than twice its rate was hidden.
        let most = 2 * ((seen[position] - hidden_from) / mean_gap_ns.max(1)) as usize;
        let burst = 1 + gaps.take(most).count();
        if burst >= MIN_BURST {
            let step_ns = (seen[position + burst - 1] - hidden_from) / burst as u64;
            for (number, request) in (0..).zip(&requests[position..position + burst]) {
                let estimate = hidden_from + number * step_ns + step_ns / 2;
                estimates.insert(request.id, estimate.min(request.span.start_ns));
            }
        }
        position += burst;
    }
    estimates
}

fn is_at_once(window: &Window<'_>, gap: Span, limit_ns: u64) -> bool {
    gap.duration_ns() <= limit_ns
        || gap.duration_ns() - window.threads.any_starved_ns(gap) <= limit_ns
}

/// The time from which a worker was blocked, if that lasted until the end of the `silence`.
fn block_start(window: &Window<'_>, silence: Span) -> Option<u64> {
    if silence.duration_ns() < MIN_BLOCK_NS {
        return None;
    }
    let turns = window.turns_on_workers.overlapping(silence).map(|(span, _)| *span);
    let polls = window.polls_on_workers.overlapping(silence).map(|(span, _)| *span);
    let blocks = turns.chain(polls).map(|block| overlap(block, silence));
    let blocks = blocks.filter(|block| {
        block.duration_ns() >= MIN_BLOCK_NS
            && is_at_once(window, span(block.end_ns, silence.end_ns), MAX_RESUME_NS)
    });
    blocks.map(|block| block.start_ns).min()
}
