//! Group commit: one transaction for the writes that wait together.

use std::time::{Duration, Instant};

use crate::connection::{Control, Writer};
use crate::database::Database;
use crate::database::job::{Access, Job, WriteMode};
use crate::error::{Error, Result};
use crate::pragma::Reach;

/// No further write joins a transaction beyond either bound, so that the first is answered soon.
const MAX_WRITES: usize = 256;
const MAX_AGE: Duration = Duration::from_millis(10);

pub(super) enum Outcome {
    /// Each job holds its own result, which may be an error.
    Committed(Vec<Job>),
    /// The only write in the transaction holds an error.
    Failed(Job),
    /// The only write in the transaction found an attached file locked, and may run again.
    Blocked(Job),
    /// The transaction could not begin or commit. No result stands, not even an error, which may
    /// have come from a row that another of these writes had made.
    Lost(Vec<Job>, Error),
}

pub(super) fn run(database: &Database, writer: &mut Writer, mut first: Job) -> Outcome {
    let mode = first.write_mode();
    if let Err(error) = writer.begin(mode == Some(WriteMode::AloneLockingAll)) {
        return Outcome::Lost(vec![first], error);
    }
    let started = Instant::now();
    // The first write needs no savepoint, since there is nothing before it to keep.
    if let Err(failure) = run_one(writer, &mut first) {
        writer.roll_back();
        return match (failure, mode) {
            (Failure::AttachedLock, Some(WriteMode::Shared)) => Outcome::Blocked(first),
            _ => Outcome::Failed(first),
        };
    }
    let is_shared = |job: &mut Job| job.write_mode() == Some(WriteMode::Shared);
    let mut jobs = vec![first];
    let mut result = Ok(());
    while result.is_ok()
        && mode == Some(WriteMode::Shared)
        // What a closure has changed on the connection must not reach the next one.
        && writer.session.reach == Reach::Nothing
        // Each write that meets the lock of an attached file must be able to run again.
        && !writer.session.has_attachments()
        && jobs.len() < MAX_WRITES
        && started.elapsed() < MAX_AGE
    {
        let Some(mut job) = database.state.lock().writes.pop_front_if(is_shared) else { break };
        result = run_under_savepoint(writer, &mut job);
        jobs.push(job);
    }
    match result.and_then(|()| database.check_files()).and_then(|()| writer.commit()) {
        Ok(()) => Outcome::Committed(jobs),
        Err(error) => {
            writer.roll_back();
            Outcome::Lost(jobs, error)
        }
    }
}

/// Why a write's changes may not be committed. The job holds its error.
enum Failure {
    AttachedLock,
    Other,
}

fn run_one(writer: &mut Writer, job: &mut Job) -> Result<(), Failure> {
    writer.session.run_closure(|tx| match job.run(Access::Transaction(tx)) {
        true => Ok(()),
        false if Writer::was_busy(tx) => Err(Failure::AttachedLock),
        false => Err(Failure::Other),
    })?;
    writer.check().map_err(|error| {
        job.fail(error);
        Failure::Other
    })
}

/// An error means that the whole transaction is lost.
fn run_under_savepoint(writer: &mut Writer, job: &mut Job) -> Result<()> {
    writer.session.run(Control::Savepoint)?;
    if run_one(writer, job).is_err() {
        if writer.has_ended() {
            return Err(Error::TransactionEnded);
        }
        writer.session.run(Control::RollbackToSavepoint)?;
    }
    Ok(writer.session.run(Control::Release).map(drop)?)
}
