//! The requests of a load, by token.

mod discover;
mod own;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hyper::body::Bytes;
use own_workload::text::read_exact;
use rosetta_generator::{Listed, Requests};
use serde_json::Value;

use crate::plan::Access;
use crate::plan::endpoint::{ENDPOINTS, Endpoint, HEALTH, STATUS};

const MAX_FILE_MIB: u64 = 256;

#[derive(Default)]
pub struct Workload {
    /// The tokens are in the order of `/network/list`.
    tokens: Vec<Token>,
    /// The endpoints that this server cannot be asked, each with the cause.
    unusable: BTreeMap<&'static str, String>,
    /// The requests of a user's file, in place of the tokens' bodies.
    own: Option<own::Own>,
    /// How many blocks or values were sampled, if they are only a part of the working set.
    pub partial_sample: Option<u64>,
    /// What a reader of the result must know about these requests.
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Token {
    /// The key is the endpoint.
    bodies: BTreeMap<&'static str, Vec<String>>,
    /// A token gets its share by repeating its bodies up to this many. `None` lists each once.
    line_count: Option<usize>,
}

impl Workload {
    pub fn token_count(&self) -> usize {
        self.tokens.len()
    }

    /// Returns `None` for a user's service, of which we know nothing.
    pub fn database_count(&self) -> Option<u32> {
        self.own
            .as_ref()
            .is_none_or(|own| !own.db_shares.is_empty())
            .then_some(self.tokens.len() as u32)
    }

    pub fn is_rosetta(&self) -> bool {
        self.own.is_none()
    }

    /// The endpoint that touches no database, if the server has one.
    pub fn probe(&self) -> Option<&'static str> {
        match &self.own {
            Some(own) => own.has_probe().then_some(own::PROBE),
            None => self.check(HEALTH).is_ok().then_some(HEALTH),
        }
    }

    /// The same requests give the same fingerprint. What discovery finds moves as a chain grows, so
    /// there only the tokens count.
    pub fn fingerprint(&self, access: &Access) -> String {
        let header_names = access.headers.keys().map(|name| name.as_str());
        let tokens = self.tokens.iter().flat_map(|token| {
            let is_discovered = token.line_count.is_some();
            token.bodies.iter().filter(move |(name, _)| !is_discovered || **name == STATUS)
        });
        let bodies = tokens.flat_map(|(_, bodies)| bodies).map(String::as_str);
        let own: Vec<_> = self.own.iter().flat_map(own::Own::outlines).collect();
        let texts = bodies.chain(own.iter().map(String::as_str)).chain(header_names);
        crate::text::fingerprint(texts.flat_map(|text| [text, "\n"]))
    }

    fn file_in(folder: &Path, endpoint: &str) -> PathBuf {
        folder.join(format!("{endpoint}.jsonl"))
    }

    pub fn check(&self, endpoint: &str) -> Result<()> {
        match self.unusable.get(endpoint) {
            Some(cause) => bail!("cannot send {endpoint} requests: {cause}"),
            None => Ok(()),
        }
    }

    pub fn requests(&self, endpoint: &str, tokens: Range<usize>) -> Result<Requests> {
        if let Some(own) = &self.own {
            return own.requests(endpoint, tokens);
        }
        self.check(endpoint)?;
        let Endpoint { path, body, .. } = Endpoint::named(endpoint).context("no such endpoint")?;
        let mut bodies = Vec::new();
        for token in &self.tokens[tokens.clone()] {
            let own = token.bodies.get(endpoint).map_or(&[][..], Vec::as_slice);
            let own: Vec<_> = own.iter().cloned().map(Bytes::from).collect();
            bodies.extend(own.iter().cycle().take(token.line_count.unwrap_or(own.len())).cloned());
        }
        ensure!(
            body.is_none() || !bodies.is_empty(),
            "there is no {endpoint} request for token {}",
            tokens.start
        );
        Ok(Requests::Listed(match body {
            Some(_) => Listed::post_json(path, bodies),
            None => Listed::get(path),
        }))
    }

    /// Reads what `--export-workload` wrote.
    pub fn load(folder: &Path) -> Result<Self> {
        let mut workload = Self::default();
        let mut numbers = BTreeMap::new();
        for endpoint in ENDPOINTS.iter().filter(|endpoint| endpoint.body.is_some()) {
            let file = Self::file_in(folder, endpoint.name);
            if !file.exists() {
                workload.unusable.insert(endpoint.name, format!("there is no {}", file.display()));
                continue;
            }
            let text =
                read_exact(&file, MAX_FILE_MIB).with_context(|| file.display().to_string())?;
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
            {
                let place = || format!("{}, line {number}", file.display());
                let body: Value = serde_json::from_str(line).with_context(place)?;
                let network = &body["network_identifier"];
                ensure!(network.is_object(), "{}: expected a network_identifier", place());
                let token = *numbers.entry(network.to_string()).or_insert_with(|| {
                    workload.tokens.push(Token::default());
                    workload.tokens.len() - 1
                });
                let bodies = workload.tokens[token].bodies.entry(endpoint.name).or_default();
                bodies.push(line.to_owned());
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
