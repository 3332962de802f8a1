//! What the replays of a recording predict, and whether their control allows a prediction.

use super::{Outcome, Slo, Spread, Standing, format};
use crate::lists::{distinct, group_by};
use crate::record::{Conditions, Control, Edit, Record, Run};

/// The control must come within this factor of the recording, and a gain must exceed it.
pub const TOLERANCE: f64 = 1.5;
/// A replay is timed at the client and a recording in the service, which alone can differ by this.
pub const SLACK_MS: f64 = 2.0;
/// Without a target, a change is enough if it has this share of the best change's gain.
pub const ENOUGH_GAIN: f64 = 0.9;

/// The repeats of one change at one speed and disk.
pub struct Trial<'a> {
    pub change: &'a [Edit],
    /// The list is never empty.
    pub runs: Vec<&'a Run>,
}

impl<'a> Trial<'a> {
    /// Returns the p99 of one route, or of all requests.
    pub fn p99_ms(&self, route: Option<&str>) -> Option<Spread> {
        let of_run = |run: &&Run| match route {
            Some(route) => run.endpoint(route)?.p99_ms,
            None => run.row.figures.p99_read_latency_ms,
        };
        Spread::of(self.runs.iter().filter_map(of_run).map(|ms| ms.0), false)
    }

    pub fn job_ms(&self, name: &str) -> Option<Spread> {
        let jobs = self.runs.iter().flat_map(|run| &run.jobs).filter(|job| job.name == name);
        Spread::of(jobs.filter_map(|job| job.mean_ms), false)
    }

    pub fn routes(&self) -> Vec<&'a str> {
        distinct(self.runs.iter().flat_map(|run| &run.endpoints).map(|own| &*own.endpoint))
    }

    /// Returns why the figures of some repeat support no prediction.
    pub fn doubt(&self) -> Option<String> {
        self.runs.iter().find_map(|run| match run.row.has_failed() {
            true => Some(format!("a run failed: {}", run.row.error)),
            false => run.replay.as_ref()?.doubt.clone(),
        })
    }

    /// Without a target, every trial passes.
    pub fn outcome(&self, target: Option<Slo>) -> Outcome {
        target.map_or(Outcome::Pass, |target| Standing::of(&self.runs, target).outcome)
    }

    pub fn holds(&self, target: Option<Slo>) -> bool {
        target.is_some() && self.outcome(target) == Outcome::Pass
    }

    /// Whether this trial's p99 is below the other's beyond the noise.
    pub fn beats(&self, other: &Self, route: Option<&str>) -> bool {
        self.p99_ms(route).zip(other.p99_ms(route)).is_some_and(|(own, other)| is_below(own, other))
    }

    /// Returns the median p99 of the repeats, or infinity if there is none.
    pub fn median_ms(&self, route: Option<&str>) -> f64 {
        self.p99_ms(route).map_or(f64::INFINITY, |ms| ms.median)
    }
}

pub fn is_below(low: Spread, high: Spread) -> bool {
    !low.overlaps(&high) && is_far_below(low.median, high.median)
}

fn is_far_below(low_ms: f64, high_ms: f64) -> bool {
    high_ms > (TOLERANCE * low_ms).max(low_ms + SLACK_MS)
}

fn is_off(recorded_ms: f64, replayed_ms: f64) -> bool {
    is_far_below(recorded_ms, replayed_ms) || is_far_below(replayed_ms, recorded_ms)
}

/// Estimates the work of making a change: a setting is least, and a new library most.
fn effort(change: &[Edit]) -> u32 {
    let each = change.iter().map(|edit| match edit {
        Edit::Pragma(_) | Edit::SetupSql(_) | Edit::PoolSize(_) | Edit::ServerFlags(_) => 1,
        Edit::Chunks(_) | Edit::AwaitsOutside => 2,
        Edit::Strategy(name) if name == "pool_writer" => 4,
        Edit::Strategy(name) if name == "split" => 5,
        Edit::Strategy(_) => 3,
    });
    each.sum()
}

fn trials<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Trial<'a>> {
    let groups = group_by(runs, |run| run.replay.as_ref().map_or(&[][..], |it| &it.change));
    groups.into_iter().map(|(change, runs)| Trial { change, runs }).collect()
}

/// The replay of the unchanged service, beside the recording.
pub struct Check<'a> {
    pub recorded: &'a Control,
    pub replayed: Trial<'a>,
}

