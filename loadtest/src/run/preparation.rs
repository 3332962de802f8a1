//! What comes between a server's start and its load, and what a failed service has to show.

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::Result;

use super::client::Client;
use super::load::Seeds;
use super::server::Server;
use super::source;
use super::trial::Sender;
use crate::plan::{Plan, Position, Subject};

/// No job of a load has these numbers, so their random choices stand apart.
const TRIAL_JOB: usize = u16::MAX as usize;
const BEFORE_JOB: usize = TRIAL_JOB - 1;

/// A run could not begin, for a cause that the next would meet too.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Unprepared(pub anyhow::Error);

#[derive(Default)]
pub struct Preparation {
    /// Each warning is given once.
    warnings: RefCell<HashSet<String>>,
}

impl Preparation {
    /// Waits for a service, opens the sessions, and tries the requests. Each start of a service
    /// gets the trial, so that all runs begin alike, and a server at a URL gets it in its first run.
    pub fn prepare(
        &self,
        plan: &Plan,
        server: &mut Server,
        seeds: Seeds,
        position: Option<Position>,
        note: &dyn Fn(&str),
    ) -> Result<()> {
        let file =
            if let Subject::Service { file, .. } = &plan.subject { Some(file) } else { None };
        let mut whose = String::new();
        if let Some(service) = &mut server.service {
            let health = file.and_then(|file| file.health.as_deref());
            server.api = Client::new(service.wait_until_ready(health, note)?);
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
                if self.warnings.borrow_mut().insert(warning.clone()) {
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
    let Some(captured) = server.rows.history() else {
        return note(&format!("Too much was captured to show the output of {name} without it."));
    };
    let access = plan.subject.access();
    let in_command = service.plan.secrets();
    let secrets = (captured.lines())
        .chain(access.headers.values().filter_map(|value| str::from_utf8(value.as_bytes()).ok()))
        .chain(plan.subject.requests().iter().flat_map(|request| request.secrets()))
        .chain(in_command.iter().map(String::as_str));
    let lines = service.last_lines(secrets);
    if lines.is_empty() {
        return note(&format!("{name} printed nothing."));
    }
    note(&format!("The output of {name} ends with:"));
    lines.iter().for_each(|line| note(&format!("| {line}")));
}
