//! Tells a program's own time from its waits for a connection, a lock or a worker.
//!
//! The strategy under test must cause its own waits. A recorded wait that is replayed as own time
//! would outlive its cure, and own time that is dropped would flatter every prediction.
//!
//! | A request is | That time is |
//! |---|---|
//! | woken, and not yet polled | a wait |
//! | in a poll | busy, but for the part in which another holds the connection that it takes next |
//! | asleep for under a millisecond | a hop between threads, and so the strategy's |
//! | asleep for the last time before a call, while others hold that call's connection | a wait |
//! | asleep otherwise | idle |

use std::collections::HashMap;
use std::time::Duration;

use rosetta_protocol::script::Pause;
use sqlite_record::{ConnectionId, Poll, RequestId, Span};

use super::holds::{Holds, overlap};
use super::trace::{Execution, Place, Trace};
use super::transaction::Transaction;

/// No timer of Tokio is shorter, and few calls over a network are.
const MIN_AWAIT_NS: u64 = 1_000_000;
/// A job's polls are not seen, so this much of each gap between two statements of sqlx is taken for
/// its hops between threads.
const SQLX_HOP_NS: u64 = 50_000;
/// A hop that waits for a core takes up to this long.
const MAX_HOP: Duration = Duration::from_millis(10);
/// At most this much of each poll is taken for the work of sqlx itself.
const MAX_SQLX_POLL_NS: u64 = 50_000;

pub struct OwnTime<'a> {
    trace: &'a Trace,
    by_connection: HashMap<ConnectionId, Holds>,
    /// The times at which any connection was held.
    any_connection: Holds,
    /// The part of each poll that is the library's work, and so goes with the library.
    library_poll_ns: u64,
}

/// A stretch between two of a request's statements, as the request spent it.
#[derive(Clone, Copy)]
enum Part {
    Polled(Span),
    Asleep(Span),
}

/// How a request spent the time before one of its transactions.
#[derive(Default)]
pub struct Gap {
    pub own: Pause,
    /// Whether the request waited for a connection without holding a thread.
    pub has_async_wait: bool,
}

impl<'a> OwnTime<'a> {
    pub fn new(trace: &'a Trace, transactions: &[Transaction]) -> Self {
        let mut by_connection = HashMap::<_, Holds>::new();
        let mut any_connection = Holds::default();
        let mut sqlx_polls_ns = Vec::new();
        for transaction in transactions {
            let mut used = transaction.span();
            // A connection of sqlx goes back to its pool only once its request has run again.
            let polls = polls_of(trace, transaction.request);
            if transaction.first().place == Place::Sqlx
                && let Some(next) =
                    polls.get(polls.partition_point(|it| it.span.end_ns < used.end_ns))
            {
                used.end_ns = next.span.end_ns;
                sqlx_polls_ns.push(next.span.duration_ns());
            }
            let holds = by_connection.entry(transaction.first().connection).or_default();
            holds.add(used, transaction.request);
            any_connection.add(used, None);
        }
        sqlx_polls_ns.sort_unstable();
        let usual_ns = sqlx_polls_ns.get(sqlx_polls_ns.len() / 2).copied().unwrap_or(0);
        Self {
            trace,
            by_connection,
            any_connection,
            library_poll_ns: usual_ns.min(MAX_SQLX_POLL_NS),
        }
    }

    /// Divides the time from `since_ns` to `next`, which is the first statement of a transaction of
    /// the request.
    pub fn before(&self, request: RequestId, since_ns: u64, next: &Execution) -> Gap {
        let until_ns = next.span.start_ns;
        let holds = &self.by_connection[&next.connection];
        let opened_ns = self.trace.connections.get(&next.connection).map(|it| it.span.start_ns);
        let is_sqlx = next.place == Place::Sqlx;
        // Whatever a connection's own thread does before a statement may be for another caller.
        let is_in_queue = !matches!(next.place, Place::Worker | Place::BlockingPool);
        let mut may_be_wait = true;
        let mut gap = Gap::default();
        for part in parts(polls_of(self.trace, Some(request)), since_ns, until_ns).into_iter().rev()
        {
            let (Part::Polled(span) | Part::Asleep(span)) = part;
            let free_ns = span.duration_ns() - holds.held_by_others_ns(request, span);
            let is_last = span.end_ns == until_ns;
            match part {
                // Opening a connection is the strategy's work.
                _ if opened_ns.is_some_and(|at_ns| since_ns < at_ns && at_ns <= span.end_ns) => {}
                Part::Polled(_) if is_last => gap.own.busy += self.computed(free_ns),
                Part::Polled(_) => gap.own.busy += self.computed(span.duration_ns()),
                Part::Asleep(_) if span.duration_ns() < MIN_AWAIT_NS => {}
                Part::Asleep(_)
                    if is_last && is_in_queue && (is_sqlx || holds.has_start_in(span)) => {}
                Part::Asleep(_) if is_last => gap.own.idle += awaited(free_ns),
                Part::Asleep(_) => {
                    // Two requests that sqlx's pool wakes together may swap their connections.
                    let is_next = is_sqlx
                        || !holds.has_start_in(Span { start_ns: span.end_ns, end_ns: until_ns });
                    if may_be_wait && is_next && holds.is_mostly_held_by_others(request, span) {
                        // What follows the wait is a slow hop, such as the pool's test.
                        gap.own.idle = Duration::ZERO;
                        gap.has_async_wait = true;
                    } else {
                        gap.own.idle += awaited(span.duration_ns());
                    }
                    may_be_wait = !gap.has_async_wait && gap.own.idle < MAX_HOP;
                }
            }
        }
        gap
    }

