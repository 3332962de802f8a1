//! Reads the times and durations of a log as microseconds.

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::keys;

const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const UNITS_SECS: [(&str, f64); 6] =
    [("ns", 1e-9), ("us", 1e-6), ("\u{b5}s", 1e-6), ("\u{3bc}s", 1e-6), ("ms", 1e-3), ("s", 1.0)];

pub fn parse_json_us(value: &Value) -> Option<i64> {
    keys::number(value).map_or_else(|| parse_text_us(value.as_str()?.trim()), numeric_time_us)
}

pub fn parse_text_us(text: &str) -> Option<i64> {
    let reordered = from_common_format(text);
    let text = reordered.as_deref().unwrap_or(text);
    let micros = |time: OffsetDateTime| (time.unix_timestamp_nanos() / 1000) as i64;
    let parsed = |text: &str| OffsetDateTime::parse(text, &Rfc3339);
    // strftime writes the zone without its colon.
    let time = parsed(text).or_else(|error| {
        let (start, minutes) = text.split_at_checked(text.len().saturating_sub(2)).ok_or(error)?;
        parsed(&format!("{start}:{minutes}"))
    });
    // A time without a zone will do, since only differences count.
    let plain = || text.replace('/', "-").replace(',', ".");
    time.or_else(|_| parsed(&format!("{}Z", plain()))).ok().map(micros)
}

/// Writes `10/Oct/2026:13:55:36 -0700` as `2026-10-10T13:55:36-0700`.
fn from_common_format(text: &str) -> Option<String> {
    let (day, rest) = text.split_once('/')?;
    let (month, rest) = rest.split_once('/')?;
    let (year, clock) = rest.split_once(':')?;
    let month = 1 + MONTHS.split(' ').position(|name| name.eq_ignore_ascii_case(month))?;
    Some(format!("{year}-{month:02}-{day}T{}", clock.replace(' ', "")))
}

/// Reads seconds since 1970, or a finer unit where the number is too large to be seconds.
fn numeric_time_us(number: f64) -> Option<i64> {
    let units = [(1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (1e20, 1e-3)];
    let (_, us) = units.into_iter().find(|&(limit, _)| (0.0..limit).contains(&number))?;
    Some((number * us).round() as i64)
}

/// Reads a duration such as `31 ms`, `1.5s` or Go's `1m0.5s`.
pub fn parse_duration_us(text: &str) -> Option<i64> {
    let in_minutes = |(minutes, rest): (&str, _)| Some((minutes.parse::<u32>().ok()?, rest));
    let split = text.split_once('m').filter(|(_, rest)| rest.starts_with(char::is_numeric));
    let (minutes, rest) = split.and_then(in_minutes).unwrap_or((0, text));
    let secs = UNITS_SECS.into_iter().find_map(|(unit, secs)| {
        Some(rest.trim().strip_suffix(unit)?.trim().parse::<f64>().ok()? * secs)
    });
    micros(60.0 * f64::from(minutes) + secs?)
}

/// Returns `None` for a number that cannot be a duration.
pub fn micros(secs: f64) -> Option<i64> {
    (secs >= 0.0).then(|| (secs * 1e6).round() as i64)
}
