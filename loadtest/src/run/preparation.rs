//! What comes between a server's start and its load, and what a failed service has to show.

use std::collections::HashSet;

use anyhow::Result;
use rosetta_generator::service_output::hidden_bytes;
use rosetta_generator::{JsonClient, Seeds};

use super::server::Server;
use super::source;
use super::trial::Sender;
use crate::interrupt;
use crate::plan::{Case, Plan, Position, Subject};
use crate::record::Tail;

/// No job of a load has these numbers, so their random choices stand apart.
const TRIAL_JOB: usize = u16::MAX as usize;
const BEFORE_JOB: usize = TRIAL_JOB - 1;
const MAX_LOGGED_HEADER_BYTES: usize = 64 << 20;

/// A run could not begin, for a cause that the next would meet too.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Unprepared(pub anyhow::Error);

#[derive(Default)]
pub struct Preparation {
    /// Each warning is given once.
    warnings: HashSet<String>,
}

impl Preparation {
    /// Waits for a service, opens the sessions, and tries the requests. Each start of a service
    /// gets the trial, so that all runs begin alike, and a server at a URL gets it in its first run.
    pub fn prepare(
        &mut self,
        plan: &Plan,
        server: &mut Server,
        seeds: Seeds,
        position: Option<Position>,
        note: &dyn Fn(&str),
    ) -> Result<()> {
        let file = plan.subject.request_file();
        let mut whose = String::new();
        if let Some(service) = &mut server.service {
            let health = file.and_then(|file| file.health.as_deref());
            server.api = JsonClient::new(service.wait_until_ready(health, note)?);
            whose = format!("for {}, ", service.plan.name);
        } else {
            server.api.pacer = source::pacer(plan, position);
        }
        let Some(file) = file else { return Ok(()) };
        let sender = Sender::new(server, &plan.subject.access())?;
        sender.send_before(file, position, &mut seeds.sampler(BEFORE_JOB, 0))?;
        if server.service.is_some() || seeds.run == 1 {
            let sampler = &mut Seeds { run: 0, ..seeds }.sampler(TRIAL_JOB, 0);
            for warning in sender.try_each(file, sampler)? {
                let warning = format!("Warning: {whose}{warning}");
                if self.warnings.insert(warning.clone()) {
                    note(&warning);
                }
            }
        }
        Ok(())
    }
}

/// Shows the end of what an ended service printed. That goes to no result, since it may hold
/// secrets that we do not know.
pub fn show_output(plan: &Plan, server: &Server, note: &dyn Fn(&str)) {
    let Some(service) = &server.service else { return };
    let name = &service.plan.name;
    let Some((captured, logged)) = server.rows.history().zip(logged_headers(plan)) else {
        return note(&format!(
            "The output of {name} is not shown: it has too many secrets to hide."
        ));
    };
    let access = plan.subject.access();
    let mut given = service.plan.secrets();
    given.extend(plan.subject.requests().iter().flat_map(|request| request.literals()));
    let secrets = (captured.lines())
        .chain(access.headers.values().filter_map(|value| str::from_utf8(value.as_bytes()).ok()))
        .chain(plan.subject.requests().iter().flat_map(|request| request.secrets()))
        .chain(given.iter().chain(&logged).map(String::as_str));
    let lines = service.output.last_lines(&Vec::from_iter(secrets));
    if lines.is_empty() {
        return note(&format!("{name} printed nothing."));
    }
    note(&format!("The output of {name} ends with:"));
    lines.iter().for_each(|line| note(&format!("| {line}")));
}

/// Leaves out each part of `Server-Timing` whose name holds a captured value or one of `-H`.
pub fn without_secrets(mut tail: Tail, plan: &Plan, server: &Server) -> Option<Tail> {
    let captured = server.rows.history()?;
    let access = plan.subject.access();
    let headers = access.headers.values().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
    let names: String = tail.parts_ms.keys().map(String::as_str).collect::<Vec<_>>().join("\n");
    let secrets = Vec::from_iter(captured.lines().chain(headers));
    let mut is_hidden = hidden_bytes(&names, &secrets).into_iter();
    tail.parts_ms
        .retain(|name, _| is_hidden.by_ref().take(name.len() + 1).filter(|&it| it).count() == 0);
    (!tail.parts_ms.is_empty()).then_some(tail)
}

/// Collects the header values of the part of a log that a run can send. Returns `None` if they
/// cannot all be read and kept.
fn logged_headers(plan: &Plan) -> Option<HashSet<String>> {
    let mut values = HashSet::new();
    let Subject::Replay { log, speed, .. } = &plan.subject else { return Some(values) };
    let end = plan.cases().map(Case::planned_time).max()?.mul_f64(*speed);
    let mut bytes = 0;
    for line in log.requests() {
        let line =
            line.ok().filter(|_| bytes <= MAX_LOGGED_HEADER_BYTES && interrupt::check().is_ok())?;
        if line.at > end {
            break;
        }
        for value in line.request.headers.values() {
            if values.insert(String::from_utf8_lossy(value.as_bytes()).into_owned()) {
                bytes += size_of::<String>() + value.len();
            }
        }
    }
    Some(values)
}
