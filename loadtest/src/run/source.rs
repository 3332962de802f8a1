//! Where servers and their requests come from.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::{Context, Result};
use rosetta_generator::{Pacer, Seeds};

use super::data_set::DataSet;
use super::server::Server;
use super::service::Service;
use super::sql_data::{SqlData, numbered};
use super::trial;
use super::workload::Workload;
use crate::plan::endpoint::SCAN;
use crate::plan::{Case, Mix, Plan, Position, Subject};
use crate::process::find_server;

pub struct Source<'a> {
    subject: &'a Subject,
    data: Data,
    /// The default mix without what the server cannot be asked, for a server at a URL.
    mix: Option<Mix>,
}

enum Data {
    /// The key stands for the settings that shape the data.
    Mock(HashMap<String, DataSet>),
    Sql(SqlData),
    /// The subject brings its own data, and all cases have the same requests.
    Given(Workload),
}

impl<'a> Source<'a> {
    /// Builds every data set, or learns what to ask the remote server.
    pub fn new(plan: &'a Plan, position: Option<Position>) -> Result<Self> {
        let subject = &plan.subject;
        let mut remote = subject.remote().map(Server::at);
        if let Some(server) = &mut remote {
            server.stats().context("cannot read --admin-url")?;
            server.api.pacer = pacer(plan, position);
        } else if subject.services().is_empty() {
            find_server()?;
        }
        let mut mix = None;
        let data = match subject {
            Subject::Mock => {
                let mut data_sets = HashMap::new();
                for server in plan.servers() {
                    if let Entry::Vacant(new) = data_sets.entry(server.options.data_key()) {
                        new.insert(DataSet::build(server, plan.sampling)?);
                    }
                }
                Data::Mock(data_sets)
            }
            Subject::Sql(file) => Data::Sql(SqlData::build(file, plan)?),
            Subject::Recording(prediction) => Data::Given(Workload::of_recording(&prediction.load)),
            // The service itself is first asked when its run is prepared.
            Subject::Service { file, .. } => {
                Data::Given(Workload::of_requests(file, plan.sampling))
            }
            Subject::Replay { log, access, .. } => {
                remote.map_or(Ok(()), |server| trial::reach(&server.api, access))?;
                Data::Given(Workload::of_log(log))
            }
            Subject::Rosetta { exported, is_mix_chosen, .. } => {
                let workload = match exported {
                    Some(folder) => Workload::load(folder)?,
                    None => Workload::discover(&remote.context("no URL")?.api, plan.sampling)?,
                };
                if !is_mix_chosen {
                    mix = Some(usable(&plan.comparisons[0][0].mix, &workload)?);
                }
                for case in plan.cases() {
                    let flood = case.settings.flood.map(|_| SCAN);
                    let mut endpoints = mix.as_ref().unwrap_or(&case.mix).endpoints().chain(flood);
                    endpoints.try_for_each(|endpoint| workload.check(endpoint))?;
                }
                Data::Given(workload)
            }
        };
        Ok(Self { subject, data, mix })
    }

    /// Returns the planned case, as this source can serve it.
    pub fn fit(&self, case: &Case) -> Case {
        Case { mix: self.mix.as_ref().unwrap_or(&case.mix).clone(), ..case.clone() }
    }

    /// Returns a new server for the case, with requests that fit its data.
    pub fn open(&self, case: &Case) -> Result<(Server, &Workload)> {
        let plan = || case.server.as_ref().context("the case names no server");
        let cpus = &case.placement.server;
        match &self.data {
            Data::Mock(data_sets) => {
                let data = data_sets.get(&plan()?.options.data_key()).context("no data set")?;
                Ok((data.serve(plan()?, cpus)?, &data.workload))
            }
            Data::Sql(data) => data.serve(plan()?, cpus),
            Data::Given(workload) => {
                let server = match (self.subject, &case.service) {
                    (Subject::Recording(prediction), _) => Server::on_copies(
                        plan()?,
                        numbered(prediction.load.databases.clone()),
                        cpus,
                    )?,
                    (_, Some(service)) => Server::of_service(Service::start(service, cpus)?),
                    (subject, None) => Server::at(subject.remote().context("no URL")?),
                };
                Ok((server, workload))
            }
        }
    }
}

/// Holds the single requests around a load to this host's highest rate.
pub fn pacer(plan: &Plan, position: Option<Position>) -> Pacer {
    let host_count = position.map_or(1, |position| position.count);
    let rates = plan.cases().map(|case| case.load.rate_per_sec().unwrap_or(u32::MAX));
    Pacer::new(rates.max().map(|rate| rate / host_count))
}

/// `run` tells one run's requests from another's. The trial is run 0.
pub fn seeds(plan: &Plan, run: u32, position: Option<Position>) -> Seeds {
    Seeds {
        seed: plan.sampling.seed,
        run,
        shard: position.map(|position| position.index),
        is_text_fresh: matches!(plan.subject, Subject::Service { is_seed_chosen: false, .. }),
    }
}

fn usable(mix: &Mix, workload: &Workload) -> Result<Mix> {
    let left_out = |cause: &anyhow::Error| eprintln!("Left out of the mix, since we {cause}");
    let is_usable = |endpoint: &str| workload.check(endpoint).inspect_err(left_out).is_ok();
    mix.clone().retain(is_usable).context("no endpoint is left")
}
