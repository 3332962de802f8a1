//! Finds a wait for a connection, which no library reports.
//!
//! A request has waited if its connection came to it straight from another [`Turn`] (a transaction
//! or a lone statement), that one straight from a third, and so on back. The walk ends where the
//! connection stood free.

use std::collections::HashSet;

use rosetta_protocol::Cause;
use rosetta_results::diagnosis::Kind;
use sqlite_record::{ConnectionId, Request};

use super::turn::{MIN_LONG_NS, Role, Wait};
use super::{Culprit, Explainer, HAND_OVER_NS};
use crate::history::Turn;
use crate::spans::{Span, Unclaimed, overlap, span};

/// A request may take a connection this long after its release, ahead of one that was waiting.
const OVERTAKE_NS: u64 = HAND_OVER_NS / 20;

/// The request that waits.
#[derive(Clone, Copy)]
struct Waiter {
    connection: ConnectionId,
    is_read: bool,
    is_on_worker: bool,
}

impl Explainer<'_> {
    /// Claims the time from `since_ns` in which the turn waited for its connection.
    pub(super) fn wait_for_connection(&mut self, turn: &Turn, since_ns: u64, rest: &mut Unclaimed) {
        let Turn { connection, is_write, is_on_worker, .. } = *turn;
        let waiter = Waiter { connection, is_read: !is_write, is_on_worker };
        let gap = span(since_ns, turn.span.start_ns);
        self.walk_back(gap, waiter, rest);
        self.wait_for_full_pool(gap, waiter, rest);
    }

    /// A waiter without a core is overtaken, which ends the walk too early. No connection was to be
    /// had while all were in use, whoever came next.
    fn wait_for_full_pool(&mut self, gap: Span, waiter: Waiter, rest: &mut Unclaimed) {
        let window = self.window;
        let Some(turns) = window.turns_by_connection.get(&waiter.connection) else { return };
        for (held, turn) in turns.overlapping(gap) {
            let held = overlap(*held, gap);
            if held.duration_ns() >= MIN_LONG_NS
                && window.is_pool_full(&turn.database, held.start_ns.midpoint(held.end_ns))
            {
                for part in rest.claim(held) {
                    self.charge_turn(turn, part, self.wait_behind(turn, part, waiter));
                }
            }
        }
    }

    /// A request that failed before any SQL may have given up on the connection of its route.
    pub(super) fn wait_in_vain(&mut self, request: &Request, rest: &mut Unclaimed) {
        if let Some(&connection) = self.window.connection_by_route.get(&*request.route) {
            let waiter = Waiter { connection, is_read: false, is_on_worker: false };
            self.walk_back(request.span, waiter, rest);
        }
    }

    fn walk_back(&mut self, gap: Span, waiter: Waiter, rest: &mut Unclaimed) {
        let Some(turns) = self.window.turns_by_connection.get(&waiter.connection) else { return };
        let mut next: Option<&Turn> = None;
        let mut taken_ns = gap.end_ns;
        for (_, turn) in turns.before(gap.end_ns) {
            if taken_ns <= gap.start_ns {
                return;
            }
            let released_ns = self.released_ns(turn, next, taken_ns);
            let hand_over = span(released_ns, taken_ns);
            let next_owner = next.and_then(|next| next.owner.as_ref());
            let asked_ns = next_owner.map_or(gap.start_ns, |it| it.at_ns);
            let starved_ns = self.starved_hand_over_ns(turn, asked_ns, hand_over);
            let was_free = released_ns <= gap.start_ns
                || next_owner.is_some_and(|it| it.at_ns > released_ns.saturating_add(OVERTAKE_NS))
                || hand_over.duration_ns() - starved_ns > HAND_OVER_NS;
            if was_free {
                return;
            }
            for part in rest.claim(overlap(turn.span, gap)) {
                self.charge_turn(turn, part, self.wait_behind(turn, part, waiter));
            }
            let kept = span(turn.span.end_ns, released_ns);
            for part in rest.claim(overlap(kept, gap)) {
                self.kept_connection(turn, kept, part, waiter);
            }
            // A slow hand-over to the request itself may as well be the end of its handler's await.
            if next.is_some() || waiter.is_on_worker || hand_over.duration_ns() <= HAND_OVER_NS {
                for part in rest.claim(overlap(hand_over, gap)) {
                    let starved_ns = starved_ns.min(part.duration_ns());
                    let wait = self.wait_behind(turn, part, waiter);
                    self.charge_machine(starved_ns as f64);
                    self.charge_work(turn, (part.duration_ns() - starved_ns) as f64, wait);
                }
            }
            next = Some(turn);
            taken_ns = turn.span.start_ns;
        }
    }

    /// A pool may pass a connection through several tasks, each of which waits for a core. That is
    /// believed only of a queue: the last user asked before the next, and had to wait as well.
    fn starved_hand_over_ns(&self, last: &Turn, next_asked_ns: u64, hand_over: Span) -> u64 {
        let is_queue = last.owner.as_ref().is_some_and(|owner| {
            let waited_ns = last.span.start_ns.saturating_sub(owner.at_ns);
            owner.at_ns <= next_asked_ns && waited_ns >= hand_over.duration_ns()
        });
        let threads = &self.window.threads;
        if is_queue { threads.any_starved_ns(hand_over) } else { threads.hand_over_ns(hand_over) }
    }

    /// A request kept its connection past its turn if it used it next, or if the connection passed
    /// on just as the request ended.
    fn released_ns(&self, turn: &Turn, next: Option<&Turn>, taken_ns: u64) -> u64 {
        let Some(owner) = &turn.owner else { return turn.span.end_ns };
        let is_next_too = next.is_some_and(|next| next.requests.contains(&owner.request));
        let end_ns = self.window.end_by_request.get(&owner.request);
        let ends_then = end_ns.is_some_and(|end_ns| end_ns.abs_diff(taken_ns) <= HAND_OVER_NS);
        let is_kept = span(turn.span.end_ns, taken_ns).duration_ns() > HAND_OVER_NS;
        if is_kept && (is_next_too || ends_then) { taken_ns } else { turn.span.end_ns }
    }

    fn kept_connection(&mut self, turn: &Turn, kept: Span, during: Span, waiter: Waiter) {
        let Some(owner) = &turn.owner else { return };
        let ns = during.duration_ns() as f64;
        let mut culprit = Culprit::of_handler(Kind::HeldConnection, &owner.route, kept);
        let usual_ns = self.survey.usual_ns(&culprit.operation).saturating_sub(turn.held_ns());
        let starved_ns = kept.duration_ns() - self.window.threads.asleep_ns(kept);
        let starved_ns = starved_ns.min(kept.duration_ns().saturating_sub(usual_ns));
        let starved = starved_ns as f64 / kept.duration_ns() as f64;
        culprit.operation.sql = turn.main_sql();
        self.charge_machine(ns * starved);
        self.charge(cause(turn, waiter), culprit, ns * (1.0 - starved));
    }

    fn wait_behind(&self, turn: &Turn, during: Span, waiter: Waiter) -> Wait<'static> {
        let cause = Some(cause(turn, waiter));
        if waiter.is_on_worker {
            return Wait::new(Role::Worker, cause);
        }
        // Behind the holder of the lock, a read waits only because writes hold the rest of the pool.
        let middle_ns = during.start_ns.midpoint(during.end_ns);
        let moment = span(middle_ns, middle_ns.saturating_add(1));
        let waits = self.window.lock_waits.get(&*turn.database).into_iter();
        let blocked: HashSet<_> =
            waits.flat_map(|it| it.overlapping(moment)).map(|it| it.1.connection).collect();
        if !waiter.is_read || !turn.is_write || blocked.is_empty() {
            return Wait::new(Role::Connection { is_read_waiting: waiter.is_read }, cause);
        }
        let holders = self.window.write_locks.get(&*turn.database).into_iter();
        let holders = holders.flat_map(|it| it.overlapping(moment)).map(|it| it.1.0.connection);
        let connections: HashSet<_> = holders.chain(blocked).collect();
        Wait {
            exhausted_connections: Some(connections.len()),
            ..Wait::new(Role::Connection { is_read_waiting: false }, cause)
        }
    }
}

fn cause(turn: &Turn, waiter: Waiter) -> Cause {
    match (waiter.is_on_worker, turn.is_write) {
        (true, _) => Cause::Workers,
        (false, true) => Cause::Write,
        (false, false) => Cause::Reads,
    }
}
