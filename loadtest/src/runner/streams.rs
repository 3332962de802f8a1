//! A case as the oha processes that carry it out. Pure.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::oha::{Pace, Stream, Window};
use crate::scenario::{Case, Load, MAX_CONNECTIONS};
use crate::workload::{SCAN, Workload};

const PROBE_RATE_PER_SEC: u32 = 100;
const RECOVERY_RATE_PER_SEC: u32 = 500;
const RECOVERY_WINDOW: Duration = Duration::from_secs(2);
/// Load goes on past the window, so that its last requests meet the same traffic as its first.
const TAIL: Duration = Duration::from_millis(500);
/// Processes start one after another, and each counts its window from its own start.
const TAIL_PER_PROCESS: Duration = Duration::from_millis(20);
const MAX_PROCESSES: usize = 500;
const MAX_OPEN_LOOP_CONNECTIONS: f64 = 2048.0;
/// Real work holds requests too, without any write delay. A generator that then runs out of
/// connections turns a slow strategy into one that seems to miss its rate.
const MIN_HOLD: Duration = Duration::from_secs(1);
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
    /// Those that the mix goes to.
    tokens: Range<usize>,
}

/// `write_delay` is zero where the server does not tell. The first part belongs to the mix.
pub fn parts(case: &Case, workload: &Workload, write_delay: Duration) -> Result<Vec<Part>> {
    let tokens = usize::from(case.flood_connections.is_some())..workload.token_count();
    ensure!(!tokens.is_empty(), "--flood needs a second token to measure");
    let layout = Layout { case, write_delay, tokens };
    let mut parts = layout.mix()?;
    let threads = (case.placement.load.len() / parts.len()).max(1);
    for part in &mut parts {
        part.stream.threads = if case.placement.is_shared() { 1 } else { threads };
    }
    if let Some(health) = workload.probe() {
        parts.push(layout.probe(Role::Probe, health, PROBE_RATE_PER_SEC));
    }
    if let Some(connections @ 1..) = case.flood_connections {
        let flood = layout.part(Role::Flood, SCAN, Pace::FlatOut, connections);
        parts.push(Part { tokens: 0..1, ..flood });
    }
    let tail = TAIL_PER_PROCESS * parts.len() as u32;
    parts.iter_mut().for_each(|part| part.stream.length += tail);
    if let Some(start) = case.recovery_after {
        let mut probe = layout.probe(Role::Recovery, &parts[0].endpoint, RECOVERY_RATE_PER_SEC);
        probe.window = Window { start, length: RECOVERY_WINDOW };
        probe.stream.length = probe.window.start + RECOVERY_WINDOW + TAIL;
        parts.push(probe);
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
                mix.shares(total).into_iter().map(paced).collect()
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
    fn paced(&self, endpoint: &str, rate_per_sec: u32, total_per_sec: u32) -> Part {
        let size = self.case.burst;
        let pace = match size {
            1 => Pace::Even { rate_per_sec },
            _ => Pace::Bursts { size, period: Duration::from_secs(size.into()) / rate_per_sec },
        };
        let connections = match self.case.rate_connections {
            Some(all) => {
                (u64::from(all) * u64::from(rate_per_sec)).div_ceil(total_per_sec.into()) as u32
            }
            None => self.enough_connections(rate_per_sec, total_per_sec) + size - 1,
        };
        self.part(Role::Mix, endpoint, pace, connections)
    }

    fn probe(&self, role: Role, endpoint: &str, rate_per_sec: u32) -> Part {
        let connections = self.enough_connections(rate_per_sec, rate_per_sec);
        self.part(role, endpoint, Pace::Even { rate_per_sec }, connections)
    }

    /// As many as if every request were held for two write delays.
    fn enough_connections(&self, rate_per_sec: u32, total_per_sec: u32) -> u32 {
        let held_secs = (2 * self.write_delay).max(MIN_HOLD).as_secs_f64();
        let held_secs = held_secs.min(MAX_OPEN_LOOP_CONNECTIONS / f64::from(total_per_sec));
        (f64::from(rate_per_sec) * held_secs).ceil() as u32 + SPARE_CONNECTIONS
    }

    fn part(&self, role: Role, endpoint: &str, pace: Pace, connections: u32) -> Part {
        let timing = &self.case.timing;
        let window = Window { start: timing.warmup(self.write_delay), length: timing.duration };
        let (length, timeout) =
            (window.start + window.length + TAIL, timing.timeout(self.write_delay));
        let stream = Stream { pace, connections, threads: 1, length, timeout };
        Part { role, endpoint: endpoint.to_owned(), stream, tokens: self.tokens.clone(), window }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Plan, Scenario, Topology};

    #[test]
    fn the_recovery_window_starts_when_asked_and_the_probe_outlasts_it() {
        let scenario = Scenario::parse("test", "recovery_after = 3").unwrap();
        let one_core = Topology { cores: vec![vec![0]], usable: 1 };
        let plan = Plan::new(scenario, &one_core, true).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let body = r#"{"network_identifier": {}}"#;
        std::fs::write(folder.path().join("balance.jsonl"), body).unwrap();
        let workload = Workload::load(folder.path()).unwrap();

        let probe = parts(&plan.comparisons[0][0], &workload, Duration::ZERO).unwrap().pop();
        let Part { role, window, stream, .. } = probe.unwrap();
        assert_eq!((role, window.start), (Role::Recovery, Duration::from_secs(3)));
        assert_eq!(window.length, Duration::from_secs(2));
        assert!(stream.length > Duration::from_secs(5));
    }
}
