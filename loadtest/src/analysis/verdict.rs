//! The conclusion, in plain words.

use super::metric::{self, Metric};
use super::{Comparison, Spread, StrategyRuns, format, keeps_sync, meets_p99};
use crate::record::Row;

/// Without repeats there is no range, and the same run can vary by this factor.
pub const SINGLE_RUN_NOISE: f64 = 2.0;

pub fn sentences(comparisons: &[Comparison<'_>], slo_p99_ms: Option<f64>) -> Vec<String> {
    let sentence = |comparison: &Comparison<'_>| {
        let prefix = if comparison.label.is_empty() {
            String::new()
        } else {
            format!("{}: ", comparison.label)
        };
        let target = slo_p99_ms.map(|target_ms| against_target(&comparison.strategies, target_ms));
        let parts: Vec<_> = target.into_iter().chain(judge(&comparison.strategies)).collect();
        prefix + &parts.join(" ")
    };
    comparisons.iter().map(sentence).collect()
}

fn names<'a>(strategies: impl IntoIterator<Item = &'a StrategyRuns<'a>>) -> String {
    list(&strategies.into_iter().map(|strategy| strategy.name).collect::<Vec<_>>())
}

fn list(names: &[&str]) -> String {
    match names {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// Every repeat must meet it.
fn against_target(strategies: &[StrategyRuns<'_>], target_ms: f64) -> String {
    let (pass, fail): (Vec<_>, Vec<_>) = strategies
        .iter()
        .partition(|strategy| strategy.rows.iter().all(|row| meets_p99(row, target_ms)));
    let sides = [("PASS", pass), ("FAIL", fail)].into_iter().filter(|(_, side)| !side.is_empty());
    let sides: Vec<_> = sides.map(|(word, side)| format!("{word} for {}", names(side))).collect();
    format!("A p99 of {target_ms} ms: {}.", sides.join("; "))
}

/// Why a strategy cannot win, if it cannot: fast answers are worthless beside lost ones.
fn disqualification(strategy: &StrategyRuns<'_>) -> Option<String> {
    let (name, rows) = (strategy.name, &strategy.rows);
    if rows.iter().any(|row| row.has_failed()) {
        return Some(format!("{name} has a run that failed."));
    }
    let worst = |metric: Metric| metric.spread(rows).map(|spread| (metric.format)(spread.low));
    // In closed loop a starved connection sends few requests, which a p99 would not notice.
    let is_starved = |row: &&Row| row.rate_per_sec.is_none() && row.requests_unanswered > Some(0);
    let misses = metric::P99.spread(rows).is_some_and(|p99| p99.high.is_infinite())
        || rows.iter().any(is_starved);
    let writes = worst(metric::WRITE_COMPLETION).unwrap_or_else(|| "none".to_owned());
    let faults = [
        worst(metric::ANSWERED)
            .filter(|_| misses)
            .map(|share| format!("answered {share} of its requests")),
        (!rows.iter().all(|row| keeps_sync(row)))
            .then(|| format!("completed {writes} of its writes")),
    ];
    let faults: Vec<_> = faults.into_iter().flatten().collect();
    let when = if rows.len() > 1 { "at worst " } else { "" };
    (!faults.is_empty())
        .then(|| format!("{name} does not keep up: {when}it {}.", faults.join(" and ")))
}

fn judge(strategies: &[StrategyRuns<'_>]) -> Vec<String> {
    // At a fixed rate all that keep up have the same throughput; flat out, it is what differs.
    let is_open_loop =
        strategies.iter().flat_map(|strategy| &strategy.rows).any(|row| row.rate_per_sec.is_some());
    let metric = if is_open_loop { metric::P99 } else { metric::THROUGHPUT };
    let rank = |metric: &Metric| {
        let sound = strategies.iter().filter(|strategy| disqualification(strategy).is_none());
        let figures =
            sound.filter_map(|strategy| Some((strategy.name, metric.spread(&strategy.rows)?)));
        ranking(figures.collect(), metric)
    };
    // Fast reads can be bought with slow sync.
    let sync = rank(&metric::CATCH_UP).map(|sentence| format!("In sync speed, {sentence}"));
    rank(&metric)
        .into_iter()
        .chain(sync)
        .chain(strategies.iter().filter_map(disqualification))
        .collect()
}

/// Names the best. Where ranges overlap, it is a tie.
pub fn ranking<R>(mut figures: Vec<(&str, Spread)>, metric: &Metric<R>) -> Option<String> {
    let sign = if metric.higher_is_better { -1.0 } else { 1.0 };
    figures.sort_by(|a, b| (sign * a.1.median).total_cmp(&(sign * b.1.median)));
    let (first, best) = *figures.first()?;
    let ratio = |other: &Spread| (other.median / best.median).powf(sign);
    let has_ranges = figures.iter().all(|(_, spread)| spread.repeats > 1);
    let (tied, behind): (Vec<_>, Vec<_>) = figures.iter().partition(|(_, other)| {
        other.overlaps(&best) || (!has_ranges && ratio(other) < SINGLE_RUN_NOISE)
    });
    let tied_names = list(&tied.iter().map(|&&(name, _)| name).collect::<Vec<_>>());
    let values: Vec<_> = tied.iter().map(|(_, spread)| metric.with_unit(spread.median)).collect();
    let (name, values) = (metric.name, values.join(", "));
    let mut sentence = match tied.len() {
        1 if behind.is_empty() => format!("{first} keeps up ({name}: {values})."),
        1 => format!("{first} is best ({name}: {values})."),
        _ if has_ranges => {
            format!("{tied_names} tie, since their ranges overlap ({name}: {values}).")
        }
        _ => format!("{tied_names} are too close to rank without --repeats ({name}: {values})."),
    };
    if let Some((next, spread)) = behind.first() {
        let value = metric.with_unit(spread.median);
        let factor = Some(ratio(spread)).filter(|ratio| ratio.is_finite());
        let factor =
            factor.map(|ratio| format!(", {}x worse", format::number(ratio))).unwrap_or_default();
        sentence += &format!(" Next is {next} ({value}{factor}).");
    }
    Some(sentence)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::comparisons;
    use crate::record::{Ms, Run};

    fn verdict(runs: &[(&str, f64, f64)], target_ms: Option<f64>) -> String {
        let run = |&(name, p99_ms, writes): &(&str, f64, f64)| Run {
            figures: Row {
                approach: name.to_owned(),
                rate_per_sec: Some(100),
                requests_scheduled: Some(1000),
                read_requests_completed: Some(if p99_ms.is_finite() { 1000 } else { 130 }),
                p99_read_latency_ms: Some(Ms(p99_ms)),
                write_ops_completed: Some(100),
                write_completion_ratio: Some(writes),
                ..Row::default()
            },
            ..Run::default()
        };
        sentences(&comparisons(&runs.iter().map(run).collect::<Vec<_>>(), &[]), target_ms).concat()
    }

    #[test]
    fn overlapping_ranges_tie_and_separate_ones_do_not() {
        let with = |b_low| {
            verdict(&[("a", 1.0, 1.0), ("a", 1.2, 1.0), ("b", b_low, 1.0), ("b", 1.8, 1.0)], None)
        };
        assert_eq!(with(1.1), "a and b tie, since their ranges overlap (p99: 1.20 ms, 1.80 ms).");
        assert_eq!(with(1.3), "a is best (p99: 1.20 ms). Next is b (1.80 ms, 1.50x worse).");
    }

    #[test]
    fn neither_a_stalled_backlog_nor_starved_connections_can_win() {
        let run = |(name, per_sec, blocks_per_sec, unanswered): (&str, f64, f64, u64)| Run {
            figures: Row {
                approach: name.to_owned(),
                read_throughput_per_sec: Some(per_sec),
                requests_scheduled: Some(1000),
                read_requests_completed: Some(1000 - unanswered),
                requests_unanswered: Some(unanswered),
                sync_blocks_per_sec: Some(blocks_per_sec),
                sync_lag_blocks_max: Some(9000),
                ..Row::default()
            },
            ..Run::default()
        };
        let runs = [
            ("a", 900.0, 0.0, 0),
            ("b", 900.0, 900.0, 1),
            ("c", 300.0, 100.0, 0),
            ("d", 100.0, 400.0, 0),
        ];
        assert_eq!(
            sentences(&comparisons(&runs.map(run), &[]), None).concat(),
            "c is best (requests/s: 300). Next is d (100, 3.00x worse). \
             In sync speed, d is best (synced blocks/s: 400). Next is c (100, 4.00x worse). \
             a does not keep up: it completed none of its writes. \
             b does not keep up: it answered 99.9% of its requests."
        );
    }

    #[test]
    fn single_runs_must_differ_by_more_than_noise() {
        assert_eq!(
            verdict(&[("c", 90.0, 1.0), ("b", 1.5, 1.0), ("a", 1.0, 1.0)], None),
            "a and b are too close to rank without --repeats (p99: 1.00 ms, 1.50 ms). \
             Next is c (90.0 ms, 90.0x worse)."
        );
    }

    #[test]
    fn fast_reads_do_not_win_while_writes_or_requests_are_lost() {
        let runs =
            [("a", 0.5, 0.05), ("b", 40.0, 1.0), ("b", 60.0, 1.0), ("c", f64::INFINITY, 1.0)];
        assert_eq!(
            verdict(&runs, Some(50.0)),
            "A p99 of 50 ms: PASS for a; FAIL for b and c. b keeps up (p99: 60.0 ms). \
             a does not keep up: it completed 5% of its writes. \
             c does not keep up: it answered 13% of its requests."
        );
    }
}
