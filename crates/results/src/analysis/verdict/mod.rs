//! Words the verdict of a sweep: which strategy to pick, how sure that is, and who meets the
//! target.

use super::metric::{self, Metric};
use super::ranking::{Confidence, Ranking, Round};
use super::slo::{has_own_targets, is_sync_measured, lag_limit_secs};
use super::{Comparison, Outcome, Slo, Standing, StrategyRuns, cost, disturbance, format, tail};
use crate::lists::group_by;
use crate::record::{EndpointFigures, Run};

/// The sign test needs this many rounds to call a lead clear.
const CONVINCING_REPEATS: usize = 5;

#[derive(Default)]
struct Verdict<'a> {
    /// The strategy that measured best, and the ones that are shown to be close to it.
    leaders: Vec<&'a str>,
    /// The cheapest of the leaders. Empty unless their lead is at least likely.
    picks: Vec<&'a str>,
    is_inconclusive: bool,
    /// More repeats would make the verdict surer.
    wants_repeats: bool,
    paragraphs: Vec<String>,
}

/// Gives the paragraphs of the verdict. The first names the strategy to pick, if the runs show one.
pub fn sentences(comparisons: &[Comparison<'_>], slo: Option<Slo>) -> Vec<String> {
    let verdicts: Vec<_> = comparisons.iter().map(|case| judge(&case.strategies, slo)).collect();
    let mut paragraphs = Vec::new();
    if let [only] = &verdicts[..] {
        paragraphs.clone_from(&only.paragraphs);
    } else {
        let has_choice = comparisons.iter().any(|case| has_choice(&case.strategies));
        paragraphs.extend(overall(&verdicts, has_choice));
        let judged = comparisons.iter().zip(&verdicts);
        for (case, verdict) in judged.filter(|(_, verdict)| !verdict.paragraphs.is_empty()) {
            paragraphs.push(format!("{}: {}", case.label, verdict.paragraphs.join(" ")));
        }
    }
    if verdicts.iter().any(|verdict| verdict.wants_repeats) {
        paragraphs.push(format!("To be surer, measure with --repeats {CONVINCING_REPEATS}."));
    }
    let strategies = comparisons.iter().flat_map(|case| &case.strategies);
    let mut with_sync = strategies.flat_map(|it| &it.runs).filter(|run| !run.is_own_workload);
    if with_sync.any(|run| !run.row.has_failed() && !is_sync_measured(&run.row)) {
        let text = "Sync was not measured. A server that keeps reads fast by not writing would \
                    look as good.";
        paragraphs.push(text.to_owned());
    }
    paragraphs
}

/// The strategies that every case picks.
pub fn picks<'a>(comparisons: &'a [Comparison<'a>], slo: Option<Slo>) -> Vec<&'a str> {
    let picks = comparisons.iter().map(|case| judge(&case.strategies, slo).picks);
    let common = picks.reduce(|a, b| a.into_iter().filter(|name| b.contains(name)).collect());
    common.unwrap_or_default()
}

/// Gives the verdict on named cases that are judged by one figure alone.
pub fn of_rankings(cases: &[(&str, Ranking<'_>)]) -> Vec<String> {
    let verdicts = cases.iter().map(|(_, ranking)| Verdict {
        leaders: ranking.measured_best(),
        picks: if ranking.is_decided() { ranking.leaders() } else { Vec::new() },
        ..Verdict::default()
    });
    let has_choice = cases.iter().any(|(_, it)| it.leaders().len() > 1 || it.next().is_some());
    let headline = overall(&verdicts.collect::<Vec<_>>(), has_choice && cases.len() > 1);
    let each = cases.iter().map(|(name, ranking)| format!("{name}: {}", ranking.sentence()));
    headline.into_iter().chain(each).collect()
}

/// The pick over all the cases of a sweep.
fn overall(verdicts: &[Verdict<'_>], has_choice: bool) -> Option<String> {
    let cases = verdicts.len();
    let count = |has: &dyn Fn(&Verdict<'_>) -> bool| verdicts.iter().filter(|it| has(it)).count();
    if let inconclusive @ 1.. = count(&|verdict| verdict.is_inconclusive) {
        return Some(format!(
            "INCONCLUSIVE: a disturbed run decides {inconclusive} of {cases} cases."
        ));
    }
    let leads = group_by(verdicts.iter().flat_map(|verdict| &verdict.leaders), |name| **name);
    let most = leads.iter().map(|(_, cases)| cases.len()).max().unwrap_or(0);
    let mut names: Vec<_> =
        leads.iter().filter(|(_, cases)| cases.len() == most).map(|&(name, _)| name).collect();
    let all = format!("all {cases} cases");
    let listed = format::list(&names, "and");
    let text = match count(&|verdict| verdict.picks.is_empty()) {
        _ if most == 0 => format!("There is no strategy to pick in any of the {cases} cases."),
        _ if most < cases => format!(
            "No strategy measured best in every case. Best or close to it most often, in {most} \
             of {cases}: {listed}."
        ),
        unsure @ 1.. => format!(
            "{listed} measured best or close to it in {all}, but in {unsure} the lead is not sure."
        ),
        0 => {
            let times_picked = |name: &&str| count(&|verdict| verdict.picks.contains(name));
            let most_picked = names.iter().map(times_picked).max();
            names.retain(|name| Some(times_picked(name)) == most_picked);
            format!("Pick {}: best or close to it in {all}.", format::list(&names, "or"))
        }
    };
    has_choice.then_some(text)
}

/// Services are not picked from: each is held against the first.
fn has_choice(strategies: &[StrategyRuns<'_>]) -> bool {
    strategies.len() > 1 && !strategies[0].runs[0].is_service
}

/// Why a target could not be judged.
fn doubt(strategies: &[StrategyRuns<'_>]) -> &'static str {
    let any = |has: fn(&Run) -> bool| strategies.iter().flat_map(|it| &it.runs).any(|run| has(run));
    if any(|run| run.row.is_partial()) {
        "INCONCLUSIVE: a partial run passes no target."
    } else if any(|run| run.endpoints.iter().any(EndpointFigures::lacks_rows)) {
        "INCONCLUSIVE: too many requests had no row, and were not sent."
    } else {
        "INCONCLUSIVE: a disturbed run decides the outcome. Measure again on a quieter machine."
    }
}

fn judge<'a>(strategies: &'a [StrategyRuns<'a>], slo: Option<Slo>) -> Verdict<'a> {
    // At a fixed rate, all strategies that keep up have the same throughput, so the p99 ranks them.
    let is_open_loop = strategies.iter().any(|it| it.conditions().rate_per_sec.is_some());
    let speed = if is_open_loop { &metric::P99 } else { &metric::THROUGHPUT };
    let is_lag_ignored = slo.is_some_and(|slo| slo.is_lag_ignored);
    let keeping_up = |it: &StrategyRuns<'_>| Standing::in_keeping_up(&it.runs, is_lag_ignored);
    let outcome = |it: &StrategyRuns<'_>| it.standing(slo).outcome;
    let kept_up: Vec<_> =
        strategies.iter().filter(|it| keeping_up(it).outcome != Outcome::Fail).collect();
    let eligible: Vec<_> = strategies.iter().filter(|it| outcome(it) != Outcome::Fail).collect();
    let is_in_doubt = eligible.iter().any(|it| outcome(it) == Outcome::Inconclusive);

    let mut verdict = Verdict::default();
    match (strategies, rank(&eligible, speed)) {
        _ if !has_choice(strategies) => {}
        (_, Some(ranking)) => verdict = pick(&ranking, &eligible, slo.is_some(), is_in_doubt),
        (_, None) => verdict.paragraphs.push(match rank(&kept_up, speed) {
            Some(_) if kept_up.len() == 1 => "No strategy meets the target.".to_owned(),
            Some(ranking) => format!("No strategy meets the target. {}", ranking.sentence()),
            None if kept_up.is_empty() => "No strategy keeps up.".to_owned(),
            None => format!("There is no {} to rank by.", speed.name),
        }),
    }
    verdict.is_inconclusive = is_in_doubt && slo.is_some();
    if verdict.is_inconclusive {
        verdict.paragraphs.insert(0, doubt(strategies).to_owned());
    }
    verdict.paragraphs.extend(slo.map(|slo| against_target(strategies, slo)));
    if let [only] = strategies
        && outcome(only) == Outcome::Pass
        && let Some(ranking) = rank(&[only], speed)
    {
        let costs = costs(&[only]);
        let is_slow = only.median_run(|_| true).is_some_and(tail::stands_out);
        let state =
            if is_slow && slo.is_none() && is_open_loop { "has a slow tail" } else { "keeps up" };
        verdict.paragraphs.push(format!("{} {state} ({}).{costs}", only.name, ranking.figure()));
    }
    // Fast reads can be bought with slow sync.
    let sync_speed = rank(&kept_up, &metric::CATCH_UP);
    verdict.paragraphs.extend(sync_speed.map(|it| format!("Sync speed: {}", it.sentence())));
    // The sentence on the target has already said why a strategy misses it.
    for strategy in strategies.iter().filter(|it| slo.is_none() || outcome(it) == Outcome::Pass) {
        let name = strategy.name;
        let Standing { outcome, reasons } = strategy.standing(None);
        verdict.paragraphs.extend(match outcome {
            _ if strategy.has_failed_run() => Some(format!("{name} has a run that failed.")),
            Outcome::Pass => None,
            Outcome::Fail => Some(format!("{name} does not keep up: {reasons}.")),
            Outcome::Inconclusive => Some(format!("{name} may not keep up: {reasons}.")),
        });
    }
    verdict
}

fn rank<'a>(strategies: &[&'a StrategyRuns<'a>], metric: &Metric) -> Option<Ranking<'a>> {
    let round = |run: &&Run| {
        let value = (metric.of)(run)?;
        let at_best =
            disturbance(run).map_or(value, |it| it.at_best(value, metric.higher_is_better));
        Some(Round { value, at_best })
    };
    let rounds = strategies.iter().map(|it| (it.name, it.runs.iter().filter_map(round).collect()));
    Ranking::of(rounds, metric)
}

/// Picks among the `eligible` strategies. Cost decides only among leaders that are shown to be
/// close. With `is_in_doubt`, one strategy is inconclusive, and none is picked.
fn pick<'a>(
    ranking: &Ranking<'a>,
    eligible: &[&'a StrategyRuns<'a>],
    has_target: bool,
    is_in_doubt: bool,
) -> Verdict<'a> {
    let named = |name: &str| eligible.iter().copied().find(|runs| runs.name == name);
    let leaders = ranking.leaders();
    let mut shown: Vec<_> = leaders.iter().filter_map(|name| named(name)).collect();
    let is_decided = ranking.is_decided() && !is_in_doubt;
    let cheapest = if is_decided { cost::cheapest(shown.clone()) } else { Vec::new() };
    let picks: Vec<_> = cheapest.iter().map(|runs| runs.name).collect();
    let names = format::list(&picks, "or");
    let sentence = ranking.sentence();
    let headline = if is_in_doubt {
        sentence
    } else if picks.is_empty() {
        let open: Vec<_> = leaders.iter().copied().chain(ranking.undecided()).collect();
        format!("No pick yet between {}. {sentence}", format::list(&open, "and"))
    } else if eligible.len() == 1 {
        let merit = if has_target { "meets the target" } else { "keeps up" };
        format!("Pick {names}, the only one that {merit} ({}).", ranking.figure())
    } else if picks.len() < leaders.len() {
        format!("Pick {names}, which costs least of those that are close. {sentence}")
    } else {
        format!("Pick {names}. {sentence}")
    };
    // The picks come first, and the tables hold the rest.
    shown.extend(ranking.next().and_then(named));
    shown.sort_by_key(|runs| !picks.contains(&runs.name));
    shown.truncate(2);
    Verdict {
        wants_repeats: ranking.confidence() < Confidence::Clear
            && shown.iter().any(|strategy| strategy.runs.len() < CONVINCING_REPEATS),
        paragraphs: vec![headline + &costs(&shown)],
        picks,
        leaders: ranking.measured_best(),
        is_inconclusive: false,
    }
}

/// Gives a sentence on each strategy's costs, with a space before it.
fn costs(strategies: &[&StrategyRuns<'_>]) -> String {
    strategies.iter().filter_map(|runs| Some(format!(" {}", cost::sentence(runs)?))).collect()
}

fn against_target(strategies: &[StrategyRuns<'_>], slo: Slo) -> String {
    let standings = strategies.iter().map(|it| (it.name, Standing::of(&it.runs, slo)));
    let mut sides = group_by(standings, |(_, standing)| standing.outcome);
    sides.sort_by_key(|(outcome, _)| *outcome);
    let sides = sides.iter().map(|(outcome, side)| {
        let names: Vec<_> = side.iter().map(|(name, standing)| standing.after(name)).collect();
        format!("{outcome} for {}", format::list(&names, "and"))
    });

    let runs = || strategies.iter().flat_map(|strategy| &strategy.runs);
    let lag_secs = runs()
        .find_map(|run| run.row.figures.sync_lag_secs_max.and(lag_limit_secs(&run.row)))
        .filter(|_| !slo.is_lag_ignored);
    let limits = [
        slo.p99_ms.map(|ms| format!("a p99 of {} ms", format::setting(ms))),
        runs().any(|run| has_own_targets(run)).then(|| "the endpoints' own p99s".to_owned()),
        lag_secs.map(|secs| format!("a sync lag of {} s", format::setting(secs))),
    ];
    let limits: Vec<_> = limits.into_iter().flatten().collect();
    let limits = if limits.is_empty() { "sync lag".to_owned() } else { limits.join(" and ") };
    format!("Target, {limits}: {}.", sides.collect::<Vec<_>>().join("; "))
}

#[cfg(test)]
mod tests;
