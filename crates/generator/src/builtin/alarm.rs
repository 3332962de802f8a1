//! A timer finer than Tokio's, which rounds up to a millisecond and then waits up to another.

use std::io;
use std::time::Instant;

#[cfg(target_os = "linux")]
pub struct Alarm(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl Alarm {
    #[allow(unsafe_code)]
    pub fn new() -> io::Result<Self> {
        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // SAFETY: an `OwnedFd` keeps its one descriptor open for as long as it lives.
        Ok(Self(unsafe { tokio::io::unix::AsyncFd::register(timer) }?))
    }

    pub async fn wait_until(&self, deadline: Instant) -> io::Result<()> {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, Timespec, timerfd_settime};
        while let left = deadline.saturating_duration_since(Instant::now())
            && !left.is_zero()
        {
            let it_value = left.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_value, it_interval: Timespec::default() };
            // Setting it also forgets its last expiry, so it need not be read.
            timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            self.0.readable().await?.clear_ready();
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
pub struct Alarm;

#[cfg(not(target_os = "linux"))]
impl Alarm {
    pub fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn wait_until(&self, deadline: Instant) -> io::Result<()> {
        // Only the last stretch is slept on a thread, which nothing can cancel.
        let near = deadline - std::time::Duration::from_millis(5);
        if near > Instant::now() {
            tokio::time::sleep_until(near.into()).await;
        }
        let left = move || deadline.saturating_duration_since(Instant::now());
        if !left().is_zero() {
            tokio::task::spawn_blocking(move || std::thread::sleep(left())).await?;
        }
        Ok(())
    }
}
