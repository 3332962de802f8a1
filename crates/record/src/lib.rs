#![doc = include_str!("../README.md")]

mod capture;
mod event;
mod format;
#[cfg(feature = "layer")]
mod layer;
mod read;
mod sql;
mod start;
mod write;

pub use self::capture::request::{Recorded, request};
pub use self::event::*;
#[cfg(feature = "layer")]
pub use self::layer::{RecordLayer, RecordService, layer};
pub use self::read::{Gaps, ReadError, ReadErrorCause, Reader, files};
pub use self::start::{Recording, start, start_in};

// The crate calls whichever SQLite the program links, and its own tests need one too.
#[cfg(test)]
use rusqlite as _;
