//! What a generator is given and gives back. A run knows only these types, whichever generator it has.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use own_workload::Sampler;
use own_workload::session::CapturedRows;
use rosetta_results::record::Tail;

use crate::{Access, BaseUrl, Requests, SecondTally, Tally, Window};

/// When requests are sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Closed loop: a connection sends as soon as it has its answer.
    FlatOut,
    /// Closed loop, held below a rate.
    AtMost {
        rate_per_sec: u32,
    },
    Even {
        rate_per_sec: u32,
    },
    Bursts {
        size: u32,
        period: Duration,
    },
}

/// How the requests to one endpoint are sent.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The requests of a log keep their own times.
    pub pace: Pace,
    pub connections: u32,
    /// The number of threads in the stream's oha process.
    pub threads: usize,
    pub length: Duration,
    pub timeout: Duration,
    /// How many times as fast as they happened the requests of a log are sent.
    pub speed: f64,
}

impl Stream {
    /// Load goes on past the window, so that its last requests meet the same traffic as its first.
    pub const TAIL: Duration = Duration::from_millis(500);
}

pub struct Job {
    /// The job's place in the run, which sets its random choices apart.
    pub number: usize,
    pub stream: Stream,
    pub window: Window,
    pub requests: Requests,
    /// Whether the job counts in the figures by second, and in the tail.
    pub is_mix: bool,
}

/// What fixes the random choices of one run.
#[derive(Clone, Copy, Default)]
pub struct Seeds {
    pub seed: u64,
    pub run: u32,
    pub shard: Option<u32>,
    pub is_text_fresh: bool,
}

impl Seeds {
    pub fn sampler(self, job: usize, lane: usize) -> Sampler {
        let fields = [self.run.into(), self.shard.unwrap_or(0).into(), job as u64, lane as u64];
        let sequence = fields.into_iter().fold(0, |high: u64, low: u64| high << 16 | low);
        let sampler = Sampler::new(self.seed, sequence, self.shard);
        if self.is_text_fresh { sampler.with_fresh_text() } else { sampler }
    }
}

/// What the jobs of one run have in common.
pub struct Setup<'a> {
    pub base: &'a BaseUrl,
    pub access: &'a Access,
    /// The CPUs to send from. An empty list allows all.
    pub cpus: &'a [usize],
    /// Whether the server runs on any of `cpus`.
    pub shares_cpus: bool,
    pub seeds: Seeds,
    pub rows: Arc<CapturedRows>,
}

pub trait Generator {
    /// Returns once every job is sending.
    fn start(&self, setup: &Setup<'_>, jobs: Vec<Job>) -> Result<Box<dyn Running>>;
}

/// The load stops on drop.
pub trait Running {
    /// The earliest and the latest moment from which a job may be counting.
    fn started(&self) -> [Instant; 2];

    /// Fails if the generator has ended badly, or was paused.
    fn is_finished(&mut self) -> Result<bool>;

    /// Returns an entry for each process, or `None` where the system does not tell.
    fn cpu(&self) -> Result<Option<Vec<CpuUse>>>;

    /// Takes the requests of the mix that have ended since the last call, if the generator tells.
    fn take_recent(&mut self) -> Option<SecondTally> {
        None
    }

    /// Ends the window with its current second, and returns the window's length. Returns `None`
    /// if the generator cannot account for a part of a run.
    fn cut_short(&mut self) -> Option<Duration> {
        None
    }

    /// The load has ended, and what is left to do must not hold up the next.
    fn make_way(&mut self) {}

    /// The generator must have finished.
    fn account(self: Box<Self>) -> Result<Account>;
}

#[derive(Clone, Copy)]
pub struct CpuUse {
    pub secs: f64,
    pub threads: usize,
}

pub struct Account {
    /// Each job has one tally, or one for each route of a log.
    pub tallies: Vec<Vec<Tally>>,
    /// The requests of the mix, by second.
    pub seconds: Vec<SecondTally>,
    /// The tail that the server's `Server-Timing` headers give.
    pub tail: Option<Tail>,
}
