//! Settings to the cases of a sweep, with all that can be refused refused before anything runs.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use rosetta_mock::config::Config;
use sqlite_strategies::{Profile, Strategy};

use super::values::{self, distinct};
use super::{Case, Load, Placement, Scenario, ServerPlan, Settings, Timing};
use crate::workload::Mix;

const DEFAULT_STRATEGIES: [&str; 5] =
    ["direct", "spawn_blocking", "tokio_rusqlite", "r2d2", "split"];
const DEFAULT_MIX: &str = "balance=50,block=20,transaction=10,search=10,status=10";
const MAX_RUNS: usize = 10_000;
/// oha keeps every request in memory until it ends.
pub const MAX_REQUESTS_PER_RUN: f64 = 10e6;

/// Server flags that the load test sets itself, each with the flag to use instead.
const OWNED_FLAGS: [(&str, Option<&str>); 15] = [
    ("--strategy", Some("--strategies")),
    ("--dbs", Some("--num-databases")),
    ("--write-delay", Some("--write-delays")),
    ("--sync-interval", Some("--sync-interval")),
    ("--workers", Some("--workers")),
    ("--pragmas", Some("--pragmas")),
    ("--store-dir", Some("TMPDIR")),
    ("--multi-tokens-store-dir", Some("TMPDIR")),
    ("--host", None),
    ("--port", None),
    ("-p", None),
    ("--port-file", None),
    ("-P", None),
    ("--admin-port", None),
    ("--admin-port-file", None),
];

pub struct Plan {
    pub scenario: String,
    pub description: String,
    /// Those that differ only in strategy stand together.
    pub comparisons: Vec<Vec<Case>>,
    pub repeats: u32,
    pub slo_p99: Option<Duration>,
    /// Why some pairings of strategy and store are left out.
    pub skipped: Vec<String>,
}

fn or_default<T: PartialEq>(given: impl IntoIterator<Item = T>, default: T) -> Vec<T> {
    Some(distinct(given)).filter(|given| !given.is_empty()).unwrap_or_else(|| vec![default])
}

/// Every item of `left` with every item of `right`.
fn cross<A: Clone, B: Clone>(left: Vec<A>, right: Vec<B>) -> Result<Vec<(A, B)>> {
    ensure!(left.len() * right.len() <= MAX_RUNS, "the sweep has more than {MAX_RUNS} cases");
    Ok(left.iter().flat_map(|a| right.iter().map(|b| (a.clone(), b.clone()))).collect())
}

impl Plan {
    pub fn new(scenario: Scenario, allowed_cpus: &[usize], own_server: bool) -> Result<Self> {
        let settings = &scenario.settings;
        let mut skipped = Vec::new();
        let servers = if own_server { servers(settings, &mut skipped)? } else { vec![vec![None]] };
        let timing = Timing {
            duration: settings.duration.map_or(Duration::from_secs(10), |secs| secs.0),
            warmup: settings.warmup.map(|secs| secs.0),
            timeout: settings.timeout.map(|secs| secs.0),
        };
        let floods = or_default(settings.flood.iter().map(|count| Some(count.0)), None);
        let placements = Placement::sweep(settings, allowed_cpus, own_server)?;
        let traffic = cross(cross(loads(settings, timing)?, floods)?, placements)?;

        let mut comparisons = Vec::new();
        for (rivals, (((load, mix), flood_connections), placement)) in cross(servers, traffic)? {
            let recovery = settings.recovery;
            let case = Case {
                server: None,
                load,
                rate_connections: settings.rate_connections.map(|count| count.0),
                mix,
                flood_connections,
                recovery,
                placement,
                timing,
            };
            comparisons
                .push(rivals.into_iter().map(|server| Case { server, ..case.clone() }).collect());
        }
        let plan = Self {
            description: crate::text::one_line(&settings.description),
            repeats: settings.repeats.map_or(1, |count| count.0),
            slo_p99: settings.slo_p99.map(|millis| millis.0),
            scenario: scenario.name,
            comparisons,
            skipped: distinct(skipped),
        };
        ensure!(plan.runs().count() <= MAX_RUNS, "the sweep has more than {MAX_RUNS} runs");
        Ok(plan)
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.comparisons.iter().flatten()
    }

    /// Each repeat covers every case, so that a slow spell of the machine hits all of them.
    pub fn runs(&self) -> impl Iterator<Item = (&Case, u32)> {
        (1..=self.repeats).flat_map(|repeat| self.cases().map(move |case| (case, repeat)))
    }
}

