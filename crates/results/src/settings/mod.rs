//! The settings that the load test and its results share: their types, defaults and names.

mod column;
mod load;
mod values;

use anyhow::{Result, ensure};
pub use column::{TextColumn, WordList};
pub use load::{LOAD_SETTINGS, LoadColumns, LoadFlags, LoadSetting, LoadSettings};
use rosetta_protocol::Profile;
use rosetta_protocol::options::Start;
pub use values::{GeneratorKind, WorkingSet, parse_count};

pub const MAX_CONNECTIONS: u32 = 10_000;
/// The most HTTP runs that a sweep makes, and that a result holds.
pub const MAX_RUNS: usize = 10_000;

// The one-line description of a run leaves these defaults out.
pub const DEFAULT_WORKERS: u32 = 4;
pub const DEFAULT_PROFILE: Profile = Profile::Wal;
pub const DEFAULT_START: Start = Start::Aged;

/// Pairs every item of `left` with every item of `right`, for a sweep.
pub fn cross<A: Clone, B: Clone>(left: Vec<A>, right: Vec<B>) -> Result<Vec<(A, B)>> {
    ensure!(left.len() * right.len() <= MAX_RUNS, "the sweep has more than {MAX_RUNS} cases");
    Ok(left.iter().flat_map(|a| right.iter().map(|b| (a.clone(), b.clone()))).collect())
}
