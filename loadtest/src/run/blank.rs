//! A planned case as the conditions of its result.

use rosetta_protocol::telemetry::{ServerConditions, ServerSettings};

use crate::plan::{Case, Load, Plan, Subject};
use crate::record::{self, Row, Run};

/// What is known of a run before it starts, and stays known if it fails.
pub fn blank_run(case: &Case, plan: &Plan, repeat: u32) -> Run {
    let working_set = plan.sampling.working_set;
    let mut conditions = record::Conditions {
        approach: record::Conditions::EXTERNAL.to_owned(),
        test_duration_secs: Some(case.timing.duration.as_secs_f64()),
        mix: case.mix.to_string(),
        flood_connections: case.flood_connections,
        shards: Some(1),
        generator: case.generator.to_string(),
        ..record::Conditions::default()
    };
    if plan.subject.is_discovered() || case.server.is_some() || plan.subject.has_rows() {
        conditions.skew = Some(plan.sampling.skew);
    }
    if plan.subject.is_discovered() {
        conditions.working_set = working_set.map_or("all".to_owned(), |blocks| blocks.to_string());
    }
    if let Subject::Replay { speed, .. } = plan.subject {
        conditions.other_settings = format!("speed={speed}");
    }
    match case.load {
        Load::RatePerSec(rate) => {
            (conditions.rate_per_sec, conditions.burst) = (Some(rate), Some(case.burst))
        }
        Load::Connections(count) => conditions.connections = Some(count),
        Load::ReadersPerDb(count) => conditions.readers_per_db = Some(count),
    }
    if let Some(server) = &case.server {
        conditions.other_settings.clone_from(&server.other_settings);
        conditions.server_cores = Some(case.placement.server.len() as u32);
        conditions.set_server(
            &ServerSettings::from(&server.options),
            &ServerConditions::from(&server.options),
        );
    }
    Run {
        row: Row {
            conditions,
            scenario: plan.scenario.clone(),
            repeat: Some(repeat),
            ..Row::default()
        },
        server_flags: case.server.iter().flat_map(|server| server.flags.clone()).collect(),
        server_cpus: case.placement.server.clone(),
        load_cpus: case.placement.load.clone(),
        is_own_workload: plan.subject.own_mix().is_some(),
        ..Run::default()
    }
}
