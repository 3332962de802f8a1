//! Where the slowest 1% of a run's answered requests spent their time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tail {
    /// The mean latency of these requests, as the client measured it.
    pub client_ms: Option<f64>,
    /// The mean of each part, by cause, or by the name that a `Server-Timing` header gave it.
    pub parts_ms: BTreeMap<String, f64>,
    /// The endpoint that has most of the time, unless it is the run's only endpoint.
    pub endpoint: Option<String>,
    /// The database that has most of the time, unless it is the only database.
    pub database: Option<u32>,
    /// The plan of the endpoint whose statements took the most CPU time in these requests.
    pub query_plan: Option<QueryPlan>,
    /// The job that these requests waited behind longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobWait>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobWait {
    pub name: String,
    /// The mean wait, which lies within the parts and is no further one.
    pub ms: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryPlan {
    pub endpoint: String,
    /// A line for each step.
    pub steps: String,
}
