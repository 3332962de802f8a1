//! The requests to one endpoint.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hyper::Method;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use own_workload::http_request::HttpRequest;
use own_workload::log::{Log, LoggedRequest};
use own_workload::recording::{RecordedRequest, Recording};
use own_workload::{Entry, MAX_BODY_BYTES, Request, Sampler, Values};

/// The most requests of one endpoint, where a list has to stand for a user's file.
pub const MAX_LISTED: usize = 30_000;
/// This limit holds for all endpoints together.
const MAX_LISTED_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub enum Requests {
    Listed(Listed),
    /// The weights are running totals, over the databases from `first_db` on.
    Call {
        entry: Arc<Entry>,
        first_db: usize,
        db_weights: Vec<f64>,
    },
    Request(Arc<Request>),
    Logged(Timeline),
}

/// Requests that have an order and times of their own.
#[derive(Clone)]
pub enum Timeline {
    Log(Arc<Log>),
    Recording(RecordedTraffic),
}

impl Timeline {
    pub fn route_names(&self) -> &[String] {
        match self {
            Self::Log(log) => log.route_names(),
            Self::Recording(traffic) => &traffic.route_names,
        }
    }

    pub fn requests(&self) -> Box<dyn Iterator<Item = std::io::Result<LoggedRequest>> + '_> {
        match self {
            Self::Log(log) => Box::new(log.requests()),
            Self::Recording(traffic) => Box::new(traffic.sent().map(|request| {
                Ok(LoggedRequest {
                    at: request.at,
                    route: traffic.route_of(request),
                    request: request.http_request(),
                })
            })),
        }
    }
}

/// The requests of a recording.
#[derive(Clone)]
pub struct RecordedTraffic {
    pub recording: Arc<Recording>,
    /// The last name also stands for all later routes of the recording.
    pub route_names: Vec<String>,
    /// The route of the load test's own probe, which is not sent again.
    pub probe: Option<String>,
}

impl RecordedTraffic {
    pub fn sent(&self) -> impl Iterator<Item = &RecordedRequest> {
        let route = |request: &RecordedRequest| &*self.recording.routes[request.route];
        self.recording.requests.iter().filter(move |it| Some(route(it)) != self.probe.as_deref())
    }

    /// Returns the request's place in `route_names`.
    pub fn route_of(&self, request: &RecordedRequest) -> usize {
        request.route.min(self.route_names.len() - 1)
    }
}

/// A request that is drawn, and not yet due.
pub enum Draft {
    Complete(HttpRequest),
    /// The request takes its row only when it is sent, and `choice` picks that.
    InSession {
        request: Arc<Request>,
        values: Values,
        choice: u64,
    },
}

/// All that oha can send: a path and a body are drawn apart, each evenly.
#[derive(Clone, Default)]
pub struct Listed {
    pub method: Method,
    /// There is at least one path.
    pub paths: Vec<String>,
    /// Each body is one line. There is none without a `content_type`.
    pub bodies: Vec<Bytes>,
    pub content_type: Option<HeaderValue>,
}

impl Listed {
    pub fn get(path: &str) -> Self {
        Self { paths: vec![path.to_owned()], ..Self::default() }
    }

    pub fn post_json(path: &str, bodies: Vec<Bytes>) -> Self {
        let content_type = Some(HeaderValue::from_static("application/json"));
        Self { method: Method::POST, bodies, content_type, ..Self::get(path) }
    }

    fn draw(&self, sampler: &mut Sampler) -> HttpRequest {
        let path = sampler.one_of(&self.paths).clone();
        let mut request =
            HttpRequest { method: self.method.clone(), path, ..HttpRequest::default() };
        if let Some(content_type) = &self.content_type {
            request.headers.insert(CONTENT_TYPE, content_type.clone());
            request.body = sampler.one_of(&self.bodies).clone();
        }
        request
    }
}

impl Requests {
    pub fn route_count(&self) -> usize {
        if let Self::Logged(log) = self { log.route_names().len() } else { 1 }
    }

    pub(crate) fn draft(&self, sampler: &mut Sampler) -> Result<Draft> {
        Ok(match self {
            Self::Request(request) if request.session.is_used() => Draft::InSession {
                request: request.clone(),
                values: request.entry.draw(sampler),
                choice: sampler.up_to(u64::MAX),
            },
            _ => Draft::Complete(self.draw(sampler)?),
        })
    }

    fn draw(&self, sampler: &mut Sampler) -> Result<HttpRequest> {
        match self {
            Self::Listed(listed) => Ok(listed.draw(sampler)),
            Self::Call { entry, first_db, db_weights } => {
                let path =
                    format!("/sql/{}/{}", first_db + sampler.weighted(db_weights), entry.name);
                let body = serde_json::to_vec(&entry.draw(sampler))?;
                ensure!(
                    body.len() <= MAX_BODY_BYTES,
                    "{}: its values pass {MAX_BODY_BYTES} bytes",
                    entry.label()
                );
                Ok(HttpRequest::post_json(path, body.into()))
            }
            Self::Request(request) => {
                request.fill(&request.entry.draw(sampler)).with_context(|| request.entry.label())
            }
            Self::Logged(_) => bail!("a log is sent in its own order"),
        }
    }

    /// Draws one of `endpoint_count` lists, for oha or for export. The plan has refused what a
    /// list cannot stand for.
    pub fn listed(self, sampler: &mut Sampler, endpoint_count: usize) -> Result<Listed> {
        if let Self::Listed(listed) = self {
            return Ok(listed);
        }
        let mut listed = Listed::default();
        let mut bytes = 0;
        while listed.paths.len() < MAX_LISTED && bytes < MAX_LISTED_BYTES / endpoint_count {
            let HttpRequest { method, path, mut headers, body, .. } = self.draw(sampler)?;
            bytes += path.len() + body.len();
            listed.method = method;
            listed.content_type = headers.remove(CONTENT_TYPE);
            listed.paths.push(path);
            listed.bodies.extend(listed.content_type.as_ref().map(|_| body));
        }
        if listed.paths.iter().all(|path| *path == listed.paths[0]) {
            listed.paths.truncate(1);
        }
        Ok(listed)
    }
}
