//! Group commit: one transaction for the writes that wait together.

use std::time::{Duration, Instant};

use super::request::{Access, Kind, Request};
use crate::connection::{Control, WriteConnection};
use crate::error::{Error, Result};
use crate::identity::Identity;
use crate::pragma::Reach;

/// No further write joins a transaction beyond either bound, so that the first is answered soon.
const MAX_WRITES: usize = 256;
const MAX_AGE: Duration = Duration::from_millis(10);

pub(super) enum Outcome {
    /// Each holds its own result, which may be an error.
    Committed(Vec<Request>),
    /// The only write in the transaction holds an error.
    Failed(Request),
    /// The transaction could not begin or commit. No result stands, not even an error, which may
    /// have come from a row that another of these writes had made.
    Lost(Vec<Request>, Error),
}

pub(super) fn run(
    connection: &mut WriteConnection,
    identity: &Identity,
    mut first: Request,
    mut more: impl FnMut() -> Option<Request>,
) -> Outcome {
    if let Err(error) = connection.begin() {
        return Outcome::Lost(vec![first], error);
    }
    let started = Instant::now();
    // The first write needs no savepoint, since there is nothing before it to keep.
    if !run_one(connection, &mut first) {
        connection.roll_back();
        return Outcome::Failed(first);
    }
    let is_shared = first.kind == Kind::SharedCommit;
    let mut requests = vec![first];
    let mut result = Ok(());
    while result.is_ok()
        && is_shared
        // What a closure has changed on the connection must not reach the next one.
        && connection.prepared.reach == Reach::Nothing
        && requests.len() < MAX_WRITES
        && started.elapsed() < MAX_AGE
        && let Some(mut request) = more()
    {
        result = run_under_savepoint(connection, &mut request);
        requests.push(request);
    }
    match result.and_then(|()| identity.check()).and_then(|()| connection.commit()) {
        Ok(()) => Outcome::Committed(requests),
        Err(error) => {
            connection.roll_back();
            Outcome::Lost(requests, error)
        }
    }
}

/// Whether the write's changes may be committed. If not, it holds the reason.
fn run_one(connection: &mut WriteConnection, request: &mut Request) -> bool {
    connection.prepared.run_closure(|tx| request.run(Access::Transaction(tx)))
        && connection.check().map_err(|error| request.fail(error)).is_ok()
}

/// An error means that the whole transaction is lost.
fn run_under_savepoint(connection: &mut WriteConnection, request: &mut Request) -> Result<()> {
    connection.prepared.run(Control::Savepoint)?;
    if !run_one(connection, request) {
        if connection.has_ended() {
            return Err(Error::TransactionEnded);
        }
        connection.prepared.run(Control::RollbackToSavepoint)?;
    }
    Ok(connection.prepared.run(Control::Release).map(drop)?)
}
