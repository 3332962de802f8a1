//! Sends single requests before the load: those that open sessions, and one of each kind, so that a
//! mistake has a name.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use own_workload::http_request::HttpRequest;
use own_workload::session::CapturedRows;
use own_workload::{Request, RequestFile, Sampler, Values};
use rosetta_generator::{JsonClient, builtin};

use super::server::Server;
use crate::plan::{Access, Position};

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Sender<'a> {
    api: &'a JsonClient,
    client: builtin::Client,
    rows: &'a CapturedRows,
    /// The start of a path in a message. A service's address is another in each run.
    shown_base: String,
}

enum Answer {
    Expected,
    /// The sentence names the request and its status.
    Refused(String),
    NoRow,
}

impl<'a> Sender<'a> {
    pub fn new(server: &'a Server, access: &Access) -> Result<Self> {
        let Server { api, rows, service, .. } = server;
        let shown_base = if service.is_some() { String::new() } else { api.base.to_string() };
        Ok(Self { api, client: builtin::Client::new(&api.base, access)?, rows, shown_base })
    }

    /// Sends each request as often as its `before` says. Shards divide that number, but each sends
    /// at least one, since it has only the rows that it captured itself.
    pub fn send_before(
        &self,
        file: &RequestFile,
        position: Option<Position>,
        sampler: &mut Sampler,
    ) -> Result<()> {
        let Position { index, count } = position.unwrap_or(Position { index: 0, count: 1 });
        for request in file.requests.iter().filter(|request| request.session.before > 0) {
            let numbers = (index..request.session.before.max(count)).step_by(count as usize);
            for (number, turn) in numbers.zip(0..) {
                let values = request.entry.draw_with_row(number as usize, sampler);
                match self.send(request, values, turn)? {
                    Answer::Expected => {}
                    Answer::Refused(refusal) => {
                        bail!(
                            "before the load, {refusal}. If that is right, give it the key `expect`"
                        )
                    }
                    Answer::NoRow => bail!(
                        "before the load, the request {} had no row: raise `before` of its source",
                        request.entry.name
                    ),
                }
            }
        }
        Ok(())
    }

    /// Returns warnings. A service that cannot be reached is an error, and one that refuses a
    /// request is still measured.
    pub fn try_each(&self, file: &RequestFile, sampler: &mut Sampler) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let mut requests: Vec<_> = file.requests.iter().filter(|it| it.entry.weight > 0).collect();
        requests.sort_by_key(|request| request.session.depth);
        for request in requests {
            let values = request.entry.draw(sampler);
            let uses_row_up = request.session.source.as_ref().is_some_and(|source| source.once);
            match self.send(request, values.clone(), 0)? {
                Answer::Refused(refusal) => {
                    warnings
                        .push(format!("{refusal}. If that is right, give it the key `expect`."));
                }
                Answer::Expected if !request.method.is_safe() && !uses_row_up => {
                    let values = request.entry.draw_again(values, sampler);
                    if let Answer::Refused(refusal) = self.send(request, values, 0)? {
                        warnings.push(format!(
                            "{refusal} when its values came again, as they can. Give it a \
                             parameter with {{ unique = \"uuid\" }}."
                        ));
                    }
                }
                Answer::Expected | Answer::NoRow => {}
            }
        }
        if let Some(path) = &file.health {
            let shown = self.shown("for health", &hyper::Method::GET, path);
            let status = self.exchange(&shown, HttpRequest::get(path), None)?.status;
            warnings.extend(
                (!status.is_success()).then(|| format!("{shown} got status {}.", status.as_u16())),
            );
        }
        Ok(warnings)
    }

    fn send(&self, request: &Request, values: Values, choice: u64) -> Result<Answer> {
        let Some(lease) = self.rows.lease(request, values, choice) else {
            return Ok(Answer::NoRow);
        };
        let filled = request.fill(&lease.values).with_context(|| request.entry.label())?;
        let shown = self.shown(&request.entry.name, &request.method, &request.path);
        let mut body = Vec::new();
        let head = self.exchange(&shown, filled, Some(&mut body))?;
        self.rows.add(request, &lease.values, &head, &body)?;
        Ok(match head.status.as_u16() {
            status if request.expect.allows(status) => Answer::Expected,
            status => Answer::Refused(format!("{shown} got status {status}")),
        })
    }

    /// The path is shown as the file has it and without its query, since a value may be a secret.
    fn shown(&self, name: &str, method: &hyper::Method, path: &str) -> String {
        let path = path.split('?').next().unwrap_or_default();
        format!("the request {name} ({method} {}{path:.200})", self.shown_base)
    }

    fn exchange(
        &self,
        shown: &str,
        request: HttpRequest,
        body: Option<&mut Vec<u8>>,
    ) -> Result<hyper::http::response::Parts> {
        self.api.pacer.wait()?;
        let head = self.client.send_once(request, body, TIMEOUT);
        head.with_context(|| format!("{shown} got no answer"))
    }
}

/// Asks for nothing that a log has, so that each of its requests is sent once.
pub fn reach(api: &JsonClient, access: &Access) -> Result<()> {
    let head = builtin::Client::new(&api.base, access)?.connect_once(TIMEOUT);
    head.with_context(|| format!("cannot reach {}", api.base))
}
