//! Whether a run meets its target, and whether its sync keeps up.

use super::warnings::Warning;
use super::{format, metric};
use crate::record::{Record, Row};

/// Below this write completion, sync is falling behind.
const MIN_WRITE_COMPLETION: f64 = 0.9;
/// Without `--slo-lag`, sync keeps up while its lag is within this many of its periods.
const LAG_LIMIT_PERIODS: f64 = 3.0;
/// Writers that never pause have a period near zero, which any scheduling delay would exceed.
const MIN_LAG_LIMIT_SECS: f64 = 1.0;

/// What `--slo-p99` and `--slo-lag` ask for. The lag limit is in each row, since it can follow a
/// swept setting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Target {
    pub p99_ms: Option<f64>,
    /// `--slo-lag off`.
    pub is_lag_ignored: bool,
}

impl Target {
    /// `None` if the record has neither target.
    pub fn of(record: &Record) -> Option<Self> {
        let has_lag_limit = !record.is_lag_ignored
            && record.runs.iter().any(|run| run.figures.sync_lag_limit_secs.is_some());
        (record.slo_p99_ms.is_some() || has_lag_limit)
            .then_some(Self { p99_ms: record.slo_p99_ms, is_lag_ignored: record.is_lag_ignored })
    }
}

/// Why the run misses the target, such as "p99 of 91.0 ms". Empty is a pass.
pub fn target_misses(row: &Row, target: Target) -> Vec<String> {
    if row.has_failed() {
        return vec!["the run failed".to_owned()];
    }
    let p99 = target.p99_ms.and_then(|limit_ms| {
        read_fault(row).or_else(|| match (metric::P99.of)(row) {
            None => Some("p99 not measured".to_owned()),
            Some(ms) if ms > limit_ms => Some(format!("p99 of {} ms", format::above(ms, limit_ms))),
            Some(_) => None,
        })
    });
    let sync = match sync_fault(row) {
        _ if target.is_lag_ignored => None,
        // A target of lag alone would otherwise pass with nothing checked.
        None if target.p99_ms.is_none() && row.sync_lag_secs_max.is_none() => {
            Some("sync lag not measured".to_owned())
        }
        fault => fault,
    };
    p99.into_iter().chain(sync).chain(shard_fault(row)).collect()
}

/// Why the server may not have had the whole load.
fn shard_fault(row: &Row) -> Option<String> {
    let faults = [
        (Warning::ShardMissing, "a shard is missing"),
        (Warning::ShardLate, "the shards started apart"),
    ];
    faults.iter().find(|(warning, _)| warning.is_in(row)).map(|(_, fault)| (*fault).to_owned())
}

/// Why the run's p99 does not stand for all its requests, if it does not.
pub fn read_fault(row: &Row) -> Option<String> {
    // In closed loop a starved connection sends few requests, which a p99 would not notice.
    let is_starved = row.rate_per_sec.is_none() && row.requests_unanswered > Some(0);
    (is_starved || (metric::P99.of)(row) == Some(f64::INFINITY)).then(|| {
        let share = (metric::ANSWERED.of)(row).map_or("under 99%".to_owned(), format::percent);
        format!("{share} of requests answered")
    })
}

/// How sync fell behind. `None` if it kept up or was not measured.
pub fn sync_fault(row: &Row) -> Option<String> {
    if (metric::CATCH_UP.of)(row) == Some(0.0) {
        return Some("no block of the backlog written".to_owned());
    }
    if let Some((lag_secs, limit_secs)) = row.sync_lag_secs_max.zip(lag_limit_secs(row)) {
        return (lag_secs > limit_secs).then(|| {
            let lag = format::above(lag_secs, limit_secs);
            format!("sync lag of {lag} s, over {} s", format::setting(limit_secs))
        });
    }
    // Records from before lag was measured. One round may fall just outside the window.
    let ratio = row.write_completion_ratio?;
    let rounds = row.write_ops_completed.unwrap_or(0).max(1) as f64;
    (ratio * (rounds + 1.0) / rounds < MIN_WRITE_COMPLETION)
        .then(|| format!("{} of writes completed", format::percent(100.0 * ratio)))
}

