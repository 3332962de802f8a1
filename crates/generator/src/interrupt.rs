//! Ctrl-C as an error, so that children and temporary files are cleaned up on the way out, and
//! Ctrl-Z as a reason to discard a measurement.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rosetta_results::record::Row;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level;

pub const EXIT_STATUS: u8 = 130;
const POLL: Duration = Duration::from_millis(20);
/// A sleep of one `POLL` that takes this long means that the process or the machine was frozen.
const FROZEN: Duration = Duration::from_secs(3);

static WAS_CONTINUED: AtomicBool = AtomicBool::new(false);
static WAS_PAUSED: AtomicBool = AtomicBool::new(false);
/// How often the user has asked us to stop.
static STOP_COUNT: AtomicU32 = AtomicU32::new(0);
static IS_POSTPONED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The host spoiled a run, through no fault of the server.
#[derive(Debug, thiserror::Error)]
#[error("{}{}", Row::INVALID, .0)]
pub struct Disturbed(pub String);

#[allow(unsafe_code)]
pub fn install() -> std::io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGCONT] {
        // SAFETY: the handler only changes atomics and calls `_exit`, which a signal handler may.
        unsafe { low_level::register(signal, move || handle(signal)) }?;
    }
    Ok(())
}

/// The first Ctrl-C winds the run up, and the second discards it. Both clean up. The third ends a
/// wait that cannot be interrupted, such as for kubectl.
fn handle(signal: i32) {
    match signal {
        SIGCONT => WAS_CONTINUED.store(true, Relaxed),
        SIGINT if STOP_COUNT.fetch_add(1, Relaxed) >= 2 => low_level::exit(EXIT_STATUS.into()),
        // `timeout` sends its signal twice, so only Ctrl-C counts more than once.
        _ => _ = STOP_COUNT.fetch_max(1, Relaxed),
    }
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
    WAS_PAUSED.fetch_or(was_continued && STOP_COUNT.load(Relaxed) == 0, Relaxed);
}

pub fn check() -> Result<(), Interrupted> {
    if STOP_COUNT.load(Relaxed) > u32::from(is_postponed()) { Err(Interrupted) } else { Ok(()) }
}

/// Lets waits go on after a signal, so that a run can be wound up. A second Ctrl-C ends them.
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
