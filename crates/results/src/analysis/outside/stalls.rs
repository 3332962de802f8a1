//! Finds stalls, which are slow spans of several routes that end at the same moment, and the routes
//! that a stall hits or spares.

use super::route::{Route, Span};

/// Routes that wait for one thing are released within two slices and this share of the wait.
const RELEASE_SHARE: f64 = 0.15;
/// Beside the longest stalls, those under this share of their length are another matter.
const MIN_LENGTH_SHARE: f64 = 0.4;
/// A route is spared if it is slow in at most this share of the stalls that it met.
const MAX_SPARED_SHARE: f64 = 0.2;
/// A quick request near the edge of a stall may have missed it, so it counts for less.
const EDGE_WEIGHT: f64 = 0.25;

pub struct Stall<'a> {
    pub span: Span,
    pub routes: Vec<&'a str>,
}

impl Stall<'_> {
    /// Whether the generator was late by half of the stall or more.
    pub fn is_explained_by(&self, lateness: &Route<'_>) -> bool {
        lateness.within(self.span.slices()).any(|it| it.slowest_ms >= self.span.length_ms / 2.0)
    }
}

/// A slow span in which other requests of the route got through is a slow request, and no stall.
pub fn find<'a>(routes: &[&Route<'a>]) -> Vec<Stall<'a>> {
    let mut spans = Vec::new();
    for route in routes {
        let blocking = route.slow_spans().into_iter().filter(|&span| !route.answers_in(span));
        spans.extend(blocking.map(|span| (span, route.name)));
    }
    spans.sort_by(|a, b| a.0.end_ms().total_cmp(&b.0.end_ms()));
    let mut stalls: Vec<Stall<'a>> = Vec::new();
    for (span, name) in spans {
        let is_together = |last: &&mut Stall<'_>| {
            let slack_ms = 2.0 * span.grain_ms + RELEASE_SHARE * span.length_ms;
            span.end_ms() - last.span.end_ms() <= slack_ms && !last.routes.contains(&name)
        };
        match stalls.last_mut().filter(is_together) {
            Some(last) => {
                last.routes.push(name);
                if span.length_ms > last.span.length_ms {
                    last.span = span;
                }
            }
            None => stalls.push(Stall { span, routes: vec![name] }),
        }
    }
    stalls
}

/// Routes that often have slow requests of their own will have some at the same moment. That is
/// ruled out by a route for which these stalls are at least half of its slow spans of such a
/// length.
pub fn are_coincidence(stalls: &[&Stall<'_>], routes: &[&Route<'_>]) -> bool {
    let least_ms = stalls.iter().map(|stall| stall.span.length_ms).fold(f64::INFINITY, f64::min);
    !routes.iter().any(|route| {
        let shared = stalls.iter().filter(|stall| stall.routes.contains(&route.name)).count();
        let spans = route.slow_spans().into_iter();
        let all = spans.filter(|span| span.length_ms >= MIN_LENGTH_SHARE * least_ms).count();
        shared > 0 && 2 * shared >= all
    })
}

/// The route's slow spans that lie outside the `explained` stalls.
pub fn of_one_route<'a>(route: &Route<'a>, explained: &[&Stall<'_>]) -> Vec<Stall<'a>> {
    let overlaps = |a: Span, b: Span| a.start_ms <= b.end_ms() && b.start_ms <= a.end_ms();
    let is_own = |span: &Span| !explained.iter().any(|stall| overlaps(stall.span, *span));
    let own = route.slow_spans().into_iter().filter(is_own);
    own.map(|span| Stall { span, routes: vec![route.name] }).collect()
}

/// Leaves out the short stalls beside those that make most of the waiting.
pub fn longest<'s, 'a>(stalls: &'s [Stall<'a>]) -> Vec<&'s Stall<'a>> {
    let mut lengths_ms: Vec<_> = stalls.iter().map(|stall| stall.span.length_ms).collect();
    lengths_ms.sort_by(f64::total_cmp);
    // A stall twice as long holds twice as many requests, each for twice as long.
    let mut waiting: f64 = lengths_ms.iter().map(|ms| ms * ms / 2.0).sum();
    let typical_ms = lengths_ms.into_iter().find(|ms| {
        waiting -= ms * ms;
        waiting <= 0.0
    });
    let least_ms = MIN_LENGTH_SHARE * typical_ms.unwrap_or_default();
    stalls.iter().filter(|stall| stall.span.length_ms >= least_ms).collect()
}

/// Names the routes that the stalls hit, and the routes that they spare. A route with too few
/// requests to tell is in neither list.
pub fn hit_and_spared<'a>(stalls: &[&Stall<'_>], routes: &[&Route<'a>]) -> [Vec<&'a str>; 2] {
    let mut hit = Vec::new();
    let mut spared = Vec::new();
    for route in routes {
        let mut slow = 0.0;
        let mut quick = 0.0;
        for Stall { span, routes } in stalls {
            if routes.contains(&route.name) {
                slow += 1.0;
            } else if route.answers_in(*span) {
                quick += 1.0;
            } else if route.is_quick_around(*span) {
                quick += EDGE_WEIGHT;
            }
        }
        if slow > quick {
            hit.push(route.name);
        } else if quick >= 1.0 && slow <= MAX_SPARED_SHARE * (slow + quick) {
            spared.push(route.name);
        }
    }
    [hit, spared]
}
