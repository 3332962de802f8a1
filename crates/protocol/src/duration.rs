//! Parses durations as people type them: with a unit, or as a bare number.

use std::time::Duration;

const MAX: Duration = Duration::from_secs(3600);

/// A bare number is milliseconds.
pub fn parse_millis(text: &str) -> Result<Duration, String> {
    parse(text, 1e-3, "milliseconds")
}

/// A bare number is seconds.
pub fn parse_secs(text: &str) -> Result<Duration, String> {
    parse(text, 1.0, "seconds")
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}

fn parse(text: &str, unit_secs: f64, unit_name: &str) -> Result<Duration, String> {
    let duration = match text.trim().parse::<f64>() {
        Ok(number) => Duration::try_from_secs_f64(number * unit_secs).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    duration.filter(|duration| *duration <= MAX).ok_or_else(|| {
        format!("expected up to an hour, as 250ms, 1s, 2m or a number of {unit_name}, not {text:?}")
    })
}
