//! Ctrl-C as an error, so that children and temporary files are cleaned up on the way out, and
//! Ctrl-Z as a reason to discard a measurement.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rosetta_results::record::Row;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM};

pub const EXIT_STATUS: u8 = 130;
const POLL: Duration = Duration::from_millis(20);
/// A sleep of one `POLL` that takes this long means that the process or the machine was frozen.
const FROZEN: Duration = Duration::from_secs(3);

static WAS_CONTINUED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static WAS_PAUSED: AtomicBool = AtomicBool::new(false);
static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IS_POSTPONED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The host spoiled a run, through no fault of the server.
#[derive(Debug, thiserror::Error)]
#[error("{}{}", Row::INVALID, .0)]
pub struct Disturbed(pub String);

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
    signal_hook::flag::register(SIGCONT, WAS_CONTINUED.clone())?;
    Ok(())
}

/// Runs a measurement, and discards its result if this process was paused meanwhile.
pub fn unpaused<T>(measure: impl FnOnce() -> Result<T>) -> Result<T> {
    WAS_CONTINUED.store(false, Relaxed);
    WAS_PAUSED.store(false, Relaxed);
    let result = measure();
    note_pause(WAS_CONTINUED.load(Relaxed));
    check()?;
    let cause = "the load test was paused while it measured (Ctrl-Z, or a frozen machine)";
    ensure!(!WAS_PAUSED.load(Relaxed), Disturbed(cause.to_owned()));
    result
}

/// `timeout` and systemd send SIGCONT just after SIGTERM, although nothing was paused.
fn note_pause(was_continued: bool) {
    WAS_PAUSED.fetch_or(was_continued && !SIGNALLED.load(Relaxed), Relaxed);
}

pub fn check() -> Result<(), Interrupted> {
    if SIGNALLED.load(Relaxed) && !is_postponed() { Err(Interrupted) } else { Ok(()) }
}

/// Lets waits go on after a signal, so that a run can be wound up. A second Ctrl-C still ends all.
pub fn postpone() {
    IS_POSTPONED.store(true, Relaxed);
}

pub fn is_postponed() -> bool {
    IS_POSTPONED.load(Relaxed)
}

/// Gives the interrupt that was postponed, if there is one.
pub fn resume() -> Result<(), Interrupted> {
    if IS_POSTPONED.swap(false, Relaxed) { Err(Interrupted) } else { Ok(()) }
}

pub fn sleep_until(deadline: Instant) -> Result<()> {
    poll_until(deadline, || Ok(None::<()>)).map(drop)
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
        // Another thread may still be handling a SIGTERM that came first, and the sleep gives it time.
        let was_continued = WAS_CONTINUED.load(Relaxed);
        let asleep = Instant::now();
        std::thread::sleep(left.min(POLL));
        note_pause(was_continued);
        WAS_PAUSED.fetch_or(asleep.elapsed() > FROZEN, Relaxed);
    }
}
