//! Builds the timeline around the slowest request: who held the write lock, who used a connection,
//! and which other requests were slow.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rosetta_results::diagnosis::{self, Activity, Lane};
use rosetta_results::text::excerpt;
use sqlite_record::StorageKind;

use crate::history::{Answered, Turn, Window};
use crate::spans::{Span, Unclaimed, ms, overlap, span};

/// The timeline is stored with each run, so only its longest lanes and spans are kept.
const MAX_LANES_OF_A_KIND: usize = 6;
const MAX_SPANS_IN_A_LANE: usize = 40;
const MAX_SQL_CHARS: usize = 80;
/// A turn without the write lock is shown from this fraction of the timeline's length.
const MIN_TURN_FRACTION: u64 = 50;

type Bars<'a> = Vec<(Span, Option<&'a Turn>)>;

pub fn around(slowest: Span, window: &Window<'_>, slow: &[Answered<'_>]) -> Vec<Lane> {
    let margin_ns = slowest.duration_ns() / 2;
    let shown =
        span(slowest.start_ns.saturating_sub(margin_ns), slowest.end_ns.saturating_add(margin_ns));
    let mut holders = BTreeMap::<Option<Arc<str>>, Bars<'_>>::new();
    let mut users = BTreeMap::<Option<Arc<str>>, Bars<'_>>::new();
    for (_, turn) in window.all_turns.overlapping(shown) {
        let mut rest = Unclaimed::new(overlap(turn.span, shown));
        let locks =
            turn.storage.iter().filter(|it| matches!(it.kind, StorageKind::WriteLock { .. }));
        for held in locks.flat_map(|lock| rest.claim(lock.span)) {
            holders.entry(turn.route()).or_default().push((held, Some(turn)));
        }
        for used in rest.parts() {
            if used.duration_ns() >= shown.duration_ns() / MIN_TURN_FRACTION {
                users.entry(turn.route()).or_default().push((used, Some(turn)));
            }
        }
    }
    let requests = slow.iter().filter(|it| overlap(it.span, shown).duration_ns() > 0);
    let requests =
        requests.map(|it| (Some(it.request.route.clone()), vec![(overlap(it.span, shown), None)]));
    let mut requests = lanes(Activity::Request, requests, shown);
    requests.sort_by(|a, b| a.spans[0].start_ms.total_cmp(&b.spans[0].start_ms));
    let holders = lanes(Activity::HoldsWriteLock, holders, shown);
    [holders, lanes(Activity::UsesConnection, users, shown), requests].concat()
}

fn lanes<'a>(
    activity: Activity,
    lanes: impl IntoIterator<Item = (Option<Arc<str>>, Bars<'a>)>,
    shown: Span,
) -> Vec<Lane> {
    let mut lanes: Vec<_> = lanes.into_iter().collect();
    for (_, bars) in &mut lanes {
        bars.sort_by_key(|(span, _)| Reverse(span.duration_ns()));
    }
    lanes.sort_by_key(|(_, bars)| Reverse(bars[0].0.duration_ns()));
    let bar = |(span, turn): (Span, Option<&Turn>)| diagnosis::Span {
        start_ms: ms((span.start_ns - shown.start_ns) as f64),
        end_ms: ms((span.end_ns - shown.start_ns) as f64),
        sql: turn.and_then(Turn::main).map(|main| excerpt(&main.sql, MAX_SQL_CHARS)),
    };
    let lanes = lanes.into_iter().take(MAX_LANES_OF_A_KIND).map(|(route, bars)| Lane {
        activity,
        route: route.as_deref().map(str::to_owned),
        spans: bars.into_iter().take(MAX_SPANS_IN_A_LANE).map(bar).collect(),
    });
    lanes.collect()
}
