//! Ties each request to the one that gives it rows, and refuses what could never get one.

use anyhow::{Context, Result, bail, ensure};

use crate::{Request, RowSource};

/// Sets each request's depth, and the columns that others take from it.
pub fn link(requests: &mut [Request]) -> Result<()> {
    for at in 0..requests.len() {
        let label = requests[at].entry.label();
        link_one(requests, at).context(label)?;
    }
    Ok(())
}

fn link_one(requests: &mut [Request], at: usize) -> Result<()> {
    let sources = sources(requests, at)?;
    let Some(&nearest) = sources.first() else { return Ok(()) };
    let request = &requests[at];
    let from = requests[nearest].entry.name.clone();
    ensure!(
        request.session.before == 0 || (nearest < at && requests[nearest].session.before > 0),
        "it is sent before the load, so {from} must stand above it and have `before` too"
    );
    let used = request.uses()?.concat().into_iter();
    let needed = used.filter(|name| !request.entry.params.contains_key(*name));
    for name in Vec::from_iter(needed.map(str::to_owned)) {
        let giver = sources.iter().position(|&source| gives(&requests[source], &name));
        let giver = giver.with_context(|| {
            format!("`{name}` is not in its params, and {from} neither has nor captures it")
        })?;
        for &source in &sources[..=giver] {
            requests[source].session.columns.insert(name.clone());
        }
    }
    requests[at].session.depth = sources.len();
    Ok(())
}

/// Whether the request can supply a value of this name. A CSV file is assumed to have any column,
/// which is checked when the file is read.
fn gives(request: &Request, name: &str) -> bool {
    request.session.has_capture(name)
        || request.entry.params.contains_key(name)
        || matches!(request.entry.row_source, Some(RowSource::File(_)))
}

/// Lists the positions of the request's source, of that one's source, and so on.
fn sources(requests: &[Request], at: usize) -> Result<Vec<usize>> {
    let mut chain = vec![at];
    let mut last = at;
    while let Some(source) = &requests[last].session.source {
        let from = &source.from;
        last = requests.iter().position(|other| other.entry.name == *from).with_context(|| {
            format!("rows: no request is named {from:.80?}: name one, or a CSV file")
        })?;
        let is_circle = chain.contains(&last);
        chain.push(last);
        if is_circle {
            let names: Vec<_> = chain.iter().map(|&at| requests[at].entry.name.as_str()).collect();
            bail!("its rows come from a circle, so there is no first: {}", names.join(" from "));
        }
    }
    Ok(chain.split_off(1))
}
