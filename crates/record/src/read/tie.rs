//! Ties a statement that ran outside every poll to its request. The rules, strongest first:
//!
//! 1. A thread that wakes a request has just run SQL for it. sqlx wakes it during the statement.
//! 2. A transaction belongs to the request that ran a part of it.
//! 3. An answer that is ready before the request waits for it wakes nobody. Such a statement
//!    began during a poll on another thread.
//!
//! No statement goes to a request that arrived after the statement's transaction began, except
//! under a savepoint of a shared commit.

use std::collections::{BTreeMap, VecDeque};

use super::polls::Polls;
use super::window::{Index, Run, Window, bounded_entry};
use super::work::{self, Shape, Tally, Work};
use crate::event::{RequestId, ThreadId, TransactionId};
use crate::format::record::{Arrival, TextId, Wake};

/// Work is usual for a route if one of this many requests has it. A job is seen more rarely.
const USUAL_ONE_IN: u64 = 5;

/// A worker also wakes requests for timers and sockets, so only a prompt wake counts.
const WORKER_WAKE_NS: u64 = 1_000_000;

/// A woken request passes over at most this many parts of a shared commit, which are then jobs'.
const MAX_JOB_PARTS: usize = 8;

#[derive(Default)]
struct RequestState {
    arrived_ns: u64,
    route: TextId,
    /// The statements that are tied to the request and have not been yielded yet.
    runs: u64,
    is_counted: bool,
}

#[derive(Default)]
struct ThreadState {
    /// The statements since the last wake.
    pending: VecDeque<Index>,
    last_wake: Option<(RequestId, u64)>,
    /// The parts of a shared commit that are left for the requests that are woken next.
    parts: VecDeque<Work>,
}

#[derive(Default)]
pub(super) struct Ties {
    pub polls: Polls,
    requests: BTreeMap<RequestId, RequestState>,
    threads: BTreeMap<ThreadId, ThreadState>,
    owners: BTreeMap<TransactionId, RequestId>,
    /// The settled statements of each open transaction.
    tallies: BTreeMap<TransactionId, Tally>,
    /// The requests that have been woken after some SQL, and what that SQL was like.
    requests_by_route: BTreeMap<TextId, u64>,
    work_by_route: BTreeMap<(TextId, Shape), u64>,
    /// How often each statement lately had a request, less how often it had none.
    scores: BTreeMap<TextId, i8>,
}

impl Ties {
    pub fn on_arrival(&mut self, arrival: &Arrival) {
        let state =
            RequestState { arrived_ns: arrival.at_ns, route: arrival.route, ..Default::default() };
        *bounded_entry(&mut self.requests, arrival.request) = state;
    }

    pub fn on_statement(&mut self, window: &mut Window, index: Index) {
        let Some(run) = window.run(index) else { return };
        if let Some(request) = run.statement.request.take() {
            return self.tie(run, request);
        }
        let thread = bounded_entry(&mut self.threads, run.statement.thread);
        thread.parts.clear();
        run.woken_before = thread.last_wake.map(|(request, _)| request);
        let woken_during = thread.last_wake.filter(|(request, at_ns)| {
            let state = self.requests.get(request);
            *at_ns >= run.statement.span.start_ns
                && state.is_some_and(|it| it.arrived_ns <= run.transaction_start_ns)
        });
        match woken_during {
            Some((request, _)) => self.tie(run, request),
            None => thread.pending.push_back(index),
        }
    }

