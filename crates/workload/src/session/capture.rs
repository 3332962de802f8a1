//! Takes a value out of an answer. No error quotes the answer, since it may hold secrets.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderName};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::MAX_BODY_BYTES;
use crate::template::{plain, verbatim};

const MAX_VALUE_BYTES: usize = 16 << 10;

/// The place of a value in an answer.
#[derive(Clone, Debug)]
pub enum Capture {
    /// A JSON pointer, as in RFC 6901.
    Pointer(String),
    Header(HeaderName),
}

impl Capture {
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once(':') {
            _ if text.is_empty() || text.starts_with('/') => Ok(Self::Pointer(text.to_owned())),
            Some((kind, name)) if kind.trim().eq_ignore_ascii_case("header") => {
                Ok(Self::Header(name.trim().parse().context("expected \"header:Name\"")?))
            }
            _ => bail!("expected a JSON pointer such as \"/user/id\", or \"header:Set-Cookie\""),
        }
    }

    pub fn read(&self, headers: &HeaderMap, body: &[u8]) -> Result<Value> {
        let value = match self {
            Self::Pointer(pointer) => {
                ensure!(
                    body.len() <= MAX_BODY_BYTES,
                    "the answer is too large to look for {pointer:?}: over {MAX_BODY_BYTES} bytes"
                );
                let json = serde_json::from_slice(body).ok().with_context(|| {
                    format!("the answer is not JSON, so it has no value at {pointer:?}")
                })?;
                let value = pointed_at(json, pointer);
                value.with_context(|| format!("the answer has no value at {pointer:?}"))?
            }
            Self::Header(name) => {
                let text = match *name {
                    SET_COOKIE => cookies(headers),
                    _ => headers.get(name).map(|it| String::from_utf8_lossy(it.as_bytes()).into()),
                };
                text.with_context(|| format!("the answer has no header {name}"))?.into()
            }
        };
        ensure!(
            plain(&value).len() <= MAX_VALUE_BYTES,
            "the value is larger than {MAX_VALUE_BYTES} bytes"
        );
        Ok(value)
    }
}

/// Walks the text itself, since a parsed number of over 64 bits would lose digits. A null counts
/// as no value.
fn pointed_at(mut json: &RawValue, pointer: &str) -> Option<Value> {
    for step in pointer.split('/').skip(1) {
        json = if json.get().starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json.get()).ok()?;
            items.get(step.parse::<usize>().ok()?)?
        } else {
            let members: HashMap<String, &RawValue> = serde_json::from_str(json.get()).ok()?;
            members.get(&step.replace("~1", "/").replace("~0", "~"))?
        };
    }
    match json.get() {
        "null" => None,
        text => Some(serde_json::from_str(text).map_or_else(|_| verbatim(text), Value::String)),
    }
}

/// Joins all the cookies that an answer sets, without their attributes, as `Cookie` takes them.
fn cookies(headers: &HeaderMap) -> Option<String> {
    let mut pairs: Vec<(&str, &str)> = Vec::new();
    for header in headers.get_all(SET_COOKIE) {
        let pair = str::from_utf8(header.as_bytes()).ok().and_then(|text| text.split(';').next());
        if let Some((name, value)) = pair.and_then(|pair| pair.split_once('=')) {
            // A login often clears its cookie before it sets it.
            pairs.retain(|(earlier, _)| *earlier != name.trim());
            pairs.push((name.trim(), value.trim()));
        }
    }
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    pairs.map(|(name, value)| format!("{name}={value}")).reduce(|all, pair| all + "; " + &pair)
}