fn loads(settings: &Settings, timing: Timing) -> Result<Vec<(Load, Mix)>> {
    let rates = settings.rate.iter().map(|count| Load::RatePerSec(count.0));
    let connections = settings.connections.iter().map(|count| Load::Connections(count.0));
    let readers = settings.readers.iter().map(|count| Load::ReadersPerDb(count.0));
    let default_mix = if settings.readers.is_empty() { DEFAULT_MIX } else { "balance" };
    let loads = cross(
        or_default(rates.chain(connections).chain(readers), Load::RatePerSec(1000)),
        or_default(settings.mix.clone(), default_mix.parse().map_err(anyhow::Error::msg)?),
    )?;
    for (load, mix) in &loads {
        match *load {
            Load::ReadersPerDb(_) => ensure!(
                mix.endpoints().len() == 1,
                "--readers ties a connection to one endpoint: give one, as in --mix balance"
            ),
            Load::RatePerSec(total) | Load::Connections(total) => ensure!(
                mix.shares(total).iter().all(|&(_, share)| share > 0),
                "{total} is too few to share out over \"{mix}\": raise it, or give a shorter --mix"
            ),
        }
        if let Load::RatePerSec(rate) = *load {
            ensure!(
                f64::from(rate) * timing.duration.as_secs_f64() <= MAX_REQUESTS_PER_RUN,
                "oha cannot hold more than 10 million requests a run: lower --rate or --duration"
            );
        }
    }
    Ok(loads)
}

/// For each shape of server, one plan per strategy that can run it.
fn servers(settings: &Settings, skipped: &mut Vec<String>) -> Result<Vec<Vec<Option<ServerPlan>>>> {
    let given =
        |flag: &str| settings.server_flags.iter().any(|word| word.split('=').next() == Some(flag));
    match OWNED_FLAGS.into_iter().find(|(flag, _)| given(flag)) {
        Some((flag, Some(instead))) => {
            bail!("the load test sets the server's {flag}: use its own {instead}")
        }
        Some((flag, None)) => {
            bail!("the load test sets the server's {flag}: drop it, or use --url")
        }
        None => {}
    }
    let strategies = match values::strategies(&settings.strategies) {
        none if none.is_empty() => {
            Strategy::all().filter(|one| DEFAULT_STRATEGIES.contains(&one.name())).collect()
        }
        chosen => chosen,
    };
    let default_dbs = (!given("--multi-tokens")).then_some(100);
    let dbs = or_default(settings.num_databases.iter().map(|count| Some(count.0)), default_dbs);
    let delays =
        or_default(settings.write_delays.iter().map(|millis| millis.0), Duration::from_millis(100));
    let workers = or_default(settings.workers.iter().map(|count| count.0), 4);
    let profiles = or_default(settings.pragmas.clone(), Profile::Wal);
    let interval = settings.sync_interval.map_or(Duration::from_secs(1), |millis| millis.0);

    let mut shapes = Vec::new();
    for (((profile, dbs), delay), workers) in cross(cross(cross(profiles, dbs)?, delays)?, workers)?
    {
        let mut flags = vec![
            format!("--pragmas={profile}"),
            format!("--write-delay={}", humantime::format_duration(delay)),
            format!("--sync-interval={}", humantime::format_duration(interval)),
            format!("--workers={workers}"),
        ];
        flags.extend(dbs.map(|dbs| format!("--dbs={dbs}")));
        flags.extend(settings.server_flags.iter().cloned());
        // `direct` pairs with every store, so what it is refused for is wrong for all.
        let tokens = server("direct", &flags)?.config.tokens().len();
        ensure!(tokens > 1 || settings.flood.is_empty(), "--flood needs a second token to measure");
        let rivals = strategies.iter().filter_map(|&strategy| {
            server(strategy.name(), &flags)
                .inspect_err(|error| skipped.push(error.to_string()))
                .ok()
        });
        shapes.push(rivals.map(Some).collect::<Vec<_>>());
    }
    shapes.retain(|rivals| !rivals.is_empty());
    ensure!(!shapes.is_empty(), skipped.swap_remove(0));
    Ok(shapes)
}

fn server(strategy: &str, flags: &[String]) -> Result<ServerPlan> {
    let flags = [&[format!("--strategy={strategy}")], flags].concat();
    let config = Config::from_flags(&flags).map_err(|error| {
        let message = error.to_string();
        let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        anyhow!("rosetta-mock would refuse: {cause}")
    })?;
    Ok(ServerPlan { flags, config })
}
