//! All the processes of a service, as Linux lists them.

use std::collections::{BTreeSet, HashMap, HashSet};

use procfs::net::TcpState;
use procfs::process::{FDTarget, Process, Stat};
use rosetta_protocol::os::Usage;
use rustix::process::Pid;

pub struct Tree {
    supervisor: Stat,
    descendants: Vec<Stat>,
}

impl Tree {
    /// Returns `None` where the system does not tell.
    pub fn descendants_of(supervisor: u32) -> Option<Self> {
        let supervisor = Process::new(supervisor.try_into().ok()?).ok()?.stat().ok()?;
        let mut by_parent: HashMap<_, Vec<_>> = HashMap::new();
        for stat in procfs::process::all_processes().ok()?.flatten().flat_map(|it| it.stat()) {
            by_parent.entry(stat.ppid).or_default().push(stat);
        }
        let mut unvisited = by_parent.remove(&supervisor.pid).unwrap_or_default();
        let mut descendants = Vec::new();
        while let Some(stat) = unvisited.pop() {
            unvisited.extend(by_parent.remove(&stat.pid).unwrap_or_default());
            descendants.push(stat);
        }
        Some(Self { supervisor, descendants })
    }

    pub fn pids(&self) -> impl Iterator<Item = Pid> {
        self.descendants.iter().filter_map(|stat| Pid::from_raw(stat.pid))
    }

    /// The CPU time includes that of the processes that have ended.
    pub fn usage(&self) -> Usage {
        let sum = |part: fn(&Stat) -> u64| self.descendants.iter().map(part).sum::<u64>();
        let ended_ticks = |stat: &Stat| (stat.cutime + stat.cstime).unsigned_abs();
        let ticks =
            sum(|stat| stat.utime + stat.stime) + sum(ended_ticks) + ended_ticks(&self.supervisor);
        Usage {
            cpu_secs: ticks as f64 / procfs::ticks_per_second() as f64,
            rss_bytes: sum(|stat| stat.rss) * procfs::page_size(),
            threads: sum(|stat| stat.num_threads.unsigned_abs()),
            fds: sum(|stat| {
                Process::new(stat.pid).and_then(|it| it.fd_count()).unwrap_or(0) as u64
            }),
        }
    }

    /// Returns `None` if a process hides its descriptors, as one with more rights than ours does.
    pub fn listening_ports(&self) -> Option<BTreeSet<u16>> {
        let mut sockets = HashSet::new();
        for stat in self.descendants.iter().filter(|stat| stat.state != 'Z') {
            let descriptors = match Process::new(stat.pid).and_then(|process| process.fd()) {
                Err(procfs::ProcError::NotFound(_)) => continue,
                descriptors => descriptors.ok()?,
            };
            sockets.extend(descriptors.flatten().filter_map(|fd| match fd.target {
                FDTarget::Socket(inode) => Some(inode),
                _ => None,
            }));
        }
        // A system without IPv6 has no table for it.
        let all =
            procfs::net::tcp().ok()?.into_iter().chain(procfs::net::tcp6().unwrap_or_default());
        let own = all.filter(|it| it.state == TcpState::Listen && sockets.contains(&it.inode));
        Some(own.map(|socket| socket.local_address.port()).collect())
    }
}
