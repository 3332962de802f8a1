//! What is measured, and where its requests come from.

use std::path::PathBuf;

use own_workload::{RequestFile, SqlFile};

use super::{Access, BaseUrl, Mix};

pub enum Subject {
    /// Rosetta, on a new `rosetta-mock` for each run.
    Mock,
    /// The user's calls, on a new `rosetta-mock` for each run.
    Sql(SqlFile),
    Rosetta {
        remote: Remote,
        /// A folder of requests, which take the place of discovery.
        exported: Option<PathBuf>,
        /// The default mix loses what the server lacks. One that the user chose is refused.
        is_mix_chosen: bool,
    },
    Service {
        remote: Remote,
        file: RequestFile,
        access: Access,
    },
}

/// A server that is already running.
pub struct Remote {
    pub url: BaseUrl,
    pub admin_url: Option<BaseUrl>,
}

impl Subject {
    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Mock | Self::Sql(_) => None,
            Self::Rosetta { remote, .. } | Self::Service { remote, .. } => Some(remote),
        }
    }

    /// Only then does the working set apply.
    pub fn is_discovered(&self) -> bool {
        matches!(self, Self::Mock | Self::Rosetta { exported: None, .. })
    }

    /// The weights in the user's own file, if there is one.
    pub fn own_mix(&self) -> Option<Mix> {
        let entries: Vec<_> = match self {
            Self::Mock | Self::Rosetta { .. } => return None,
            Self::Sql(file) => file.calls.iter().map(|call| &call.entry).collect(),
            Self::Service { file, .. } => file.requests.iter().map(|each| &each.entry).collect(),
        };
        Some(Mix::of(entries.into_iter().map(|entry| (entry.name.clone(), entry.weight))))
    }
}
