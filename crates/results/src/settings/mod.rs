//! The settings that the load test and its results share: their types, defaults and names.

mod column;
mod load;
mod values;

pub use column::TextColumn;
pub use load::{LOAD_SETTINGS, LoadColumns, LoadSetting, LoadSettings};
use rosetta_protocol::Profile;
use rosetta_protocol::options::Start;
pub use values::{GeneratorKind, WorkingSet, parse_count};

pub const MAX_CONNECTIONS: u32 = 10_000;

// The one-line description of a run leaves these defaults out.
pub const DEFAULT_WORKERS: u32 = 4;
pub const DEFAULT_PROFILE: Profile = Profile::Wal;
pub const DEFAULT_START: Start = Start::Aged;
