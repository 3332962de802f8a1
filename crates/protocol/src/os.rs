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

/// How many cores this process can keep busy: those of [`cpus`], or its cgroup's CPU quota if that
/// is less.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The numbers of the CPUs that this process may run on. Where the system does not tell, the list
/// has the first [`cores`] numbers.
pub fn cpus() -> Vec<usize> {
    #[cfg(target_os = "linux")]
    if let Ok(set) = rustix::thread::sched_getaffinity(None) {
        return (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect();
    }
    (0..cores()).collect()
}

/// Nanoseconds since 1970.
pub fn wall_clock_ns() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)
}

/// The boot id is equal for two processes that share a kernel, and so its CPUs, even from different
/// containers.
pub fn boot_id() -> Option<String> {
    #[cfg(target_os = "linux")]
    return procfs::sys::kernel::random::boot_id().ok();
    #[cfg(not(target_os = "linux"))]
    None
}

#[cfg(target_os = "linux")]
pub fn available_memory_bytes() -> Option<u64> {
    <procfs::Meminfo as procfs::Current>::current().ok()?.mem_available
}

#[cfg(not(target_os = "linux"))]
pub fn available_memory_bytes() -> Option<u64> {
    None
}

/// The type of the file system that holds `path`, such as `ext4`.
#[cfg(target_os = "linux")]
pub fn file_system(path: &Path) -> Option<String> {
    let mounts = procfs::process::Process::myself().ok()?.mountinfo().ok()?;
    mounted_at(&path.canonicalize().ok()?, mounts)
}

#[cfg(target_os = "linux")]
fn mounted_at(path: &Path, mounts: procfs::process::MountInfos) -> Option<String> {
    // The kernel writes these four in octal. The backslash comes last, so nothing is decoded twice.
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    let above = mounts.into_iter().filter_map(|mount| {
        let escaped = mount.mount_point.to_string_lossy().into_owned();
        let point = escapes.iter().fold(escaped, |text, (code, plain)| text.replace(code, plain));
        path.starts_with(&point).then_some((point.len(), mount.fs_type))
    });
    // When several mounts share a point, the last one wins, because it hides the others.
    above.max_by_key(|(length, _)| *length).map(|(_, name)| name)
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use procfs::FromBufRead;

    use super::*;

    #[test]
    fn a_mount_point_may_hold_spaces_and_backslashes() {
        let table = "1 0 8:1 / / rw - ext4 /dev/a rw\n\
                     2 1 0:2 / /my\\040disk rw - tmpfs none rw\n\
                     3 1 0:3 / /a\\134040b rw - xfs /dev/b rw\n";
        for (path, expected) in
            [("/my disk/x", "tmpfs"), ("/my disks", "ext4"), ("/a\\040b", "xfs"), ("/a b", "ext4")]
        {
            let mounts = FromBufRead::from_buf_read(table.as_bytes()).unwrap();
            assert_eq!(mounted_at(Path::new(path), mounts).as_deref(), Some(expected), "{path}");
        }
    }
}
