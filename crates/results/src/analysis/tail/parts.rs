//! The parts into which a server divided the time of a run's slowest requests.
//!
//! The mock's parts are its causes, and they add up. Another server's `Server-Timing` names mean
//! what it likes, and one part may lie inside another, so they are quoted and never added.

use rosetta_protocol::Cause;

use super::UNATTRIBUTED;
use crate::record::Run;

const MAX_PARTS: usize = 8;

/// The time of which each part is a share.
pub fn total_ms(run: &Run) -> f64 {
    let client_ms = run.tail.as_ref().and_then(|tail| tail.client_ms);
    in_server_ms(run).max(client_ms.unwrap_or(0.0))
}

/// The least time that the requests are known to have spent in the server.
pub fn in_server_ms(run: &Run) -> f64 {
    if is_foreign(run) {
        return named_parts(run).first().map_or(0.0, |(_, ms)| *ms);
    }
    run.tail.iter().flat_map(|tail| tail.parts_ms.values()).sum()
}

/// Each part under the name that a report gives it, the largest first.
pub fn named_parts(run: &Run) -> Vec<(String, f64)> {
    let Some(tail) = &run.tail else { return Vec::new() };
    let shown = |(name, &ms): (&String, &f64)| {
        if is_foreign(run) {
            return Some((format!("\"{name}\""), ms.min(tail.client_ms.unwrap_or(ms))));
        }
        (name.parse() != Ok(Cause::Other) && name != UNATTRIBUTED).then(|| (name.clone(), ms))
    };
    let mut parts: Vec<_> =
        tail.parts_ms.iter().filter_map(shown).filter(|it| it.1 > 0.0).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts.truncate(MAX_PARTS);
    parts
}

/// The parts that are known not to overlap, and then all that the client measured beyond them.
pub fn bar_parts(run: &Run) -> Vec<(String, f64)> {
    let mut parts = named_parts(run);
    if is_foreign(run) {
        parts.truncate(1);
    }
    let rest_ms = total_ms(run) - parts.iter().map(|(_, ms)| ms).sum::<f64>();
    parts.push((UNATTRIBUTED.to_owned(), rest_ms.max(0.0)));
    parts
}

/// Whether the server is not ours, so that its parts are not our causes, whatever their names.
pub fn is_foreign(run: &Run) -> bool {
    run.is_service || run.row.conditions.is_external()
}
