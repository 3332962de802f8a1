//! The value of `--disk`: the description of a modelled disk, and its text form.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::duration::{millis, parse_millis};

const MAX_LATENCY: Duration = Duration::from_secs(10);
const MAX_IOPS: u64 = 10_000_000;
const MAX_MIB_PER_SEC: u64 = 1_000_000;
const MAX_CACHE_MIB: u64 = 1 << 20;

const NONE: Disk = Disk { fsync: None, read: None, iops: None, mib_per_sec: None, cache_mib: None };
/// The rates of `cloud` are the baseline of Amazon's gp3. All other values are assumptions.
const PRESETS: [(&str, Disk); 3] =
    [("none", NONE), ("ssd", Disk::SSD), ("cloud", Disk::preset(2000, 700, 3000, 125))];

/// A modelled device: `none`, `ssd`, `cloud`, or `KEY=VALUE` pairs, which may follow a preset.
///
/// The keys are `fsync` and `read` (latencies), `iops`, `mbps` (MiB a second) and `cache` (MiB). A
/// key that is not given costs nothing and limits nothing. Commas or `+` separate the parts, and
/// the text form uses `+`, so that it can stand in a list: `cloud+cache=100`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    pub fsync: Option<Duration>,
    pub read: Option<Duration>,
    pub iops: Option<u64>,
    pub mib_per_sec: Option<u64>,
    pub cache_mib: Option<u64>,
}

impl Disk {
    pub const SSD: Self = Self::preset(300, 100, 100_000, 1000);

    /// Returns false for `none`, which is the real disk alone.
    pub fn is_modelled(&self) -> bool {
        *self != NONE
    }

    const fn preset(fsync_us: u64, read_us: u64, iops: u64, mib_per_sec: u64) -> Self {
        Self {
            fsync: Some(Duration::from_micros(fsync_us)),
            read: Some(Duration::from_micros(read_us)),
            iops: Some(iops),
            mib_per_sec: Some(mib_per_sec),
            cache_mib: None,
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "fsync" => self.fsync = Some(latency(value)?),
            "read" => self.read = Some(latency(value)?),
            "iops" => self.iops = Some(number(value, 1..=MAX_IOPS, "operations a second")?),
            "mbps" => self.mib_per_sec = Some(number(value, 1..=MAX_MIB_PER_SEC, "MiB a second")?),
            "cache" => self.cache_mib = Some(number(value, 0..=MAX_CACHE_MIB, "MiB")?),
            _ => return Err("unknown key; choose from fsync, read, iops, mbps, cache".to_owned()),
        }
        Ok(())
    }
}

fn number(text: &str, range: RangeInclusive<u64>, unit: &str) -> Result<u64, String> {
    text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        format!("expected a whole number of {unit}, from {} to {}", range.start(), range.end())
    })
}

fn latency(text: &str) -> Result<Duration, String> {
    let latency = parse_millis(text.trim_end_matches("ms")).ok();
    let latency = latency.filter(|latency| *latency <= MAX_LATENCY);
    latency.ok_or_else(|| format!("expected a time from 0 to {MAX_LATENCY:?}, such as 0.7ms"))
}

impl FromStr for Disk {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let mut parts =
            lower.split([',', '+']).map(str::trim).filter(|part| !part.is_empty()).peekable();
        let expected = "expected none, ssd, cloud or KEY=VALUE pairs, such as cloud,cache=100";
        let first = *parts.peek().ok_or(expected)?;
        let preset = PRESETS.into_iter().find(|(name, _)| *name == first);
        let mut disk = preset.map_or(NONE, |(_, disk)| disk);
        let mut keys = Vec::new();
        for part in parts.skip(preset.iter().len()) {
            let (key, value) =
                part.split_once('=').ok_or_else(|| format!("{part:?}: {expected}"))?;
            let key = key.trim();
            if keys.contains(&key) {
                return Err(format!("{key} is given twice"));
            }
            keys.push(key);
            disk.set(key, value.trim()).map_err(|cause| format!("{part}: {cause}"))?;
        }
        Ok(disk)
    }
}

impl fmt::Display for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = Self { cache_mib: None, ..*self };
        let mut parts = Vec::new();
        if let Some((name, _)) = PRESETS.iter().find(|(_, preset)| *preset == device)
            && device.is_modelled() == self.is_modelled()
        {
            parts.push((*name).to_owned());
        } else {
            parts.extend(self.fsync.map(|fsync| format!("fsync={}ms", millis(fsync))));
            parts.extend(self.read.map(|read| format!("read={}ms", millis(read))));
            parts.extend(self.iops.map(|iops| format!("iops={iops}")));
            parts.extend(self.mib_per_sec.map(|rate| format!("mbps={rate}")));
        }
        parts.extend(self.cache_mib.map(|mib| format!("cache={mib}")));
        f.pad(&parts.join("+"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_one_text_form_that_parses_back() {
        for (text, canonical) in [
            ("none", "none"),
            (" Cloud\r\n", "cloud"),
            ("cloud, cache = 100,", "cloud+cache=100"),
            ("mbps=125,iops=3000,read=700us,fsync=2", "cloud"),
            ("ssd+iops=50", "fsync=0.3ms+read=0.1ms+iops=50+mbps=1000"),
            ("fsync=1s", "fsync=1000ms"),
            ("cache=0", "cache=0"),
        ] {
            let disk: Disk = text.parse().unwrap();
            assert_eq!(disk.to_string(), canonical);
            assert_eq!(canonical.parse(), Ok(disk));
            assert_eq!(disk.is_modelled(), disk != Disk::default());
        }
    }

    #[test]
    fn a_bad_value_is_refused_with_its_key_and_the_cause() {
        for (text, message) in [
            ("", "expected none, ssd, cloud"),
            ("hdd", "\"hdd\": expected none, ssd, cloud"),
            ("ssd,cloud", "\"cloud\": expected"),
            ("iops=0", "iops=0: expected a whole number of operations a second, from 1 to"),
            ("mbps=-1", "mbps=-1: expected a whole number of MiB a second"),
            ("cache=1gb", "cache=1gb: expected a whole number of MiB"),
            ("fsync=nan", "fsync=nan: expected a time"),
            ("read=1h", "read=1h: expected a time from 0 to 10s"),
            ("read=-1ms", "read=-1ms: expected a time"),
            ("seek=1", "seek=1: unknown key"),
            ("iops=1,iops=2", "iops is given twice"),
        ] {
            let error = text.parse::<Disk>().unwrap_err();
            assert!(error.starts_with(message), "{text}: {error}");
        }
    }
}
