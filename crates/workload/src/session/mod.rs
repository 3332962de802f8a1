//! Sessions: requests that take their values from the answers to other requests. A row is the
//! values that one answered request hands on.

mod capture;
mod link;
mod store;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use self::capture::Capture;
pub(crate) use self::link::link;
pub use self::store::{CapturedRows, Lease};
use crate::entry::is_name;

const MAX_BEFORE: u32 = 10_000;
const MAX_CAPTURES: usize = 100;

/// A request's part in a session. Most requests have none.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// How many times the request is sent before the load.
    pub before: u32,
    pub source: Option<Source>,
    /// How many requests must be answered, one after another, before this one has a row.
    pub depth: usize,
    captures: Vec<(String, Capture)>,
    /// The values that other requests take from this one, which are the columns of its rows.
    columns: BTreeSet<String>,
}

/// The request whose answers give another its rows.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub from: String,
    /// Whether a row is used up.
    #[serde(default)]
    pub once: bool,
}

impl Session {
    pub(crate) fn new(
        before: u32,
        source: Option<Source>,
        captures: BTreeMap<String, String>,
    ) -> Result<Self> {
        ensure!(before <= MAX_BEFORE, "before is at most {MAX_BEFORE}");
        ensure!(captures.len() <= MAX_CAPTURES, "it captures more than {MAX_CAPTURES} values");
        let parsed = |(name, place): (String, String)| {
            ensure!(is_name(&name), "capture {name:.80?}: a name is letters, digits, _ or -");
            let capture = Capture::parse(&place).with_context(|| format!("capture `{name}`"))?;
            Ok((name, capture))
        };
        let captures = captures.into_iter().map(parsed).collect::<Result<_>>()?;
        Ok(Self { before, source, captures, ..Self::default() })
    }

    /// Whether the request takes a row from an answer, or its own answer is read.
    pub fn is_used(&self) -> bool {
        self.source.is_some() || !self.captures.is_empty() || !self.columns.is_empty()
    }

    pub fn reads_body(&self) -> bool {
        self.captures.iter().any(|(_, capture)| matches!(capture, Capture::Pointer(_)))
    }

    fn has_capture(&self, name: &str) -> bool {
        self.captures.iter().any(|(own, _)| own == name)
    }

    /// Lists the parameters that the request must have only to hand them on.
    pub(crate) fn handed_on(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|name| !self.has_capture(name)).map(String::as_str)
    }
}
