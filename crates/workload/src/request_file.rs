//! The file of `--requests`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use crate::entry::{self, Params};
use crate::template::{self, percent_encoded};
use crate::value::from_toml;
use crate::{Entry, MAX_BODY_BYTES, Values, toml_file};

/// The `http` crate, which oha uses, takes a URL of up to 65,534 bytes.
const MAX_PATH_BYTES: usize = 60_000;

#[derive(Debug)]
pub struct RequestFile {
    pub requests: Vec<Request>,
    /// The path of a route that touches no database.
    pub health: Option<String>,
}

#[derive(Debug)]
pub struct Request {
    pub entry: Entry,
    pub method: String,
    path: String,
    body: Option<(Encoding, Value)>,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Json,
    Form,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedFile {
    health: Option<Spanned<String>>,
    #[serde(default)]
    request: Vec<TypedRequest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedRequest {
    name: Spanned<String>,
    method: Option<String>,
    path: String,
    json: Option<toml::Value>,
    form: Option<toml::Table>,
    #[serde(default)]
    params: Params,
    weight: Option<Spanned<u32>>,
}

impl RequestFile {
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("in {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let (text, file): (_, TypedFile) = entry::read(path)?;
        entry::check_count("request", file.request.len())?;
        let requests = file.request.into_iter().map(|typed| Request::new(&text, typed));
        let requests = requests.collect::<Result<Vec<_>>>()?;
        entry::check_names(requests.iter().map(|request| &request.entry))?;
        if let Some(health) = &file.health {
            check_path(health.get_ref())
                .with_context(|| toml_file::place(&text, health.span().start))?;
        }
        Ok(Self { requests, health: file.health.map(Spanned::into_inner) })
    }
}

fn check_path(path: &str) -> Result<()> {
    ensure!(path.starts_with('/'), "a path starts with /, and --url gives what comes before it");
    ensure!(
        !path.contains(|c: char| c == '#' || c == '\\' || c.is_whitespace() || c.is_control()),
        "the path has a space, a # or a backslash: write %20, %23 or %5C"
    );
    Ok(())
}

fn check_sizes(path_bytes: usize, body_bytes: usize) -> Result<()> {
    ensure!(path_bytes <= MAX_PATH_BYTES, "the path is longer than {MAX_PATH_BYTES} bytes");
    ensure!(body_bytes <= MAX_BODY_BYTES, "the body is larger than {MAX_BODY_BYTES} bytes");
    Ok(())
}

fn body(json: Option<toml::Value>, form: Option<toml::Table>) -> Result<Option<(Encoding, Value)>> {
    let (encoding, value) = match (json, form) {
        (None, None) => return Ok(None),
        (Some(toml::Value::String(text)), None) if text.contains(['"', '[']) => {
            bail!("json is a TOML value, not JSON text: write json = {{ key = \"value\" }}")
        }
        (Some(json), None) => (Encoding::Json, json),
        (None, Some(form)) => {
            let is_flat = !form.values().any(|value| value.is_array() || value.is_table());
            ensure!(is_flat, "form takes strings, numbers and booleans");
            (Encoding::Form, form.into())
        }
        (Some(_), Some(_)) => bail!("give json or form, not both"),
    };
    Ok(Some((encoding, from_toml(value).map_err(|cause| anyhow!(cause))?)))
}

impl Request {
    fn new(text: &str, typed: TypedRequest) -> Result<Self> {
        let entry = Entry::new(text, typed.name, typed.weight, typed.params)?;
        let request = Self {
            method: typed.method.map_or("GET".to_owned(), |name| name.trim().to_uppercase()),
            path: typed.path,
            body: body(typed.json, typed.form).with_context(|| entry.label())?,
            entry,
        };
        let used = request.check().with_context(|| request.entry.label())?;
        request.entry.check_used(&used)?;
        let mut params = request.entry.params.iter();
        if let Some((name, _)) = params.find(|(_, param)| param.query().is_some()) {
            let label = request.entry.param_label(name);
            bail!("{label}: from needs a database, and a request file has none: use one_of");
        }
        Ok(request)
    }

    /// Gives the parameters that it uses.
    fn check(&self) -> Result<BTreeSet<&str>> {
        let method = &self.method;
        ensure!(entry::is_name(method), "{method:.40?} is no HTTP method");
        ensure!(method != "CONNECT", "oha cannot measure CONNECT, which opens a tunnel");
        check_path(&self.path)?;
        let in_path = template::names(&self.path)?;
        let in_body = self.body.as_ref().map(|(_, body)| template::json_names(body));
        let in_body = in_body.transpose()?.unwrap_or_default();
        check_sizes(self.entry.max_bytes(in_path.clone()), self.entry.max_bytes(in_body.clone()))?;
        let in_body = BTreeSet::from_iter(in_body);
        let varies = |name: &str| self.entry.params.get(name).is_some_and(|p| p.value_count() > 1);
        if let Some(both) = in_path.iter().find(|name| in_body.contains(*name) && varies(name)) {
            bail!(
                "`{both}` is in the path and in the body, which oha draws apart, so the two would \
                 differ: use two parameters, or one value"
            );
        }
        Ok(in_path.into_iter().chain(in_body).collect())
    }

    pub fn content_type(&self) -> Option<&'static str> {
        self.body.as_ref().map(|(encoding, _)| match encoding {
            Encoding::Json => "application/json",
            Encoding::Form => "application/x-www-form-urlencoded",
        })
    }

    /// With its query.
    pub fn path(&self, values: &Values) -> Result<String> {
        let path = template::fill(&self.path, values, percent_encoded)?;
        let mut segments = path.split('?').next().unwrap_or_default().split('/');
        ensure!(
            !segments.any(|segment| [".", ".."].contains(&segment)),
            "oha would resolve the dots in {path:.80}, and ask for another path"
        );
        check_sizes(path.len(), 0)?;
        Ok(path)
    }

    /// Always one line.
    pub fn body(&self, values: &Values) -> Result<Option<String>> {
        let Some((encoding, body)) = &self.body else { return Ok(None) };
        let body = template::fill_json(body, values)?;
        let text = match encoding {
            Encoding::Json => body.to_string(),
            Encoding::Form => {
                let pair = |(key, value): (&String, _)| {
                    [key.clone(), template::plain(value)].map(percent_encoded).join("=")
                };
                body.as_object().into_iter().flatten().map(pair).collect::<Vec<_>>().join("&")
            }
        };
        check_sizes(0, text.len())?;
        Ok(Some(text))
    }
}
