//! What only the built-in generator can send.

use anyhow::{Result, bail};
use own_workload::http_request::Expect;
use own_workload::{Entry, Param, Request};

use super::Subject;

/// Fails if the requests cannot be two lists, of paths and of bodies, from which oha draws apart.
pub fn check_listable(subject: &Subject) -> Result<()> {
    let is_unique = |param: &Param| matches!(param, Param::Unique(_));
    if let Some(entry) = subject.entries().iter().find(|it| it.params.values().any(is_unique)) {
        bail!("{} has a unique parameter, and a list repeats", entry.name);
    }
    match subject {
        Subject::Service { file, .. } => file.requests.iter().try_for_each(check_request),
        Subject::Replay { .. } => bail!("a log has an order and times"),
        Subject::Recording(_) => bail!("a recording has an order and times"),
        Subject::Mock | Subject::Sql(_) | Subject::Rosetta { .. } => Ok(()),
    }
}

fn check_request(request: &Request) -> Result<()> {
    let (Entry { name, params, .. }, [in_path, in_body, _]) = (&request.entry, request.uses()?);
    let has_column = |names: &[&str]| names.iter().any(|name| !params.contains_key(*name));
    let varies = |name: &&str| params.get(*name).is_some_and(|param| param.value_count() > 1);
    let is_paired = in_path.iter().any(|name| in_body.contains(name) && varies(name))
        || (has_column(&in_path) && has_column(&in_body));
    let has_dots = request.path.split(['/', '?']).any(|segment| [".", ".."].contains(&segment));
    let lacking = [
        (request.session.is_used() || request.session.before > 0, "a part in a session"),
        (is_paired, "values that belong together in its path and its body"),
        (!request.headers.is_empty(), "headers"),
        (request.has_raw_body(), "a body that may not be one line"),
        (request.expect != Expect::default(), "statuses of its own"),
        (has_dots, "dots in its path"),
    ];
    match lacking.into_iter().find(|&(has, _)| has) {
        Some((_, what)) => bail!("{name} has {what}"),
        None => Ok(()),
    }
}
