//! Sends the load. A [`Generator`] starts a [`Stream`] of requests, and ends it as a [`Tally`].
//!
//! The rest of a run knows only these types. Another generator goes in here, beside `oha`.

pub mod oha;
mod tally;

use std::time::Duration;

pub use oha::{Oha as Generator, Running};
pub use tally::{Tally, Window};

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
    pub pace: Pace,
    pub connections: u32,
    pub threads: usize,
    pub length: Duration,
    pub timeout: Duration,
}
