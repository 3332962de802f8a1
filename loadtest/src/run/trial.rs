//! Sends single requests before the load, so that a mistake has a name.

use std::time::Duration;

use anyhow::{Context, Result};
use own_workload::RequestFile;
use own_workload::http_request::HttpRequest;

use super::client::Client;
use super::load::{Seeds, builtin};
use crate::plan::Access;

const TIMEOUT: Duration = Duration::from_secs(30);

/// A service that cannot be reached is an error. One that refuses a request is still measured.
pub fn try_each(api: &Client, access: &Access, file: &RequestFile, seeds: Seeds) -> Result<()> {
    let client = builtin::Client::new(&api.base, access)?;
    let url = &api.base;
    // The path is shown as the file has it and without its query, since a value may be a secret.
    let refusal = |name: &str, path: &str, request: HttpRequest| {
        api.pacer.wait()?;
        let path = path.split('?').next().unwrap_or_default();
        let shown = format!("the request {name} ({} {url}{path:.200})", request.method);
        let expect = request.expect.clone();
        let head = client.send_once(request, TIMEOUT);
        let status = head.with_context(|| format!("{shown} got no answer"))?.status.as_u16();
        anyhow::Ok((!expect.allows(status)).then(|| format!("{shown} got status {status}")))
    };
    let sampler = &mut seeds.sampler(u16::MAX.into(), 0);
    for request in &file.requests {
        let entry = &request.entry;
        let values = request.entry.draw(sampler);
        let send = |values| {
            let filled = request.fill(&values).with_context(|| entry.label())?;
            refusal(&entry.name, &request.path, filled)
        };
        if let Some(refusal) = send(values.clone())? {
            eprintln!("Warning: {refusal}. If that is right, give it the key `expect`.");
        } else if !request.method.is_safe()
            && let Some(refusal) = send(entry.draw_again(values, sampler))?
        {
            eprintln!(
                "Warning: {refusal} when its values came again, as they can. Give it a parameter \
                 with {{ unique = \"uuid\" }}."
            );
        }
    }
    if let Some(path) = &file.health
        && let Some(refusal) = refusal("for health", path, HttpRequest::get(path))?
    {
        eprintln!("Warning: {refusal}.");
    }
    Ok(())
}

/// Asks for nothing that a log has, so that each of its requests is sent once.
pub fn reach(api: &Client, access: &Access) -> Result<()> {
    let head = builtin::Client::new(&api.base, access)?.connect_once(TIMEOUT);
    head.with_context(|| format!("cannot reach {}", api.base))
}
