//! What the trials of a capacity search show, in no more digits than they can support.

use super::{Target, format, metric, target_misses};
use crate::record::{Capacity, Row};

/// One strategy's finished search.
pub struct Finding<'a> {
    pub name: String,
    pub capacity: &'a Capacity,
    pub trials: Vec<&'a Row>,
}

/// Older searches tried rates such as 2,593, though they resolve only 15%.
fn rate_text(rate: u32, round: fn(f64) -> f64) -> String {
    let step = f64::from(10_u32.pow(rate.max(10).ilog10() - 1));
    format::count(round(f64::from(rate) / step) * step)
}

fn passed_text(rate: u32) -> String {
    rate_text(rate, f64::floor)
}

fn failed_text(rate: u32) -> String {
    rate_text(rate, f64::ceil)
}

impl Finding<'_> {
    fn rates(&self, target: Target, passed: bool) -> impl Iterator<Item = u32> {
        let trials = self.trials.iter();
        let chosen = trials.filter(move |row| target_misses(row, target).is_empty() == passed);
        chosen.filter_map(|row| row.rate_per_sec)
    }

    /// The generator gave out first, so the server's own limit is not known.
    fn is_lower_bound(&self) -> bool {
        let Capacity { passed_per_sec, failed_per_sec, generator_limited, .. } = *self.capacity;
        passed_per_sec.is_some() && (generator_limited || failed_per_sec.is_none())
    }

    pub fn sentence(&self, target: Target) -> String {
        let (name, capacity) = (&self.name, self.capacity);
        let sync = match super::target::is_sync_measured(&capacity.figures) {
            _ if target.is_lag_ignored => "(sync ignored)",
            true => "with sync keeping up",
            false => "(sync not measured)",
        };
        let goal = format!("a p99 of {} ms {sync}", target.p99_ms.unwrap_or_default());
        let failing = self.trials.iter().rfind(|row| row.rate_per_sec == capacity.failed_per_sec);
        let why = failing.map(|row| target_misses(row, target).join("; ")).unwrap_or_default();
        let Some(passed) = capacity.passed_per_sec else {
            let failed = failed_text(capacity.failed_per_sec.unwrap_or_default());
            return format!("{name} does not hold {goal}, even at {failed} requests/s ({why}).");
        };
        let holds = format!("{name} holds {goal} at");
        let (highest_pass, passed) = (self.rates(target, true).max(), passed_text(passed));
        let Some(failed) = capacity.failed_per_sec else {
            return format!("{holds} least up to {passed} requests/s, the most that was tried.");
        };
        if capacity.generator_limited {
            return format!(
                "{holds} least up to {passed} requests/s. At {} the generator was at its limit \
                 ({why}), so the server alone may do more.",
                failed_text(failed)
            );
        }
        let failure =
            format!("{holds} {passed} requests/s, and failed at {} ({why}).", failed_text(failed));
        let Some(lucky) = highest_pass.filter(|&rate| rate >= failed) else { return failure };
        let above = self.rates(target, false).filter(|&rate| rate > lucky).min();
        format!(
            "{failure} It also passed at {} once, so its limit varies from {passed} to {}.",
            passed_text(lucky),
            above.map_or("beyond that".to_owned(), |rate| format!("under {}", failed_text(rate)))
        )
    }

    /// The server's CPU time for a request in the passing trials at `rate`.
    fn cpu_us_at(&self, rate: u32, target: Target) -> Option<super::Spread> {
        let at_rate = self.trials.iter().filter(|row| row.rate_per_sec == Some(rate));
        let passing = at_rate.filter(|row| target_misses(row, target).is_empty());
        super::Spread::of(passing.filter_map(|row| row.cpu_us_per_request), false)
    }
}

