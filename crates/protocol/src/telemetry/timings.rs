//! The answer to `GET /timings`: a histogram of the requests' times, in which each bucket also sums
//! their stages. So the stages of the slowest requests of any window follow from its two ends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    /// The name of each of a group's `stages_us`.
    pub stages: Vec<String>,
    pub groups: Vec<TimingGroup>,
    /// For each route, the query plan of the call that has used the most CPU time.
    pub query_plans: BTreeMap<String, String>,
}

/// Successful requests since the start. At a high rate, they are estimated from a sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimingGroup {
    /// A path, or the name of a call of `--sql`.
    pub route: String,
    /// The first database always keeps its number, so that a flood of it can be left out.
    pub database: Option<u32>,
    /// Each request took at least this long, and under a quarter more.
    pub from_us: u64,
    pub requests: u64,
    pub stages_us: Vec<u64>,
}
