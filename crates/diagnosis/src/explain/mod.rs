//! Charges each moment of one request to a cause, and where the evidence allows to a culprit.
//!
//! The cause is what the request itself waited for. The culprit is at the end of the chain: a read
//! waits for a connection, whose write waits for the lock, which a job holds.

mod connection;
mod culprit;
mod turn;

use std::sync::Arc;

use rosetta_protocol::Cause;
use rosetta_results::diagnosis::Kind;
use sqlite_record::Request;

pub use self::culprit::Culprit;
use self::turn::{MIN_LONG_NS, Role, Wait};
use crate::history::{Answered, MANY_STATEMENTS, Turn, Window};
use crate::spans::{MS, Span, Unclaimed, span};
use crate::survey::{Operation, Survey};

/// Work passes from one thread or task to the next within this time, given a free core.
const HAND_OVER_NS: u64 = MS;
const MANY_ROUND_TRIPS: u64 = 100;
/// A poll that takes this many times its route's usual time is not explained by the route.
const MAX_STRETCH: u64 = 10;
/// A worker that is on a core for this share of the time has no room for more.
const FULL_SHARE: f64 = 0.9;

/// A part of a request's time, with its cause and culprit. Time without a charge is unexplained.
pub struct Charge {
    pub cause: Cause,
    pub culprit: Culprit,
    pub ns: f64,
}

pub struct Explainer<'a> {
    pub window: &'a Window<'a>,
    pub survey: &'a Survey,
    /// If the recording has gaps, time outside the recorded statements may still have been SQL.
    pub sees_all_sql: bool,
    /// The charges of one request. The caller takes them before the next.
    pub charges: Vec<Charge>,
}

