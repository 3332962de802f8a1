//! What Linux offers per thread. Elsewhere priorities stay as they are, and no waits are counted.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod imp {
    pub fn niceness() -> i32 {
        // SAFETY: the call takes no pointer. It cannot fail for the calling thread.
        unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }
    }

    /// If the system refuses, the thread keeps its priority.
    pub fn set_niceness(niceness: i32) {
        // SAFETY: the call takes no pointer. On Linux, 0 is the calling thread alone.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) };
    }

    /// How often this thread has gone to sleep. Being preempted does not count.
    pub fn thread_waits() -> Option<u64> {
        // SAFETY: `rusage` is plain integers, so zeroes are valid, and the call writes only to it.
        let (code, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), usage)
        };
        (code == 0).then_some(usage.ru_nvcsw as u64)
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    pub fn niceness() -> i32 {
        0
    }

    pub fn set_niceness(_niceness: i32) {}

    pub fn thread_waits() -> Option<u64> {
        None
    }
}

pub(crate) use imp::{niceness, set_niceness, thread_waits};
