//! What the operating system allows, and what it says of a process.

use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// User and system time since the process started.
    pub cpu_secs: f64,
    pub rss_bytes: u64,
    pub threads: u64,
    pub fds: u64,
}

impl Usage {
    #[cfg(target_os = "linux")]
    pub fn of(pid: u32) -> Option<Self> {
        let process = procfs::process::Process::new(pid.try_into().ok()?).ok()?;
        let stat = process.stat().ok()?;
        Some(Self {
            cpu_secs: (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64,
            rss_bytes: stat.rss * procfs::page_size(),
            threads: stat.num_threads.try_into().ok()?,
            fds: process.fd_count().ok()? as u64,
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(_pid: u32) -> Option<Self> {
        None
    }
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The type of the file system that holds `path`, such as `ext4`.
#[cfg(target_os = "linux")]
pub fn file_system(path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    let mounts = procfs::process::Process::myself().ok()?.mountinfo().ok()?;
    let above = mounts.into_iter().filter(|mount| path.starts_with(&mount.mount_point));
    above.max_by_key(|mount| mount.mount_point.components().count()).map(|mount| mount.fs_type)
}

#[cfg(not(target_os = "linux"))]
pub fn file_system(_path: &Path) -> Option<String> {
    None
}

/// Raises the soft limit on open files as far as the system allows, and returns it.
pub fn raise_descriptor_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    // macOS reports no hard limit, yet refuses a soft one above a ceiling of its own.
    let candidates = [maximum.unwrap_or(1 << 20), 61_440, 10_240];
    let raise = |&limit: &u64| {
        limit > current
            && setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok()
    };
    candidates.into_iter().find(raise).unwrap_or(current)
}
