//! From flags and scenario files to a list of cases.

mod case;
mod cores;
mod plan;
mod settings;
pub mod values;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use case::{Case, Load, ServerPlan, Timing};
pub use cores::Placement;
pub use plan::{MAX_REQUESTS_PER_RUN, Plan};
pub use settings::{MAX_CONNECTIONS, MAX_RATE_PER_SEC, Settings};

macro_rules! built_in {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../scenarios/", $name, ".toml")))),+]
    };
}

const BUILT_IN: [(&str, &str); 7] =
    built_in!("default", "starvation", "pool", "noisy-neighbour", "catch-up", "icrc", "scale");

pub struct Scenario {
    pub name: String,
    pub settings: Settings,
}

impl Scenario {
    pub fn built_in() -> impl Iterator<Item = Result<Self>> {
        BUILT_IN.into_iter().map(|(name, text)| Self::parse(name, text))
    }

    /// A built-in name, or else a file.
    pub fn find(name: &str) -> Result<Self> {
        let spelled = name.to_lowercase().replace('_', "-").replace("neighbor", "neighbour");
        if let Some((name, text)) = BUILT_IN.into_iter().find(|(known, _)| *known == spelled) {
            return Self::parse(name, text);
        }
        let path = Path::new(name);
        if !path.exists() {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            bail!("{name:?} is neither a file nor a built-in scenario ({names})");
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let text = crate::text::read(path)?;
        ensure!(!text.trim().is_empty(), "the scenario {name} is empty");
        Self::parse(&stem, &text).with_context(|| format!("in scenario {name}"))
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let settings: Settings = toml::from_str(text)?;
        let is_nested =
            settings.when_quick.as_ref().is_some_and(|quick| quick.when_quick.is_some());
        ensure!(!is_nested, "[quick] cannot hold another quick");
        Ok(Self { name: crate::text::one_line(name), settings })
    }

    /// Flags over the quick form over the scenario.
    pub fn with_flags(mut self, flags: Settings, quick: bool) -> Self {
        if quick {
            let shorter = Settings {
                duration: Some(values::Secs(std::time::Duration::from_secs(3))),
                repeats: Some(values::Count(1)),
                ..Settings::default()
            };
            let form = self.settings.when_quick.take().map_or(shorter, |form| *form);
            self.settings = form.over(self.settings);
        }
        Self { settings: flags.over(self.settings), ..self }
    }
}

#[cfg(test)]
mod tests;