    pub fn on_wake(&mut self, window: &mut Window, wake: &Wake) {
        let thread = bounded_entry(&mut self.threads, wake.thread);
        let previous = thread.last_wake.replace((wake.request, wake.at_ns));
        let mut works = work::by_transaction(window, thread.pending.drain(..));
        let Some(last) = works.pop() else {
            if !thread.parts.is_empty() && previous.is_some_and(|(it, _)| it != wake.request) {
                let mut parts = std::mem::take(&mut thread.parts);
                self.tie_next_part(window, &mut parts, wake);
                bounded_entry(&mut self.threads, wake.thread).parts = parts;
            }
            return;
        };
        // Work that ended before the request's latest poll was not what that poll went to wait for.
        let is_late = last.is_on_worker && wake.at_ns.saturating_sub(last.end_ns) > WORKER_WAKE_NS;
        if last.end_ns < wake.polled_at_ns || is_late {
            return;
        }
        let parts = last.parts(window);
        if parts.len() > 1 {
            for index in &last.runs {
                window.run(*index).into_iter().for_each(|run| run.is_shared = true);
            }
            let mut parts = VecDeque::from(parts);
            self.tie_next_part(window, &mut parts, wake);
            // The savepoints may also be the request's own. Later wakes take theirs away again.
            self.tie_if_usual(window, works.iter().chain(&parts), wake);
            bounded_entry(&mut self.threads, wake.thread).parts = parts;
        } else if self.count(wake).is_some_and(|(arrived_ns, _)| arrived_ns <= last.start_ns) {
            self.tie_if_usual(window, works.iter().chain([&last]), wake);
            if !last.is_on_worker {
                self.tie_all(window, &last.runs, wake.request);
            }
        }
    }

    /// Applies rule 3, once no wake can come for the statement and the polls around it are known.
    pub fn settle(&mut self, run: &mut Run, index: Index) {
        if let Some(thread) = self.threads.get_mut(&run.statement.thread) {
            while thread.pending.pop_front_if(|pending| *pending <= index).is_some() {}
            while thread.parts.pop_front_if(|part| part.runs[0] <= index).is_some() {}
            if thread.pending.is_empty() && thread.parts.is_empty() {
                thread.pending.shrink_to_fit();
                thread.parts.shrink_to_fit();
            }
        }
        let statement = &run.statement;
        let mut tally = self.tallies.remove(&statement.transaction).unwrap_or_default();
        tally.add(statement);
        if statement.is_in_transaction {
            *bounded_entry(&mut self.tallies, statement.transaction) = tally;
        }
        // A long job's transaction overlaps polls by chance, so only its last statement is judged.
        let is_open =
            statement.is_in_transaction || self.owners.contains_key(&statement.transaction);
        if statement.request.is_none() && !statement.is_on_worker && !is_open && !run.is_shared {
            let polled = self.polled_during(run, tally.shape());
            if let Some(request) = polled.or(run.likely_request) {
                self.tie(run, request);
            }
        }
        let score = bounded_entry(&mut self.scores, run.statement.sql_id);
        *score = (*score + if run.statement.request.is_some() { 1 } else { -1 }).clamp(-8, 8);
    }

    /// Applies rule 2 to a statement that is about to be yielded.
    pub fn release(&mut self, run: &mut Run) {
        if run.statement.request.is_none() {
            let owner = self.owners.get(&run.statement.transaction).copied();
            let owner =
                owner.filter(|request| !run.is_shared && self.requests.contains_key(request));
            if let Some(request) = owner.or(run.likely_request) {
                self.tie(run, request);
            }
        }
        self.untie(run.statement.request);
    }

    /// Forgets a request that has ended, unless one of its statements is still to be yielded.
    pub fn try_end(&mut self, request: RequestId) -> bool {
        let is_done = self.requests.get(&request).is_none_or(|state| state.runs == 0);
        if is_done {
            self.requests.remove(&request);
        }
        is_done
    }

    fn polled_during(&self, run: &Run, shape: Shape) -> Option<RequestId> {
        let statement = &run.statement;
        let score = self.scores.get(&statement.sql_id).copied().unwrap_or(0);
        let ranked = self.polls.at(statement.span.start_ns).filter_map(|(request, poll)| {
            let state = self.requests.get(&request)?;
            let is_inside = statement.span.end_ns <= poll.end_ns;
            let was_woken = run.woken_before == Some(request);
            let is_likely = match statement.was_in_transaction {
                // A request that was never woken has not left its poll since the transaction began.
                true => {
                    is_inside
                        && poll.start_ns <= run.transaction_start_ns
                        && self.is_usual(state.route, shape)
                }
                false => was_woken || score > 0 || (score > -4 && is_inside),
            };
            let work = (state.route, shape);
            let rank =
                (was_woken, is_inside, self.work_by_route.contains_key(&work), poll.start_ns);
            (is_likely && state.arrived_ns <= run.transaction_start_ns).then_some((rank, request))
        });
        ranked.max().map(|(_, request)| request)
    }

