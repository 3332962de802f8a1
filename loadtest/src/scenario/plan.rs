//! Settings to the cases of a sweep. Whatever can be refused is refused before anything runs.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::values::{Count, LagLimit, OrAll, clap_cause, distinct};
use super::{Case, Given, Load, Placement, Scenario, Settings, Timing, Topology, servers};
use crate::workload::{Mix, OwnFile, Sampling};

const MAX_RUNS: usize = 10_000;
const DEFAULT_RECOVERY_AFTER: Duration = Duration::from_secs(1);

pub struct Plan {
    pub scenario: String,
    pub description: String,
    /// Those that differ only in strategy stand together.
    pub comparisons: Vec<Vec<Case>>,
    pub repeats: u32,
    pub reruns: u32,
    pub sampling: Sampling,
    pub own: Option<OwnFile>,
    /// False if the requests come from files, to which the sampling does not apply.
    pub is_discovered: bool,
    /// Whether the user chose the mix. The default one may lose what another server lacks.
    pub is_mix_given: bool,
    pub slo_p99: Option<Duration>,
    pub slo_lag: Option<LagLimit>,
    /// Why some pairings of strategy and store are left out.
    pub skipped: Vec<String>,
    /// What the plan was made from.
    pub given: Given,
}

/// Every item of `left` with every item of `right`.
pub(super) fn cross<A: Clone, B: Clone>(left: Vec<A>, right: Vec<B>) -> Result<Vec<(A, B)>> {
    ensure!(left.len() * right.len() <= MAX_RUNS, "the sweep has more than {MAX_RUNS} cases");
    Ok(left.iter().flat_map(|a| right.iter().map(|b| (a.clone(), b.clone()))).collect())
}

impl Plan {
    pub fn new(scenario: Scenario, topology: &Topology, own_server: bool) -> Result<Self> {
        let given = &scenario.given;
        let mut settings = given.settings().map_err(|error| anyhow!(clap_cause(&error)))?;
        if let Some(own) = &scenario.own {
            settings.mix = vec![own.mix()];
        }
        if let Some(OwnFile::Sql(file)) = &scenario.own {
            settings.serve_sql(&file.path, given.has("num_databases"));
        }
        let mut skipped = Vec::new();
        let servers = if own_server {
            let shapes = servers::sweep(&settings, given, &mut skipped)?.into_iter();
            shapes.map(|plans| plans.into_iter().map(Some).collect()).collect()
        } else {
            vec![vec![None]]
        };
        let traffic = traffic(&settings, Placement::sweep(&settings, topology, own_server)?)?;
        let comparison = |(servers, case): (Vec<_>, Case)| {
            servers.into_iter().map(|server| Case { server, ..case.clone() }).collect()
        };
        let comparisons: Vec<Vec<_>> =
            cross(servers, traffic)?.into_iter().map(comparison).collect();
        comparisons.iter().flatten().try_for_each(Case::check)?;
        ensure!(
            settings.skew == 0.0 || settings.readers.is_empty(),
            "--readers gives every database the same load, so --skew cannot apply"
        );

        let plan = Self {
            sampling: Sampling {
                skew: settings.skew,
                working_set: match settings.working_set {
                    OrAll::One(Count(blocks)) => Some(blocks),
                    OrAll::All => None,
                },
                most_requests: comparisons.iter().flatten().map(Case::most_requests).max(),
                seed: settings.seed,
            },
            is_discovered: scenario.own.is_none(),
            own: scenario.own,
            is_mix_given: given.has("mix"),
            repeats: settings.repeats.0,
            reruns: settings.reruns.0,
            slo_p99: settings.slo_p99.map(|millis| millis.0),
            slo_lag: settings.slo_lag,
            scenario: scenario.name,
            description: scenario.description,
            comparisons,
            given: scenario.given,
            skipped: distinct(skipped),
        };
        ensure!(plan.runs().count() <= MAX_RUNS, "the sweep has more than {MAX_RUNS} runs");
        Ok(plan)
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> + Clone {
        self.comparisons.iter().flatten()
    }

    /// Each repeat covers every case, so that a slow spell of the machine hits all of them.
    pub fn runs(&self) -> impl Iterator<Item = (&Case, u32)> {
        (1..=self.repeats).flat_map(|repeat| self.cases().map(move |case| (case, repeat)))
    }

    pub fn planned_time(&self) -> Duration {
        self.runs().map(|(case, _)| case.planned_time()).sum()
    }
}

/// The cases of one server.
fn traffic(settings: &Settings, placements: Vec<Placement>) -> Result<Vec<Case>> {
    let rates = settings.rate.iter().map(|count| Load::RatePerSec(count.0));
    let connections = settings.connections.iter().map(|count| Load::Connections(count.0));
    let readers = settings.readers.iter().map(|count| Load::ReadersPerDb(count.0));
    let loads = distinct(rates.chain(connections).chain(readers));
    let mut floods = distinct(settings.flood.iter().map(|count| Some(count.0)));
    if floods.is_empty() {
        floods.push(None);
    }
    let mixes: Vec<Mix> = distinct(settings.mix.clone());
    let usual_recovery = settings.recovery.then_some(DEFAULT_RECOVERY_AFTER);
    let recovery_after = settings.recovery_after.map(|secs| secs.0).or(usual_recovery);
    let case = |(((load, mix), flood_connections), placement)| Case {
        server: None,
        load,
        rate_connections: settings.rate_connections.map(|count| count.0),
        burst: settings.burst.0,
        mix,
        flood_connections,
        recovery_after,
        placement,
        timing: Timing {
            duration: settings.duration.0,
            warmup: settings.warmup.map(|secs| secs.0),
            timeout: settings.timeout.map(|secs| secs.0),
        },
    };
    Ok(cross(cross(cross(loads, mixes)?, floods)?, placements)?.into_iter().map(case).collect())
}
