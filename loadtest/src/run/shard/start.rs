//! The moment at which all shards start.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::interrupt::{poll_until, sleep_until};
use crate::progress::whole_seconds;
use crate::run::kubernetes::{READY_FILE, START_FILE};

/// A time further ahead is more likely to be in the wrong time zone than to be meant.
const MAX_WAIT: Duration = Duration::from_secs(30 * 60);

/// Returns the agreed time once it has come. A pod has none at first, since nobody knows how long
/// pods take to start: it says that it is ready, and waits to be told.
pub fn wait_for_start(agreed: Option<SystemTime>) -> Result<SystemTime> {
    let time = agreed.map_or_else(announced_time, Ok)?;
    let left = time.duration_since(SystemTime::now()).unwrap_or_default();
    eprintln!("    Starting at {}, in {}", format_time(time), whole_seconds(left));
    sleep_until(Instant::now() + left)?;
    Ok(time)
}

fn announced_time() -> Result<SystemTime> {
    fs::write(READY_FILE, "").context("cannot signal readiness")?;
    let read = || Ok(fs::read_to_string(START_FILE).ok().filter(|text| !text.is_empty()));
    let text = poll_until(Instant::now() + MAX_WAIT, read)?.context("no start time came")?;
    parse_start_time(&text).map_err(|error| anyhow!(error))
}

pub fn format_time(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

/// Reads RFC 3339. A time that has passed is accepted: the shard then starts late, and says so.
pub fn parse_start_time(text: &str) -> Result<SystemTime, String> {
    let time = OffsetDateTime::parse(text.trim(), &Rfc3339).ok().map(SystemTime::from);
    let time = time
        .filter(|&time| time >= SystemTime::UNIX_EPOCH)
        .ok_or("expected a date and time with its zone, such as 2026-01-31T12:00:00Z")?;
    match time.duration_since(SystemTime::now()) {
        Ok(ahead) if ahead > MAX_WAIT => Err(format!(
            "it is {} from now, and a shard waits at most {}: check the time zone",
            whole_seconds(ahead),
            whole_seconds(MAX_WAIT)
        )),
        _ => Ok(time),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_zone_names_the_same_moment_and_none_is_refused() {
        let read = |text| parse_start_time(text).map(format_time);
        for text in [
            "2020-01-31T12:00:00Z",
            " 2020-01-31t12:00:00.000z\n",
            "2020-01-31 12:00:00+00:00",
            "2020-01-31T17:30:00+05:30",
            "2020-01-31T04:00:00-08:00",
        ] {
            assert_eq!(read(text).as_deref(), Ok("2020-01-31T12:00:00.000Z"), "{text}");
        }
        for text in ["2020-01-31T12:00:00", "12:00", "", "2020-01-31T12:00:00+25:00", "éééé"] {
            assert!(read(text).unwrap_err().contains("with its zone"), "{text}");
        }
        assert!(read("9000-01-01T00:00:00Z").unwrap_err().contains("check the time zone"));
    }
}
