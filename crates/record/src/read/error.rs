//! Why a recording cannot be read.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::format::header::VERSION;

/// A file or a folder that cannot be read, and the cause.
#[derive(Debug)]
pub struct ReadError {
    pub path: PathBuf,
    pub cause: ReadErrorCause,
}

#[derive(Debug)]
#[non_exhaustive]
pub enum ReadErrorCause {
    Io(io::Error),
    /// The folder holds no recording.
    EmptyFolder,
    /// The folder holds only recordings of which not a byte was written.
    NothingWritten,
    NotARecording,
    /// The file has this version of the format, which is not known here.
    Version(u32),
    /// `offset` is the start of the damaged part.
    Damaged {
        offset: u64,
        reason: &'static str,
    },
}

impl ReadErrorCause {
    pub(super) fn at(self, path: &Path) -> ReadError {
        ReadError { path: path.to_owned(), cause: self }
    }
}

impl From<io::Error> for ReadErrorCause {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match &self.cause {
            ReadErrorCause::Io(error) => write!(f, "cannot read {path}: {error}"),
            ReadErrorCause::EmptyFolder => write!(
                f,
                "{path} holds no recording: call sqlite_record::start() first in main, and set SQLITE_RECORD to this folder. If you did, the service's standard error says why it could not record"
            ),
            ReadErrorCause::NothingWritten => write!(
                f,
                "{path} holds only an empty recording: the disk was full when the service started, or the service was killed at once. Its standard error has the cause"
            ),
            ReadErrorCause::NotARecording => {
                write!(f, "{path} is not a recording of sqlite-record")
            }
            ReadErrorCause::Version(version) => write!(
                f,
                "{path} has version {version} of the format, and this program reads only version {VERSION}"
            ),
            ReadErrorCause::Damaged { offset, reason } => {
                write!(f, "{path} is damaged at byte {offset}: {reason}")
            }
        }
    }
}

impl std::error::Error for ReadError {}
