//! What lets a request in: its headers, and the certificates to trust.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use own_workload::text::read_exact;
use ureq::http::{HeaderName, HeaderValue};

const MAX_FILE_MIB: u64 = 1;

/// Header values may be secrets, so this has no `Debug`, and no error quotes one.
#[derive(Clone, Default)]
pub struct Access {
    /// Each as `Name: value`.
    pub headers: Vec<String>,
    pub cacert: Option<PathBuf>,
}

impl Access {
    /// A header is `Name: value`, or `@FILE` for a file with one on each line.
    pub fn new(given: &[String], cacert: Option<&Path>) -> Result<Self> {
        let mut access = Self { headers: Vec::new(), cacert: cacert.map(Path::to_owned) };
        for (word, number) in given.iter().zip(1..) {
            let Some(file) = word.strip_prefix('@') else {
                access.add(word).with_context(|| format!("-H number {number}"))?;
                continue;
            };
            let text =
                read_exact(Path::new(file), MAX_FILE_MIB).with_context(|| file.to_owned())?;
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
            {
                access.add(line).with_context(|| format!("{file}, line {number}"))?;
            }
        }
        if let Some(path) = cacert {
            let pem = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(
                String::from_utf8_lossy(&pem).contains("-----BEGIN CERTIFICATE-----"),
                "{} holds no certificate in PEM form",
                path.display()
            );
        }
        Ok(access)
    }

    fn add(&mut self, header: &str) -> Result<()> {
        let (name, value) = header.split_once(':').context("expected 'Name: value'")?;
        let name: HeaderName = name.trim().parse().ok().context("expected 'Name: value'")?;
        let value = value.trim();
        ensure!(HeaderValue::from_str(value).is_ok(), "{name} has a control character in it");
        let start = format!("{name}: ");
        ensure!(
            !self.headers.iter().any(|earlier| earlier.starts_with(&start)),
            "{name} is given twice, and oha would send only the last: join the values"
        );
        self.headers.push(start + value);
        Ok(())
    }
}
