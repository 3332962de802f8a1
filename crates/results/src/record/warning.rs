//! Reasons to doubt a run's figures. `analysis::warnings` finds and explains them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// A warning's name in snake case is its code in the CSV.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Warning {
    GeneratorSaturated,
    SharedCoresFull,
    NeverSent,
    ConnectionsBusy,
    TimedOut,
    FewSamples,
    FewRounds,
    RequestsFailed,
    SyncFailed,
    WalGrowing,
    Unsteady,
    SampleRepeats,
    Steal,
    Tmpfs,
    DebugBuild,
    ShardMissing,
    ShardLate,
    NoRows,
    Partial,
}

/// Stored as codes, separated by spaces. An unknown code is ignored, as an unknown column is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Warnings(pub BTreeSet<Warning>);

impl Warnings {
    pub fn matching(applies: impl Fn(Warning) -> bool) -> Self {
        Self(<Warning as strum::IntoEnumIterator>::iter().filter(|&it| applies(it)).collect())
    }

    pub fn has(&self, warning: Warning) -> bool {
        self.0.contains(&warning)
    }
}

impl From<String> for Warnings {
    fn from(codes: String) -> Self {
        Self(codes.split_whitespace().filter_map(|code| code.parse().ok()).collect())
    }
}

impl From<Warnings> for String {
    fn from(warnings: Warnings) -> Self {
        warnings.0.iter().map(Warning::to_string).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Results are stored with these codes, and the test of the advice tries each.
    #[test]
    fn every_code_is_listed() {
        let listed = include_str!("../../../../loadtest/tests/loadtest/data/warnings.txt").trim();
        assert_eq!(String::from(Warnings::matching(|_| true)), listed.replace('\n', " "));
    }
}
