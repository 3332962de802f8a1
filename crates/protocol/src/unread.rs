//! Estimates the arrivals that blocked workers hid, for the diagnosis and the replay alike.
//!
//! While no worker reads the sockets, no request seems to arrive. Those that waited there show up
//! in a burst afterwards, and look quick. Without this step, the worst stalls would leave no tail.

use std::collections::HashMap;
use std::ops::Range;

/// A shorter block hides too little to matter.
const MIN_BLOCK_NS: u64 = 5_000_000;
/// The first request is read within this time of the end of a block.
const MAX_RESUME_NS: u64 = 2_000_000;
/// Fewer requests may have come together by chance.
const MIN_BURST: usize = 3;

/// Takes the id of each request, and the time at which it was seen. Returns the arrivals of those in
/// a burst that follows a block, spread evenly over the time in which the burst was hidden.
///
/// `blocks` are the times in which a worker ran SQL or a handler. `starved_ns` tells for how much
/// of a time the service lacked a core.
pub fn estimate_arrivals(
    seen: impl Iterator<Item = (u64, u64)>,
    blocks: impl Iterator<Item = Range<u64>>,
    starved_ns: impl Fn(Range<u64>) -> u64,
) -> HashMap<u64, u64> {
    let mut seen = Vec::from_iter(seen);
    seen.sort_by_key(|&(id, at_ns)| (at_ns, id));
    let (ids, seen_ns): (Vec<_>, Vec<_>) = seen.into_iter().unzip();
    let mut arrivals_ns = HashMap::new();
    let [first_ns, .., last_ns] = *seen_ns else { return arrivals_ns };
    let mean_gap_ns = (last_ns - first_ns) / (seen_ns.len() as u64 - 1);
    let is_at_once = |gap: Range<u64>, limit_ns| {
        let gap_ns = length_ns(&gap);
        gap_ns <= limit_ns || gap_ns.saturating_sub(starved_ns(gap)) <= limit_ns
    };
    let mut blocks = Vec::from_iter(blocks.filter(|block| length_ns(block) >= MIN_BLOCK_NS));
    blocks.sort_by_key(|block| block.start);
    let mut blocks = &blocks[..];
    let mut position = 1;
    while position < seen_ns.len() {
        let silence = seen_ns[position - 1]..seen_ns[position];
        blocks = &blocks[blocks.iter().take_while(|block| block.end <= silence.start).count()..];
        let begun = blocks.iter().take_while(|block| block.start < silence.end);
        let mut within = begun.map(|it| it.start.max(silence.start)..it.end.min(silence.end));
        let Some(hiding) = within.find(|block| {
            length_ns(block) >= MIN_BLOCK_NS && is_at_once(block.end..silence.end, MAX_RESUME_NS)
        }) else {
            position += 1;
            continue;
        };
        let gaps = seen_ns[position..].windows(2);
        let gaps = gaps.take_while(|pair| is_at_once(pair[0]..pair[1], mean_gap_ns / 2));
        // A load of bursts has short gaps of its own, but no more than twice its rate was hidden.
        let most = 2 * ((silence.end - hiding.start) / mean_gap_ns.max(1)) as usize;
        let burst = 1 + gaps.take(most).count();
        if burst >= MIN_BURST {
            let step_ns = (seen_ns[position + burst - 1] - hiding.start) / burst as u64;
            for (number, at) in (0..).zip(position..position + burst) {
                let estimate_ns = hiding.start + number * step_ns + step_ns / 2;
                arrivals_ns.insert(ids[at], estimate_ns.min(seen_ns[at]));
            }
        }
        position += burst;
    }
    arrivals_ns
}

fn length_ns(time: &Range<u64>) -> u64 {
    time.end.saturating_sub(time.start)
}