/// Ranks the strategies that outran the generator. Fixed costs weigh less as the rate rises, so all
/// are taken at one rate: the highest that each of them passed.
pub fn by_cpu(findings: &[Finding<'_>], target: Target) -> Option<String> {
    let fast: Vec<_> = findings.iter().filter(|finding| finding.is_lower_bound()).collect();
    let costs_at = |rate| {
        let costs = fast.iter().map(|one| Some((one.name.as_str(), one.cpu_us_at(rate, target)?)));
        Some((rate, costs.collect::<Option<Vec<_>>>()?))
    };
    let common = fast.get(1)?.rates(target, true).filter_map(costs_at);
    let (rate, mut costs) = common.max_by_key(|(rate, _)| *rate)?;
    costs.sort_by(|a, b| a.1.median.total_cmp(&b.1.median));
    let costs = costs.iter().map(|(name, cost)| match cost.text(format::number).split_once('\n') {
        Some((median, range)) => format!("{name} {median} ({range})"),
        None => format!("{name} {}", format::number(cost.median)),
    });
    Some(format!(
        "The generator cannot tell the fastest apart. By server CPU per request at {} requests/s, \
         in {}, least first: {}.",
        format::count(rate.into()),
        metric::CPU_PER_REQUEST.unit,
        costs.collect::<Vec<_>>().join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Ms;

    const TARGET: Target = Target { p99_ms: Some(50.0), is_lag_ignored: false };

    /// From `(rate, p99, CPU per request)`.
    fn rows(trials: &[(u32, f64, f64)]) -> Vec<Row> {
        let row = |&(rate, p99_ms, cpu_us): &(u32, f64, f64)| Row {
            rate_per_sec: Some(rate),
            p99_read_latency_ms: Some(Ms(p99_ms)),
            cpu_us_per_request: Some(cpu_us),
            ..Row::default()
        };
        trials.iter().map(row).collect()
    }

    fn capacity(passed: u32, failed: u32, generator_limited: bool) -> Capacity {
        let (passed_per_sec, failed_per_sec) = (Some(passed), Some(failed));
        Capacity { figures: Row::default(), passed_per_sec, failed_per_sec, generator_limited }
    }

    fn finding<'a>(name: &str, capacity: &'a Capacity, rows: &'a [Row]) -> Finding<'a> {
        Finding { name: name.to_owned(), capacity, trials: rows.iter().collect() }
    }

    #[test]
    fn a_pass_above_a_failure_widens_the_range() {
        let trials =
            [(4000, 99.0), (3363, 9.0), (3363, 70.0), (2828, 60.0), (2593, 9.0), (2593, 9.0)];
        let rows = rows(&trials.map(|(rate, p99_ms)| (rate, p99_ms, 1.0)));
        assert_eq!(
            finding("a", &capacity(2593, 2828, false), &rows).sentence(TARGET),
            "a holds a p99 of 50 ms (sync not measured) at 2,500 requests/s, and failed at 2,900 \
             (p99 of 60.0 ms). It also passed at 3,300 once, so its limit varies from 2,500 to \
             under 4,000."
        );
    }

    #[test]
    fn those_that_outrun_the_generator_are_ranked_by_cpu_at_one_rate() {
        let a =
            rows(&[(4000, 1.0, 90.0), (8000, 1.0, 80.0), (12_000, 1.0, 20.0), (13_000, 99.0, 1.0)]);
        let b =
            rows(&[(4000, 1.0, 60.0), (8000, 1.0, 50.0), (11_000, 1.0, 45.0), (12_000, 99.0, 1.0)]);
        let capacities = [capacity(12_000, 13_000, true), capacity(11_000, 12_000, true)];
        let findings = [finding("a", &capacities[0], &a), finding("b", &capacities[1], &b)];
        assert!(findings[0].sentence(TARGET).contains("at least up to 12,000 requests/s"));
        let ranking = by_cpu(&findings, TARGET).unwrap();
        assert!(ranking.contains("at 8,000 requests/s") && ranking.ends_with("b 50.0, a 80.0."));
        assert_eq!(by_cpu(&findings[..1], TARGET), None);
    }
}
