//! What is measured, and where its requests come from.

use std::path::PathBuf;
use std::sync::Arc;

use own_workload::log::Log;
use own_workload::{Entry, Request, RequestFile, SqlFile};

use super::recording::Prediction;
use super::{Access, BaseUrl, Mix, ServicePlan};

/// The mix of a log, which has no weights.
pub const REPLAY: &str = "replay";

pub enum Subject {
    /// Rosetta, on a new `rosetta-mock` for each run.
    Mock,
    /// The user's calls, on a new `rosetta-mock` for each run.
    Sql(SqlFile),
    /// A recorded service, replayed on a new `rosetta-mock` for each run.
    Recording(Arc<Prediction>),
    Rosetta {
        remote: Remote,
        /// A folder of requests, which take the place of discovery.
        exported: Option<PathBuf>,
        /// The default mix loses what the server lacks. One that the user chose is refused.
        is_mix_chosen: bool,
    },
    Service {
        target: Target,
        file: RequestFile,
        access: Access,
        /// Only a seed that the user chose fixes `text`, which a service may have stored already.
        is_seed_chosen: bool,
    },
    Replay {
        target: Target,
        log: Arc<Log>,
        speed: f64,
        access: Access,
    },
}

/// Where a user's requests go.
pub enum Target {
    Remote(Remote),
    /// Each run starts one of these. The first is the baseline.
    Services(Vec<Arc<ServicePlan>>),
}

/// A server that is already running.
pub struct Remote {
    pub url: BaseUrl,
    pub admin_url: Option<BaseUrl>,
}

impl Subject {
    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Rosetta { remote, .. }
            | Self::Service { target: Target::Remote(remote), .. }
            | Self::Replay { target: Target::Remote(remote), .. } => Some(remote),
            _ => None,
        }
    }

    /// The list is empty without `--service`.
    pub fn services(&self) -> &[Arc<ServicePlan>] {
        match self {
            Self::Service { target: Target::Services(services), .. }
            | Self::Replay { target: Target::Services(services), .. } => services,
            _ => &[],
        }
    }

    pub fn request_file(&self) -> Option<&RequestFile> {
        if let Self::Service { file, .. } = self { Some(file) } else { None }
    }

    pub fn requests(&self) -> &[Request] {
        self.request_file().map_or(&[], |file| &file.requests)
    }

    /// Returns the route of a service's probe, unless the load has requests to that path too.
    pub fn probe_route(&self) -> Option<String> {
        let file = self.request_file()?;
        let route = |path: &str| format!("GET {}", path.split('?').next().unwrap_or_default());
        let probe = route(file.health.as_deref()?);
        file.requests.iter().all(|request| route(&request.path) != probe).then_some(probe)
    }

    /// Whether discovery finds the requests. The working set applies to no others.
    pub fn is_discovered(&self) -> bool {
        matches!(self, Self::Mock | Self::Rosetta { exported: None, .. })
    }

    pub fn access(&self) -> Access {
        match self {
            Self::Service { access, .. } | Self::Replay { access, .. } => access.clone(),
            _ => Access::default(),
        }
    }

    /// The calls or requests of the user's own file.
    pub fn entries(&self) -> Vec<&Entry> {
        match self {
            Self::Sql(file) => file.calls.iter().map(|call| &call.entry).collect(),
            _ => self.requests().iter().map(|request| &request.entry).collect(),
        }
    }

    /// Whether some request takes rows from a CSV file.
    pub fn has_rows(&self) -> bool {
        self.requests().iter().any(|request| request.entry.rows.is_some())
    }

    /// Returns `None` unless the workload is the user's own.
    pub fn own_mix(&self) -> Option<Mix> {
        let loaded = self.entries().into_iter().filter(|entry| entry.weight > 0);
        let weights = loaded.map(|entry| (entry.name.clone(), entry.weight));
        match self {
            Self::Mock | Self::Rosetta { .. } => None,
            Self::Sql(_) | Self::Service { .. } => Some(Mix::of(weights)),
            Self::Replay { .. } | Self::Recording(_) => {
                Some(Mix::of([(REPLAY.to_owned(), 1)].into_iter()))
            }
        }
    }
}
