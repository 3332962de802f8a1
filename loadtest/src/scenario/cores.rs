//! Which cores the server and the generator get.

use anyhow::{Result, ensure};

use super::Settings;
use super::values::{Count, OrAll, distinct};

/// With fewer cores than this, both share all of them unless told otherwise.
const MIN_CORES_TO_SPLIT: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub server: Vec<usize>,
    pub load: Vec<usize>,
}

impl Placement {
    pub fn is_shared(&self) -> bool {
        self.server.iter().any(|cpu| self.load.contains(cpu))
    }

    /// `allowed` are the machine's cores. A server at a URL gets none of them.
    pub fn sweep(settings: &Settings, allowed: &[usize], own_server: bool) -> Result<Vec<Self>> {
        let [server, load] = [&settings.server_cpus, &settings.load_cpus]
            .map(|cpus| cpus.clone().map(|cpus| cpus.0));
        for cpu in server.iter().chain(&load).flatten() {
            ensure!(
                allowed.contains(cpu),
                "there is no core {cpu} to pin to: choose from {allowed:?}"
            );
        }
        ensure!(
            server.is_none() || settings.server_cores.is_empty(),
            "give --server-cpus or --server-cores, not both"
        );
        let others = |taken: &[usize]| {
            let free: Vec<_> = allowed.iter().copied().filter(|cpu| !taken.contains(cpu)).collect();
            if free.is_empty() { allowed.to_vec() } else { free }
        };
        let free = others(load.as_deref().unwrap_or_default());
        let counts = distinct(settings.server_cores.iter().flat_map(|choice| match *choice {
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
            None if load.is_some() || free.len() < MIN_CORES_TO_SPLIT => vec![free],
            None => vec![free[..free.len() - free.len() / 4].to_vec()],
        };
        let place =
            |server: Vec<_>| Self { load: load.clone().unwrap_or_else(|| others(&server)), server };
        Ok(servers.into_iter().map(place).collect())
    }
}
