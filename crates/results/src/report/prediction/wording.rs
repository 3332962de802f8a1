//! The sentences of a prediction.

use rosetta_protocol::Strategy;

use crate::analysis::format::{self, first_few, list, number};
use crate::analysis::prediction::{
    Advice, Check, ENOUGH_GAIN, Ranking, SLACK_MS, TOLERANCE, Trial, is_below, name,
};
use crate::analysis::{Slo, metric, other_programs};
use crate::diagnosis::Kind;
use crate::lists::distinct;
use crate::record::Edit;
use crate::text::excerpt;

const MAX_NAMED_ROUTES: usize = 3;
const MAX_SAID_CHANGES: usize = 6;
const MAX_JOB_NAME_CHARS: usize = 40;

fn ms(value: f64) -> String {
    metric::P99.with_unit(value)
}

pub fn control(check: &Check<'_>) -> String {
    let origin = &check.recorded.origin;
    let recorded = check.recorded.recorded_p99_ms.zip(check.replayed.p99_ms(None));
    let Some((recorded, replayed)) = recorded else {
        return format!("Control: the replay has no result. {origin}");
    };
    let ratio = Some(replayed.median / recorded.0).filter(|it| it.is_finite() && *it > 0.0);
    format!(
        "Control: replayed with no change, the p99 is {}, against {} in the recording{}. {origin}",
        ms(replayed.median),
        ms(recorded.0),
        ratio.map(|it| format!(" ({})", format::ratio(it))).unwrap_or_default()
    )
}

pub fn withheld(check: &Check<'_>, reason: &str) -> Vec<String> {
    let calls = check.replayed.runs.iter().filter_map(|run| run.replay.as_ref()?.calls.as_ref());
    let errors = distinct(calls.flat_map(|calls| calls.errors.keys()));
    let mut sentences = vec![format!("No gain is predicted, since {reason}.")];
    let recorded_cause = check.recorded.cause.as_ref().map(|finding| finding.kind);
    if recorded_cause == Some(Kind::OtherProcess) {
        sentences.push("A replay lacks the other process that held the write lock.".to_owned());
    } else if check.replayed.doubt().is_none() {
        let crowding = check.replayed.runs.iter().find_map(|run| other_programs(run));
        sentences.extend(crowding.map(|crowding| format!("During the control, {crowding}.")));
        sentences.push(
            "Record and replay on the same quiet machine, with release builds. If the strategy is \
             wrong, give --recorded-strategy or --recorded-pool-size."
                .to_owned(),
        );
    } else if !errors.is_empty() {
        sentences.push(format!("Calls failed with: {}.", first_few(&errors, 3, "; ")));
    }
    sentences.push("To measure a change for real, give --service twice.".to_owned());
    sentences
}

pub fn off_routes(check: &Check<'_>, routes: &[&str]) -> Option<String> {
    let figures = |&route: &&str| {
        let replayed = number(check.replayed.median_ms(Some(route)));
        Some(format!("{route} ({replayed} against {} recorded)", ms(check.recorded_ms(route)?)))
    };
    let routes: Vec<_> = routes.iter().filter_map(figures).collect();
    (!routes.is_empty()).then(|| {
        let routes = first_few(&routes, MAX_NAMED_ROUTES, ", ");
        format!("The control is off for {routes}. Such a route gets no prediction of its own.")
    })
}

pub fn noise_rule(check: &Check<'_>) -> String {
    let repeats = match check.replayed.runs.len() {
        1 => ". One run of each cannot show the noise: use --repeats 3",
        _ => ", and the repeats do not overlap",
    };
    format!("A difference counts if it is over {TOLERANCE}x and {SLACK_MS} ms{repeats}.")
}

pub fn advice(ranking: &Ranking<'_>, target: Option<Slo>) -> Vec<String> {
    let Ranking { unchanged, changes, advice, doubtful, .. } = ranking;
    let advised = advice.and(changes.first());
    let mut sentences = Vec::from_iter(advised.map(|advised| effect(advised, ranking)));
    sentences.extend(reason(ranking, target));
    let others = changes.iter().skip(usize::from(advised.is_some()));
    let (notable, neutral): (Vec<_>, Vec<_>) = others.partition(|it| differs(it, ranking));
    for trial in notable.into_iter().take(MAX_SAID_CHANGES) {
        let advised = advised.filter(|it| it.change.iter().all(|edit| trial.change.contains(edit)));
        sentences.push(match advised {
            Some(advised) => addition(trial, advised, unchanged),
            None => effect(trial, ranking),
        });
    }
    if !neutral.is_empty() {
        let names: Vec<_> = neutral.iter().map(|trial| name(trial.change)).collect();
        sentences.push(format!("No gain beyond the noise: {}.", names.join("; ")));
    }
    sentences.extend(doubtful.iter().filter_map(|trial| {
        Some(format!("No gain is predicted for {}, since {}.", name(trial.change), trial.doubt()?))
    }));
    sentences
}

fn reason(ranking: &Ranking<'_>, target: Option<Slo>) -> Option<String> {
    let goal = target.and_then(|target| target.p99_ms).map(format::setting);
    let goal = goal.map(|ms| format!("the target of {ms} ms"));
    let miss = goal.as_ref().map(|goal| match ranking.changes.iter().any(|it| it.holds(target)) {
        true => format!("A change holds {goal} only by a difference within the noise. "),
        false => format!("No change that was tried holds {goal}. "),
    });
    let miss = miss.unwrap_or_default();
    let share = 100.0 * ENOUGH_GAIN;
    Some(match ranking.advice {
        None if ranking.unchanged.holds(target) => format!("No change is needed for {}.", goal?),
        None => format!("{miss}No change is advised."),
        Some(Advice::HoldsTarget) => format!("That is the smallest change that holds {}.", goal?),
        Some(Advice::GainsEnough) => {
            format!("{miss}That is the smallest change with {share}% of the best one's gain.")
        }
        Some(Advice::HelpsRoute) => {
            format!("{miss}That is the smallest change that helps a route.")
        }
    })
}

