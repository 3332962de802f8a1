//! A case as the oha processes that carry it out. Pure.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::oha::{Stream, Window};
use crate::scenario::{Case, Load, MAX_CONNECTIONS};
use crate::workload::Endpoint;

const PROBE_RATE_PER_SEC: u32 = 100;
const RECOVERY_RATE_PER_SEC: u32 = 500;
const RECOVERY_PAUSE: Duration = Duration::from_secs(1);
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
    pub stream: Stream,
    pub tokens: Range<usize>,
    pub window: Window,
}

/// `delay` is the server's write delay, or zero where it does not tell.
pub fn parts(case: &Case, token_count: usize, delay: Duration) -> Result<Vec<Part>> {
    let window = Window { start: case.timing.warmup(delay), length: case.timing.duration };
    let tokens = usize::from(case.flood_connections.is_some())..token_count;
    ensure!(!tokens.is_empty(), "--flood needs a second token to measure");
    // As many connections as if every request were held for two stalls.
    let held = (2 * delay).max(MIN_HOLD);
    let enough = |rate: u32, of_total: u32| {
        let held_secs = held.as_secs_f64().min(MAX_OPEN_LOOP_CONNECTIONS / f64::from(of_total));
        (f64::from(rate) * held_secs).ceil() as u32 + SPARE_CONNECTIONS
    };
    let part = |role, endpoint, rate_per_sec, connections, tokens| {
        let timeout = case.timing.timeout(delay);
        let length = window.start + window.length + TAIL;
        let stream = Stream { endpoint, rate_per_sec, connections, threads: 1, length, timeout };
        Part { role, stream, tokens, window }
    };

    let mut parts = Vec::new();
    match case.load {
        Load::RatePerSec(total) => {
            parts.extend(case.mix.shares(total).into_iter().map(|(endpoint, rate)| {
                let share =
                    |all: u32| (u64::from(all) * u64::from(rate)).div_ceil(total.into()) as u32;
                let connections = case.rate_connections.map_or(enough(rate, total), share);
                part(Role::Mix, endpoint, Some(rate), connections, tokens.clone())
            }))
        }
        Load::Connections(total) => parts.extend(
            case.mix
                .shares(total)
                .into_iter()
                .map(|(endpoint, count)| part(Role::Mix, endpoint, None, count, tokens.clone())),
        ),
        Load::ReadersPerDb(readers) => {
            ensure!(
                tokens.len() <= MAX_PROCESSES
                    && tokens.len() * readers as usize <= MAX_CONNECTIONS as usize,
                "--readers takes at most {MAX_PROCESSES} DBs and {MAX_CONNECTIONS} readers in \
                 all: use --connections"
            );
            for endpoint in case.mix.endpoints() {
                parts.extend(
                    tokens
                        .clone()
                        .map(|token| part(Role::Mix, endpoint, None, readers, token..token + 1)),
                );
            }
        }
    }
    let threads = (case.placement.load.len() / parts.len()).max(1);
    for part in &mut parts {
        part.stream.threads = if case.placement.is_shared() { 1 } else { threads };
    }

    let endpoint = parts[0].stream.endpoint;
    let slowly =
        |role, endpoint, rate| part(role, endpoint, Some(rate), enough(rate, rate), tokens.clone());
    parts.push(slowly(Role::Probe, Endpoint::Health, PROBE_RATE_PER_SEC));
    if let Some(connections @ 1..) = case.flood_connections {
        parts.push(part(Role::Flood, Endpoint::Scan, None, connections, 0..1));
    }
    let tail = TAIL_PER_PROCESS * parts.len() as u32;
    parts.iter_mut().for_each(|part| part.stream.length += tail);
    if case.recovery {
        let mut probe = slowly(Role::Recovery, endpoint, RECOVERY_RATE_PER_SEC);
        probe.window = Window { start: RECOVERY_PAUSE, length: RECOVERY_WINDOW };
        probe.stream.length = probe.window.start + RECOVERY_WINDOW + TAIL;
        parts.push(probe);
    }
    Ok(parts)
}
