//! How far the server's clock is from this host's, told by the `Date` of its answers.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use crate::interrupt;
use crate::record::ClockOffset;

/// A `Date` has whole seconds. Each further reading halves that doubt, and takes up to a second.
const READINGS: usize = 5;

/// `read_date` asks the server once. `None` if the server does not tell its time, or if its
/// answers come from several clocks.
pub fn offset(
    mut read_date: impl FnMut() -> Result<Option<SystemTime>>,
) -> Result<Option<ClockOffset>> {
    let mut known: Option<ClockOffset> = None;
    for _ in 0..READINGS {
        let wait = known.map_or(0.0, |known| secs_to_next_tick(known, secs(SystemTime::now())));
        interrupt::sleep_until(Instant::now() + Duration::from_secs_f64(wait))?;
        let sent_secs = secs(SystemTime::now());
        let Some(date) = read_date()? else { break };
        known = narrowed(known, secs(date), sent_secs, secs(SystemTime::now()));
        if known.is_none() {
            break;
        }
    }
    Ok(known)
}

fn secs(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// Assumes that the offset lies in the middle of what is known. A reading made at that tick tells
/// which half it is in.
fn secs_to_next_tick(known: ClockOffset, now_secs: f64) -> f64 {
    1.0 - (now_secs + known.middle_secs()).rem_euclid(1.0)
}

/// The server wrote `date_secs`, rounded down, at some time between the other two.
fn narrowed(
    known: Option<ClockOffset>,
    date_secs: f64,
    sent_secs: f64,
    answered_secs: f64,
) -> Option<ClockOffset> {
    let read = ClockOffset {
        least_secs: date_secs - answered_secs,
        most_secs: date_secs + 1.0 - sent_secs,
    };
    known.map_or(Some(read), |known| known.overlap(read))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_seconds_give_the_offset_to_a_tenth() {
        for offset_secs in [-3600.3, -0.45, 0.0, 0.61, 7.99_f64] {
            let mut now_secs = 1_700_000_000.37;
            let mut known = None;
            for _ in 0..READINGS {
                now_secs += known.map_or(0.0, |known| secs_to_next_tick(known, now_secs));
                let date_secs = (now_secs + 0.01 + offset_secs).floor();
                known = narrowed(known, date_secs, now_secs, now_secs + 0.02);
                now_secs += 0.02;
            }
            let ClockOffset { least_secs, most_secs } = known.unwrap();
            assert!((least_secs..=most_secs).contains(&offset_secs), "{offset_secs}: {known:?}");
            assert!(most_secs - least_secs < 0.11, "{offset_secs}: {known:?}");
        }
    }

    #[test]
    fn answers_from_two_clocks_tell_nothing() {
        assert!(narrowed(narrowed(None, 100.0, 0.0, 0.1), 109.0, 1.0, 1.1).is_none());
    }
}
