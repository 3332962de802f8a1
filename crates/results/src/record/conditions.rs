//! What a run was asked to do. Runs are repeats of each other exactly if these are equal.

use rosetta_protocol::options::Start;
use rosetta_protocol::{Disk, Profile, Strategy, telemetry};
use serde::{Deserialize, Serialize};

use crate::settings::{GeneratorKind, LoadColumns, TextColumn, WordList};
use crate::text::one_line;

/// Each field is a column of the CSV. An empty one is not known, or does not apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// The name under which the run is compared: a strategy, a user's service, or `external`.
    pub approach: String,
    pub num_databases: Option<u32>,
    pub write_delay_ms: Option<f64>,
    pub sync_interval_ms: Option<f64>,
    pub worker_threads: Option<u32>,
    pub server_cores: Option<u32>,
    /// The size that the server was given, whether or not its strategy has a pool.
    pub pool_size: Option<u32>,
    pub pragmas: TextColumn<Profile>,
    pub disk: TextColumn<Disk>,
    pub start: TextColumn<Start>,
    /// The parts of `split` that were off.
    pub split_without: WordList,
    pub other_settings: OtherSettings,

    pub generator: TextColumn<GeneratorKind>,
    pub rate_per_sec: Option<u32>,
    pub readers_per_db: Option<u32>,
    /// The connections of the mix. Beside a rate or readers, the load test chose their number.
    pub connections: Option<u32>,
    /// A word for each endpoint, such as `balance=80`.
    pub mix: WordList,
    #[serde(flatten)]
    pub load: LoadColumns,
    /// How many hosts sent the load.
    pub shards: Option<u32>,
    pub test_duration_secs: Option<f64>,
}

/// The settings that have no column of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(from = "String", into = "String")]
pub enum OtherSettings {
    #[strum(to_string = "speed={0}")]
    ReplaySpeed(f64),
    /// Swept flags of the server, such as `batch-size=500`. Most runs have none.
    #[strum(to_string = "{0}")]
    ServerFlags(String),
}

impl Default for OtherSettings {
    fn default() -> Self {
        Self::ServerFlags(String::new())
    }
}

impl From<String> for OtherSettings {
    fn from(text: String) -> Self {
        let speed = text.strip_prefix("speed=").and_then(|speed| speed.parse().ok());
        speed.map_or(Self::ServerFlags(text), Self::ReplaySpeed)
    }
}

impl From<OtherSettings> for String {
    fn from(settings: OtherSettings) -> Self {
        settings.to_string()
    }
}

/// Runs that differ in nothing but their strategy have equal keys. A key holds the columns as JSON
/// values, which can be hashed although some are floats.
#[derive(PartialEq, Eq, Hash)]
pub struct CaseKey(serde_json::Value);

impl Conditions {
    /// The `approach` of a server that has not told us that it is `rosetta-mock`.
    pub const EXTERNAL: &str = "external";

    pub fn is_external(&self) -> bool {
        self.approach == Self::EXTERNAL
    }

    /// Returns `None` if the approach is not one of this release's strategies.
    pub fn strategy(&self) -> Option<Strategy> {
        self.approach.parse().ok()
    }

    pub fn is_replay(&self) -> bool {
        matches!(self.other_settings, OtherSettings::ReplaySpeed(_))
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
        self.pragmas = TextColumn::from_text(&settings.profile);
        self.disk = TextColumn::from_text(&more.disk);
        self.start = TextColumn::from_text(&more.start);
        self.split_without = WordList::from_text(&more.split_without.join(" "));
        let cores = Some(settings.cores as u32).filter(|&cores| cores > 0);
        self.server_cores = self.server_cores.or(cores);
    }

    pub fn case(&self) -> CaseKey {
        let is_chosen = self.rate_per_sec.or(self.readers_per_db).is_some();
        let connections = self.connections.filter(|_| !is_chosen);
        let case = Self { approach: String::new(), connections, ..self.clone() };
        CaseKey(serde_json::json!(case))
    }
}
