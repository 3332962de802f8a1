//! Where the slowest 1% of a run's answered requests spent their time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tail {
    /// Their mean latency, as the client measured it.
    pub client_ms: Option<f64>,
    /// The mean of each part, by cause, or by the name that a `Server-Timing` header gave it.
    pub parts_ms: BTreeMap<String, f64>,
    /// If it has most of that time, and is not the only one.
    pub endpoint: Option<String>,
    /// The same, by number.
    pub database: Option<u32>,
    /// Of the endpoint whose statements took the most CPU time in them.
    pub query_plan: Option<QueryPlan>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryPlan {
    pub endpoint: String,
    /// A line for each step.
    pub steps: String,
}
