//! Typed settings to the cases of a sweep. Whatever can be refused is refused before anything runs.

mod case;
mod cores;
pub mod endpoint;
pub mod generator;
mod mix;
mod position;
pub mod recording;
pub mod sampling;
mod servers;
mod service;
pub mod settings;
mod subject;
mod sweeps;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use case::{Case, Load, Timing};
pub use cores::{Placement, Topology};
pub use mix::Mix;
pub use position::{MAX_SHARDS, Position};
pub use rosetta_generator::{Access, BaseUrl};
pub use rosetta_results::settings::{GeneratorKind, LoadSettings};
use rosetta_results::settings::{MAX_RUNS, WorkingSet, cross};
pub use sampling::Sampling;
pub use servers::ServerPlan;
pub use service::ServicePlan;
pub use settings::RunSettings;
pub use subject::{REPLAY, Remote, Subject, Target};
pub use sweeps::Sweeps;

use crate::lists::distinct;
use crate::values::LagLimit;

/// A plan does not change once it is made.
pub struct Plan {
    pub scenario: String,
    pub description: String,
    pub subject: Subject,
    /// Cases that differ only in strategy or service stand together.
    pub comparisons: Vec<Vec<Case>>,
    pub repeats: u32,
    pub reruns: u32,
    pub sampling: Sampling,
    pub slo_p99: Option<Duration>,
    pub slo_lag: Option<LagLimit>,
    /// Why some pairings of strategy and store are left out.
    pub skipped: Vec<String>,
}

impl Plan {
    pub fn new(
        scenario: String,
        description: String,
        subject: Subject,
        settings: &RunSettings,
        topology: &Topology,
    ) -> Result<Self> {
        let mut skipped = Vec::new();
        let mixes = subject.own_mix().map_or_else(|| settings.mix.clone(), |mix| vec![mix]);
        let placements = Placement::sweep(settings, topology, subject.remote().is_none())?;
        let traffic = traffic(settings, &subject, mixes, placements)?;
        let comparisons = comparisons(settings, &subject, traffic, &mut skipped)?;
        comparisons.iter().flatten().try_for_each(Case::check)?;
        let (&[skew], &[working_set]) = (&settings.load.skew[..], &settings.load.working_set[..])
        else {
            bail!("all cases draw from the same requests: give one --skew and one --working-set");
        };
        ensure!(
            skew == 0.0 || settings.readers.is_empty(),
            "--readers gives every database the same load, so --skew cannot apply"
        );
        let sampling = Sampling {
            skew,
            working_set: match working_set {
                WorkingSet::Blocks(blocks) => Some(blocks),
                WorkingSet::All => None,
            },
            most_requests: comparisons.iter().flatten().map(Case::most_requests).max(),
            seed: settings.seed,
        };
        let plan = Self {
            scenario,
            description,
            subject,
            comparisons,
            repeats: settings.repeats.0,
            reruns: settings.reruns.0,
            sampling,
            slo_p99: settings.slo_p99.map(|millis| millis.0),
            slo_lag: settings.slo_lag,
            skipped: distinct(skipped),
        };
        ensure!(plan.runs().count() <= MAX_RUNS, "the sweep has more than {MAX_RUNS} runs");
        Ok(plan)
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> + Clone {
        self.comparisons.iter().flatten()
    }

    pub fn servers(&self) -> impl Iterator<Item = &ServerPlan> + Clone {
        self.cases().filter_map(|case| case.server.as_ref())
    }

    pub fn runs(&self) -> impl Iterator<Item = (&Case, u32)> {
        (1..=self.repeats).flat_map(|repeat| self.round(repeat).map(move |case| (case, repeat)))
    }

    /// Each round covers every case, so that a slow spell of the machine hits all of them. Every
    /// other round takes the services in reverse, so that a drift favours none.
    pub fn round(&self, repeat: u32) -> impl Iterator<Item = &Case> {
        let is_reversed = repeat.is_multiple_of(2) && !self.subject.services().is_empty();
        self.comparisons.iter().flat_map(move |cases| {
            let last = cases.len() - 1;
            (0..=last).map(move |at| &cases[if is_reversed { last - at } else { at }])
        })
    }

    pub fn planned_time(&self) -> Duration {
        self.runs().map(|(case, _)| case.planned_time()).sum()
    }
}

/// `skipped` gets the reasons why some strategies cannot run.
fn comparisons(
    settings: &RunSettings,
    subject: &Subject,
    traffic: Vec<Case>,
    skipped: &mut Vec<String>,
) -> Result<Vec<Vec<Case>>> {
    if let Subject::Recording(prediction) = subject {
        return prediction.comparisons(&settings.server, &traffic);
    }
    let services = subject.services();
    let servers = if subject.remote().is_none() && services.is_empty() {
        let shapes = servers::sweep(&settings.server, subject, skipped)?.into_iter();
        shapes.map(|plans| plans.into_iter().map(Some).collect()).collect()
    } else {
        vec![vec![None]]
    };
    let comparison = |(servers, case): (Vec<_>, Case)| {
        if services.is_empty() {
            return servers.into_iter().map(|server| Case { server, ..case.clone() }).collect();
        }
        services.iter().map(|it| Case { service: Some(it.clone()), ..case.clone() }).collect()
    };
    Ok(cross(servers, traffic)?.into_iter().map(comparison).collect())
}

fn generators(settings: &RunSettings, subject: &Subject) -> Result<Vec<GeneratorKind>> {
    let mut generators = distinct(settings.generator.clone());
    if generators.is_empty() {
        let is_own = subject.own_mix().is_some();
        generators.push(if is_own { GeneratorKind::Builtin } else { GeneratorKind::Oha });
    }
    if generators.contains(&GeneratorKind::Oha) {
        const REMEDY: &str = "oha cannot send this: use --generator builtin";
        generator::check_listable(subject).context(REMEDY)?;
        ensure!(
            subject.access().headers.is_empty(),
            "oha takes headers only on its command line, where ps shows them: use --generator builtin"
        );
    }
    Ok(generators)
}

/// The cases of one server.
fn traffic(
    settings: &RunSettings,
    subject: &Subject,
    mixes: Vec<Mix>,
    placements: Vec<Placement>,
) -> Result<Vec<Case>> {
    let generators = generators(settings, subject)?;
    let rates = settings.rate.iter().map(|count| Load::RatePerSec(count.0));
    let connections = settings.connections.iter().map(|count| Load::Connections(count.0));
    let readers = settings.readers.iter().map(|count| Load::ReadersPerDb(count.0));
    let loads = distinct(rates.chain(connections).chain(readers));
    let case = |(((load, mix), load_settings), (placement, generator))| Case {
        server: None,
        service: None,
        replay: None,
        generator,
        load,
        rate_connections: settings.rate_connections.map(|count| count.0),
        settings: load_settings,
        mix,
        recovery_after: settings.recovery_after(),
        placement,
        timing: Timing {
            duration: settings.duration.0,
            warmup: settings.warmup.map(|secs| secs.0),
            timeout: settings.timeout.map(|secs| secs.0),
            speed: if let Subject::Replay { speed, .. } = subject { *speed } else { 1.0 },
        },
    };
    let loads = cross(cross(loads, distinct(mixes))?, settings.load.combinations()?)?;
    Ok(cross(loads, cross(placements, generators)?)?.into_iter().map(case).collect())
}
