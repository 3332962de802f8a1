//! One point of a sweep.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::settings::{DEFAULT_TIMEOUT, DEFAULT_WARMUP, MAX_RATE_PER_SEC};
use super::{GeneratorKind, LoadSettings, Mix, Placement, ServerPlan, ServicePlan};
use crate::record::Replay;

/// The first block comes within this time, at the default block rate.
const FIRST_WRITE_MARGIN: Duration = Duration::from_millis(200);
/// oha keeps every request in memory until it ends.
const MAX_REQUESTS_PER_RUN: f64 = 10e6;
/// oha's timer adds about a millisecond to each pause, so shorter ones would lower the rate.
const MIN_BURST_PERIOD_SECS: f64 = 0.01;
/// The part of an endpoint's rate by which a whole number may differ from it.
const MAX_ROUNDING: f64 = 0.05;
/// Guesses at the time to start and stop a server, and to copy and age each database.
const START_TIME: Duration = Duration::from_secs(2);
const START_TIME_PER_DB: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Load {
    RatePerSec(u32),
    Connections(u32),
    ReadersPerDb(u32),
}

impl Load {
    /// Returns `None` in closed loop.
    pub fn rate_per_sec(self) -> Option<u32> {
        if let Self::RatePerSec(rate) = self { Some(rate) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub duration: Duration,
    pub warmup: Option<Duration>,
    pub timeout: Option<Duration>,
    /// How many times as fast as it happened a log or a recording is sent.
    pub speed: f64,
}

impl Timing {
    /// The default is long enough for the first write to finish, or the window would miss its share.
    pub fn warmup(&self, write_delay: Duration) -> Duration {
        self.warmup.unwrap_or(DEFAULT_WARMUP.max(write_delay + FIRST_WRITE_MARGIN))
    }

    /// The default is long enough to wait out several writes.
    pub fn timeout(&self, write_delay: Duration) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT.max(5 * write_delay))
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    /// A case has a `server` or a `service` to start, or neither if its load goes to a URL.
    pub server: Option<ServerPlan>,
    pub service: Option<Arc<ServicePlan>>,
    /// What a case of a recording changes, and whether it is the control.
    pub replay: Option<Replay>,
    pub generator: GeneratorKind,
    pub load: Load,
    /// The connections of an open loop. Without a count, the write delay decides.
    pub rate_connections: Option<u32>,
    pub settings: LoadSettings,
    pub mix: Mix,
    /// The time from the end of the load to the window of the recovery probe, if there is one.
    pub recovery_after: Option<Duration>,
    pub placement: Placement,
    pub timing: Timing,
}

impl Case {
    pub fn is_control(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| replay.control.is_some())
    }

    /// Returns zero for a server at a URL.
    pub fn planned_write_delay(&self) -> Duration {
        self.server.as_ref().map_or(Duration::ZERO, |server| server.options.write_delay)
    }

    fn load_time(&self) -> Duration {
        self.timing.warmup(self.planned_write_delay()) + self.timing.duration
    }

    /// Includes a guess at the time to start and to stop.
    pub fn planned_time(&self) -> Duration {
        let dbs = self.server.as_ref().map_or(0, |server| server.options.tokens().len());
        self.load_time()
            + self.recovery_after.unwrap_or_default()
            + START_TIME
            + START_TIME_PER_DB * dbs as u32
    }

    /// The most requests that a run sends, warm-up included.
    pub fn most_requests(&self) -> u64 {
        match self.load {
            Load::RatePerSec(rate) => (f64::from(rate) * self.load_time().as_secs_f64()) as u64,
            _ => MAX_REQUESTS_PER_RUN as u64,
        }
    }

    /// The highest rate that its generator can send.
    pub fn max_rate_per_sec(&self) -> u32 {
        if self.generator == GeneratorKind::Builtin {
            return MAX_RATE_PER_SEC;
        }
        let mut limit = MAX_REQUESTS_PER_RUN / self.load_time().as_secs_f64();
        if self.settings.burst > 1 {
            let busiest = f64::from(self.settings.burst) / MIN_BURST_PERIOD_SECS;
            limit = limit.min(busiest / self.mix.largest_share());
        }
        (limit as u32).min(MAX_RATE_PER_SEC)
    }

    /// Each endpoint's rate. Whole rates give every second the same requests, and oha takes no
    /// others. The built-in generator has fractions wherever whole rates would change the mix.
    pub fn rates_per_sec(&self, total: u32) -> Vec<(&str, f64)> {
        let whole = self.mix.shares(total).into_iter().map(|(name, rate)| (name, f64::from(rate)));
        let whole = Vec::from_iter(whole);
        let exact = Vec::from_iter(self.mix.exact_shares(total));
        let is_close = (whole.iter().zip(&exact))
            .all(|((_, whole), (_, exact))| (whole - exact).abs() <= MAX_ROUNDING * exact);
        if is_close || self.generator == GeneratorKind::Oha { whole } else { exact }
    }

    /// Refuses a load that the case's generator cannot send.
    pub fn check(&self) -> Result<()> {
        let mix = &self.mix;
        let burst = self.settings.burst;
        if let (Some(server), Some(_)) = (&self.server, self.settings.flood) {
            ensure!(server.options.tokens().len() > 1, "--flood needs a second token to measure");
        }
        match self.load {
            Load::ReadersPerDb(_) => ensure!(
                mix.endpoints().len() == 1,
                "--readers ties a connection to one endpoint: give one, as in --mix balance"
            ),
            Load::Connections(total) => ensure!(
                mix.shares(total).iter().all(|&(_, share)| share > 0),
                "{total} connections are too few to give one to each of \"{mix}\": raise it, use \
                 closer weights, or use --rate"
            ),
            Load::RatePerSec(total) => ensure!(
                self.rates_per_sec(total).iter().all(|&(_, rate)| rate > 0.0),
                "at {total} requests a second, some of \"{mix}\" come less than once a second, \
                 which oha cannot time: raise --rate, or use --generator builtin"
            ),
        }
        let Load::RatePerSec(rate) = self.load else {
            ensure!(burst == 1, "--burst needs --rate: a closed loop has no arrival times");
            return Ok(());
        };
        ensure!(
            self.generator != GeneratorKind::Oha
                || self.most_requests() as f64 <= MAX_REQUESTS_PER_RUN,
            "oha cannot hold more than 10 million requests a run, warm-up included: lower --rate, \
             --duration or --warmup, or use --generator builtin"
        );
        ensure!(
            rate <= self.max_rate_per_sec(),
            "--burst {burst} at {rate} requests a second needs bursts under 10 ms apart, which \
             oha cannot time: raise --burst, or use --generator builtin"
        );
        let window_secs = self.timing.duration.as_secs_f64();
        // An endpoint that is rarer than once a second has no bursts.
        let has_bursts = |&(_, share): &(&str, f64)| burst > 1 && share >= 1.0;
        for (endpoint, share) in self.rates_per_sec(rate).into_iter().filter(has_bursts) {
            ensure!(
                f64::from(burst) <= share * window_secs,
                "--burst {burst} is more than all the {endpoint} requests of a window: lower it, \
                 or raise --rate or --duration"
            );
        }
        Ok(())
    }
}