impl<'a> Check<'a> {
    /// Returns `None` unless the record is of a recording.
    pub fn of(record: &'a Record) -> Option<Self> {
        let control = |run: &'a Run| run.replay.as_ref()?.control.as_ref();
        let runs = record.body.runs();
        let replayed = trials(runs.iter().filter(|run| run.is_control())).pop()?;
        Some(Self { recorded: runs.iter().find_map(control)?, replayed })
    }

    pub fn why_withheld(&self) -> Option<String> {
        if let Some(doubt) = self.replayed.doubt() {
            return Some(doubt);
        }
        let recorded_ms = self.recorded.recorded_p99_ms.map_or(f64::INFINITY, |ms| ms.0);
        let replayed_ms = self.replayed.median_ms(None);
        if !recorded_ms.is_finite() || !replayed_ms.is_finite() {
            let reason =
                "over 1% of the requests got no good answer, so the control cannot be judged";
            return Some(reason.to_owned());
        }
        is_off(recorded_ms, replayed_ms)
            .then(|| format!("the control is off by more than {}x", format::setting(TOLERANCE)))
    }

    pub fn recorded_ms(&self, route: &str) -> Option<f64> {
        Some(self.recorded.recorded_p99_ms_by_route.get(route)?.0)
    }

    /// Lists the routes whose own control is off, though that of all requests may hold.
    pub fn off_routes(&self) -> Vec<&'a str> {
        let mut routes = self.replayed.routes();
        routes.retain(|&route| {
            let replayed_ms = self.replayed.median_ms(Some(route));
            self.recorded_ms(route).is_some_and(|recorded_ms| is_off(recorded_ms, replayed_ms))
        });
        routes
    }
}

/// The changes that were tried at one speed and disk.
pub struct Ranking<'a> {
    pub unchanged: Trial<'a>,
    /// A gain is predicted only for these routes, whose control holds.
    pub routes: Vec<&'a str>,
    /// The advised change comes first, and the others follow by their p99.
    pub changes: Vec<Trial<'a>>,
    /// The reason for which the first change is advised, if it is.
    pub advice: Option<Advice>,
    /// The changes whose runs support no prediction.
    pub doubtful: Vec<Trial<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    HoldsTarget,
    GainsEnough,
    /// No change lowers the p99 of all requests, and this one lowers that of a route.
    HelpsRoute,
}

impl<'a> Ranking<'a> {
    pub fn of(
        runs: impl IntoIterator<Item = &'a Run>,
        off_routes: &[&str],
        target: Option<Slo>,
    ) -> Option<Self> {
        let mut changes = trials(runs);
        let unchanged = changes.extract_if(.., |trial| trial.change.is_empty()).next()?;
        let doubtful = changes.extract_if(.., |trial| trial.doubt().is_some()).collect();
        changes.sort_by(|a, b| a.median_ms(None).total_cmp(&b.median_ms(None)));
        let mut routes = unchanged.routes();
        routes.retain(|route| !off_routes.contains(route));
        let chosen = choose(&unchanged, &changes, &routes, target);
        if let Some((position, _)) = chosen {
            changes[..=position].rotate_right(1);
        }
        let advice = chosen.map(|(_, advice)| advice);
        Some(Self { unchanged, routes, changes, advice, doubtful })
    }
}

/// `changes` are sorted by their p99, which decides between equal efforts.
fn choose(
    unchanged: &Trial<'_>,
    changes: &[Trial<'_>],
    routes: &[&str],
    target: Option<Slo>,
) -> Option<(usize, Advice)> {
    if unchanged.holds(target) {
        return None;
    }
    let smallest = |advice, qualifies: &dyn Fn(&Trial<'_>) -> bool| {
        let qualified = changes.iter().enumerate().filter(|(_, trial)| qualifies(trial));
        Some((qualified.min_by_key(|(_, trial)| effort(trial.change))?.0, advice))
    };
    let gains = |trial: &Trial<'_>| trial.beats(unchanged, None);
    let best = changes.iter().find(|trial| gains(trial));
    let gain_ms = |trial: &Trial<'_>| unchanged.median_ms(None) - trial.median_ms(None);
    let is_enough = |trial: &Trial<'_>| {
        best.is_some_and(|best| match unchanged.median_ms(None).is_finite() {
            true => gain_ms(trial) >= ENOUGH_GAIN * gain_ms(best),
            false => !best.beats(trial, None),
        })
    };
    let helps_route = |trial: &Trial<'_>| {
        !unchanged.beats(trial, None)
            && routes.iter().any(|&route| trial.beats(unchanged, Some(route)))
    };
    smallest(Advice::HoldsTarget, &|it| gains(it) && it.holds(target))
        .or_else(|| smallest(Advice::GainsEnough, &|it| gains(it) && is_enough(it)))
        .or_else(|| smallest(Advice::HelpsRoute, &helps_route))
}

