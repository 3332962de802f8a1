//! Where, and with what, a result was measured.

use procfs_core::{CpuInfo, FromRead};
use serde::{Deserialize, Serialize};

/// The machine that ran `rosetta-loadtest`. A server at a URL may have run on another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub cpu: Option<String>,
    pub cores: usize,
    pub kernel: String,
    /// Of the temporary folder, which holds the databases.
    pub file_system: Option<String>,
    pub version: String,
    pub commit: Option<String>,
    pub debug_build: bool,
    pub sqlite: String,
    pub tokio: Option<String>,
    pub oha: Option<String>,
}

impl Machine {
    pub fn this(oha_version: Option<String>) -> Self {
        let system = rustix::system::uname();
        let kernel = [system.sysname(), system.release(), system.machine()]
            .map(|part| part.to_string_lossy());
        let cpus = CpuInfo::from_file("/proc/cpuinfo").ok();
        Self {
            cpu: cpus.and_then(|cpus| cpus.model_name(0).map(String::from)),
            cores: rosetta_protocol::os::cores(),
            kernel: kernel.join(" "),
            file_system: rosetta_protocol::os::file_system(&std::env::temp_dir()),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            commit: option_env!("BUILD_COMMIT").map(String::from),
            debug_build: cfg!(debug_assertions),
            sqlite: rusqlite::version().to_owned(),
            tokio: option_env!("BUILD_TOKIO_VERSION").map(String::from),
            oha: oha_version,
        }
    }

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
