//! When a connection was in use, and by whom.

use sqlite_record::{RequestId, Span};

/// A connection is taken to be held for this long before and after its statements.
const HANDOVER_NS: u64 = 200_000;

/// The holds are in order, and do not overlap.
#[derive(Default)]
pub struct Holds(Vec<Hold>);

struct Hold {
    span: Span,
    first_statement_ns: u64,
    request: Option<RequestId>,
    /// The length of all earlier holds, so that a long wait needs no long sum.
    earlier_ns: u64,
}

impl Hold {
    fn total_ns(&self) -> u64 {
        self.earlier_ns + self.span.duration_ns()
    }
}

impl Holds {
    /// Adds a use that starts no earlier than any before it. What is held already stays the
    /// earlier holder's.
    pub fn add(&mut self, used: Span, request: Option<RequestId>) {
        let free_ns = self.0.last().map_or(0, |last| last.span.end_ns);
        let span = Span {
            start_ns: used.start_ns.saturating_sub(HANDOVER_NS).max(free_ns),
            end_ns: used.end_ns.saturating_add(HANDOVER_NS).max(free_ns),
        };
        let earlier_ns = self.0.last().map_or(0, Hold::total_ns);
        self.0.push(Hold { span, first_statement_ns: used.start_ns, request, earlier_ns });
    }

    /// Returns how much of `span` others held. The span must lie between two transactions of the
    /// request, so that only the holds at its ends can be the request's own.
    pub fn held_by_others_ns(&self, request: RequestId, span: Span) -> u64 {
        let start = self.0.partition_point(|hold| hold.span.end_ns <= span.start_ns);
        let end = self.0.partition_point(|hold| hold.span.start_ns < span.end_ns);
        let of_other = |hold: &Hold| match hold.request == Some(request) {
            true => 0,
            false => overlap(hold.span, span).duration_ns(),
        };
        let held_ns = match &self.0[start..end.max(start)] {
            [] => 0,
            [only] => of_other(only),
            [first, .., last] => {
                of_other(first) + (last.earlier_ns - first.total_ns()) + of_other(last)
            }
        };
        held_ns.min(span.duration_ns())
    }

    pub fn is_mostly_held_by_others(&self, request: RequestId, span: Span) -> bool {
        self.held_by_others_ns(request, span) >= span.duration_ns() / 3 * 2
    }

    /// Whether a transaction began within `span`, not counting its end.
    pub fn has_start_in(&self, span: Span) -> bool {
        let first = self.0.partition_point(|hold| hold.first_statement_ns < span.start_ns);
        self.0.get(first).is_some_and(|hold| hold.first_statement_ns < span.end_ns)
    }
}

pub fn overlap(a: Span, b: Span) -> Span {
    Span { start_ns: a.start_ns.max(b.start_ns), end_ns: a.end_ns.min(b.end_ns) }
}
