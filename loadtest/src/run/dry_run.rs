//! `--dry-run`: what a plan would run, and what that would take.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::blank::blank_run;
use super::data_set;
use super::sql_data::SqlData;
use crate::analysis::{self, format};
use crate::plan::{Plan, Subject};
use crate::progress::whole_seconds;

/// Makes every check of a user's file that a run would, and sends nothing. Each case is run
/// `runs_per_case` times.
pub fn describe(plan: &Plan, runs_per_case: u32) -> Result<String> {
    let mut lines = Vec::new();
    let mut total = Duration::ZERO;
    for case in plan.cases() {
        let time = case.planned_time() * runs_per_case;
        let label = analysis::describe(&blank_run(case, plan, 1).row.conditions);
        lines.push(format!("{label}: {runs_per_case} run(s), about {}", whole_seconds(time)));
        total += time;
    }
    match &plan.subject {
        Subject::Sql(file) => {
            let space_mb = SqlData::build(file, plan)?.bytes_needed(plan)? as f64 / 1e6;
            let space_mb = format::count(space_mb.ceil());
            lines.push(format!("Each call works; a run needs about {space_mb} MB of disk."));
        }
        Subject::Replay { log, .. } => {
            let count = format::count(log.request_count as f64);
            let routes = log.route_names();
            lines.push(format!("The log has {count} request(s), to: {}.", routes.join(", ")));
            lines.extend(log.warnings());
        }
        Subject::Recording(prediction) => lines.extend(prediction.load.recording.notes.clone()),
        Subject::Service { file, .. } => {
            let sent_before = file.requests.iter().filter(|request| request.session.before > 0);
            lines.extend(sent_before.map(|request| {
                let name = &request.entry.name;
                format!("Before each run, {name} is sent {} time(s).", request.session.before)
            }));
        }
        Subject::Mock | Subject::Rosetta { .. } => {}
    }
    let mut seen = HashSet::new();
    let servers = plan.servers().filter(|server| server.options.own_workload().is_none());
    for server in
        servers.filter(|server| server.has_files() && seen.insert(server.options.data_key()))
    {
        let kept = data_set::kept_folder(server)?;
        let space_mb = data_set::needed_bytes(&server.options, kept.is_some()) as f64 / 1e6;
        let place = match kept {
            Some(folder) if folder.exists() => format!("kept in {}", folder.display()),
            Some(folder) => format!("to be built once, in {}", folder.display()),
            None => "to be built in a temporary folder".to_owned(),
        };
        lines.push(format!(
            "A data set of {} blocks, {place}; a run needs about {} MB of disk.",
            format::count(server.options.initial_blocks_total() as f64),
            format::count(space_mb)
        ));
    }
    let runs = plan.cases().count() * runs_per_case as usize;
    lines.push(format!("{runs} run(s), about {}, once the data is built.\n", whole_seconds(total)));
    Ok(lines.join("\n"))
}
