//! Which cores the server and the generator get.

use anyhow::{Result, ensure};

use super::RunSettings;
use crate::lists::distinct;
use crate::values::{Count, Cpus, OrAll};

/// With fewer CPUs than this, both share all of them unless told otherwise.
const MIN_CPUS_TO_SPLIT: usize = 4;

/// The CPUs that this process may run on.
pub struct Topology {
    /// The threads of each physical core.
    pub cores: Vec<Vec<usize>>,
    /// How many of them a CPU quota lets us keep busy.
    pub usable: usize,
}

impl Topology {
    pub fn of_this_process() -> Self {
        let allowed = rosetta_protocol::os::cpus();
        let core_of = |&cpu: &usize| {
            let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            let siblings = std::fs::read_to_string(path).ok().and_then(|list| list.parse().ok());
            let Cpus(mut threads) = siblings.unwrap_or(Cpus(vec![cpu]));
            threads.retain(|thread| allowed.contains(thread));
            threads
        };
        Self { cores: distinct(allowed.iter().map(core_of)), usable: rosetta_protocol::os::cores() }
    }

    /// Lists as many CPUs as the quota allows, core by core.
    fn cpus(&self) -> Vec<usize> {
        self.cores.iter().flatten().copied().take(self.usable).collect()
    }

    fn shares_core(&self, cpu: usize, others: &[usize]) -> bool {
        let mut cores = self.cores.iter().filter(|core| core.contains(&cpu));
        cores.any(|core| core.iter().any(|thread| others.contains(thread)))
    }

    /// The CPUs of the other cores; failing that, the other threads; failing that, all.
    fn apart_from(&self, taken: &[usize]) -> Vec<usize> {
        let without = |is_taken: &dyn Fn(usize) -> bool| {
            let free: Vec<_> = self.cpus().into_iter().filter(|&cpu| !is_taken(cpu)).collect();
            (!free.is_empty()).then_some(free)
        };
        without(&|cpu| self.shares_core(cpu, taken))
            .or_else(|| without(&|cpu| taken.contains(&cpu)))
            .unwrap_or_else(|| self.cpus())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub server: Vec<usize>,
    pub load: Vec<usize>,
}

impl Placement {
    pub fn is_shared(&self) -> bool {
        self.server.iter().any(|cpu| self.load.contains(cpu))
    }

    /// Whether the two are on different threads of one core, where each slows the other.
    pub fn is_on_sibling_threads(&self, topology: &Topology) -> bool {
        !self.is_shared() && self.server.iter().any(|&cpu| topology.shares_core(cpu, &self.load))
    }

    /// A server at a URL gets no CPUs.
    pub fn sweep(
        settings: &RunSettings,
        topology: &Topology,
        own_server: bool,
    ) -> Result<Vec<Self>> {
        let [server, load] = [&settings.server.server_cpus, &settings.load_cpus]
            .map(|cpus| cpus.clone().map(|cpus| cpus.0));
        let allowed = topology.cores.concat();
        for cpu in server.iter().chain(&load).flatten() {
            ensure!(
                allowed.contains(cpu),
                "there is no core {cpu} to pin to: choose from {allowed:?}"
            );
        }
        ensure!(
            server.is_none() || settings.server.server_cores.is_empty(),
            "give --server-cpus or --server-cores, not both"
        );
        let free = topology.apart_from(load.as_deref().unwrap_or_default());
        let counts =
            distinct(settings.server.server_cores.iter().flat_map(|choice| match *choice {
                OrAll::One(Count(count)) => count as usize..=count as usize,
                OrAll::All => 1..=free.len(),
            }));
        let servers = match server {
            _ if !own_server => vec![Vec::new()],
            Some(server) => vec![server],
            None if !counts.is_empty() => {
                let most = free.len();
                ensure!(
                    counts.iter().all(|&count| count <= most),
                    "--server-cores: there are only {most}"
                );
                counts.iter().map(|&count| free[..count].to_vec()).collect()
            }
            None if load.is_some() || free.len() < MIN_CPUS_TO_SPLIT => vec![free],
            // The generator gets the last quarter, rounded up to whole cores.
            None => vec![topology.apart_from(&free[free.len() - free.len() / 4..])],
        };
        let place = |server: Vec<_>| Self {
            load: load.clone().unwrap_or_else(|| topology.apart_from(&server)),
            server,
        };
        Ok(servers.into_iter().map(place).collect())
    }
}
