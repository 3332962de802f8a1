//! What an oha process sends, and what lets it in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ureq::http::{HeaderName, HeaderValue};

use crate::client::BaseUrl;

/// oha draws a path and a body apart, each evenly, so there is only one endpoint.
#[derive(Clone, Default)]
pub struct Requests {
    pub method: String,
    /// Never empty.
    pub paths: Vec<String>,
    /// One a line. Empty without a `content_type`.
    pub bodies: String,
    pub content_type: Option<&'static str>,
    pub access: Access,
}

/// Header values may be secrets, so this has no `Debug`, and no error quotes one.
#[derive(Clone, Default)]
pub struct Access {
    /// Each as `Name: value`.
    headers: Vec<String>,
    cacert: Option<PathBuf>,
}

impl Requests {
    pub fn get(path: &str) -> Self {
        Self { method: "GET".to_owned(), paths: vec![path.to_owned()], ..Self::default() }
    }

    pub fn post_json(paths: Vec<String>, bodies: String) -> Self {
        let (method, content_type) = ("POST".to_owned(), Some("application/json"));
        Self { method, paths, bodies, content_type, access: Access::default() }
    }

    /// All that is sent, but for the values of headers.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let headers = self.access.headers.iter().filter_map(|header| header.split(':').next());
        let fixed = [&self.method, self.content_type.unwrap_or_default(), &self.bodies];
        fixed.into_iter().chain(self.paths.iter().map(String::as_str)).chain(headers)
    }

    /// A request to the same server that changes nothing, and carries no secret.
    pub fn head_of_root(&self) -> Self {
        let access = Access { headers: Vec::new(), cacert: self.access.cacert.clone() };
        Self { method: "HEAD".to_owned(), access, ..Self::get("/") }
    }

    /// The files that [`Self::arguments`] name, with their contents.
    pub fn files(&self, base: &BaseUrl, stem: &Path) -> Vec<(PathBuf, String)> {
        let bodies = self.content_type.map(|_| (stem.with_extension("jsonl"), self.bodies.clone()));
        let urls = (self.paths.len() > 1).then(|| {
            let lines = self.paths.iter().map(|path| format!("{base}{path}\n"));
            (stem.with_extension("urls"), lines.collect())
        });
        bodies.into_iter().chain(urls).collect()
    }

    /// Without those of `access`.
    pub fn arguments(&self, base: &BaseUrl, stem: &Path) -> Vec<String> {
        let file = |extension| stem.with_extension(extension).to_string_lossy().into_owned();
        let mut arguments = Vec::new();
        if self.method != "GET" {
            arguments.extend(["-m".to_owned(), self.method.clone()]);
        }
        if let Some(content_type) = self.content_type {
            arguments.extend(["-T", content_type, "-Z", &file("jsonl")].map(String::from));
        }
        match &self.paths[..] {
            [only] => arguments.push(format!("{base}{only}")),
            _ => arguments.extend(["--urls-from-file".to_owned(), file("urls")]),
        }
        arguments
    }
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
            let text = crate::text::read(Path::new(file))?;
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

    /// As a file for `-H @FILE`.
    pub fn header_lines(&self) -> String {
        self.headers.iter().flat_map(|header| [header, "\n"]).collect()
    }

    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let cacert = self.cacert.iter().map(|path| format!("--cacert={}", path.display()));
        self.headers.iter().map(|header| format!("-H={header}")).chain(cacert)
    }
}
