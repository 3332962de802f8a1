//! Indexes one generation of the history and its two neighbours, so that `explain` can ask which
//! polls and which turns (transactions or lone statements) were under way at a time.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use rosetta_protocol::unread::estimate_arrivals;
use sqlite_record::{ConnectionId, Request, RequestId, StorageKind};

use super::scheduling::Threads;
use super::{Generation, RoutePoll, Turn};
use crate::spans::{Span, SpanIndex, span};

/// A request, from the time at which it probably reached the process.
#[derive(Clone, Copy)]
pub struct Answered<'a> {
    pub request: &'a Request,
    pub span: Span,
}

impl Answered<'_> {
    pub fn has_failed(&self) -> bool {
        self.request.is_cancelled || self.request.status >= Some(500)
    }
}

pub struct Window<'a> {
    /// What ended before this time has been forgotten.
    pub start_ns: u64,
    /// The requests and the turns of the middle generation, which are to be judged now.
    pub requests: Vec<Answered<'a>>,
    pub turns: &'a [Turn],
    pub threads: Threads<'a>,
    pub all_turns: SpanIndex<&'a Turn>,
    pub turns_on_workers: SpanIndex<&'a Turn>,
    pub polls_on_workers: SpanIndex<&'a RoutePoll>,
    pub turns_by_connection: HashMap<ConnectionId, SpanIndex<&'a Turn>>,
    /// The holders of each database's write lock, each with whether the database is in WAL mode.
    pub write_locks: HashMap<&'a str, SpanIndex<(&'a Turn, bool)>>,
    pub lock_waits: HashMap<&'a str, SpanIndex<&'a Turn>>,
    /// The connections that served requests, by their database.
    pools: HashMap<&'a str, BTreeSet<ConnectionId>>,
    /// The connection that each route used last.
    pub connection_by_route: HashMap<&'a str, ConnectionId>,
    pub end_by_request: HashMap<RequestId, u64>,
    turns_by_request: HashMap<RequestId, Vec<&'a Turn>>,
    polls_by_request: HashMap<RequestId, Vec<&'a RoutePoll>>,
}

impl<'a> Window<'a> {
    pub(super) fn new(generations: &'a [Generation; 3], open: &'a [Turn]) -> Self {
        let turns = || generations.iter().flat_map(|it| &it.turns).chain(open);
        let polls = || generations.iter().flat_map(|it| &it.polls);
        let requests = || generations.iter().flat_map(|it| &it.requests);
        let storage = || turns().flat_map(|turn| turn.storage.iter().map(move |it| (turn, it)));
        let write_locks = storage().filter_map(|(turn, it)| match it.kind {
            StorageKind::WriteLock { is_wal } => Some((&*it.database, (it.span, (turn, is_wal)))),
            _ => None,
        });
        let lock_waits =
            storage().filter(|(_, it)| matches!(it.kind, StorageKind::LockWait { .. }));
        let on_workers = turns().filter(|turn| turn.is_on_worker && !turn.is_idle());
        let served = turns().flat_map(|turn| turn.requests.iter().map(move |&id| (id, turn)));
        let routes =
            turns().filter_map(|turn| Some((&*turn.owner.as_ref()?.route, turn.connection)));
        let worker_polls = || polls().filter(|(poll, _)| poll.is_on_worker);
        let workers = worker_polls().map(|(poll, _)| poll.thread);
        let of_requests = turns().filter(|turn| turn.owner.is_some());
        let mut window = Self {
            start_ns: generations[0].start_ns,
            requests: Vec::new(),
            turns: &generations[1].turns,
            threads: Threads::new(generations.iter().flat_map(|it| &it.usage), workers.collect()),
            all_turns: turns().map(|turn| (turn.span, turn)).collect(),
            turns_on_workers: on_workers.map(|turn| (turn.span, turn)).collect(),
            polls_on_workers: worker_polls().map(|it| (it.0.span, it)).collect(),
            turns_by_connection: group(turns().map(|turn| (turn.connection, (turn.span, turn)))),
            write_locks: group(write_locks),
            lock_waits: group(lock_waits.map(|(turn, it)| (&*it.database, (it.span, turn)))),
            pools: group(of_requests.map(|turn| (&*turn.database, turn.connection))),
            connection_by_route: routes.collect(),
            end_by_request: requests().map(|it| (it.id, it.span.end_ns)).collect(),
            turns_by_request: group(served),
            polls_by_request: group(polls().map(|it| (it.0.request, it))),
        };
        let blocks = window.turns_on_workers.before(u64::MAX).map(|(span, _)| span);
        let blocks = blocks.chain(window.polls_on_workers.before(u64::MAX).map(|(span, _)| span));
        let arrivals = estimate_arrivals(
            requests().map(|request| (request.id, request.span.start_ns)),
            blocks.map(|span| span.start_ns..span.end_ns),
            |time| window.threads.any_starved_ns(span(time.start, time.end)),
        );
        let answered = generations[1].requests.iter().map(|request| {
            let start_ns = arrivals.get(&request.id).copied().unwrap_or(request.span.start_ns);
            Answered { request, span: span(start_ns, request.span.end_ns) }
        });
        window.requests = answered.collect();
        window
    }

    /// The turns come in the order of their ends, so a query in a loop over rows precedes the loop.
    pub fn turns_of(&self, request: RequestId) -> &[&'a Turn] {
        self.turns_by_request.get(&request).map_or(&[], Vec::as_slice)
    }

    /// Whether every connection on which requests use the database was in a turn.
    pub fn is_pool_full(&self, database: &str, at_ns: u64) -> bool {
        let moment = span(at_ns, at_ns.saturating_add(1));
        let is_in_use = |connection| {
            let turns = self.turns_by_connection.get(connection);
            turns.is_some_and(|turns| turns.overlapping(moment).next().is_some())
        };
        self.pools.get(database).is_some_and(|pool| pool.iter().all(is_in_use))
    }

    pub fn polls_of(&self, request: RequestId) -> &[&'a RoutePoll] {
        self.polls_by_request.get(&request).map_or(&[], Vec::as_slice)
    }
}

fn group<K: Eq + Hash, V, C: FromIterator<V>>(
    items: impl Iterator<Item = (K, V)>,
) -> HashMap<K, C> {
    let mut groups = HashMap::<K, Vec<V>>::new();
    items.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups.into_iter().map(|(key, values)| (key, values.into_iter().collect())).collect()
}
