//! What a run was asked to do. Runs are repeats of each other exactly if these are equal.

use rosetta_protocol::telemetry;
use serde::{Deserialize, Serialize};

use crate::text::one_line;

/// Each field is a column of the CSV. Empty is not known, or does not apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// The strategy, or `external`.
    pub approach: String,
    pub num_databases: Option<u32>,
    pub write_delay_ms: Option<f64>,
    pub sync_interval_ms: Option<f64>,
    pub worker_threads: Option<u32>,
    pub server_cores: Option<u32>,
    /// As the server was told, whether or not its strategy has a pool.
    pub pool_size: Option<u32>,
    pub pragmas: String,
    /// The modelled disk, or `none`.
    pub disk: String,
    /// `aged` or `fresh`.
    pub start: String,
    /// The parts of `split` that were off, separated by spaces.
    pub split_without: String,
    /// Swept settings that have no column of their own, such as `batch-size=500`.
    pub other_settings: String,

    /// `oha` or `builtin`.
    pub generator: String,
    pub rate_per_sec: Option<u32>,
    pub readers_per_db: Option<u32>,
    /// Those of the mix. Beside a rate or readers, they are only what the load test chose.
    pub connections: Option<u32>,
    pub burst: Option<u32>,
    pub mix: String,
    pub skew: Option<f64>,
    /// A number of blocks, or `all`.
    pub working_set: String,
    pub flood_connections: Option<u32>,
    /// How many hosts sent the load.
    pub shards: Option<u32>,
    pub test_duration_secs: Option<f64>,
}

/// Equal for the runs that differ in nothing but their strategy.
#[derive(PartialEq, Eq, Hash)]
pub struct CaseKey(String);

impl Conditions {
    /// The `approach` of a server that has not told us that it is `rosetta-mock`.
    pub const EXTERNAL: &str = "external";

    pub fn is_external(&self) -> bool {
        self.approach == Self::EXTERNAL
    }

    pub fn set_server(
        &mut self,
        settings: &telemetry::ServerSettings,
        more: &telemetry::ServerConditions,
    ) {
        self.approach = one_line(&settings.strategy);
        self.num_databases = Some(settings.dbs);
        let has_sync = more.sql.is_none();
        self.write_delay_ms = has_sync.then_some(settings.write_delay_ms);
        self.sync_interval_ms = has_sync.then_some(settings.sync_interval_ms);
        self.worker_threads = Some(settings.workers);
        self.pool_size = Some(settings.pool_size);
        self.pragmas = one_line(&settings.profile);
        self.disk = one_line(&more.disk);
        self.start = one_line(&more.start);
        self.split_without = one_line(&more.split_without.join(" "));
        let cores = Some(settings.cores as u32).filter(|&cores| cores > 0);
        self.server_cores = self.server_cores.or(cores);
    }

    pub fn case(&self) -> CaseKey {
        let is_chosen = self.rate_per_sec.or(self.readers_per_db).is_some();
        let connections = self.connections.filter(|_| !is_chosen);
        // As text, since floats cannot be hashed.
        CaseKey(format!("{:?}", Self { approach: String::new(), connections, ..self.clone() }))
    }
}
