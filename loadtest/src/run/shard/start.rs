//! The moment at which all shards start.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::interrupt::{poll_until, sleep_until};
use crate::progress::whole_seconds;

/// A time further ahead is more likely to be in the wrong time zone than to be meant.
const MAX_WAIT: Duration = Duration::from_secs(30 * 60);

pub enum Start {
    At(SystemTime),
    /// The shard creates `ready_file` once it could send, and then waits for `time_file` to hold
    /// the time. Pods use this, since nobody knows how long they take to start.
    Announced {
        ready_file: PathBuf,
        time_file: PathBuf,
    },
}

impl Start {
    pub fn known_time(&self) -> Option<SystemTime> {
        match self {
            Self::At(time) => Some(*time),
            Self::Announced { .. } => None,
        }
    }

    /// Returns the agreed time once it has come.
    pub fn wait(&self) -> Result<SystemTime> {
        let time = match self {
            Self::At(time) => *time,
            Self::Announced { ready_file, time_file } => {
                fs::write(ready_file, "").context("cannot signal readiness")?;
                let read =
                    || Ok(fs::read_to_string(time_file).ok().filter(|text| !text.is_empty()));
                let text = poll_until(Instant::now() + MAX_WAIT, read)?;
                parse_start_time(&text.context("no start time came")?).map_err(|e| anyhow!(e))?
            }
        };
        let left = time.duration_since(SystemTime::now()).unwrap_or_default();
        eprintln!("    Starting at {}, in {}", format_time(time), whole_seconds(left));
        sleep_until(Instant::now() + left)?;
        Ok(time)
    }
}

pub fn late_secs(agreed: SystemTime, started: SystemTime) -> f64 {
    started.duration_since(agreed).unwrap_or_default().as_secs_f64()
}

pub fn format_time(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

/// RFC 3339. A time that has passed is accepted: the shard then starts late, and says so.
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