/// The run's `--slo-lag`, or else three sync periods and at least a second.
pub fn lag_limit_secs(row: &Row) -> Option<f64> {
    row.sync_lag_limit_secs.or_else(|| {
        let period_ms = row.sync_interval_ms? + row.write_delay_ms?;
        Some((LAG_LIMIT_PERIODS * period_ms / 1e3).max(MIN_LAG_LIMIT_SECS))
    })
}

pub fn is_sync_measured(row: &Row) -> bool {
    row.sync_lag_secs_max.or(row.write_completion_ratio).or(row.sync_blocks_per_sec).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Ms, Run};

    const P99_50: Target = Target { p99_ms: Some(50.0), is_lag_ignored: false };

    fn row(p99_ms: f64, lag_secs: Option<f64>, writes: f64) -> Row {
        Row {
            p99_read_latency_ms: Some(Ms(p99_ms)),
            sync_lag_secs_max: lag_secs,
            write_completion_ratio: Some(writes),
            write_ops_completed: Some(100),
            sync_interval_ms: Some(1000.0),
            write_delay_ms: Some(100.0),
            ..Row::default()
        }
    }

    #[test]
    fn each_miss_has_its_reason() {
        let misses = |row: Row| target_misses(&row, P99_50).join("; ");
        assert_eq!(misses(row(50.0, Some(3.3), 1.0)), "");
        assert_eq!(misses(row(50.01, Some(1.0), 1.0)), "p99 of 50.01 ms");
        assert_eq!(
            misses(row(91.0, Some(12.0), 1.0)),
            "p99 of 91.0 ms; sync lag of 12.0 s, over 3.3 s"
        );
        assert_eq!(misses(row(f64::INFINITY, None, 1.0)), "under 99% of requests answered");
        assert_eq!(misses(Row::default()), "p99 not measured");
        assert_eq!(misses(Row { error: "paused".into(), ..row(1.0, None, 1.0) }), "the run failed");
    }

    #[test]
    fn lag_replaces_write_completion_where_it_was_measured() {
        assert_eq!(sync_fault(&row(1.0, Some(2.0), 0.5)), None);
        assert_eq!(sync_fault(&row(1.0, None, 0.05)).unwrap(), "5% of writes completed");
        let strict = Row { sync_lag_limit_secs: Some(1.5), ..row(1.0, Some(2.0), 1.0) };
        assert_eq!(sync_fault(&strict).unwrap(), "sync lag of 2.00 s, over 1.5 s");
        let stalled = Row {
            write_completion_ratio: None,
            sync_blocks_per_sec: Some(0.0),
            sync_lag_blocks_max: Some(9000),
            ..row(1.0, Some(0.0), 0.0)
        };
        assert_eq!(target_misses(&stalled, P99_50), ["no block of the backlog written"]);
    }

    #[test]
    fn lag_can_be_the_whole_target_or_no_part_of_it() {
        let late = Row { sync_lag_limit_secs: Some(5.0), ..row(900.0, Some(6.0), 1.0) };
        let runs = vec![Run { figures: late.clone(), ..Run::default() }];
        let lag_only = Target::of(&Record { runs, ..Record::default() }).unwrap();
        assert_eq!(target_misses(&late, lag_only), ["sync lag of 6.00 s, over 5 s"]);
        assert_eq!(target_misses(&row(1.0, None, 1.0), lag_only), ["sync lag not measured"]);
        let ignored = Target { is_lag_ignored: true, ..P99_50 };
        assert!(target_misses(&row(1.0, Some(60.0), 0.0), ignored).is_empty());
        assert_eq!(Target::of(&Record::default()), None);
    }
}
