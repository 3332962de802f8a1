//! The value of `--chunks`: how many repeats of a job's statements one transaction holds.

use std::fmt::{self, Display};
use std::str::FromStr;

const MAX_REPEATS: u32 = 1_000_000;

/// The default is the whole job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chunk(Option<u32>);

impl Chunk {
    /// Returns how often one transaction repeats the job's statements, or `None` without a limit.
    pub fn repeats(self) -> Option<u32> {
        self.0
    }
}

impl FromStr for Chunk {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(repeats @ 1..=MAX_REPEATS) => Ok(Self(Some(repeats))),
            _ if text.trim().eq_ignore_ascii_case("none") => Ok(Self(None)),
            _ => Err(format!("expected 1 to {MAX_REPEATS}, or none for one transaction")),
        }
    }
}

impl Display for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(repeats) => repeats.fmt(f),
            None => f.write_str("none"),
        }
    }
}
