//! Finds the request of a statement that ran outside every poll. The rules, strongest first:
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
use crate::event::{RequestId, ThreadId, TransactionId};
use crate::format::record::{Arrival, TextId, Wake};
use crate::sql::{Control, control_of};

/// Work is usual for a route if one of this many requests has it. A job is seen more rarely.
const USUAL_ONE_IN: u64 = 5;

/// A worker also wakes requests for timers and sockets, so only a prompt wake counts.
const WORKER_WAKE_NS: u64 = 1_000_000;

#[derive(Default)]
struct RequestState {
    arrived_ns: u64,
    route: TextId,
    /// The statements that are tied to the request and have not been given yet.
    runs: u64,
}

#[derive(Default)]
struct ThreadState {
    /// The statements since the last wake.
    pending: VecDeque<Index>,
    last_wake: Option<(RequestId, u64)>,
    /// The savepoints of the last transaction, for the requests that are woken next.
    savepoints: VecDeque<Vec<Index>>,
}

/// The pending statements of one transaction.
struct Work {
    runs: Vec<Index>,
    transaction: TransactionId,
    start_ns: u64,
    end_ns: u64,
    is_on_worker: bool,
    /// The first statement that is no `BEGIN` or the like, and whether it is inside one.
    kind: Option<(TextId, bool)>,
}

#[derive(Default)]
pub(super) struct Ties {
    pub polls: Polls,
    requests: BTreeMap<RequestId, RequestState>,
    threads: BTreeMap<ThreadId, ThreadState>,
    owners: BTreeMap<TransactionId, RequestId>,
    arrivals_by_route: BTreeMap<TextId, u64>,
    work_by_route: BTreeMap<(TextId, Option<(TextId, bool)>), u64>,
    /// For each text, how often it lately had a request, less how often it had none.
    scores: BTreeMap<TextId, i8>,
}

impl Ties {
    pub fn on_arrival(&mut self, arrival: &Arrival) {
        let state = RequestState { arrived_ns: arrival.at_ns, route: arrival.route, runs: 0 };
        *bounded_entry(&mut self.requests, arrival.request) = state;
        *bounded_entry(&mut self.arrivals_by_route, arrival.route) += 1;
    }

    pub fn on_statement(&mut self, window: &mut Window, index: Index) {
        let Some(run) = window.run(index) else { return };
        if let Some(request) = run.statement.request.take() {
            return self.tie(run, request);
        }
        let thread = bounded_entry(&mut self.threads, run.statement.thread);
        thread.savepoints.clear();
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
        let mut works = group(window, thread.pending.drain(..));
        let Some(last) = works.pop() else {
            if previous.is_some_and(|(request, _)| request != wake.request) {
                self.tie_savepoint(window, wake);
            }
            return;
        };
        let Some(&RequestState { arrived_ns, route, .. }) = self.requests.get(&wake.request) else {
            return;
        };
        // Work that ended before the request's latest poll was not what that poll went to wait for.
        let is_late = last.is_on_worker && wake.at_ns.saturating_sub(last.end_ns) > WORKER_WAKE_NS;
        if last.end_ns < wake.polled_at_ns || is_late {
            return;
        }
        thread.savepoints = savepoints(window, &last.runs);
        if last.start_ns < arrived_ns {
            return self.tie_savepoint(window, wake);
        }
        // A job wakes nobody that is seen here, so its work may precede the request's own.
        let mut verdicts = BTreeMap::new();
        for work in works {
            let is_possible = work.start_ns >= arrived_ns;
            let verdict = verdicts.entry(work.kind);
            let is_usual = *verdict.or_insert_with(|| is_possible && self.is_usual(route, &work));
            if is_possible && is_usual && work.end_ns >= wake.polled_at_ns {
                self.tie_all(window, &work.runs, wake.request);
            } else if is_possible && is_usual {
                for index in work.runs {
                    window
                        .run(index)
                        .into_iter()
                        .for_each(|it| it.likely_request = Some(wake.request));
                }
            }
        }
        let is_usual = *verdicts.entry(last.kind).or_insert_with(|| self.is_usual(route, &last));
        if is_usual || !last.is_on_worker {
            self.tie_all(window, &last.runs, wake.request);
        }
    }

    /// Applies rule 3, once no wake can come for the statement and the polls around it are known.
    pub fn settle(&mut self, run: &mut Run, index: Index) {
        if let Some(thread) = self.threads.get_mut(&run.statement.thread) {
            while thread.pending.pop_front_if(|pending| *pending <= index).is_some() {}
        }
        let statement = &run.statement;
        // A long job's transaction overlaps polls by chance, so only its last statement is judged.
        let is_open =
            statement.is_in_transaction || self.owners.contains_key(&statement.transaction);
        if statement.request.is_none() && !statement.is_on_worker && !is_open {
            let polled = self.polled_during(run);
            if let Some(request) = polled.or(run.likely_request) {
                self.tie(run, request);
            }
        }
        let score = bounded_entry(&mut self.scores, run.statement.sql_id);
        *score = (*score + if run.statement.request.is_some() { 1 } else { -1 }).clamp(-8, 8);
    }

