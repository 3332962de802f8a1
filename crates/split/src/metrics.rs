//! Reports to the `metrics` crate, with the feature of that name. Without it, these do nothing.
#![cfg_attr(not(feature = "metrics"), allow(unused_variables))]

use std::time::Duration;

use crate::stats::{CallKind, Event};

pub(crate) fn record(kind: CallKind, waited: Duration, ran: Duration) {
    #[cfg(feature = "metrics")]
    {
        // With a literal label the key is a constant, so that no call allocates or hashes one.
        macro_rules! record {
            ($kind:literal) => {{
                metrics::counter!("sqlite_calls_total", "kind" => $kind).increment(1);
                metrics::histogram!("sqlite_wait_seconds", "kind" => $kind).record(waited);
                metrics::histogram!("sqlite_run_seconds", "kind" => $kind).record(ran);
            }};
        }
        match kind {
            CallKind::InlineRead => record!("inline_read"),
            CallKind::ShortRead => record!("short_read"),
            CallKind::LongRead => record!("long_read"),
            CallKind::Write => record!("write"),
            CallKind::Maintenance => record!("maintenance"),
        }
    }
}

pub(crate) fn count(event: Event) {
    #[cfg(feature = "metrics")]
    match event {
        Event::Refusal => metrics::counter!("sqlite_refusals_total"),
        Event::ColdRead => metrics::counter!("sqlite_cold_reads_total"),
        Event::Commit => metrics::counter!("sqlite_commits_total"),
        Event::Checkpoint => metrics::counter!("sqlite_checkpoints_total"),
        Event::FailedCheckpoint => metrics::counter!("sqlite_failed_checkpoints_total"),
        Event::Eviction => metrics::counter!("sqlite_evictions_total"),
    }
    .increment(1);
}
