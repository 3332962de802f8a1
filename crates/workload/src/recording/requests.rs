//! The requests of a recording, each with its calls and its own time between them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use rosetta_protocol::script::Pause;
use rosetta_protocol::unread::estimate_arrivals;
use sqlite_record::{Request, RequestId, Span};

use super::own_time::OwnTime;
use super::trace::{Place, Trace};
use super::transaction::Transaction;
use super::{RecordedCall, tally};
use crate::http_request::HttpRequest;

pub struct RecordedRequest {
    /// The position in [`super::Recording::requests`].
    pub number: usize,
    pub at: Duration,
    /// The position in [`super::Recording::routes`].
    pub route: usize,
    /// The time that the service took, or `None` if it was cancelled or answered with a 5xx.
    pub latency: Option<Duration>,
    /// Each call, with the own time before it.
    pub calls: Vec<(Pause, RecordedCall)>,
    /// The own time after the last call.
    pub before_end: Pause,
}

impl RecordedRequest {
    /// Returns what makes `rosetta-mock --recording` run this request.
    pub fn http_request(&self) -> HttpRequest {
        let path = format!("/replay/{}", self.number);
        HttpRequest { method: Method::POST, path, ..HttpRequest::default() }
    }
}

/// Returns the arrivals of the requests that waited unread in their sockets. Replayed at the time at
/// which the recorder saw them, they would miss the block that they really waited for.
pub fn hidden_arrivals(
    trace: &Trace,
    transactions: &[Transaction],
    notes: &mut Vec<String>,
) -> HashMap<RequestId, u64> {
    let seen = trace.requests.values().map(|request| (request.id, request.span.start_ns));
    let sql = transactions.iter().filter(|it| it.first().place == Place::Worker);
    let blocks = sql.map(Transaction::span).chain(trace.polls.values().flatten().map(|it| it.span));
    let blocks = blocks.chain(transactions.iter().map(Transaction::lead_up));
    let arrivals = estimate_arrivals(seen, blocks.map(|span| span.start_ns..span.end_ns), |_| 0);
    if !arrivals.is_empty() {
        notes.push(format!(
            "{} request(s) waited in their sockets while the workers were blocked, which a \
             recording cannot see. Their arrivals, and so their times, are estimates.",
            arrivals.len()
        ));
    }
    arrivals
}

/// Returns the routes, with the busiest first, and the requests.
pub fn build(
    trace: &Trace,
    transactions: Vec<Transaction>,
    own_time: &OwnTime<'_>,
    estimated_arrivals: &HashMap<RequestId, u64>,
    origin_ns: u64,
) -> (Vec<Arc<str>>, Vec<RecordedRequest>) {
    let mut by_request = HashMap::<_, Vec<_>>::new();
    for transaction in transactions {
        add_or_join(by_request.entry(transaction.request).or_default(), transaction, own_time);
    }
    let mut recorded = Vec::from_iter(trace.requests.values());
    let arrival_ns =
        |request: &Request| *estimated_arrivals.get(&request.id).unwrap_or(&request.span.start_ns);
    recorded.sort_by_key(|request| (arrival_ns(request), request.id));
    let routes = tally(recorded.iter().map(|request| &request.route));
    let routes = Vec::from_iter(routes.into_iter().map(|(route, _)| route.clone()));
    let route_numbers: HashMap<_, _> = routes.iter().zip(0..).collect();
    let has_calls = |request: &&&Request| by_request.contains_key(&Some(request.id));
    let routes_with_calls: HashSet<_> =
        recorded.iter().filter(has_calls).map(|it| &it.route).collect();
    let mut requests = Vec::new();
    for (number, request) in recorded.into_iter().enumerate() {
        let mut calls = Vec::new();
        let mut since_ns = request.span.start_ns;
        for transaction in by_request.remove(&Some(request.id)).unwrap_or_default() {
            let before = own_time.before(request.id, since_ns, transaction.first()).own;
            since_ns = since_ns.max(transaction.span().end_ns);
            calls.push((before, RecordedCall::new(transaction, own_time)));
        }
        let is_answered = !request.is_cancelled && request.status.is_none_or(|status| status < 500);
        let rest = Span { start_ns: since_ns, ..request.span };
        let lacks_calls = calls.is_empty() && routes_with_calls.contains(&request.route);
        requests.push(RecordedRequest {
            number,
            at: Duration::from_nanos(arrival_ns(request) - origin_ns),
            route: route_numbers[&request.route],
            latency: is_answered
                .then(|| Duration::from_nanos(request.span.end_ns - arrival_ns(request))),
            calls,
            before_end: own_time.during(request.id, rest, lacks_calls || !is_answered),
        });
    }
    (routes, requests)
}

/// Statements that one closure ran outside a transaction are one call, and so one trip to a thread.
fn add_or_join(earlier: &mut Vec<Transaction>, next: Transaction, own_time: &OwnTime<'_>) {
    let first = next.first();
    if let Some(joined) = earlier.last_mut()
        && let Some((last, request)) = joined.statements.last().zip(next.request)
        && !last.is_in_transaction
        && !first.is_in_transaction
        && last.is_read_only == first.is_read_only
        && own_time.is_one_call(request, last, first)
    {
        joined.statements.extend(next.statements);
    } else {
        earlier.push(next);
    }
}
