//! What the sync tasks did in a window, from the server's account at its two ends. Pure.

use rosetta_protocol::telemetry::Stats;

use crate::record::{Figures, Latencies, Ms, P99};

pub fn fill_sync(figures: &mut Figures, before: &Stats, after: &Stats) {
    let earlier = &before.sync;
    let later = &after.sync;
    if after.settings.offline {
        return;
    }
    let window_secs = after.uptime_secs - before.uptime_secs;
    let finished_us = Latencies::between(&earlier.write_us, &later.write_us);
    let finished = Latencies::new(finished_us.clone(), 0);
    figures.write_ops_completed = Some(finished.count());
    figures.write_throughput_per_sec = Some(finished.count() as f64 / window_secs);
    figures.avg_write_latency_ms = finished.mean_ms();
    // An unfinished write takes at least as long as it has waited, so it can only raise the p99.
    let unfinished_us = after.unfinished_write_us.iter().map(|&us| (us, 1));
    let all = Latencies::new(finished_us.into_iter().chain(unfinished_us).collect(), 0);
    let p99s = [finished, all].into_iter().filter_map(|writes| writes.percentile(P99));
    figures.p99_write_latency_ms = p99s.map(|ms| ms.0).reduce(f64::max).map(Ms);
    let blocks = later.blocks_written.saturating_sub(earlier.blocks_written);
    figures.sync_blocks_per_sec = Some(blocks as f64 / window_secs);
    let with_backlog = before.tokens.iter().filter(|token| token.period_secs.is_none());
    figures.tokens_catching_up =
        Some(if is_catching_up(before) { with_backlog.count() as u32 } else { 0 });
    fill_completion(figures, before, after, window_secs);
}

fn is_catching_up(stats: &Stats) -> bool {
    let settings = &stats.settings;
    let sync = &stats.sync;
    settings.backlog >= settings.batch_size && sync.lag_blocks_max >= settings.batch_size
}

fn fill_completion(figures: &mut Figures, before: &Stats, after: &Stats, window_secs: f64) {
    let mut finished = 0.0;
    let mut due = 0.0;
    let mut ratios = Vec::new();
    let rounds = before.sync.rounds.iter().zip(&after.sync.rounds);
    for (token, ((earlier, later), period_secs)) in rounds.zip(periods_secs(before)).enumerate() {
        let Some(period_secs) = period_secs else { continue };
        let its_rounds = later.saturating_sub(*earlier) as f64;
        let its_due = window_secs / period_secs;
        finished += its_rounds;
        due += its_due;
        // One token's count depends on where the window's ends fall, so the rounds that are under
        // way there count in part.
        let under_way = |stats: &Stats| {
            Some((stats.tokens.get(token)?.since_round_secs / period_secs).min(1.0))
        };
        if let Some((start, end)) =
            under_way(before).zip(under_way(after)).filter(|_| its_due >= 1.0)
        {
            ratios.push((its_rounds + end - start) / its_due);
        }
    }
    figures.write_completion_ratio = (due > 0.0).then(|| finished / due);
    figures.worst_write_completion_ratio = ratios.into_iter().reduce(f64::min);
}

/// Returns each token's period. A round that works off a backlog has none: blocks a second is its
/// figure.
fn periods_secs(stats: &Stats) -> Vec<Option<f64>> {
    if stats.tokens.iter().any(|token| token.period_secs.is_some()) {
        return stats.tokens.iter().map(|token| token.period_secs).collect();
    }
    let settings = &stats.settings;
    let sync = &stats.sync;
    let has_rounds = !is_catching_up(stats) && settings.block_rate_per_sec > 0.0;
    vec![has_rounds.then_some(settings.sync_period_ms / 1e3); sync.rounds.len()]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each token as its finished rounds and the seconds since the last.
    fn stats(uptime_secs: f64, tokens: &[(u64, f64)]) -> Stats {
        let mut stats = Stats { uptime_secs, ..Stats::default() };
        stats.sync.rounds = tokens.iter().map(|(rounds, _)| *rounds).collect();
        (stats.settings.sync_period_ms, stats.settings.block_rate_per_sec) = (1100.0, 10.0);
        stats.settings.batch_size = 2000;
        let token =
            |(_, since): &(u64, f64)| json!({ "period_secs": 1.1, "since_round_secs": since });
        stats.tokens = serde_json::from_value(tokens.iter().map(token).collect()).unwrap();
        stats
    }

    fn between(before: &Stats, after: &Stats) -> Figures {
        let mut figures = Figures::default();
        fill_sync(&mut figures, before, after);
        figures
    }

    fn percent(ratio: Option<f64>) -> Option<f64> {
        ratio.map(|ratio| (100.0 * ratio).round())
    }

    #[test]
    fn write_completion_counts_the_window_only() {
        let before = stats(2.0, &[(2, 0.5), (1, 3.0)]);
        let figures = between(&before, &stats(13.0, &[(12, 0.5), (3, 4.0)]));
        let ratios = [figures.write_completion_ratio, figures.worst_write_completion_ratio];
        assert_eq!(ratios.map(percent), [Some(60.0), Some(20.0)]);
    }

    #[test]
    fn a_backlog_has_blocks_a_second_and_no_completion() {
        let mut before = stats(2.0, &[(0, 2.0)]);
        before.tokens[0].period_secs = None;
        (before.sync.lag_blocks_max, before.settings.backlog) = (9000, 9000);
        let figures = between(&before, &stats(13.0, &[(0, 13.0)]));
        assert_eq!(
            (figures.write_completion_ratio, figures.sync_blocks_per_sec),
            (None, Some(0.0))
        );
    }

    #[test]
    fn one_token_that_catches_up_shows_its_speed_beside_the_completion_of_the_others() {
        let mut before = stats(2.0, &[(0, 2.0), (1, 0.5)]);
        before.tokens[0].period_secs = None;
        (before.sync.lag_blocks_max, before.settings.backlog) = (9000, 9000);
        let mut after = stats(13.0, &[(0, 13.0), (11, 0.5)]);
        after.sync.blocks_written = 5500;
        let figures = between(&before, &after);
        assert_eq!(percent(figures.write_completion_ratio), Some(100.0));
        assert_eq!(
            (figures.tokens_catching_up, figures.sync_blocks_per_sec),
            (Some(1), Some(500.0))
        );
    }

    #[test]
    fn the_edge_of_a_short_window_is_no_finding() {
        // On schedule, with 2 of 2.7 rounds inside the window.
        let figures = between(&stats(2.0, &[(1, 0.1)]), &stats(5.0, &[(3, 0.9)]));
        assert_eq!(percent(figures.worst_write_completion_ratio), Some(100.0));
    }

    #[test]
    fn a_write_that_never_finishes_raises_the_p99_and_one_just_begun_does_not_lower_it() {
        let before = stats(0.0, &[]);
        let mut after = stats(10.0, &[]);
        after.sync.write_us = vec![(1000, 49), (50_000, 1)];
        after.unfinished_write_us = vec![9_000_000];
        assert_eq!(between(&before, &after).p99_write_latency_ms, Some(Ms(9000.0)));
        after.unfinished_write_us = vec![10; 100];
        assert_eq!(between(&before, &after).p99_write_latency_ms, Some(Ms(50.0)));
    }
}
