//! Describes this machine and this build, for the record.

use procfs_core::{CpuInfo, FromRead};

use crate::record::Machine;

pub fn this(oha_version: Option<String>) -> Machine {
    let system = rustix::system::uname();
    let kernel =
        [system.sysname(), system.release(), system.machine()].map(|part| part.to_string_lossy());
    let cpus = CpuInfo::from_file("/proc/cpuinfo").ok();
    Machine {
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
