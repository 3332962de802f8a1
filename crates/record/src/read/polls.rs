//! Indexes the polls in the reader's window, to find the ones that were under way at a given time.

use std::collections::{BTreeMap, VecDeque};

use crate::event::{Poll, RequestId, Span, ThreadId};

/// The most threads whose polls are searched.
const MAX_THREADS: usize = 256;

/// One thread's polls follow each other, so each list is sorted.
#[derive(Default)]
pub(super) struct Polls(BTreeMap<ThreadId, VecDeque<(RequestId, Span)>>);

impl Polls {
    pub fn add(&mut self, poll: &Poll) {
        if self.0.len() < MAX_THREADS || self.0.contains_key(&poll.thread) {
            self.0.entry(poll.thread).or_default().push_back((poll.request, poll.span));
        }
    }

    /// Removes a poll that leaves the window, where it is the oldest of its thread.
    pub fn remove(&mut self, poll: &Poll) {
        let Some(polls) = self.0.get_mut(&poll.thread) else { return };
        polls.pop_front_if(|oldest| *oldest == (poll.request, poll.span));
        if polls.is_empty() {
            self.0.remove(&poll.thread);
        }
    }

    pub fn at(&self, at_ns: u64) -> impl Iterator<Item = (RequestId, Span)> {
        self.0.values().filter_map(move |polls| {
            let poll = polls.get(polls.partition_point(|(_, span)| span.end_ns < at_ns))?;
            (poll.1.start_ns <= at_ns).then_some(*poll)
        })
    }
}