fn differs(trial: &Trial<'_>, Ranking { unchanged, routes, .. }: &Ranking<'_>) -> bool {
    let mut routes = routes.iter().copied().map(Some).chain([None]);
    routes.any(|route| trial.beats(unchanged, route) || unchanged.beats(trial, route))
}

fn from_to(before_ms: f64, after_ms: f64) -> String {
    format!("{} to {}", number(before_ms), ms(after_ms))
}

/// Such as "Commit the job in chunks of 25: 228 to 9 ms."
fn effect(trial: &Trial<'_>, Ranking { unchanged, routes, .. }: &Ranking<'_>) -> String {
    let figures = from_to(unchanged.median_ms(None), trial.median_ms(None));
    let judgement = if trial.beats(unchanged, None) {
        String::new()
    } else if unchanged.beats(trial, None) {
        ", which is worse".to_owned()
    } else {
        let gains = routes_where(unchanged, trial, |route| {
            routes.contains(&route) && trial.beats(unchanged, Some(route))
        });
        let gains = gains.map(|routes| format!(". It helps {routes}"));
        format!(", which is within the noise{}", gains.unwrap_or_default())
    };
    format!("{}: {figures}{judgement}.{}", instruction(trial.change), costs(trial, unchanged))
}

/// Such as "With split as well: 4 ms."
fn addition(trial: &Trial<'_>, advised: &Trial<'_>, unchanged: &Trial<'_>) -> String {
    let mut added = trial.change.to_vec();
    added.retain(|edit| !advised.change.contains(edit));
    let judgement = match (trial.beats(advised, None), advised.beats(trial, None)) {
        (true, _) => "",
        (_, true) => ", which is worse",
        _ => ", which is no further gain",
    };
    let p99 = ms(trial.median_ms(None));
    let added = name(&added).replace("split", "sqlite-split");
    format!("With {added} as well: {p99}{judgement}.{}", costs(trial, unchanged))
}

fn routes_where(
    unchanged: &Trial<'_>,
    trial: &Trial<'_>,
    applies: impl Fn(&str) -> bool,
) -> Option<String> {
    let routes = unchanged.routes().into_iter().filter(|route| applies(route));
    let figures = |route| from_to(unchanged.median_ms(Some(route)), trial.median_ms(Some(route)));
    let routes: Vec<_> = routes.map(|route| format!("{route} ({})", figures(route))).collect();
    (!routes.is_empty()).then(|| first_few(&routes, MAX_NAMED_ROUTES, ", "))
}

/// Returns a sentence on the routes and jobs that the change slows, with a space before it.
fn costs(trial: &Trial<'_>, unchanged: &Trial<'_>) -> String {
    let routes = routes_where(unchanged, trial, |route| unchanged.beats(trial, Some(route)));
    let jobs = distinct(unchanged.runs.iter().flat_map(|run| &run.jobs).map(|job| &*job.name));
    let jobs = jobs.into_iter().filter_map(|job| {
        let (before, after) = unchanged.job_ms(job).zip(trial.job_ms(job))?;
        let figures = from_to(before.median, after.median);
        is_below(before, after)
            .then(|| format!("the job {} ({figures})", excerpt(job, MAX_JOB_NAME_CHARS)))
    });
    let slowed: Vec<_> = routes.into_iter().chain(jobs.take(MAX_NAMED_ROUTES)).collect();
    if slowed.is_empty() { String::new() } else { format!(" It slows {}.", list(&slowed, "and")) }
}

pub fn strategy(trial: &Trial<'_>) -> Option<Strategy> {
    if let Edit::Strategy(name) = trial.change.last()? { name.parse().ok() } else { None }
}

/// Says what to do in the service, in enough detail to get the measured gain.
fn instruction(change: &[Edit]) -> String {
    let has_split = change.contains(&Edit::Strategy(Strategy::Split.name().to_owned()));
    let steps = change.iter().map(|edit| match edit {
        Edit::Pragma(pragma) if pragma == "synchronous=normal" => {
            format!("set PRAGMA {pragma}, under which a power cut may lose the last commits")
        }
        Edit::Pragma(pragma) => format!("set PRAGMA {pragma}"),
        Edit::SetupSql(sql) => format!("run {sql}"),
        Edit::PoolSize(size) => format!("use a pool of {size} connections"),
        Edit::Chunks(size) if has_split => {
            format!("give the job to write_each in chunks of {size}")
        }
        Edit::Chunks(size) => {
            format!(
                "commit the job in chunks of {size}, sleeping after each for as long as it took"
            )
        }
        Edit::AwaitsOutside => "move what a transaction awaits to after its commit".to_owned(),
        Edit::ServerFlags(flags) => format!("do as the server's {} does", flags.join(" ")),
        Edit::Strategy(name) => match name.parse() {
            Ok(Strategy::Split) => "use sqlite-split".to_owned(),
            Ok(Strategy::PoolWriter) => {
                "call rusqlite from spawn_blocking, with a queue for one writing connection and a \
                 pool for reads (pool_writer)"
                    .to_owned()
            }
            Ok(Strategy::R2d2) => "call a pool of rusqlite from spawn_blocking (r2d2)".to_owned(),
            _ => format!("use {name}"),
        },
    });
    let mut text = steps.collect::<Vec<_>>().join(", and ");
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}
