//! Sends each request of a user's file before the load, so that a mistake has a name.

use anyhow::{Context, Result};

use super::client::Client;
use super::load::Generator;
use super::workload::Workload;
use crate::plan::Mix;

/// A service that cannot be reached is an error. One that refuses a request is still measured.
pub fn try_each(api: &Client, workload: &Workload, mix: &Mix) -> Result<()> {
    let (generator, url) = (Generator::find()?, &api.base);
    for name in mix.endpoints().chain(workload.probe()) {
        let mut first = workload.requests(name, 0..1)?;
        first.paths.truncate(1);
        first.bodies.truncate(first.bodies.find('\n').unwrap_or_default());
        let shown = format!("the request {name} ({} {url}{:.200})", first.method, first.paths[0]);
        let send = || {
            api.pacer.wait()?;
            generator.send_once(url, &first).with_context(|| format!("{shown} got no answer"))
        };
        let is_good = |status| (200..300).contains(&status);
        let status = send()?;
        if !is_good(status) {
            eprintln!("Warning: {shown} got status {status}. Only 2xx counts as completed.");
        } else if first.method != "GET"
            && let status = send()?
            && !is_good(status)
        {
            eprintln!(
                "Warning: {shown} got status {status} when it was sent again. oha draws each \
                 request from a list, so some repeat, and those will count as failed."
            );
        }
    }
    Ok(())
}
