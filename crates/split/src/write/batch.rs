//! Group commit: one transaction for the writes that wait together.

use std::time::{Duration, Instant};

use super::connection::WriteConnection;
use super::request::{Commit, Request};
use crate::connection::Control;
use crate::error::{Error, Result};

/// No further write joins a transaction beyond either bound, so that the first is answered soon.
const MAX_WRITES: usize = 256;
const MAX_AGE: Duration = Duration::from_millis(10);

pub(super) enum Outcome {
    /// Each holds its own result, which may be an error.
    Committed(Vec<Request>),
    /// The only write in the transaction holds an error.
    Failed(Request),
    /// The shared transaction was rolled back. No result stands, not even an error, which may have
    /// come from a row that another of these writes had made.
    Lost(Vec<Request>),
}

pub(super) fn run(
    connection: &mut WriteConnection,
    mut first: Request,
    mut more: impl FnMut() -> Option<Request>,
) -> Outcome {
    if let Err(error) = connection.begin() {
        first.fail(error.into());
        return Outcome::Failed(first);
    }
    let started = Instant::now();
    // The first write needs no savepoint, since there is nothing before it to keep.
    if !run_one(connection, &mut first) {
        connection.roll_back();
        return Outcome::Failed(first);
    }
    let is_shared = first.commit == Commit::Shared;
    let mut requests = vec![first];
    let mut result = Ok(());
    while result.is_ok()
        && is_shared
        && requests.len() < MAX_WRITES
        && started.elapsed() < MAX_AGE
        && let Some(mut request) = more()
    {
        result = run_under_savepoint(connection, &mut request);
        requests.push(request);
    }
    let Err(error) = result.and_then(|()| Ok(connection.commit()?)) else {
        return Outcome::Committed(requests);
    };
    connection.roll_back();
    match <[Request; 1]>::try_from(requests) {
        Ok([mut only]) => {
            only.fail(error);
            Outcome::Failed(only)
        }
        Err(requests) => Outcome::Lost(requests),
    }
}

/// Whether the write's changes may be committed. If not, it holds the reason.
fn run_one(connection: &WriteConnection, request: &mut Request) -> bool {
    request.run(connection.get()) && connection.check().map_err(|e| request.fail(e)).is_ok()
}

/// An error means that the whole transaction is lost.
fn run_under_savepoint(connection: &mut WriteConnection, request: &mut Request) -> Result<()> {
    connection.run(Control::Savepoint)?;
    if !run_one(connection, request) {
        if connection.has_ended() {
            return Err(Error::TransactionEnded);
        }
        connection.run(Control::RollbackToSavepoint)?;
    }
    Ok(connection.run(Control::Release)?)
}