    /// Applies rule 2 to a statement that is about to be given.
    pub fn release(&mut self, run: &mut Run) {
        if run.statement.request.is_none() {
            let owner = self.owners.get(&run.statement.transaction).copied();
            let owner = owner.filter(|request| self.requests.contains_key(request));
            if let Some(request) = owner.or(run.likely_request) {
                self.tie(run, request);
            }
        }
        self.untie(run.statement.request);
    }

    /// Forgets a request that has ended, unless one of its statements is still to be given.
    pub fn try_end(&mut self, request: RequestId) -> bool {
        let is_done = self.requests.get(&request).is_none_or(|state| state.runs == 0);
        if is_done {
            self.requests.remove(&request);
        }
        is_done
    }

    fn polled_during(&self, run: &Run) -> Option<RequestId> {
        let statement = &run.statement;
        let score = match statement.was_in_transaction {
            true => 0,
            false => self.scores.get(&statement.sql_id).copied().unwrap_or(0),
        };
        let ranked = self.polls.at(statement.span.start_ns).filter_map(|(request, poll)| {
            let state = self.requests.get(&request)?;
            let is_inside = statement.span.end_ns <= poll.end_ns;
            let was_woken = run.woken_before == Some(request);
            let is_likely = was_woken || score > 0 || (score > -4 && is_inside);
            let work = (state.route, Some((statement.sql_id, false)));
            let rank =
                (was_woken, is_inside, self.work_by_route.contains_key(&work), poll.start_ns);
            (is_likely && state.arrived_ns <= run.transaction_start_ns).then_some((rank, request))
        });
        ranked.max().map(|(_, request)| request)
    }

    /// Counts the work for the route, and says whether it is usual there.
    fn is_usual(&mut self, route: TextId, work: &Work) -> bool {
        let count = bounded_entry(&mut self.work_by_route, (route, work.kind));
        *count += 1;
        *count * USUAL_ONE_IN >= self.arrivals_by_route.get(&route).copied().unwrap_or(0)
    }

    fn tie_savepoint(&mut self, window: &mut Window, wake: &Wake) {
        let Some(arrived_ns) = self.requests.get(&wake.request).map(|it| it.arrived_ns) else {
            return;
        };
        while let Some(runs) = bounded_entry(&mut self.threads, wake.thread).savepoints.pop_front()
        {
            let first = runs.first().and_then(|index| window.run(*index));
            if first.is_some_and(|run| run.statement.span.start_ns >= arrived_ns) {
                return self.tie_all(window, &runs, wake.request);
            }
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

fn group(window: &mut Window, pending: impl Iterator<Item = Index>) -> Vec<Work> {
    let mut works = Vec::<Work>::new();
    for index in pending {
        let Some(Run { statement, transaction_start_ns, .. }) = window.run(index) else { continue };
        let is_control = control_of(&statement.sql).is_some();
        let kind = (!is_control).then_some((statement.sql_id, statement.was_in_transaction));
        match works.last_mut().filter(|work| work.transaction == statement.transaction) {
            Some(work) => {
                work.runs.push(index);
                work.end_ns = statement.span.end_ns;
                work.kind = work.kind.or(kind);
            }
            None => works.push(Work {
                runs: vec![index],
                transaction: statement.transaction,
                start_ns: *transaction_start_ns,
                end_ns: statement.span.end_ns,
                is_on_worker: statement.is_on_worker,
                kind,
            }),
        }
    }
    works
}

/// The statements under each outermost savepoint of a transaction.
fn savepoints(window: &mut Window, runs: &[Index]) -> VecDeque<Vec<Index>> {
    let mut savepoints = VecDeque::<Vec<Index>>::new();
    let mut depth = 0_usize;
    for index in runs {
        let Some(run) = window.run(*index) else { continue };
        let control = control_of(&run.statement.sql);
        if control == Some(Control::Savepoint) && run.statement.was_in_transaction {
            if depth == 0 {
                savepoints.push_back(Vec::new());
            }
            depth += 1;
        }
        if let Some(savepoint) = savepoints.back_mut().filter(|_| depth > 0) {
            savepoint.push(*index);
        }
        if control == Some(Control::Release) {
            depth = depth.saturating_sub(1);
        }
    }
    savepoints
}
