//! Reads the file of `--requests`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use serde::Deserialize;
use toml::Spanned;

use crate::body::Body;
use crate::entry::{self, Params, RawEntry, RowSource};
use crate::http_request::{self, Expect, HttpRequest, MAX_HEADERS, MAX_PATH_BYTES, escaped_path};
use crate::param::MAX_UNSPACED_CHARS;
use crate::rows::DataFiles;
use crate::session::{self, Session, Source};
use crate::template::{self, plain};
use crate::{Entry, MAX_BODY_BYTES, Param, Values, toml_file};

const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct RequestFile {
    pub requests: Vec<Request>,
    /// The path of a route that touches no database.
    pub health: Option<String>,
}

/// The template of a request. Its `Debug` may show a secret that the file has in a header.
#[derive(Clone, Debug)]
pub struct Request {
    pub entry: Entry,
    pub method: Method,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    /// The type is `Some` exactly if the request has a body.
    pub content_type: Option<String>,
    pub body_file: Option<PathBuf>,
    pub expect: Expect,
    pub session: Session,
    body: Option<Body>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawFile {
    health: Option<Spanned<String>>,
    #[serde(default)]
    request: Vec<RawRequest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawRequest {
    name: Spanned<String>,
    method: Option<String>,
    path: String,
    /// The headers stay untyped here, since serde's error would quote a secret value.
    headers: Option<toml::Value>,
    json: Option<toml::Value>,
    form: Option<toml::Table>,
    body: Option<String>,
    body_file: Option<PathBuf>,
    content_type: Option<String>,
    expect: Option<RawStatuses>,
    #[serde(default)]
    params: Params,
    weight: Option<Spanned<u32>>,
    rows: Option<RawRows>,
    slo_p99: Option<toml::Value>,
    #[serde(default)]
    capture: BTreeMap<String, String>,
    #[serde(default)]
    before: u32,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a CSV file in quotes, or { from = \"NAME\", once = true }")]
enum RawRows {
    File(PathBuf),
    Captured(Source),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a status, or a list such as [201, 303]")]
enum RawStatuses {
    One(u16),
    Several(Vec<u16>),
}

impl RequestFile {
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("in {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let (text, file): (_, RawFile) = entry::read(path)?;
        entry::check_count("request", file.request.len())?;
        let request = |raw| Request::new(path, &text, raw);
        let mut requests = file.request.into_iter().map(request).collect::<Result<Vec<_>>>()?;
        entry::check_names(requests.iter().map(|request| &request.entry))?;
        ensure!(
            requests.iter().any(|request| request.entry.weight > 0),
            "every weight is 0, so there is no load"
        );
        session::link(&mut requests)?;
        let data_files = &mut DataFiles::default();
        let requests = requests.into_iter().map(|request| request.checked(data_files));
        let requests = requests.collect::<Result<_>>()?;
        if let Some(health) = &file.health {
            check_path(health.get_ref())
                .with_context(|| toml_file::place(&text, health.span().start))?;
        }
        Ok(Self { requests, health: file.health.map(|path| escaped_path(path.get_ref())) })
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

fn method(name: Option<String>) -> Result<Method> {
    let name = name.map_or("GET".to_owned(), |name| name.trim().to_uppercase());
    ensure!(entry::is_name(&name), "{name:.40?} is no HTTP method");
    ensure!(name != "CONNECT", "CONNECT opens a tunnel, which has no answer to time");
    Ok(name.parse()?)
}

fn headers(raw: Option<toml::Value>) -> Result<BTreeMap<String, String>> {
    const EXPECTED: &str = "headers takes a table of strings, as in { Accept = \"text/html\" }";
    let headers: BTreeMap<_, _> =
        raw.map_or(Ok(BTreeMap::new()), toml::Value::try_into).ok().context(EXPECTED)?;
    ensure!(headers.len() <= MAX_HEADERS, "it has more than {MAX_HEADERS} headers");
    Ok(headers)
}

fn expect(raw: Option<RawStatuses>) -> Result<Expect> {
    let statuses = match raw {
        None => return Ok(Expect::default()),
        Some(RawStatuses::One(only)) => vec![only],
        Some(RawStatuses::Several(all)) => all,
    };
    ensure!(
        (1..=100).contains(&statuses.len())
            && statuses.iter().all(|status| (200..600).contains(status)),
        "expect takes statuses from 200 to 599, as in [201, 303]"
    );
    Ok(Expect { statuses, any_2xx: false })
}

impl Request {
    fn new(file: &Path, text: &str, raw: RawRequest) -> Result<Self> {
        let RawRequest { name, weight, params, slo_p99, before, .. } = raw;
        let (rows, source) = match raw.rows {
            None => (None, None),
            Some(RawRows::File(path)) => (Some(RowSource::File(path)), None),
            Some(RawRows::Captured(source)) => {
                (Some(RowSource::Query { from: source.from.clone() }), Some(source))
            }
        };
        let is_only_before = before > 0 && weight.as_ref().is_some_and(|it| *it.get_ref() == 0);
        let weight = weight.filter(|_| !is_only_before);
        let mut entry = Entry::new(file, text, RawEntry { name, weight, params, rows, slo_p99 })?;
        if is_only_before {
            entry.weight = 0;
        }
        let label = entry.label();
        let request = || {
            ensure!(
                entry.weight > 0 || entry.slo_p99.is_none(),
                "slo_p99 needs a weight above 0, since only the load is timed"
            );
            let body_file = raw.body_file.map(|named| entry::resolve_path(file, &named));
            let body = Body::new(raw.json, raw.form, raw.body, body_file.as_ref())?;
            ensure!(body.is_some() || raw.content_type.is_none(), "content_type needs a body");
            let headers = headers(raw.headers)?;
            let in_headers =
                headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
            let given = in_headers.map(|(_, value)| value.clone()).or(raw.content_type);
            Ok(Self {
                method: method(raw.method)?,
                path: raw.path,
                content_type: (body.as_ref())
                    .map(|body| given.unwrap_or_else(|| body.usual_content_type().to_owned())),
                expect: expect(raw.expect)?,
                session: Session::new(before, source, raw.capture)?,
                headers,
                body_file,
                body,
                entry,
            })
        };
        request().context(label)
    }

    /// Reads the request's rows, and refuses what could not be sent.
    fn checked(mut self, data_files: &mut DataFiles) -> Result<Self> {
        let entry = &self.entry;
        let uses = check_path(&self.path).and_then(|()| self.uses());
        let mut used = BTreeSet::from_iter(uses.with_context(|| entry.label())?.concat());
        used.extend(self.session.handed_on());
        let columns = entry.check_used(&used)?;
        if let Some((name, _)) = entry.params.iter().find(|(_, param)| param.query().is_some()) {
            let label = entry.param_label(name);
            bail!("{label}: from needs a database, and a request file has none: use one_of");
        }
        let rows = entry.row_source.as_ref().and_then(|source| match source {
            RowSource::File(path) => Some(data_files.columns(path, &columns)),
            RowSource::Query { .. } => None,
        });
        self.entry.rows = rows.transpose().with_context(|| format!("{}, rows", entry.label()))?;
        self.check_values().with_context(|| self.entry.label())?;
        Ok(self)
    }

    /// Returns each use of a parameter: in the path, in the body and in the headers.
    pub fn uses(&self) -> Result<[Vec<&str>; 3]> {
        let mut in_headers = Vec::new();
        for (name, value) in &self.headers {
            let (name, _) = http_request::header(name, value)?;
            let names = template::names(value).ok();
            in_headers.extend(names.with_context(|| {
                format!("{name} has a brace that is no {{name}}: double it to send it")
            })?);
        }
        let in_body = self.body.as_ref().map_or(Ok(Vec::new()), Body::names)?;
        // The template's own error would quote the query, which may hold a key.
        let in_path = template::names(&self.path).ok();
        let in_path =
            in_path.context("the path has a brace that is no {name}: double it to send it")?;
        Ok([in_path, in_body, in_headers])
    }

    fn check_values(&self) -> Result<()> {
        let entry = &self.entry;
        let [in_path, in_body, in_headers] = self.uses()?;
        // Escaping makes three bytes of one at most.
        let may_grow = |name: &&str| {
            !matches!(entry.params.get(*name), Some(Param::Text(..=MAX_UNSPACED_CHARS)))
        };
        let growth = 2 * entry.max_bytes(in_path.iter().copied().filter(may_grow));
        check_sizes(entry.max_bytes(in_path) + growth, entry.max_bytes(in_body))?;
        ensure!(
            entry.max_bytes(in_headers.clone()) <= MAX_HEADER_BYTES,
            "the headers are larger than {MAX_HEADER_BYTES} bytes"
        );
        for name in BTreeSet::from_iter(in_headers) {
            let listed = entry.params.get(name).map_or(&[][..], Param::listed);
            let column = entry.rows.as_ref().and_then(|rows| rows.column(name));
            let mut values = listed.iter().chain(column.into_iter().flatten());
            if let Some(at) = values.position(|value| plain(value).contains(char::is_control)) {
                bail!("value {} of `{name}` has a control character, which no header can", at + 1);
            }
        }
        Ok(())
    }

    pub fn fill(&self, values: &Values) -> Result<HttpRequest> {
        let mut request = HttpRequest {
            method: self.method.clone(),
            path: escaped_path(&template::fill(&self.path, values, template::in_a_path)?),
            expect: self.expect.clone(),
            ..HttpRequest::default()
        };
        if let Some((body, content_type)) = self.body.as_ref().zip(self.content_type.as_ref()) {
            request.body = body.fill(values, self.entry.rows.as_ref(), content_type)?;
            request.headers.extend([http_request::header("content-type", content_type)?]);
        }
        for (name, value) in &self.headers {
            let value = template::fill(value, values, std::convert::identity)?;
            let (name, value) = http_request::header(name, &value)?;
            request.headers.insert(name, value);
        }
        check_sizes(request.path.len(), request.body.len())?;
        Ok(request)
    }

    /// Lists the request's query, the values of its headers, and the cells of its CSV file.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let rows = self.entry.rows.iter();
        let cells = rows.flat_map(|rows| rows.names.iter().filter_map(|name| rows.column(name)));
        let cells = cells.flatten().filter_map(|cell| cell.as_str());
        let query = self.path.split_once('?').map(|(_, query)| query);
        self.headers.values().map(String::as_str).chain(query).chain(cells)
    }

    /// Lists the values that the file gives for the body and for `one_of`, such as a password.
    pub fn literals(&self) -> impl Iterator<Item = String> {
        let listed = self.entry.params.values().flat_map(Param::listed);
        self.body.iter().flat_map(Body::literals).chain(listed.map(plain))
    }

    pub fn has_raw_body(&self) -> bool {
        matches!(self.body, Some(Body::Text(_) | Body::File(_)))
    }

    /// Describes what the request sends, without the values of its headers and rows.
    pub fn outline(&self) -> String {
        let Self { entry, method, path, content_type, expect, session, body, .. } = self;
        let Entry { params, rows, slo_p99, .. } = entry;
        let headers = self.headers.keys();
        let sent = (method, path, headers, content_type, body);
        format!("{:?}", (sent, expect, params, rows, slo_p99, session))
    }
}