impl Explainer<'_> {
    /// Charges the time of one request. The surest evidence claims its time first.
    pub fn request(&mut self, answered: Answered<'_>) {
        let request = answered.request;
        let turns = self.window.turns_of(request.id);
        let statements: u64 = turns.iter().map(|turn| turn.statements).sum();
        let is_shared = turns.iter().any(|turn| turn.requests.len() > 1);
        let many = (statements >= MANY_STATEMENTS && !is_shared)
            .then(|| Culprit::of_queries(request, turns))
            .filter(|culprit| culprit.executions >= MANY_STATEMENTS / 2);
        let mut rest = Unclaimed::new(answered.span);
        let own = Wait::new(Role::Own { many: many.as_ref() }, None);
        let mut since_ns = request.span.start_ns;
        for turn in turns {
            // A statement's span includes the queries that the program makes for each of its rows.
            let encloses_queries = turn.span.start_ns < since_ns;
            for part in rest.claim(turn.span) {
                match many.as_ref().filter(|_| encloses_queries) {
                    Some(many) => self.charge(Cause::Sql, many.clone(), part.duration_ns() as f64),
                    None => self.charge_turn(turn, part, own),
                }
            }
            self.wait_for_connection(turn, since_ns, &mut rest);
            since_ns = turn.span.end_ns;
        }
        let failed_before_sql = turns.is_empty() && answered.has_failed();
        if failed_before_sql {
            self.wait_in_vain(request, &mut rest);
        }
        if let Some(many) = &many {
            self.round_trips(many, &mut rest);
        }
        self.wait_for_workers(span(answered.span.start_ns, request.span.start_ns), &mut rest);
        for (poll, _) in self.window.polls_of(request.id) {
            let ready = span(poll.span.start_ns.saturating_sub(poll.ready_ns), poll.span.start_ns);
            self.wait_for_workers(ready, &mut rest);
        }
        if self.sees_all_sql && !failed_before_sql {
            rest.claim(span(0, self.window.start_ns));
            // Many queries make a route usually slow, whatever else its handler does.
            let usual_ns =
                if many.is_some() { 0 } else { self.usual_handler_ns(&request.route, turns) };
            self.handler(request, usual_ns, &mut rest);
        }
        // A request waits for a core at each round trip, so it is their number that makes it slow.
        if let Some(many) = many.filter(|_| request.polls.max(statements) >= MANY_ROUND_TRIPS) {
            let for_cores = self.charges.iter_mut().filter(|charge| charge.cause == Cause::Cpu);
            for_cores.for_each(|charge| charge.culprit = many.clone());
        }
    }

    fn charge(&mut self, cause: Cause, culprit: Culprit, ns: f64) {
        if ns > 0.0 {
            self.charges.push(Charge { cause, culprit, ns });
        }
    }

    fn charge_machine(&mut self, ns: f64) {
        self.charge(Cause::Cpu, Culprit::nobody(Kind::BusyMachine), ns);
    }

    /// The short gaps between very many queries are the price of making each a call of its own.
    fn round_trips(&mut self, many: &Culprit, rest: &mut Unclaimed) {
        for gap in rest.parts().into_iter().filter(|gap| gap.duration_ns() <= HAND_OVER_NS) {
            rest.claim(gap);
            self.charge(Cause::Sql, many.clone(), gap.duration_ns() as f64);
        }
    }

    /// Charges the time in which the request was `ready` to run, and no worker took it.
    fn wait_for_workers(&mut self, ready: Span, rest: &mut Unclaimed) {
        let window = self.window;
        for part in rest.claim(ready) {
            let mut rest = Unclaimed::new(part);
            for (span, turn) in window.turns_on_workers.overlapping(part) {
                for blocked in rest.claim(*span) {
                    self.charge_turn(turn, blocked, Wait::new(Role::Worker, Some(Cause::Workers)));
                }
            }
            let polls = window.polls_on_workers.overlapping(part);
            for (span, (poll, route)) in polls.filter(|it| it.0.duration_ns() > HAND_OVER_NS) {
                // The poll may itself have been waiting, at a mutex around a connection.
                let turns = window.turns_of(poll.request).iter();
                let mut turns = turns.filter(|turn| turn.span.start_ns >= span.start_ns);
                if let Some(turn) = turns.next().filter(|turn| turn.span.start_ns < span.end_ns) {
                    self.wait_for_connection(turn, span.start_ns, &mut rest);
                }
                let blocked_ns = total_ns(&rest.claim(*span));
                let starved_ns = window.threads.held_up_ns(poll.thread, *span);
                // A handler that is always long is so in itself, however much a busy machine adds.
                let usual_ns = self.usual_handler_ns(route, window.turns_of(poll.request));
                let is_long = usual_ns >= MIN_LONG_NS.max(span.duration_ns() / MAX_STRETCH);
                let is_long = is_long && span.duration_ns() >= usual_ns / 2;
                let starved =
                    if is_long { 0.0 } else { starved_ns as f64 / span.duration_ns() as f64 };
                self.charge_machine(blocked_ns * starved);
                if self.sees_all_sql {
                    let culprit = Culprit::of_handler(Kind::BlockingHandler, route, *span);
                    self.charge(Cause::Other, culprit, blocked_ns * (1.0 - starved));
                }
            }
            let rest_ns = total_ns(&rest.parts());
            let starved_ns = window.threads.workers_starved_ns(part) as f64;
            let is_full = self.is_worker_full(part);
            self.charge_machine(if is_full { rest_ns } else { rest_ns.min(starved_ns) });
        }
    }

    /// Whether the worker that ended a wait had been busy with short polls all through it.
    fn is_worker_full(&self, wait: Span) -> bool {
        let polls = self.window.polls_on_workers.overlapping(wait);
        let cpu_ns =
            polls.last().and_then(|(_, (poll, _))| self.window.threads.cpu_ns(poll.thread, wait));
        cpu_ns.is_some_and(|ns| ns as f64 >= FULL_SHARE * wait.duration_ns().max(20 * MS) as f64)
    }

    fn usual_handler_ns(&self, route: &Arc<str>, turns: &[&Turn]) -> u64 {
        let usual_ns = self.survey.usual_ns(&Operation::of_request(route));
        turns.iter().map(|turn| turn.span.duration_ns()).fold(usual_ns, u64::saturating_sub)
    }

    /// Charges the remaining time to the handler, outside SQLite. The machine may have added what
    /// lies beyond `usual_ns`.
    fn handler(&mut self, request: &Request, mut usual_ns: u64, rest: &mut Unclaimed) {
        let threads = &self.window.threads;
        let mut parts = Vec::new();
        for (poll, _) in self.window.polls_of(request.id) {
            for part in rest.claim(poll.span) {
                let starved_ns = threads.held_up_ns(poll.thread, part);
                let own_ns = part.duration_ns() - starved_ns;
                parts.push((Kind::BlockingHandler, part, own_ns, starved_ns));
            }
        }
        for part in rest.parts().into_iter().filter(|part| part.duration_ns() > HAND_OVER_NS) {
            self.untied_turn(part, rest);
        }
        let awaits = rest.parts().into_iter();
        parts.extend(awaits.map(|part| {
            (Kind::SlowHandler, part, threads.asleep_ns(part), threads.hand_over_ns(part))
        }));

        parts.sort_by_key(|(_, part, ..)| std::cmp::Reverse(part.duration_ns()));
        for (kind, part, own_ns, starved_ns) in parts {
            let own_ns = own_ns.max(usual_ns.min(part.duration_ns()));
            usual_ns = usual_ns.saturating_sub(own_ns);
            let culprit = Culprit::of_handler(kind, &request.route, part);
            self.charge(Cause::Other, culprit, own_ns as f64);
            self.charge_machine(starved_ns.min(part.duration_ns() - own_ns) as f64);
        }
    }

    /// SQL in a task that the handler spawned looks like a job's. A turn that fills most of an
    /// await and ends with it is taken for the request's own.
    fn untied_turn(&mut self, awaited: Span, rest: &mut Unclaimed) {
        let end = span(awaited.end_ns - HAND_OVER_NS, awaited.end_ns);
        let found = self.window.all_turns.overlapping(end).find(|(span, turn)| {
            turn.owner.is_none()
                && span.start_ns >= awaited.start_ns
                && span.end_ns <= awaited.end_ns
                && span.duration_ns() >= awaited.duration_ns() / 2
        });
        if let Some((span, turn)) = found {
            rest.claim(awaited);
            self.charge_turn(turn, *span, Wait::new(Role::Own { many: None }, None));
        }
    }
}

fn total_ns(parts: &[Span]) -> f64 {
    parts.iter().map(|part| part.duration_ns() as f64).sum()
}
