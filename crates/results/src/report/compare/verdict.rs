//! What changed, in words. The first paragraph is the headline.

use super::MAX_NAMED;
use super::figures::{looks_worse, ranked};
use crate::analysis::compare::{Change, Differences, Evidence, MAX_ROUNDS, MIN_ROUNDS, Shift};
use crate::analysis::{Outcome, format};
use crate::lists::group_by;

/// The verdict names this many further changes, and leaves the others to the table.
const MAX_SAID: usize = 3;
/// The medians are quoted beside a ratio only if their own ratio is within this factor of it.
const MAX_RATIO_MISMATCH: f64 = 1.1;

pub fn paragraphs(differences: &Differences, baseline: &str) -> Vec<String> {
    let Differences { lost, without_baseline, obstacles, unjudged, rounds, .. } = differences;
    let changes = ranked(differences);
    let describe = |word: &str, evidence: Evidence, is_better: bool| {
        let chosen =
            changes.iter().filter(|it| it.evidence == evidence && it.is_better == is_better);
        // One figure speaks for its route.
        let routes = group_by(chosen, |it| (&it.shift.case, &it.shift.route));
        let said: Vec<_> =
            routes.iter().map(|(_, all)| phrase(&all[0].shift, differences)).collect();
        let (first, others) = said.split_first()?;
        let others = (!others.is_empty())
            .then(|| format!(" Also {}.", format::first_few(others, MAX_SAID, "; ")));
        Some(format!("{word}: {first}.{}", others.unwrap_or_default()))
    };
    let mut texts = Vec::from_iter(describe("Worse", Evidence::Clear, false));
    if !lost.is_empty() {
        let place = if rounds.is_some() { "" } else { " in the new record" };
        let cases = format::first_few(lost, MAX_NAMED, "; ");
        texts.push(format!("Missing or failed{place}: {cases}."));
    }
    if differences.outcome() == Outcome::Inconclusive {
        texts.push(format!("INCONCLUSIVE: {}", doubt(differences, &changes)));
    }
    // The gate adds no round for a gain, so three rounds can leave even a large one unproven.
    let likely_gain = || rounds.and_then(|_| describe("Looks better", Evidence::Undecided, true));
    texts.extend(describe("Better", Evidence::Clear, true).or_else(likely_gain));
    if texts.is_empty() {
        texts.push(match differences.matched {
            1 => "No change beyond the noise.".to_owned(),
            cases => format!("No change beyond the noise in {cases} cases."),
        });
    }
    texts.extend(obstacles.iter().take(MAX_NAMED).cloned());
    if !without_baseline.is_empty() {
        let cases = format::first_few(without_baseline, MAX_NAMED, "; ");
        texts.push(match rounds {
            Some(_) => format!("A run of the baseline, {baseline}, failed."),
            None => format!("Measure the old record again: it is disturbed or failed in {cases}."),
        });
    }
    if let Some(rounds) = rounds {
        let count = if *rounds == 1 { "1 round".to_owned() } else { format!("{rounds} rounds") };
        texts
            .push(format!("The services took turns for {count}, with {baseline} as the baseline."));
    }
    if !unjudged.is_empty() {
        texts.push(format!("Not judged: {}.", unjudged.join("; ")));
    }
    if changes.iter().any(|change| change.evidence == Evidence::Weak) {
        texts.push("A change marked \"maybe\" is too small or too unsteady to count.".into());
    }
    texts
}

/// Words a shift, as in "the p50 of create rose 1.52x, from 2.10 ms to 3.20 ms".
fn phrase(shift: &Shift, differences: &Differences) -> String {
    let Shift { case, metric, old, new, ratio, .. } = shift;
    let [old, new] = [old, new].map(|side| metric.with_unit(side.median));
    let case = if differences.matched > 1 { format!(" in {case}") } else { String::new() };
    let has_routes = differences.shifts.iter().any(|it| it.route.is_some());
    let name = match &shift.route {
        _ if shift.metric.is_share() => shift.name(),
        Some(route) => format!("the {} of {route}", metric.name),
        None if has_routes => format!("the overall {}", metric.name),
        None => shift.name(),
    };
    let verb = if ratio.median > 1.0 { "rose" } else { "fell" };
    let has_factor = shift.size().is_finite() && !shift.metric.is_share();
    let is_consistent =
        (shift.new.median / shift.old.median / ratio.median).ln().abs() < MAX_RATIO_MISMATCH.ln();
    if has_factor && !is_consistent {
        return format!("{name}{case} {verb} {} in the median round", format::ratio(shift.size()));
    }
    if old == new {
        return format!("{name}{case}");
    }
    let factor = has_factor.then(|| format!(" {},", format::ratio(shift.size())));
    format!("{name}{case} {verb}{} from {old} to {new}", factor.unwrap_or_default())
}

/// Why the runs cannot tell, and what would help.
fn doubt(differences: &Differences, changes: &[&Change]) -> String {
    let open = changes.iter().filter(|it| it.evidence == Evidence::Undecided && !it.is_better);
    let open: Vec<_> = open.collect();
    let count = open.len();
    let remedy = match differences.rounds {
        _ if count == 0 => return "a regression would not show.".to_owned(),
        None => {
            let why = "The runs are too few or too short, disagree or were disturbed.";
            return format!("{count} figure(s) look worse. {why}");
        }
        Some(..MIN_ROUNDS) => format!("A verdict needs --repeats {MIN_ROUNDS} or more."),
        Some(..MAX_ROUNDS) => "--fail-on-regression adds rounds until they can tell.".to_owned(),
        Some(_) => "Use a quieter machine, or raise --duration.".to_owned(),
    };
    let worse = open.iter().filter(|change| looks_worse(change));
    let surest = worse.max_by(|a, b| a.shift.ratio.low.total_cmp(&b.shift.ratio.low));
    match surest {
        Some(change) => {
            format!("{}, which may be noise. {remedy}", phrase(&change.shift, differences))
        }
        None => format!("nothing looks worse, but a regression is not ruled out. {remedy}"),
    }
}
