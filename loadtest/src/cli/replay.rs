//! A log as the load and the timing of a run.

use std::time::Duration;

use anyhow::{Result, ensure};
use own_workload::log::Log;
use rosetta_generator::Stream;

use crate::plan::RunSettings;
use crate::plan::settings::{MAX_RATE_PER_SEC, REPLAY_CONNECTIONS};
use crate::progress::whole_seconds;
use crate::values::{Count, Secs};

/// A replay has the same limit as `--duration`.
const MAX_LENGTH: Duration = Duration::from_secs(3600);

/// The window is the whole log, without any `--warmup` and up to any `--duration`. The rate is the
/// window's mean, rounded up. It also tells the user how many writes will be sent.
pub fn fit(settings: &mut RunSettings, log: &Log, speed: f64, has_duration: bool) -> Result<()> {
    // A high speed would round the length of a log of one moment to nothing.
    let whole = log.length.div_f64(speed).max(Duration::from_nanos(1));
    let warmup = settings.warmup.map_or(Duration::ZERO, |it| it.0);
    let left = Duration::from_secs(whole.saturating_sub(warmup).as_secs_f64().ceil() as u64);
    let length = if has_duration { left.min(settings.duration.0) } else { left };
    ensure!(
        length <= MAX_LENGTH,
        "the log takes {}, and a run at most an hour: raise --speed, or send its start with --duration",
        whole_seconds(whole)
    );
    let mut count = log.request_count;
    let mut write_count = log.write_count;
    if !warmup.is_zero() || length < left {
        count = 0;
        write_count = 0;
        for line in log.requests() {
            crate::interrupt::check()?;
            let line = line?;
            let at = line.at.div_f64(speed);
            if at >= warmup + length + Stream::TAIL {
                break;
            }
            count += u64::from((warmup..warmup + length).contains(&at));
            write_count += u64::from(!line.request.method.is_safe());
        }
    }
    ensure!(count > 0, "the log has no request in the window: lower --warmup");
    let rate = (count as f64 / length.as_secs_f64()).ceil() as u32;
    ensure!(rate <= MAX_RATE_PER_SEC, "that is {rate} requests a second: lower --speed");
    if write_count > 0 {
        eprintln!("Each run sends {write_count} write(s) of the log, such as POST or DELETE.");
    }
    settings.rate = vec![Count(rate)];
    settings.duration = Secs(length);
    settings.warmup = Some(Secs(warmup));
    settings.rate_connections.get_or_insert(Count(REPLAY_CONNECTIONS));
    (settings.connections, settings.readers) = Default::default();
    Ok(())
}
