//! Where, and with what, a result was measured.

use serde::{Deserialize, Serialize};

/// The machine that ran `rosetta-loadtest`. A server at a URL may have run on another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub cpu: Option<String>,
    pub cores: usize,
    pub kernel: String,
    /// The file system of the temporary folder, which holds the databases.
    pub file_system: Option<String>,
    pub version: String,
    pub commit: Option<String>,
    pub debug_build: bool,
    pub sqlite: String,
    pub tokio: Option<String>,
    pub oha: Option<String>,
}

impl Machine {
    pub fn hardware(&self) -> String {
        let cpu = self.cpu.as_deref().unwrap_or("unknown CPU");
        let file_system = self.file_system.as_deref().unwrap_or("unknown file system");
        format!("{cpu}, {} cores, {}, {file_system}", self.cores, self.kernel)
    }

    pub fn software(&self) -> String {
        let versions = [
            ("rosetta-bench", Some(&self.version)),
            ("commit", self.commit.as_ref()),
            ("SQLite", Some(&self.sqlite)),
            ("Tokio", self.tokio.as_ref()),
            ("oha", self.oha.as_ref()),
        ];
        let known =
            versions.into_iter().filter_map(|(name, version)| Some(format!("{name} {}", version?)));
        known.collect::<Vec<_>>().join(", ")
    }
}
