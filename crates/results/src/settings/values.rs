//! The values of settings, and how they are read from a flag.

use std::str::FromStr;

use super::MAX_CONNECTIONS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum GeneratorKind {
    Oha,
    Builtin,
}

/// The blocks that the requests touch.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum WorkingSet {
    #[strum(to_string = "{0}")]
    Blocks(u32),
    #[strum(to_string = "all")]
    All,
}

impl FromStr for WorkingSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let blocks = parse_count::<1, { u32::MAX }>(text);
        blocks.map(Self::Blocks).map_err(|error| format!("{error} (or all)"))
    }
}

pub fn parse_count<const MIN: u32, const MAX: u32>(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|count| (MIN..=MAX).contains(count));
    count.ok_or_else(|| format!("expected a whole number from {MIN} to {MAX}, not {text:?}"))
}

/// `Some(0)` is the case to compare a flooded one with: its mix leaves out the first token too.
pub fn parse_flood(text: &str) -> Result<Option<u32>, String> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    parse_count::<0, MAX_CONNECTIONS>(text).map(Some)
}

pub fn parse_skew(text: &str) -> Result<f64, &'static str> {
    let skew = text.trim().parse().ok().filter(|skew| (0.0..=10.0).contains(skew));
    skew.ok_or("expected 0 (even) to 10; 1 gives the second token half the requests of the first")
}
