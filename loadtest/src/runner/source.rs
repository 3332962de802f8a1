//! Where servers and their requests come from.

use std::collections::hash_map::{Entry, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::client::{BaseUrl, Pacer};
use crate::data_set::DataSet;
use crate::scenario::{Case, Plan};
use crate::sql_data::SqlData;
use crate::target::{Target, find_server};
use crate::workload::{OwnFile, SCAN, Workload};

/// A server that is already running.
pub struct Remote {
    pub url: BaseUrl,
    pub admin_url: Option<BaseUrl>,
    pub workload_folder: Option<PathBuf>,
    /// How many hosts share the rate.
    pub shard_count: u32,
}

pub enum Source {
    /// The data sets are by the settings that shape their data.
    Own {
        program: PathBuf,
        data_sets: HashMap<String, DataSet>,
    },
    Sql {
        program: PathBuf,
        data: SqlData,
    },
    Remote {
        url: BaseUrl,
        admin_url: Option<BaseUrl>,
        workload: Workload,
    },
}

impl Source {
    /// Builds every data set, or discovers the remote server and fits the plan to it.
    pub fn new(plan: &mut Plan, remote: Option<Remote>) -> Result<Self> {
        if let Some(OwnFile::Sql(file)) = &plan.own {
            return Ok(Self::Sql { program: find_server()?, data: SqlData::build(file, plan)? });
        }
        let Some(Remote { url, admin_url, workload_folder, shard_count }) = remote else {
            let (program, mut data_sets) = (find_server()?, HashMap::new());
            for server in plan.cases().filter_map(|case| case.server.as_ref()) {
                if let Entry::Vacant(new) = data_sets.entry(server.options.data_key()) {
                    new.insert(DataSet::build(&program, server, plan.sampling)?);
                }
            }
            return Ok(Self::Own { program, data_sets });
        };
        let mut target = Target::at(url.clone(), admin_url.clone());
        target.stats().context("cannot read --admin-url")?;
        let rates = plan.cases().map(|case| case.load.rate_per_sec().unwrap_or(u32::MAX));
        target.api.pacer = Pacer::new(rates.max().map(|rate| rate / shard_count));
        if let Some(own @ OwnFile::Requests(file, access)) = &plan.own {
            let workload = Workload::of_requests(file, access, plan.sampling)?;
            super::trial::try_each(&target.api, &workload, &own.mix())?;
            return Ok(Self::Remote { url, admin_url, workload });
        }
        let workload = match workload_folder {
            Some(folder) => Workload::load(&folder)?,
            None => Workload::discover(&target.api, plan.sampling)?,
        };
        fit_mix(plan, &workload)?;
        Ok(Self::Remote { url, admin_url, workload })
    }

    /// A new server for the case, with requests that fit its data.
    pub fn open(&self, case: &Case) -> Result<(Target, &Workload)> {
        match self {
            Self::Remote { url, admin_url, workload } => {
                Ok((Target::at(url.clone(), admin_url.clone()), workload))
            }
            Self::Sql { program, data } => {
                let plan = case.server.as_ref().context("the case names no server")?;
                data.serve(program, plan, &case.placement.server)
            }
            Self::Own { program, data_sets } => {
                let plan = case.server.as_ref().context("the case names no server")?;
                let data = data_sets.get(&plan.options.data_key()).context("no data set")?;
                Ok((data.serve(program, plan, &case.placement.server)?, &data.workload))
            }
        }
    }
}

/// The default mix loses what the server cannot be asked. A mix that was chosen is refused.
fn fit_mix(plan: &mut Plan, workload: &Workload) -> Result<()> {
    for (position, case) in plan.comparisons.iter_mut().flatten().enumerate() {
        let is_usable = |endpoint: &str| match workload.check(endpoint) {
            Err(cause) if position == 0 => {
                eprintln!("Left out of the mix, since we {cause}");
                false
            }
            checked => checked.is_ok(),
        };
        if !plan.is_mix_given {
            case.mix = case.mix.clone().retain(is_usable).context("no endpoint is left")?;
        }
        let flood = case.flood_connections.map(|_| SCAN);
        case.mix.endpoints().chain(flood).try_for_each(|endpoint| workload.check(endpoint))?;
    }
    Ok(())
}
