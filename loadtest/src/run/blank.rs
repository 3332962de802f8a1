//! A planned case as the conditions of its result.

use rosetta_protocol::telemetry::{ServerConditions, ServerSettings};
use rosetta_results::settings::{LoadColumns, TextColumn, WordList};

use crate::plan::{Case, Load, Plan, ServerPlan, Subject};
use crate::record::{Conditions, OtherSettings, Row, Run};

/// What is known of a run before it starts, and stays known if it fails.
pub fn blank_run(case: &Case, plan: &Plan, repeat: u32) -> Run {
    let mut conditions = Conditions {
        approach: Conditions::EXTERNAL.to_owned(),
        test_duration_secs: Some(case.timing.duration.as_secs_f64()),
        mix: WordList::from_text(&case.mix.to_string()),
        shards: Some(1),
        generator: case.generator.into(),
        load: load_columns(case, &plan.subject),
        ..Conditions::default()
    };
    if let Subject::Replay { speed, .. } = plan.subject {
        conditions.other_settings = OtherSettings::ReplaySpeed(speed);
    }
    match case.load {
        Load::RatePerSec(rate) => conditions.rate_per_sec = Some(rate),
        Load::Connections(count) => conditions.connections = Some(count),
        Load::ReadersPerDb(count) => conditions.readers_per_db = Some(count),
    }
    if let Some(server) = &case.server {
        conditions.other_settings = OtherSettings::ServerFlags(server.other_settings.clone());
        conditions.server_cores = Some(case.placement.server.len() as u32);
    }
    if let Some(service) = &case.service {
        conditions.approach.clone_from(&service.name);
        conditions.server_cores = Some(case.placement.server.len() as u32);
    }
    let untimed = plan.subject.requests().iter().filter(|request| request.entry.weight == 0);
    let mut run = Run {
        row: Row {
            conditions,
            scenario: plan.scenario.clone(),
            repeat: Some(repeat),
            ..Row::default()
        },
        server_flags: case.server.iter().flat_map(|server| server.flags.clone()).collect(),
        server_cpus: case.placement.server.clone(),
        load_cpus: case.placement.load.clone(),
        replay: case.replay.clone(),
        untimed_requests: untimed.map(|request| request.entry.name.clone()).collect(),
        is_service: case.service.is_some(),
        is_own_workload: plan.subject.own_mix().is_some(),
        ..Run::default()
    };
    if let Some(ServerPlan { options, .. }) = &case.server {
        run.set_server(&ServerSettings::from(options), &ServerConditions::from(options));
    }
    run
}

/// Leaves the column of a load setting empty where the setting has no effect.
pub fn load_columns(case: &Case, subject: &Subject) -> LoadColumns {
    let mut columns = LoadColumns::from(case.settings.clone());
    if case.load.rate_per_sec().is_none() {
        columns.burst = None;
    }
    if !subject.is_discovered() {
        columns.working_set = TextColumn::default();
        if (case.server.is_none() || case.replay.is_some()) && !subject.has_rows() {
            columns.skew = None;
        }
    }
    columns
}