/// Lists the runs at each speed and disk. A control that stands alone beside others is left out.
pub fn by_conditions(record: &Record) -> Vec<Vec<&Run>> {
    let key = |run: &&Run| {
        let Conditions { disk, worker_threads, .. } = &run.row.conditions;
        let speed = run.replay.as_ref().map(|replay| replay.speed.to_bits());
        (speed, disk.as_str().to_owned(), *worker_threads)
    };
    let groups = group_by(record.body.runs(), key);
    let is_alone = groups.len() == 1;
    let groups = groups.into_iter().map(|(_, runs)| runs);
    groups.filter(|runs| is_alone || !runs.iter().all(|run| run.is_control())).collect()
}

/// With a target, a prediction passes if the service holds it, unchanged or after some change.
pub fn outcome(record: &Record) -> Outcome {
    let target = Slo::of(record);
    let of_conditions = |runs| {
        let trusted = trials(runs).into_iter().filter(|trial| trial.doubt().is_none());
        let outcomes = Vec::from_iter(trusted.map(|trial| trial.outcome(target)));
        let worst = outcomes.iter().copied().max().unwrap_or(Outcome::Inconclusive);
        if outcomes.contains(&Outcome::Pass) { Outcome::Pass } else { worst }
    };
    by_conditions(record).into_iter().map(of_conditions).max().unwrap_or(Outcome::Pass)
}

/// Names a change in a few words, such as "chunks of 25 + split".
pub fn name(change: &[Edit]) -> String {
    let parts = change.iter().map(|edit| match edit {
        Edit::Pragma(text) | Edit::Strategy(text) => text.clone(),
        Edit::SetupSql(sql) if sql.to_uppercase().starts_with("CREATE INDEX") => "index".to_owned(),
        Edit::SetupSql(_) => "your SQL".to_owned(),
        Edit::PoolSize(size) => format!("pool of {size}"),
        Edit::Chunks(size) => format!("chunks of {size}"),
        Edit::AwaitsOutside => "awaits outside".to_owned(),
        Edit::ServerFlags(flags) => flags.join(" "),
    });
    parts.reduce(|a, b| format!("{a} + {b}")).unwrap_or("no change".to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::Replay;

    fn runs(change: &[Edit], p99s_ms: &[f64]) -> Vec<Run> {
        let replay = Replay { change: change.to_vec(), ..Replay::default() };
        let run = |ms| Run::of(json!({"p99_read_latency_ms": ms}));
        p99s_ms.iter().map(|ms| Run { replay: Some(replay.clone()), ..run(ms) }).collect()
    }

    #[test]
    fn the_smallest_change_that_is_enough_comes_first_and_noise_is_no_gain() {
        let split = Edit::Strategy("split".into());
        let advised = |unchanged: &[f64], chunks: &[f64], target_ms: Option<f64>| {
            let all = [
                runs(&[], unchanged),
                runs(&[Edit::Chunks(25), split.clone()], &[4.0]),
                runs(&[Edit::Chunks(25)], chunks),
            ];
            let target = target_ms.map(|ms| Slo { p99_ms: Some(ms), is_lag_ignored: true });
            let ranking = Ranking::of(all.iter().flatten(), &[], target).unwrap();
            ranking.advice.map(|advice| (name(ranking.changes[0].change), advice))
        };
        let chunks = |advice| Some(("chunks of 25".to_owned(), advice));
        let both = |advice| Some(("chunks of 25 + split".to_owned(), advice));
        assert_eq!(advised(&[228.0], &[9.0], None), chunks(Advice::GainsEnough));
        assert_eq!(advised(&[228.0], &[60.0], None), both(Advice::GainsEnough));
        assert_eq!(advised(&[228.0], &[60.0], Some(100.0)), chunks(Advice::HoldsTarget));
        assert_eq!(advised(&[228.0], &[9.0], Some(5.0)), both(Advice::HoldsTarget));
        assert_eq!(advised(&[228.0], &[9.0], Some(1.0)), chunks(Advice::GainsEnough));
        assert_eq!(advised(&[228.0], &[9.0], Some(300.0)), None);
        assert_eq!(advised(&[228.0], &[9.0, 9.0, 230.0], None), both(Advice::GainsEnough));
        assert_eq!(advised(&[5.9], &[5.0], None), None);
    }
}
