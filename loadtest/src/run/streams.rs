//! A case as the streams that carry it out. Pure.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use rosetta_generator::{Pace, Stream, Window};

use super::workload::Workload;
use crate::plan::endpoint::SCAN;
use crate::plan::settings::MAX_CONNECTIONS;
use crate::plan::{Case, GeneratorKind, Load};

const MAX_PROBE_RATE_PER_SEC: u32 = 100;
/// The probe comes on top of the rate that was asked for, so it must be small beside it.
const REQUESTS_PER_PROBE: u32 = 10;
const MAX_RECOVERY_RATE_PER_SEC: u32 = 500;
const RECOVERY_WINDOW: Duration = Duration::from_secs(2);
/// Processes start one after another, and each counts its window from its own start.
const TAIL_PER_PROCESS: Duration = Duration::from_millis(20);
const MAX_PROCESSES: usize = 500;
const MAX_OPEN_LOOP_CONNECTIONS: f64 = 2048.0;
/// Real work holds requests too, without any write delay. A generator that then runs out of
/// connections turns a slow strategy into one that seems to miss its rate.
const MIN_HOLD: Duration = Duration::from_secs(1);
/// A schedule counts nanoseconds in 64 bits, and no run lasts anything like a year.
const MAX_PERIOD: Duration = Duration::from_secs(365 * 86_400);
const SPARE_CONNECTIONS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The traffic that the read columns describe.
    Mix,
    Probe,
    Flood,
    /// Starts when the others end.
    Recovery,
}

pub struct Part {
    pub role: Role,
    pub endpoint: String,
    pub stream: Stream,
    pub tokens: Range<usize>,
    pub window: Window,
}

/// What the parts of one run have in common.
struct Layout<'a> {
    case: &'a Case,
    write_delay: Duration,
    /// The tokens that the mix goes to.
    tokens: Range<usize>,
}

/// `write_delay` is zero where the server does not tell. The first part belongs to the mix.
pub fn parts(case: &Case, workload: &Workload, write_delay: Duration) -> Result<Vec<Part>> {
    let tokens = usize::from(case.settings.flood.is_some())..workload.token_count();
    ensure!(!tokens.is_empty(), "--flood needs a second token to measure");
    let layout = Layout { case, write_delay, tokens };
    let mut parts = layout.mix()?;
    let threads = (case.placement.load.len() / parts.len()).max(1);
    for part in &mut parts {
        part.stream.threads = if case.placement.is_shared() { 1 } else { threads };
    }
    if let Some(health) = workload.probe() {
        let rate = case.load.rate_per_sec().unwrap_or(u32::MAX) / REQUESTS_PER_PROBE;
        parts.push(layout.probe(Role::Probe, health, rate.clamp(1, MAX_PROBE_RATE_PER_SEC)));
    }
    if let Some(connections @ 1..) = case.settings.flood {
        let flood = layout.part(Role::Flood, SCAN, Pace::FlatOut, connections);
        parts.push(Part { tokens: 0..1, ..flood });
    }
    if case.generator == GeneratorKind::Oha {
        let tail = TAIL_PER_PROCESS * parts.len() as u32;
        parts.iter_mut().for_each(|part| part.stream.length += tail);
    }
    if let Some(start) = case.recovery_after {
        parts.push(layout.recovery(&parts, start));
    }
    Ok(parts)
}

