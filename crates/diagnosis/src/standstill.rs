//! Finds a time in which the process seems to have stood still, as under `SIGSTOP`.
//!
//! The requests of that time wait in the sockets, and look quick once they are read.

use crate::spans::{MS, Span, span};

const MIN_SILENCE_NS: u64 = 250 * MS;
/// A silence in which fewer requests were due may be chance.
const MIN_DUE_REQUESTS: u64 = 20;

/// The silences after which half of the requests that were due came in a quarter of the time.
pub fn find(mut arrivals_ns: Vec<u64>) -> Vec<Span> {
    arrivals_ns.sort_unstable();
    let [first, .., last] = arrivals_ns[..] else { return Vec::new() };
    let mean_gap_ns = ((last - first) / (arrivals_ns.len() as u64 - 1)).max(1);
    let silences = arrivals_ns.windows(2).map(|pair| span(pair[0], pair[1])).enumerate();
    let standstills = silences.filter(|(position, silence)| {
        let due = silence.duration_ns() / mean_gap_ns;
        let caught_up_ns = arrivals_ns.get(position + due as usize / 2);
        silence.duration_ns() >= MIN_SILENCE_NS
            && due >= MIN_DUE_REQUESTS
            && caught_up_ns.is_some_and(|ns| ns - silence.end_ns <= silence.duration_ns() / 4)
    });
    standstills.map(|(_, silence)| silence).collect()
}
