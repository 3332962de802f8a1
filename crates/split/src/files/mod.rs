//! A database's files, as the file system shows them.

mod file_id;
mod identity;
mod lock_file;
pub(crate) mod path;

pub(crate) use self::file_id::{FileId, Status};
pub(crate) use self::identity::{Identity, OpenFiles, WalHold};
pub(crate) use self::lock_file::LockFile;
