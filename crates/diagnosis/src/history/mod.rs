//! The recent past of a process, in bounded memory.
//!
//! Events gather in generations. The requests of one generation are judged once the next is full,
//! through a [`Window`] on it and on both of its neighbours.

mod scheduling;
mod turn;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlite_record::{
    Arrival, ConnectionId, Event, Poll, Request, RequestId, Scheduling, Statement, Storage,
    StorageKind, ThreadId,
};

use self::scheduling::Usage;
pub use self::turn::{Executions, MANY_STATEMENTS, Turn};
pub use self::window::{Answered, Window};
use crate::spans::MS;

/// A generation is full once it has both this many items and this age, or else `MAX_ITEMS`.
const MIN_ITEMS: usize = 20_000;
const MIN_AGE_NS: u64 = 5000 * MS;
const MAX_ITEMS: usize = 150_000;
/// Beyond this many open requests, transactions or threads, the oldest is forgotten.
const MAX_OPEN: usize = 100_000;
/// A poll that took less, with the wait before it, explains nothing.
const MIN_POLL_NS: u64 = MS / 10;
/// A younger request without an answer was merely in flight when the recording ended.
const MIN_UNANSWERED_NS: u64 = 1000 * MS;

/// A poll, with the route of its request.
type RoutePoll = (Poll, Arc<str>);

#[derive(Default)]
struct Generation {
    start_ns: u64,
    turns: Vec<Turn>,
    polls: Vec<RoutePoll>,
    requests: Vec<Request>,
    usage: Vec<Usage>,
}

impl Generation {
    fn len(&self) -> usize {
        self.turns.len() + self.polls.len() + self.requests.len() + self.usage.len()
    }
}

#[derive(Default)]
pub struct History {
    /// The oldest comes first, and the last is being filled.
    generations: [Generation; 3],
    now_ns: u64,
    arrivals: BTreeMap<RequestId, Arrival>,
    /// The open transaction of each connection.
    transactions: BTreeMap<ConnectionId, Turn>,
    /// A statement's locks and syncs are told before the statement itself.
    early_storage: BTreeMap<ConnectionId, Vec<Storage>>,
    samples: BTreeMap<ThreadId, Scheduling>,
}

impl History {
    /// Calls `judge` if the event fills a generation.
    pub fn add(&mut self, event: Event, judge: impl FnOnce(&Window<'_>)) {
        match event {
            Event::Arrival(arrival) => insert(&mut self.arrivals, arrival.request, arrival),
            Event::Poll(poll) => self.add_poll(poll),
            Event::Request(request) => {
                self.now_ns = self.now_ns.max(request.span.end_ns);
                self.arrivals.remove(&request.id);
                self.newest().requests.push(request);
            }
            Event::Statement(statement) => self.add_statement(&statement),
            Event::Storage(storage) => self.add_storage(storage),
            Event::Closed { connection, .. } => {
                self.early_storage.remove(&connection);
                let transaction = self.transactions.remove(&connection);
                self.newest().turns.extend(transaction.map(Turn::ended));
            }
            Event::Scheduling(sample) => {
                let usage = Usage::between(self.samples.get(&sample.thread), &sample);
                self.newest().usage.push(usage);
                insert(&mut self.samples, sample.thread, sample);
            }
            _ => {}
        }
        let age_ns = self.now_ns.saturating_sub(self.newest().start_ns);
        if self.newest().len() >= if age_ns >= MIN_AGE_NS { MIN_ITEMS } else { MAX_ITEMS } {
            self.advance(judge);
        }
    }

    /// Calls `judge` for the generations that are left.
    pub fn finish(mut self, mut judge: impl FnMut(&Window<'_>)) {
        self.advance(&mut judge);
        self.advance(&mut judge);
    }

    /// The requests that have long been waiting for their answer.
    pub fn unanswered(&self) -> usize {
        let ages = self.arrivals.values().map(|arrival| self.now_ns.saturating_sub(arrival.at_ns));
        ages.filter(|&age_ns| age_ns >= MIN_UNANSWERED_NS).count()
    }

    fn newest(&mut self) -> &mut Generation {
        &mut self.generations[2]
    }

    fn advance(&mut self, judge: impl FnOnce(&Window<'_>)) {
        if self.generations[1].len() > 0 {
            let open = self.transactions.values().map(|turn| turn.ended_at(self.now_ns));
            judge(&Window::new(&self.generations, &open.collect::<Vec<_>>()));
        }
        self.generations.rotate_left(1);
        *self.newest() = Generation { start_ns: self.now_ns, ..Generation::default() };
    }

    fn add_poll(&mut self, poll: Poll) {
        if poll.span.duration_ns().saturating_add(poll.ready_ns) >= MIN_POLL_NS
            && let Some(arrival) = self.arrivals.get(&poll.request)
        {
            let route = arrival.route.clone();
            self.newest().polls.push((poll, route));
        }
    }

    fn add_storage(&mut self, storage: Storage) {
        match storage.kind {
            StorageKind::Checkpoint { .. } | StorageKind::WriteLock { .. }
                if storage.transaction.is_none() =>
            {
                self.newest().turns.push(Turn::without_sql(storage));
            }
            // The checkpoint that this sync belongs to follows.
            StorageKind::Sync if storage.transaction.is_none() => {}
            _ => {
                let connection = storage.connection;
                let mut early = self.early_storage.remove(&connection).unwrap_or_default();
                early.truncate(turn::MAX_LISTED);
                early.push(storage);
                insert(&mut self.early_storage, connection, early);
            }
        }
    }

    fn add_statement(&mut self, statement: &Statement) {
        self.now_ns = self.now_ns.max(statement.span.end_ns);
        let open = self.transactions.remove(&statement.connection);
        let open = open.filter(|_| statement.was_in_transaction);
        let mut turn = open.unwrap_or_else(|| Turn::starting_with(statement));
        for storage in self.early_storage.remove(&statement.connection).into_iter().flatten() {
            turn.add_storage(storage);
        }
        turn.add_statement(statement, &self.arrivals);
        if statement.is_in_transaction {
            insert(&mut self.transactions, statement.connection, turn);
        } else {
            self.newest().turns.push(turn.ended());
        }
    }
}

/// Ids grow, so the lowest is the oldest. Only dropped records leave so many entries behind.
fn insert<V>(map: &mut BTreeMap<u64, V>, id: u64, value: V) {
    map.insert(id, value);
    if map.len() > MAX_OPEN {
        map.pop_first();
    }
}
