//! Stretches of time: what is left of one, and which of many overlap one.

use std::collections::BTreeMap;

pub use sqlite_record::Span;

pub const MS: u64 = 1_000_000;

/// A span that would end before its start is empty.
pub fn span(start_ns: u64, end_ns: u64) -> Span {
    Span { start_ns, end_ns: end_ns.max(start_ns) }
}

pub fn overlap(a: Span, b: Span) -> Span {
    span(a.start_ns.max(b.start_ns), a.end_ns.min(b.end_ns))
}

pub fn ms(ns: f64) -> f64 {
    ns / MS as f64
}

/// The parts of a span that nothing has claimed yet, so that no moment is charged twice.
pub struct Unclaimed {
    end_by_start: BTreeMap<u64, u64>,
}

impl Unclaimed {
    pub fn new(whole: Span) -> Self {
        let parts = (whole.duration_ns() > 0).then_some((whole.start_ns, whole.end_ns));
        Self { end_by_start: parts.into_iter().collect() }
    }

    /// Removes and returns the parts that lie in `wanted`.
    pub fn claim(&mut self, wanted: Span) -> Vec<Span> {
        if wanted.duration_ns() == 0 {
            return Vec::new();
        }
        let earlier = self.end_by_start.range(..wanted.end_ns).rev();
        let parts = earlier.map(|(&start, &end)| span(start, end));
        let parts: Vec<_> = parts.take_while(|part| part.end_ns > wanted.start_ns).collect();
        for part in &parts {
            self.end_by_start.remove(&part.start_ns);
            if part.start_ns < wanted.start_ns {
                self.end_by_start.insert(part.start_ns, wanted.start_ns);
            }
            if part.end_ns > wanted.end_ns {
                self.end_by_start.insert(wanted.end_ns, part.end_ns);
            }
        }
        parts.into_iter().map(|part| overlap(part, wanted)).collect()
    }

    pub fn parts(&self) -> Vec<Span> {
        self.end_by_start.iter().map(|(&start, &end)| span(start, end)).collect()
    }
}

pub struct SpanIndex<T> {
    by_start: Vec<(Span, T)>,
    /// The latest end among the items up to each position.
    reach_ns: Vec<u64>,
}

impl<T> FromIterator<(Span, T)> for SpanIndex<T> {
    fn from_iter<I: IntoIterator<Item = (Span, T)>>(items: I) -> Self {
        let mut by_start: Vec<_> = items.into_iter().collect();
        by_start.sort_by_key(|(span, _)| span.start_ns);
        let reach_ns = by_start.iter().scan(0, |reach, (span, _)| {
            *reach = span.end_ns.max(*reach);
            Some(*reach)
        });
        Self { reach_ns: reach_ns.collect(), by_start }
    }
}

impl<T> SpanIndex<T> {
    /// The items come in the order of their starts.
    pub fn overlapping(&self, wanted: Span) -> impl DoubleEndedIterator<Item = &(Span, T)> {
        let end = self.by_start.partition_point(|(span, _)| span.start_ns < wanted.end_ns);
        let start = self.reach_ns[..end].partition_point(|&reach| reach <= wanted.start_ns);
        self.by_start[start..end].iter().filter(move |(span, _)| span.end_ns > wanted.start_ns)
    }

    /// The items that start before `at_ns`, the latest first.
    pub fn before(&self, at_ns: u64) -> impl Iterator<Item = &(Span, T)> {
        let end = self.by_start.partition_point(|(span, _)| span.start_ns < at_ns);
        self.by_start[..end].iter().rev()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_moment_is_claimed_twice() {
        let mut rest = Unclaimed::new(span(0, 100));
        assert_eq!(rest.claim(span(20, 30)), [span(20, 30)]);
        assert_eq!(rest.claim(span(10, 40)), [span(30, 40), span(10, 20)]);
        assert_eq!(rest.claim(span(15, 35)), []);
        assert_eq!(rest.claim(span(90, 200)), [span(90, 100)]);
        assert_eq!(rest.parts(), [span(0, 10), span(40, 90)]);
    }

    #[test]
    fn a_long_span_is_found_behind_short_ones() {
        let spans =
            [(span(5, 6), 'b'), (span(0, 50), 'a'), (span(30, 31), 'c'), (span(40, 45), 'd')];
        let index = SpanIndex::from_iter(spans);
        assert_eq!(index.overlapping(span(20, 40)).map(|it| it.1).collect::<String>(), "ac");
    }
}