    /// Counts the woken request for its route, once, and gives its arrival and its route.
    fn count(&mut self, wake: &Wake) -> Option<(u64, TextId)> {
        let state = self.requests.get_mut(&wake.request)?;
        if !std::mem::replace(&mut state.is_counted, true) {
            *bounded_entry(&mut self.requests_by_route, state.route) += 1;
        }
        Some((state.arrived_ns, state.route))
    }

    fn is_usual(&self, route: TextId, shape: Shape) -> bool {
        let count = self.work_by_route.get(&(route, shape)).copied().unwrap_or(0);
        count * USUAL_ONE_IN >= self.requests_by_route.get(&route).copied().unwrap_or(0)
    }

    /// A job wakes nobody that is seen here, so its work may stand beside the request's own.
    fn tie_if_usual<'a>(
        &mut self,
        window: &mut Window,
        works: impl Iterator<Item = &'a Work>,
        wake: &Wake,
    ) {
        let Some((arrived_ns, route)) = self.count(wake) else { return };
        let mut verdicts = BTreeMap::new();
        for work in works {
            let is_possible = work.start_ns >= arrived_ns;
            let shape = work.tally.shape();
            let is_usual = *verdicts.entry(shape).or_insert_with(|| {
                *bounded_entry(&mut self.work_by_route, (route, shape)) += u64::from(is_possible);
                self.is_usual(route, shape)
            });
            if is_possible && is_usual && work.end_ns >= wake.polled_at_ns {
                self.tie_all(window, &work.runs, wake.request);
            } else if is_possible && is_usual {
                for index in &work.runs {
                    if let Some(run) = window.run(*index) {
                        run.likely_request = Some(wake.request);
                    }
                }
            }
        }
    }

    /// The requests of a shared commit are woken in the order of their parts.
    fn tie_next_part(&mut self, window: &mut Window, parts: &mut VecDeque<Work>, wake: &Wake) {
        let Some((arrived_ns, route)) = self.count(wake) else { return };
        while parts.pop_front_if(|part| part.start_ns < arrived_ns).is_some() {}
        let usual =
            parts.iter().take(MAX_JOB_PARTS).position(|it| self.is_usual(route, it.tally.shape()));
        parts.drain(..usual.unwrap_or(0));
        if let Some(part) = parts.pop_front() {
            *bounded_entry(&mut self.work_by_route, (route, part.tally.shape())) += 1;
            self.tie_all(window, &part.runs, wake.request);
        }
    }

    fn tie_all(&mut self, window: &mut Window, runs: &[Index], request: RequestId) {
        for index in runs {
            if let Some(run) = window.run(*index) {
                self.tie(run, request);
            }
        }
    }

    fn tie(&mut self, run: &mut Run, request: RequestId) {
        // Without its arrival, which may have been dropped, only a poll's own statement is certain.
        let Some(state) = self.requests.get_mut(&request) else {
            if run.statement.is_in_poll {
                run.statement.request = Some(request);
            }
            return;
        };
        state.runs += 1;
        let is_explicit = run.statement.is_in_transaction || run.statement.was_in_transaction;
        let may_own = is_explicit && state.arrived_ns <= run.transaction_start_ns;
        if may_own && !self.owners.contains_key(&run.statement.transaction) {
            *bounded_entry(&mut self.owners, run.statement.transaction) = request;
        }
        self.untie(run.statement.request.replace(request));
    }

    fn untie(&mut self, request: Option<RequestId>) {
        if let Some(state) = request.and_then(|request| self.requests.get_mut(&request)) {
            state.runs = state.runs.saturating_sub(1);
        }
    }
}
