//! What the trials of a capacity search show, in no more digits than they can support.

use super::slo::{is_sync_measured, misses};
use super::{Outcome, Slo, Spread, Standing, format, metric};
use crate::record::{Capacity, Run};

/// One strategy's finished search.
pub struct Search<'a> {
    pub name: String,
    pub capacity: &'a Capacity,
    pub trials: Vec<&'a Run>,
}

/// Rounds a rate to two digits, since a search resolves only 15%. A pass is rounded down, and a
/// failure up.
fn rate_text(rate: u32, round: fn(f64) -> f64) -> String {
    let step = f64::from(10_u32.pow(rate.max(10).ilog10() - 1));
    format::count(round(f64::from(rate) / step) * step)
}

impl Search<'_> {
    /// The rates of the trials that passed, or of the trials that failed.
    fn rates(&self, slo: Slo, passed: bool) -> impl Iterator<Item = u32> {
        let chosen = self.trials.iter().filter(move |run| misses(run, slo).is_empty() == passed);
        chosen.filter_map(|run| run.row.conditions.rate_per_sec)
    }

    /// Whether the search or the generator ended first, so that the server's limit is not known.
    fn is_lower_bound(&self) -> bool {
        let Capacity { passed_per_sec, failed_per_sec, generator_limited, .. } = *self.capacity;
        passed_per_sec.is_some() && (generator_limited || failed_per_sec.is_none())
    }

    pub fn sentence(&self, slo: Slo) -> String {
        let name = &self.name;
        let capacity = self.capacity;
        let sync = match is_sync_measured(&capacity.row) {
            _ if self.trials.iter().any(|run| run.is_service) => "",
            _ if slo.is_lag_ignored => " (sync ignored)",
            true => " with sync keeping up",
            false => " (sync not measured)",
        };
        let goal = format!("a p99 of {} ms{sync}", slo.p99_ms.unwrap_or_default());
        let is_failing = |run: &&&Run| run.row.conditions.rate_per_sec == capacity.failed_per_sec;
        let standing = self.trials.iter().rfind(is_failing).map(|run| Standing::of(&[run], slo));
        let is_in_doubt = standing.as_ref().is_some_and(|it| it.outcome == Outcome::Inconclusive);
        let why = standing.map(|standing| standing.reasons).unwrap_or_default();
        let failed = rate_text(capacity.failed_per_sec.unwrap_or_default(), f64::ceil);
        let Some(passed) = capacity.passed_per_sec.map(|rate| rate_text(rate, f64::floor)) else {
            if is_in_doubt {
                return format!("INCONCLUSIVE for {name}, at {failed} requests/s ({why}).");
            }
            return format!("{name} does not hold {goal}, even at {failed} requests/s ({why}).");
        };
        let at_least = format!("{name} holds {goal} at least up to {passed} requests/s");
        let Some(failed_per_sec) = capacity.failed_per_sec else {
            return format!("{at_least}, the most that was tried.");
        };
        if capacity.generator_limited {
            return format!(
                "{at_least}. At {failed} the generator was at its limit ({why}), so the server \
                 alone may do more."
            );
        }
        if is_in_doubt {
            return format!("{at_least}. The run at {failed} was disturbed ({why}).");
        }
        let failure =
            format!("{name} holds {goal} at {passed} requests/s, and failed at {failed} ({why}).");
        let highest_pass = self.rates(slo, true).max();
        let Some(lucky) = highest_pass.filter(|&rate| rate >= failed_per_sec) else {
            return failure;
        };
        let above = self.rates(slo, false).filter(|&rate| rate > lucky).min();
        let above = above.map(|rate| format!("under {}", rate_text(rate, f64::ceil)));
        let above = above.as_deref().unwrap_or("beyond that");
        let lucky = rate_text(lucky, f64::floor);
        format!(
            "{failure} It also passed at {lucky} once, so its limit varies from {passed} to {above}."
        )
    }

    /// The server's CPU time for a request in the passing trials at `rate`.
    fn cpu_us_at(&self, rate: u32, slo: Slo) -> Option<Spread> {
        let at_rate =
            self.trials.iter().filter(|run| run.row.conditions.rate_per_sec == Some(rate));
        let passing = at_rate.filter(|run| misses(run, slo).is_empty());
        Spread::of(passing.filter_map(|run| run.row.figures.cpu_us_per_request), false)
    }
}

/// Ranks the strategies that outran the generator. Fixed costs weigh less as the rate rises, so all
/// are taken at one rate: the highest that each of them passed.
pub fn by_cpu(searches: &[Search<'_>], slo: Slo) -> Option<String> {
    let fast: Vec<_> = searches.iter().filter(|search| search.is_lower_bound()).collect();
    let costs_at = |rate| {
        let costs = fast.iter().map(|one| Some((one.name.as_str(), one.cpu_us_at(rate, slo)?)));
        Some((rate, costs.collect::<Option<Vec<_>>>()?))
    };
    let common = fast.get(1)?.rates(slo, true).filter_map(costs_at);
    let (rate, mut costs) = common.max_by_key(|(rate, _)| *rate)?;
    costs.sort_by(|a, b| a.1.median.total_cmp(&b.1.median));
    let costs = costs.iter().map(|(name, cost)| format!("{name} {}", cost.in_line(format::number)));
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
    use crate::record::Row;

    const TARGET: Slo = Slo { p99_ms: Some(50.0), is_lag_ignored: false };

    /// From `(rate, p99, CPU per request)`.
    fn rows(trials: &[(u32, f64, f64)]) -> Vec<Run> {
        let run = |&(rate, p99_ms, cpu_us): &(u32, f64, f64)| {
            Run::of(serde_json::json!({
                "rate_per_sec": rate, "p99_read_latency_ms": p99_ms, "cpu_us_per_request": cpu_us,
            }))
        };
        trials.iter().map(run).collect()
    }

    fn capacity(passed: u32, failed: u32, generator_limited: bool) -> Capacity {
        let passed_per_sec = Some(passed);
        let failed_per_sec = Some(failed);
        Capacity { row: Row::default(), passed_per_sec, failed_per_sec, generator_limited }
    }

    fn search<'a>(name: &str, capacity: &'a Capacity, rows: &'a [Run]) -> Search<'a> {
        Search { name: name.to_owned(), capacity, trials: rows.iter().collect() }
    }

    #[test]
    fn a_service_has_no_sync_to_speak_of() {
        let trials = [Run { is_service: true, ..rows(&[(100, 9.0, 1.0)]).remove(0) }];
        let text = search("app", &capacity(100, 200, false), &trials).sentence(TARGET);
        assert!(text.starts_with("app holds a p99 of 50 ms at 100 requests/s"), "{text}");
    }

    #[test]
    fn a_pass_above_a_failure_widens_the_range() {
        let trials =
            [(4000, 99.0), (3363, 9.0), (3363, 70.0), (2828, 60.0), (2593, 9.0), (2593, 9.0)];
        let rows = rows(&trials.map(|(rate, p99_ms)| (rate, p99_ms, 1.0)));
        assert_eq!(
            search("a", &capacity(2593, 2828, false), &rows).sentence(TARGET),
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
        let searches = [search("a", &capacities[0], &a), search("b", &capacities[1], &b)];
        assert!(searches[0].sentence(TARGET).contains("at least up to 12,000 requests/s"));
        let ranking = by_cpu(&searches, TARGET).unwrap();
        assert!(ranking.contains("at 8,000 requests/s") && ranking.ends_with("b 50.0, a 80.0."));
        assert_eq!(by_cpu(&searches[..1], TARGET), None);
    }
}
