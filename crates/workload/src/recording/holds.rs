//! When a connection or a worker was in use, and by whom.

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

    pub fn held_ns(&self, span: Span) -> u64 {
        self.held_if_ns(span, |_| true)
    }

    /// Returns how much of `span` others held. The span must lie between two transactions of the
    /// request, so that only the holds at its ends can be the request's own.
    pub fn held_by_others_ns(&self, request: RequestId, span: Span) -> u64 {
        self.held_if_ns(span, |hold| hold.request != Some(request))
    }

    /// `counts` is asked only about the holds at the ends of `span`.
    fn held_if_ns(&self, span: Span, counts: impl Fn(&Hold) -> bool) -> u64 {
        let start = self.0.partition_point(|hold| hold.span.end_ns <= span.start_ns);
        let end = self.0.partition_point(|hold| hold.span.start_ns < span.end_ns);
        let part_ns =
            |hold: &Hold| if counts(hold) { overlap(hold.span, span).duration_ns() } else { 0 };
        let held_ns = match &self.0[start..end.max(start)] {
            [] => 0,
            [only] => part_ns(only),
            [first, .., last] => {
                part_ns(first) + (last.earlier_ns - first.total_ns()) + part_ns(last)
            }
        };
        held_ns.min(span.duration_ns())
    }

    pub fn is_mostly_held_by_others(&self, request: RequestId, span: Span) -> bool {
        self.held_by_others_ns(request, span) >= span.duration_ns() / 3 * 2
    }

    /// Returns the end of the last hold that began before `at_ns`, or 0.
    pub fn last_end_ns(&self, at_ns: u64) -> u64 {
        let earlier = &self.0[..self.0.partition_point(|hold| hold.span.start_ns < at_ns)];
        earlier.last().map_or(0, |hold| hold.span.end_ns)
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
