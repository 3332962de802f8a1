//! The parts of `split` that can be switched off, to measure what each earns.

use std::fmt;
use std::str::FromStr;

use strum::VariantNames;

#[derive(Clone, Copy, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Inline,
    Checkpointer,
    GroupCommit,
    Pacing,
    ColdReads,
}

const NAMES: &[&str] = Part::VARIANTS;

/// A set of parts, written as `none` or as names between commas. The default is `none`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DisabledParts([bool; NAMES.len()]);

impl DisabledParts {
    /// Returns the help text of `--split-without`.
    pub fn help() -> String {
        format!("Parts of split to switch off: none, or some of {}", NAMES.join(", "))
    }

    /// The parts that are switched off, always in the same order.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES.iter().copied().zip(self.0).filter_map(|(name, is_off)| is_off.then_some(name))
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn contains(self, part: Part) -> bool {
        self.0[part as usize]
    }
}

impl fmt::Display for DisabledParts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.names().collect::<Vec<_>>().join(",");
        f.pad(if self.is_empty() { "none" } else { &names })
    }
}

impl FromStr for DisabledParts {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase().replace('-', "_");
        let mut parts = Self::default();
        if text == "none" {
            return Ok(parts);
        }
        for name in text.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let place = NAMES.iter().position(|known| *known == name).ok_or_else(|| {
                format!("unknown part {name:?}: give none alone, or some of {}", NAMES.join(", "))
            })?;
            parts.0[place] = true;
        }
        Ok(parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_spelling_of_a_set_is_shown_in_one_form() {
        let shown = |text: &str| text.parse::<DisabledParts>().map(|parts| parts.to_string());
        assert_eq!(shown(" Group-Commit, inline,inline,").unwrap(), "inline,group_commit");
        assert_eq!([shown("None").unwrap(), shown("").unwrap()], ["none", "none"]);
        assert!(shown("inline,none").unwrap_err().contains("checkpointer"));
    }
}
