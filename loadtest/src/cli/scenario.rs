//! Scenarios: the built-in ones, and the user's files.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::given::{Given, key};
use super::scenario_file;
use crate::plan::RunSettings;
use crate::plan::settings::{QUICK_DEFAULTS, ServerFlags};

macro_rules! built_in {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../scenarios/", $name, ".toml")))),+]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in!(
    "default",
    "starvation",
    "pool",
    "noisy-neighbour",
    "catch-up",
    "icrc",
    "scale",
    "production"
);
const MAX_FILE_BYTES: usize = 1 << 20;
/// The settings that decide how long and how strictly a scenario is measured, and not what.
const MEASURING: [&str; 8] = [
    key!(ServerFlags::strategies),
    key!(RunSettings::duration),
    key!(RunSettings::warmup),
    key!(RunSettings::timeout),
    key!(RunSettings::repeats),
    key!(RunSettings::reruns),
    key!(RunSettings::slo_p99),
    key!(RunSettings::slo_lag),
];

#[derive(Default)]
pub struct Scenario {
    pub name: String,
    /// The description is dropped once flags have changed what it describes.
    pub description: String,
    pub given: Given,
    pub quick: Option<Given>,
}

impl Scenario {
    pub fn built_in() -> impl Iterator<Item = Result<Self>> {
        BUILT_IN.iter().map(|(name, text)| Self::parse(name, text))
    }

    /// Takes `name` for a built-in scenario, or else for a file.
    pub fn find(name: &str) -> Result<Self> {
        let spelled = name.to_lowercase().replace('_', "-").replace("neighbor", "neighbour");
        if let Some((name, text)) = BUILT_IN.iter().find(|(known, _)| *known == spelled) {
            return Self::parse(name, text);
        }
        let path = Path::new(name);
        if !path.exists() {
            let names = BUILT_IN.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            bail!("{name:?} is neither a file nor a built-in scenario ({names})");
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let text = crate::text::read(path)?;
        ensure!(!text.trim().is_empty(), "the scenario {name} is empty");
        ensure!(text.len() <= MAX_FILE_BYTES, "the scenario {name} is larger than 1 MiB");
        Self::parse(&stem, &text).with_context(|| format!("in scenario {name}"))
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        Ok(Self { name: crate::text::one_line(name), ..scenario_file::parse(text)? })
    }

    /// Lays the quick form over the scenario, and the flags over both.
    pub fn with_flags(mut self, flags: Given, quick: bool) -> Result<Self> {
        if quick {
            let form = self.quick.take().unwrap_or(scenario_file::parse(QUICK_DEFAULTS)?.given);
            self.given = form.over(self.given);
        }
        if flags.0.keys().any(|name| !MEASURING.contains(&name.as_str())) {
            self.description.clear();
        }
        Ok(Self { given: flags.over(self.given), ..self })
    }
}