impl Layout<'_> {
    fn mix(&self) -> Result<Vec<Part>> {
        let mix = &self.case.mix;
        let flat_out = |endpoint, count| self.part(Role::Mix, endpoint, Pace::FlatOut, count);
        Ok(match self.case.load {
            Load::RatePerSec(total) => {
                let paced = |(endpoint, rate)| self.paced(endpoint, rate, total);
                self.case.rates_per_sec(total).into_iter().map(paced).collect()
            }
            Load::Connections(total) => {
                mix.shares(total).into_iter().map(|(name, count)| flat_out(name, count)).collect()
            }
            Load::ReadersPerDb(readers) => {
                let dbs = self.tokens.len();
                ensure!(
                    dbs <= MAX_PROCESSES && dbs * readers as usize <= MAX_CONNECTIONS as usize,
                    "--readers takes at most {MAX_PROCESSES} DBs and {MAX_CONNECTIONS} readers in \
                     all: use --connections"
                );
                let tied =
                    |name, token| Part { tokens: token..token + 1, ..flat_out(name, readers) };
                let each_token = |name| self.tokens.clone().map(move |token| tied(name, token));
                mix.endpoints().flat_map(each_token).collect()
            }
        })
    }

    /// Processes cannot time a burst together, so each sends whole bursts at its own rate.
    fn paced(&self, endpoint: &str, rate_per_sec: f64, total_per_sec: u32) -> Part {
        let size = if rate_per_sec < 1.0 { 1 } else { self.case.settings.burst };
        let pace = if size == 1 && rate_per_sec.fract() == 0.0 {
            Pace::Even { rate_per_sec: rate_per_sec as u32 }
        } else {
            let period = Duration::from_secs_f64(f64::from(size) / rate_per_sec);
            Pace::Bursts { size, period: period.min(MAX_PERIOD) }
        };
        let connections = match self.case.rate_connections {
            Some(all) => (f64::from(all) * rate_per_sec / f64::from(total_per_sec)).ceil() as u32,
            None => self.enough_connections(rate_per_sec, total_per_sec) + size - 1,
        };
        self.part(Role::Mix, endpoint, pace, connections)
    }

    fn probe(&self, role: Role, endpoint: &str, rate_per_sec: u32) -> Part {
        let connections = self.enough_connections(rate_per_sec.into(), rate_per_sec);
        self.part(role, endpoint, Pace::Even { rate_per_sec }, connections)
    }

    /// The mix's first endpoint, at no more than the rate or the connections that it had.
    fn recovery(&self, load: &[Part], start: Duration) -> Part {
        let endpoint = &load[0].endpoint;
        let share = self.case.load.rate_per_sec().map(|total| self.case.mix.shares(total)[0].1);
        let rate_per_sec = share.unwrap_or(u32::MAX).clamp(1, MAX_RECOVERY_RATE_PER_SEC);
        let mut part = self.probe(Role::Recovery, endpoint, rate_per_sec);
        if share.is_none() {
            let own = load.iter().filter(|own| own.role == Role::Mix && own.endpoint == *endpoint);
            let connections: u32 = own.map(|own| own.stream.connections).sum();
            part.stream.connections = part.stream.connections.min(connections);
            part.stream.pace = Pace::AtMost { rate_per_sec };
        }
        part.window = Window { start, length: RECOVERY_WINDOW };
        part.stream.length = start + RECOVERY_WINDOW + Stream::TAIL;
        part
    }

    /// Gives enough connections for every request to be held for two write delays.
    fn enough_connections(&self, rate_per_sec: f64, total_per_sec: u32) -> u32 {
        let held_secs = (2 * self.write_delay).max(MIN_HOLD).as_secs_f64();
        let held_secs = held_secs.min(MAX_OPEN_LOOP_CONNECTIONS / f64::from(total_per_sec));
        (rate_per_sec * held_secs).ceil() as u32 + SPARE_CONNECTIONS
    }

    fn part(&self, role: Role, endpoint: &str, pace: Pace, connections: u32) -> Part {
        let timing = &self.case.timing;
        let window = Window { start: timing.warmup(self.write_delay), length: timing.duration };
        let length = window.start + window.length + Stream::TAIL;
        let timeout = timing.timeout(self.write_delay);
        let stream = Stream { pace, connections, threads: 1, length, timeout, speed: timing.speed };
        Part { role, endpoint: endpoint.to_owned(), stream, tokens: self.tokens.clone(), window }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::plan::{Plan, RunSettings, Subject, Topology};

    fn parts_of(flags: &str) -> Vec<Part> {
        let settings = RunSettings::parse_from(flags.split(' '));
        let one_core = Topology { cores: vec![vec![0]], usable: 1 };
        let plan =
            Plan::new(String::new(), String::new(), Subject::Mock, &settings, &one_core).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let body = r#"{"network_identifier": {}}"#;
        std::fs::write(folder.path().join("balance.jsonl"), body).unwrap();
        let workload = Workload::load(folder.path()).unwrap();
        parts(&plan.comparisons[0][0], &workload, Duration::ZERO).unwrap()
    }

    #[test]
    fn the_recovery_window_starts_when_asked_and_the_probe_outlasts_it() {
        let Part { role, window, stream, .. } = parts_of("--recovery-after 3").pop().unwrap();
        assert_eq!((role, window.start), (Role::Recovery, Duration::from_secs(3)));
        assert_eq!(window.length, Duration::from_secs(2));
        assert!(stream.length > Duration::from_secs(5));
    }

    #[test]
    fn a_rare_endpoint_keeps_its_own_rate() {
        let paces = |flags: &str| {
            let parts = parts_of(&format!("--generator builtin {flags}"));
            [parts[0].stream.pace, parts[1].stream.pace]
        };
        let every = |size, secs| Pace::Bursts { size, period: Duration::from_secs_f64(secs) };
        let rare = "--rate 200 --mix balance=999,block=1";
        assert_eq!(paces(rare), [every(1, 1.0 / 199.8), every(1, 5.0)]);
        assert_eq!(paces(&format!("{rare} --burst 9")), [every(9, 9.0 / 199.8), every(1, 5.0)]);
        assert_eq!(paces("--rate 100 --mix balance=985,block=15")[1], every(1, 1.0 / 1.5));
        assert_eq!(paces("--rate 100 --mix balance=2,block=1")[1], Pace::Even { rate_per_sec: 33 });
    }

    #[test]
    fn no_probe_is_faster_than_the_load() {
        let probes = |load: &str| {
            let parts = parts_of(&format!("--recovery --mix balance=1,block=4 {load}"));
            let [_, _, health, recovery] = &parts[..] else { panic!("{load}") };
            (health.stream.pace, recovery.stream.pace, recovery.stream.connections)
        };
        let even = |rate_per_sec| Pace::Even { rate_per_sec };
        assert_eq!(probes("--rate 5"), (even(1), even(1), 5));
        assert_eq!(probes("--rate 200"), (even(20), even(40), 44));
        assert_eq!(probes("--rate 9000"), (even(100), even(500), 504));
        assert_eq!(probes("--connections 10"), (even(100), Pace::AtMost { rate_per_sec: 500 }, 2));
    }
}
