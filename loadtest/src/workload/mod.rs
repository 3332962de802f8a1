//! The request bodies of a load, by token.

mod discover;
mod endpoint;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use endpoint::{Endpoint, Mix};
use serde_json::Value;

#[derive(Default)]
pub struct Workload {
    /// In the order of `/network/list`.
    tokens: Vec<Bodies>,
}

type Bodies = BTreeMap<Endpoint, Vec<String>>;

impl Workload {
    pub fn token_count(&self) -> usize {
        self.tokens.len()
    }

    pub fn file_in(folder: &Path, endpoint: Endpoint) -> PathBuf {
        folder.join(format!("{}.jsonl", endpoint.name()))
    }

    /// One body a line. oha picks lines at random, and every token has as many as the others.
    pub fn lines(&self, endpoint: Endpoint, tokens: Range<usize>) -> Result<String> {
        let mut lines = String::new();
        for (bodies, number) in self.tokens[tokens.clone()].iter().zip(tokens) {
            let name = endpoint.name();
            let bodies = bodies.get(&endpoint);
            lines.extend(
                bodies
                    .with_context(|| format!("token {number} has no {name} request"))?
                    .iter()
                    .flat_map(|body| [body, "\n"]),
            );
        }
        Ok(lines)
    }

    /// Reads what `--export-workload` wrote.
    pub fn load(folder: &Path) -> Result<Self> {
        let (mut workload, mut numbers) = (Self::default(), BTreeMap::new());
        for endpoint in Endpoint::ALL {
            let file = Self::file_in(folder, endpoint);
            if !file.exists() {
                continue;
            }
            let text = crate::text::read(&file)?;
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
            {
                let place = || format!("{}, line {number}", file.display());
                let body: Value = serde_json::from_str(line).with_context(place)?;
                let network = &body["network_identifier"];
                ensure!(network.is_object(), "{}: expected a network_identifier", place());
                let token = *numbers.entry(network.to_string()).or_insert_with(|| {
                    workload.tokens.push(Bodies::new());
                    workload.tokens.len() - 1
                });
                workload.tokens[token].entry(endpoint).or_default().push(line.to_owned());
            }
        }
        ensure!(
            !workload.tokens.is_empty(),
            "{} holds no requests: make them with --export-workload",
            folder.display()
        );
        Ok(workload)
    }
}
