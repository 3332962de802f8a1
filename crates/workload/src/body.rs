//! The body of a request: as JSON, as a form, as text, or from a file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use serde_json::Value;

use crate::rows::Rows;
use crate::template::{self, percent_encoded};
use crate::value::from_toml;
use crate::{MAX_BODY_BYTES, Values};

#[derive(Clone, Debug)]
pub enum Body {
    Json(Value),
    Form(Value),
    Text(String),
    /// A file is sent unchanged.
    File(Bytes),
}

impl Body {
    /// Takes the four keys of a request that give a body, of which one at most may be set.
    pub fn new(
        json: Option<toml::Value>,
        form: Option<toml::Table>,
        text: Option<String>,
        file: Option<&PathBuf>,
    ) -> Result<Option<Self>> {
        let converted = |value| from_toml(value).map_err(|cause| anyhow!(cause));
        Ok(Some(match (json, form, text, file) {
            (None, None, None, None) => return Ok(None),
            (Some(toml::Value::String(text)), ..) if text.contains(['"', '[']) => {
                bail!("json is a TOML value, not JSON text: write json = {{ key = \"value\" }}")
            }
            (Some(json), None, None, None) => Self::Json(converted(json)?),
            (None, Some(form), None, None) => {
                let is_flat = !form.values().any(|value| value.is_array() || value.is_table());
                ensure!(is_flat, "form takes strings, numbers and booleans");
                Self::Form(converted(form.into())?)
            }
            (None, None, Some(text), None) => Self::Text(template::with_plain_braces(text)),
            (None, None, None, Some(path)) => Self::File(read(path)?),
            _ => bail!("give only one of json, form, body and body_file"),
        }))
    }

    pub fn usual_content_type(&self) -> &'static str {
        match self {
            Self::Json(_) => "application/json",
            Self::Form(_) => "application/x-www-form-urlencoded",
            Self::Text(_) => "text/plain; charset=utf-8",
            Self::File(_) => "application/octet-stream",
        }
    }

    /// Returns each use of a parameter.
    pub fn names(&self) -> Result<Vec<&str>> {
        match self {
            Self::Json(value) | Self::Form(value) => template::json_names(value),
            Self::Text(text) => template::names(text),
            Self::File(_) => Ok(Vec::new()),
        }
    }

    /// Returns the values that the body has of its own, without its parameters.
    pub fn literals(&self) -> Vec<String> {
        match self {
            Self::Json(value) | Self::Form(value) => template::json_literals(value),
            Self::Text(text) => template::literals(text),
            Self::File(bytes) => Vec::from_iter(str::from_utf8(bytes).ok().map(str::to_owned)),
        }
    }

    /// In text, values are escaped for the content type.
    pub fn fill(&self, values: &Values, rows: Option<&Rows>, content_type: &str) -> Result<Bytes> {
        let text = match self {
            Self::Json(json) => template::json_text(&template::fill_json(json, values, rows)?),
            Self::Form(form) => {
                let pair = |(key, value): (&String, _)| {
                    [key.clone(), template::plain(value)].map(percent_encoded).join("=")
                };
                let form = template::fill_json(form, values, None)?;
                form.as_object().into_iter().flatten().map(pair).collect::<Vec<_>>().join("&")
            }
            Self::Text(text) => template::fill(text, values, escape_for(content_type))?,
            Self::File(bytes) => return Ok(bytes.clone()),
        };
        Ok(text.into())
    }
}

fn read(path: &Path) -> Result<Bytes> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= MAX_BODY_BYTES, "the body is larger than {MAX_BODY_BYTES} bytes");
    Ok(bytes.into())
}

fn escape_for(content_type: &str) -> fn(String) -> String {
    let is = |kind| content_type.to_ascii_lowercase().contains(kind);
    if is("json") {
        |text| {
            let quoted = Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
    } else if is("xml") || is("html") {
        |text| {
            let marks = ['&', '<', '>', '"', '\''].into_iter();
            marks.fold(text, |text, mark| text.replace(mark, &format!("&#{};", u32::from(mark))))
        }
    } else if is("urlencoded") {
        percent_encoded
    } else {
        std::convert::identity
    }
}
