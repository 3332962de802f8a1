//! Estimates what a job computed on a worker before its transaction, as when it parses what it has
//! fetched. No change to the SQL cures that block, so a replay without it would flatter them all.
//!
//! The recorder sees no polls of a job. It does sample each worker's CPU time, on Linux, and what
//! neither a request nor SQL explains of that is taken to be the job's. It counts only for as
//! long as no worker served a request, which is common: Tokio wakes no other to read the sockets.

use std::collections::HashMap;

use sqlite_record::{Scheduling, Span, ThreadId};

use super::holds::Holds;
use super::trace::{Place, Trace};
use super::transaction::Transaction;

/// Less CPU time may be the HTTP server's own.
const MIN_LEAD_UP_NS: u64 = 5_000_000;
/// A worker that has handed the job to its thread may poll requests for this long before it starts.
const MAX_HAND_OVER_NS: u64 = 2_000_000;

/// Sets the lead-up of each job. The transactions must be in the order of their starts.
pub fn estimate(trace: &Trace, transactions: &mut [Transaction], notes: &mut Vec<String>) {
    let mut polls = Vec::from_iter(trace.polls.values().flatten().filter(|it| it.is_on_worker));
    polls.sort_by_cached_key(|poll| poll.span.start_ns);
    let mut workers = HashMap::<ThreadId, Holds>::new();
    polls.iter().for_each(|poll| workers.entry(poll.thread).or_default().add(poll.span, None));
    let mut jobs = Vec::from_iter(transactions.iter_mut().filter(|it| it.request.is_none()));
    // sqlx keeps a worker busy between the statements too.
    let mut on_workers = Holds::default();
    for job in jobs.iter().filter(|it| matches!(it.first().place, Place::Worker | Place::Sqlx)) {
        on_workers.add(job.span(), None);
    }
    let mut last_job_ns = 0;
    for job in &mut jobs {
        let end_ns = job.span().start_ns;
        let handed_ns = end_ns.saturating_sub(MAX_HAND_OVER_NS);
        let polled_ns = workers.values().map(|polls| polls.last_end_ns(handed_ns));
        let silence = Span { start_ns: polled_ns.fold(last_job_ns, u64::max), end_ns };
        let unexplained_ns = |(thread, polls): (_, &Holds)| {
            let (sampled, cpu_ns) = cpu_around(trace.cpu_samples.get(thread)?, silence)?;
            let seen_ns = polls.held_ns(sampled) + on_workers.held_ns(sampled);
            Some(cpu_ns.saturating_sub(seen_ns).min(silence.duration_ns()))
        };
        let most_ns = workers.iter().filter_map(unexplained_ns).max();
        job.lead_up_ns = most_ns.filter(|&ns| ns >= MIN_LEAD_UP_NS).unwrap_or(0);
        last_job_ns = last_job_ns.max(job.span().end_ns);
    }
    if let Some(longest_ns @ 1..) = jobs.iter().map(|job| job.lead_up_ns).max() {
        notes.push(format!(
            "A job seems to block the workers for up to {} ms before its transaction, and does so \
             in every replay. Move that work to spawn_blocking.",
            longest_ns / 1_000_000
        ));
    }
}

/// Returns the time between the nearest samples around `span`, and the CPU time within it.
fn cpu_around(samples: &[Scheduling], span: Span) -> Option<(Span, u64)> {
    let before = samples[..samples.partition_point(|it| it.at_ns <= span.start_ns)].last()?;
    let after = samples.get(samples.partition_point(|it| it.at_ns < span.end_ns))?;
    let sampled = Span { start_ns: before.at_ns, end_ns: after.at_ns };
    Some((sampled, after.cpu_ns.saturating_sub(before.cpu_ns)))
}