    /// Returns the own time before each statement of a transaction. The first has none.
    pub fn within(&self, transaction: &Transaction) -> Vec<Pause> {
        let is_sqlx = transaction.first().place == Place::Sqlx;
        let between = |pair: &[Execution]| {
            let gap = gap_between(&pair[0], &pair[1]);
            let own_ns = match transaction.request {
                Some(request) if is_sqlx || pair[1].place == Place::Worker => {
                    return self.during(request, gap, false);
                }
                _ if is_sqlx => gap.duration_ns().saturating_sub(SQLX_HOP_NS),
                _ => gap.duration_ns(),
            };
            let idle = awaited(own_ns);
            Pause { busy: Duration::from_nanos(own_ns) - idle, idle }
        };
        let mut pauses = vec![Pause::default()];
        pauses.extend(transaction.statements.windows(2).map(between));
        if is_job_of_sqlx(transaction) {
            drop_slow_hops(&mut pauses);
        }
        pauses
    }

    /// Returns a request's own time in a stretch in which it began no call. It may have waited for an
    /// unseen one, if it gave up or the recorder tied that call to another request.
    pub fn during(&self, request: RequestId, gap: Span, has_unseen_call: bool) -> Pause {
        let is_wait = |asleep| {
            has_unseen_call && self.any_connection.is_mostly_held_by_others(request, asleep)
        };
        let mut own = Pause::default();
        for part in parts(polls_of(self.trace, Some(request)), gap.start_ns, gap.end_ns) {
            match part {
                Part::Polled(span) => own.busy += self.computed(span.duration_ns()),
                Part::Asleep(span) if is_wait(span) => {}
                Part::Asleep(span) => own.idle += awaited(span.duration_ns()),
            }
        }
        own
    }

    fn computed(&self, polled_ns: u64) -> Duration {
        Duration::from_nanos(polled_ns.saturating_sub(self.library_poll_ns))
    }

    /// Whether the two statements ran in one closure, or in one poll, with no other use of their
    /// connection in between.
    pub fn is_one_call(&self, request: RequestId, last: &Execution, next: &Execution) -> bool {
        let gap = gap_between(last, next);
        let polls = polls_of(self.trace, Some(request));
        let polls_before = |ns| polls.partition_point(|poll| poll.span.start_ns < ns);
        (last.connection, last.thread) == (next.connection, next.thread)
            && next.place != Place::Sqlx
            && polls_before(gap.start_ns) == polls_before(gap.end_ns)
            && gap.duration_ns() < MIN_AWAIT_NS
            && !self.by_connection[&next.connection].has_start_in(gap)
    }
}

/// Returns the mean time of a job's statement under sqlx, apart from its pause. That time mixes the
/// hops with short work of the job and of the recorder. Under the same library, all of it stays.
pub fn sqlx_pace(transaction: &Transaction, pauses: &[Pause]) -> Duration {
    if !is_job_of_sqlx(transaction) {
        return Duration::ZERO;
    }
    let pairs = transaction.statements.windows(2).zip(&pauses[1..]);
    let times = pairs.map(|(pair, pause)| {
        let gap = gap_between(&pair[0], &pair[1]);
        let hop = Duration::from_nanos(gap.duration_ns()).saturating_sub(length(pause));
        // A long statement counts only in part, since an index or a pragma may shorten it.
        hop + hop.min(Duration::from_nanos(pair[1].span.duration_ns()))
    });
    times.sum::<Duration>() / (pauses.len() as u32 - 1).max(1)
}

/// Some of a job's many hops wait for a core, as they will in a replay too. Own time comes back
/// with each pass of the job's loop, so a rare pause counts only if no hop could be that long.
fn drop_slow_hops(pauses: &mut [Pause]) {
    let mut lengths = Vec::from_iter(pauses.iter().map(length));
    lengths.sort_unstable();
    let rare = 2 * lengths[lengths.len() * 9 / 10];
    for pause in pauses.iter_mut().filter(|it| rare < length(it) && length(it) < MAX_HOP) {
        *pause = Pause::default();
    }
}

fn is_job_of_sqlx(transaction: &Transaction) -> bool {
    transaction.first().place == Place::Sqlx && transaction.request.is_none()
}

fn gap_between(last: &Execution, next: &Execution) -> Span {
    Span { start_ns: last.span.end_ns, end_ns: next.span.start_ns }
}

fn length(pause: &Pause) -> Duration {
    pause.busy + pause.idle
}

fn polls_of(trace: &Trace, request: Option<RequestId>) -> &[Poll] {
    request.and_then(|id| trace.polls.get(&id)).map_or(&[], Vec::as_slice)
}

fn awaited(asleep_ns: u64) -> Duration {
    Duration::from_nanos(if asleep_ns < MIN_AWAIT_NS { 0 } else { asleep_ns })
}

/// Lists the parts of a stretch, without those in which the request was ready and not polled.
fn parts(polls: &[Poll], start_ns: u64, end_ns: u64) -> Vec<Part> {
    let whole = Span { start_ns, end_ns };
    let within = |span| Some(overlap(span, whole)).filter(|span| span.duration_ns() > 0);
    let mut parts = Vec::new();
    let mut asleep_ns = start_ns;
    for poll in &polls[polls.partition_point(|poll| poll.span.end_ns <= start_ns)..] {
        let woken_ns = poll.span.start_ns.saturating_sub(poll.ready_ns);
        parts.extend(within(Span { start_ns: asleep_ns, end_ns: woken_ns }).map(Part::Asleep));
        parts.extend(within(poll.span).map(Part::Polled));
        asleep_ns = poll.span.end_ns;
        if asleep_ns >= end_ns {
            break;
        }
    }
    parts.extend(within(Span { start_ns: asleep_ns, end_ns }).map(Part::Asleep));
    parts
}
