//! Where servers and their requests come from.

use std::collections::hash_map::{Entry, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rosetta_generator::{Pacer, Seeds};

use super::data_set::DataSet;
use super::server::Server;
use super::service::Service;
use super::sql_data::{SqlData, serve_copies};
use super::trial;
use super::workload::Workload;
use crate::plan::endpoint::SCAN;
use crate::plan::{Case, Mix, Plan, Position, Remote, Subject, Target};
use crate::process::find_server;

pub enum Source<'a> {
    /// The data sets are by the settings that shape their data.
    Mock {
        program: PathBuf,
        data_sets: HashMap<String, DataSet>,
    },
    Sql {
        program: PathBuf,
        data: SqlData,
    },
    Recording {
        program: PathBuf,
        databases: &'a [PathBuf],
        workload: Workload,
    },
    /// `mix` takes the place of the default one, without what the server cannot be asked.
    Remote {
        remote: &'a Remote,
        workload: Workload,
        mix: Option<Mix>,
    },
    Services {
        workload: Workload,
    },
}

impl<'a> Source<'a> {
    /// Builds every data set, or learns what to ask the remote server.
    pub fn new(plan: &'a Plan, position: Option<Position>) -> Result<Self> {
        let reach = |remote| {
            let mut server = Server::at(remote);
            server.stats().context("cannot read --admin-url")?;
            server.api.pacer = pacer(plan, position);
            anyhow::Ok(server.api)
        };
        let first_mix = &plan.comparisons[0][0].mix;
        match &plan.subject {
            Subject::Mock => {
                let program = find_server()?;
                let mut data_sets = HashMap::new();
                for server in plan.servers() {
                    if let Entry::Vacant(new) = data_sets.entry(server.options.data_key()) {
                        new.insert(DataSet::build(&program, server, plan.sampling)?);
                    }
                }
                Ok(Self::Mock { program, data_sets })
            }
            Subject::Sql(file) => {
                Ok(Self::Sql { program: find_server()?, data: SqlData::build(file, plan)? })
            }
            Subject::Recording(prediction) => Ok(Self::Recording {
                program: find_server()?,
                databases: &prediction.load.databases,
                workload: Workload::of_recording(&prediction.load),
            }),
            Subject::Service { target, file, .. } => {
                let workload = Workload::of_requests(file, plan.sampling);
                let Target::Remote(remote) = target else { return Ok(Self::Services { workload }) };
                // The service itself is first asked when its run is prepared.
                reach(remote)?;
                Ok(Self::Remote { remote, workload, mix: None })
            }
            Subject::Replay { target, log, access, .. } => {
                let workload = Workload::of_log(log);
                let Target::Remote(remote) = target else { return Ok(Self::Services { workload }) };
                trial::reach(&reach(remote)?, access)?;
                Ok(Self::Remote { remote, workload, mix: None })
            }
            Subject::Rosetta { remote, exported, is_mix_chosen } => {
                let api = reach(remote)?;
                let workload = match exported {
                    Some(folder) => Workload::load(folder)?,
                    None => Workload::discover(&api, plan.sampling)?,
                };
                let mix = (!is_mix_chosen).then(|| usable(first_mix, &workload)).transpose()?;
                for case in plan.cases() {
                    let flood = case.settings.flood.map(|_| SCAN);
                    let mut endpoints = mix.as_ref().unwrap_or(&case.mix).endpoints().chain(flood);
                    endpoints.try_for_each(|endpoint| workload.check(endpoint))?;
                }
                Ok(Self::Remote { remote, workload, mix })
            }
        }
    }

    /// The planned case, as this source can serve it.
    pub fn fit(&self, case: &Case) -> Case {
        match self {
            Self::Remote { mix: Some(mix), .. } => Case { mix: mix.clone(), ..case.clone() },
            _ => case.clone(),
        }
    }

    /// A new server for the case, with requests that fit its data.
    pub fn open(&self, case: &Case) -> Result<(Server, &Workload)> {
        let plan = || case.server.as_ref().context("the case names no server");
        match self {
            Self::Remote { remote, workload, .. } => Ok((Server::at(remote), workload)),
            Self::Services { workload } => {
                let service = case.service.as_ref().context("the case names no service")?;
                Ok((Server::of_service(Service::start(service, &case.placement.server)?), workload))
            }
            Self::Sql { program, data } => data.serve(program, plan()?, &case.placement.server),
            Self::Recording { program, databases, workload } => {
                Ok((serve_copies(program, plan()?, databases, &case.placement.server)?, workload))
            }
            Self::Mock { program, data_sets } => {
                let data = data_sets.get(&plan()?.options.data_key()).context("no data set")?;
                Ok((data.serve(program, plan()?, &case.placement.server)?, &data.workload))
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
