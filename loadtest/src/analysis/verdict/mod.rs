//! The conclusion, in plain words.

use super::metric::{self, Metric};
pub use super::ranking::{Ranking, ranking};
use super::target::{is_sync_measured, lag_limit_secs, read_fault, sync_fault};
use super::{Comparison, StrategyRuns, Target, cost, format, group_by, target_misses};
use crate::record::Row;

/// The verdict on one comparison.
#[derive(Default)]
struct Verdict<'a> {
    /// The strategy to pick, or those that neither speed nor cost tells apart.
    picks: Vec<&'a str>,
    /// The picks, and all that tie with them in speed.
    leaders: Vec<&'a str>,
    paragraphs: Vec<String>,
}

/// Paragraphs. The first names the strategy to pick, if there is a choice.
pub fn sentences(comparisons: &[Comparison<'_>], target: Option<Target>) -> Vec<String> {
    let verdicts: Vec<_> = comparisons.iter().map(|case| judge(&case.strategies, target)).collect();
    let mut paragraphs = Vec::new();
    if let [only] = &verdicts[..] {
        paragraphs.clone_from(&only.paragraphs);
    } else {
        if comparisons.iter().any(|case| case.strategies.len() > 1) {
            paragraphs.push(overall(&verdicts));
        }
        let cases = comparisons.iter().zip(&verdicts);
        paragraphs
            .extend(cases.map(|(case, verdict)| {
                format!("{}: {}", case.label, verdict.paragraphs.join(" "))
            }));
    }
    let strategies = comparisons.iter().flat_map(|case| &case.strategies);
    let with_sync = strategies.flat_map(|runs| &runs.runs).filter(|run| !run.is_own_workload);
    let mut finished = with_sync.map(|run| &run.figures).filter(|row| !row.has_failed());
    if finished.any(|row| !is_sync_measured(row)) {
        paragraphs.push(
            "Sync was not measured. A server that keeps reads fast by not writing would look as \
             good."
                .to_owned(),
        );
    }
    paragraphs
}

/// Paragraphs on named cases that are judged by one figure alone.
pub fn of_rankings<R>(cases: &[(&str, Ranking<'_, R>)]) -> Vec<String> {
    let verdict = |leaders: Vec<_>| Verdict { leaders, ..Verdict::default() };
    let verdicts: Vec<_> = cases.iter().map(|(_, ranking)| verdict(ranking.leaders())).collect();
    let has_choice = cases.iter().any(|(_, r)| r.leaders().len() > 1 || r.next().is_some());
    let headline = (has_choice && cases.len() > 1).then(|| overall(&verdicts));
    let each = cases.iter().map(|(name, ranking)| format!("{name}: {}", ranking.sentence()));
    headline.into_iter().chain(each).collect()
}

/// The pick over all the cases of a sweep.
fn overall(verdicts: &[Verdict<'_>]) -> String {
    let cases = verdicts.len();
    let leads = group_by(verdicts.iter().flat_map(|verdict| &verdict.leaders), |name| **name);
    let most = leads.iter().map(|(_, cases)| cases.len()).max().unwrap_or(0);
    let mut names: Vec<_> =
        leads.iter().filter(|(_, cases)| cases.len() == most).map(|&(name, _)| name).collect();
    if most == 0 {
        return format!("There is no strategy to pick in any of the {cases} cases.");
    }
    if most < cases {
        let names = format::list(&names, "and");
        return format!(
            "No strategy is best in every case. Best or tied most often, in {most} of {cases}: \
             {names}."
        );
    }
    let times_picked = |name: &&str| verdicts.iter().filter(|v| v.picks.contains(name)).count();
    let most_picked = names.iter().map(times_picked).max();
    names.retain(|name| Some(times_picked(name)) == most_picked);
    let subject = if names.len() == 1 { "It" } else { "Each" };
    let all = if cases == 2 { "both".to_owned() } else { format!("all {cases}") };
    format!("Pick {}. {subject} is best or tied in {all} cases.", format::list(&names, "or"))
}

fn judge<'a>(strategies: &'a [StrategyRuns<'a>], target: Option<Target>) -> Verdict<'a> {
    // At a fixed rate all that keep up have the same throughput; flat out, it is what differs.
    let is_open_loop =
        strategies.iter().flat_map(|runs| &runs.rows).any(|row| row.rate_per_sec.is_some());
    let speed = if is_open_loop { &metric::P99 } else { &metric::THROUGHPUT };
    let is_lag_ignored = target.is_some_and(|target| target.is_lag_ignored);
    let passes = |runs: &StrategyRuns<'_>| target.is_none_or(|t| misses(&runs.rows, t).is_none());
    let sound: Vec<_> =
        strategies.iter().filter(|runs| faults(&runs.rows, is_lag_ignored).is_none()).collect();
    let passing: Vec<_> = sound.iter().copied().filter(|runs| passes(runs)).collect();
    let against_target = target.map(|target| against_target(strategies, target));

    let mut verdict = Verdict::default();
    if let [only] = strategies {
        verdict.paragraphs.extend(against_target);
        verdict.paragraphs.extend(rank(&sound, speed).map(|r| r.sentence() + &costs(&[only])));
    } else {
        match rank(&passing, speed) {
            Some(ranking) => verdict = pick(&ranking, &passing, target.is_some()),
            None => verdict.paragraphs.push(match rank(&sound, speed) {
                Some(ranking) => format!("No strategy meets the target. {}", ranking.sentence()),
                None if sound.is_empty() => "No strategy keeps up.".to_owned(),
                None => format!("There is no {} to rank by.", speed.name),
            }),
        }
        verdict.paragraphs.extend(against_target);
    }
    // Fast reads can be bought with slow sync.
    let sync_speed = rank(&sound, &metric::CATCH_UP);
    verdict.paragraphs.extend(sync_speed.map(|r| format!("In sync speed, {}", r.sentence())));
    // The sentence on the target has given the reasons of those that miss it.
    for runs in strategies.iter().filter(|runs| passes(runs)) {
        if runs.rows.iter().any(|row| row.has_failed()) {
            verdict.paragraphs.push(format!("{} has a run that failed.", runs.name));
        } else if let Some(faults) = faults(&runs.rows, false) {
            verdict.paragraphs.push(format!("{} does not keep up: {faults}.", runs.name));
        }
    }
    verdict
}

fn rank<'a>(strategies: &[&'a StrategyRuns<'a>], metric: &'a Metric) -> Option<Ranking<'a, Row>> {
    let figures =
        strategies.iter().filter_map(|runs| Some((runs.name, metric.spread(&runs.rows)?)));
    Ranking::of(figures.collect(), metric)
}

fn pick<'a>(
    ranking: &Ranking<'a, Row>,
    passing: &[&'a StrategyRuns<'a>],
    has_target: bool,
) -> Verdict<'a> {
    let named = |name: &str| passing.iter().copied().find(|runs| runs.name == name);
    let leaders = ranking.leaders();
    let mut shown: Vec<_> = leaders.iter().filter_map(|name| named(name)).collect();
    let picks: Vec<_> = cost::cheapest(shown.clone()).iter().map(|runs| runs.name).collect();
    let (names, figures) = (format::list(&picks, "or"), ranking.figures());
    let headline = match (leaders.len(), ranking.next()) {
        (1, Some(next)) => {
            shown.extend(named(next));
            format!("Pick {names} ({figures}).{}", ranking.margin())
        }
        (1, None) => {
            let merit = if has_target { "meets the target" } else { "keeps up" };
            format!("Pick {names}, the only one that {merit} ({figures}).")
        }
        (tied, _) if tied == picks.len() => format!("Pick {names}. {}", ranking.sentence()),
        (tied, _) => {
            let cheapest = if tied == 2 { "cheaper" } else { "cheapest" };
            format!("Pick {names}, the {cheapest} in a tie. {}", ranking.sentence())
        }
    };
    // The picks come first. A tie can be wide, and the tables hold the rest.
    shown.sort_by_key(|runs| !picks.contains(&runs.name));
    shown.truncate(2);
    Verdict { picks, leaders, paragraphs: vec![headline + &costs(&shown)] }
}

/// Sentences, each after a space.
fn costs(strategies: &[&StrategyRuns<'_>]) -> String {
    strategies.iter().filter_map(|runs| Some(format!(" {}", cost::sentence(runs)?))).collect()
}

fn against_target(strategies: &[StrategyRuns<'_>], target: Target) -> String {
    let (mut pass, mut fail) = (Vec::new(), Vec::new());
    for runs in strategies {
        match misses(&runs.rows, target) {
            None => pass.push(runs.name.to_owned()),
            Some(reasons) => fail.push(format!("{} ({reasons})", runs.name)),
        }
    }
    let sides = [("PASS", pass), ("FAIL", fail)].into_iter().filter(|(_, side)| !side.is_empty());
    let sides: Vec<_> =
        sides.map(|(word, side)| format!("{word} for {}", format::list(&side, "and"))).collect();

    let mut rows = strategies.iter().flat_map(|runs| &runs.rows);
    let lag_secs = rows
        .find_map(|row| row.sync_lag_secs_max.and(lag_limit_secs(row)))
        .filter(|_| !target.is_lag_ignored);
    let limits = [
        target.p99_ms.map(|ms| format!("a p99 of {} ms", format::setting(ms))),
        lag_secs.map(|secs| format!("a sync lag of {} s", format::setting(secs))),
    ];
    let limits: Vec<_> = limits.into_iter().flatten().collect();
    let limits = if limits.is_empty() { "sync lag".to_owned() } else { limits.join(" and ") };
    format!("Target, {limits}: {}.", sides.join("; "))
}

/// Why these repeats miss the target. Every repeat must meet it.
pub fn misses(rows: &[&Row], target: Target) -> Option<String> {
    worst(rows, |row| target_misses(row, target))
}

/// Why a strategy cannot win, whatever its speed: fast answers are worthless beside lost ones.
fn faults(rows: &[&Row], is_lag_ignored: bool) -> Option<String> {
    worst(rows, |row| {
        let failure = row.has_failed().then(|| "the run failed".to_owned());
        let sync = sync_fault(row).filter(|_| !is_lag_ignored);
        [failure, read_fault(row), sync].into_iter().flatten().collect()
    })
}

/// The reasons of the worst repeat that has any.
fn worst(rows: &[&Row], reasons: impl Fn(&Row) -> Vec<String>) -> Option<String> {
    let badness = |row: &Row| {
        [metric::ANSWERED, metric::P99, metric::SYNC_LAG].map(|metric| {
            (metric.of)(row).map(|value| if metric.higher_is_better { -value } else { value })
        })
    };
    let all = rows.iter().map(|row| (reasons(row), badness(row)));
    let bad: Vec<_> = all.filter(|(reasons, _)| !reasons.is_empty()).collect();
    let (reasons, _) =
        bad.iter().reduce(|a, b| if (b.0.len(), b.1) > (a.0.len(), a.1) { b } else { a })?;
    let reasons = reasons.join("; ");
    Some(if bad.len() < rows.len() {
        format!("{reasons}, in {} of {} runs", bad.len(), rows.len())
    } else {
        reasons
    })
}

#[cfg(test)]
mod tests;
