//! Ctrl-C as an error, so that children and temporary files are cleaned up on the way out.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub const EXIT_STATUS: u8 = 130;
const POLL: Duration = Duration::from_millis(20);

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub fn install() -> std::io::Result<()> {
    // A second Ctrl-C ends a wait that cannot be interrupted, such as for a server that hangs.
    signal_hook::flag::register_conditional_shutdown(
        SIGINT,
        EXIT_STATUS.into(),
        SIGNALLED.clone(),
    )?;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, SIGNALLED.clone())?;
    }
    Ok(())
}

pub fn check() -> Result<(), Interrupted> {
    if SIGNALLED.load(Relaxed) { Err(Interrupted) } else { Ok(()) }
}

/// Asks until there is an answer; `None` once the deadline has passed.
pub fn poll_until<T>(
    deadline: Instant,
    mut ask: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    loop {
        check()?;
        let answer = ask()?;
        let left = deadline.saturating_duration_since(Instant::now());
        if answer.is_some() || left.is_zero() {
            return Ok(answer);
        }
        std::thread::sleep(left.min(POLL));
    }
}
