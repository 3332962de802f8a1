//! A modelled disk under every SQLite file of the process.
//!
//! The model is a VFS shim over the real files: each read or sync is carried out, and the calling
//! thread then waits as long as the modelled device would have taken. All databases share one
//! device.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use sqlite_strategies::disk;
//!
//! let cloud = "cloud,cache=100".parse()?;
//! disk::install(&cloud)?;
//! // Open and fill the databases here, at the speed of the real disk.
//! let model = disk::start(&cloud);
//! // Measure here.
//! drop(model);
//! # Ok(()) }
//! ```

mod cache;
mod device;
mod file;
mod model;
mod vfs;

use std::sync::Arc;

pub use rosetta_protocol::Disk;

use self::model::{CURRENT, Model};

/// The unit of caching and of writing back, as in Linux.
const PAGE_BYTES: u64 = 4096;

/// Puts the shim under the connections that open from now on; `none` gives them the real disk
/// alone. Nothing waits until [`start`].
pub fn install(disk: &Disk) -> rusqlite::Result<()> {
    vfs::set_installed(disk.is_modelled())
}

/// Switches the waits on, with an idle device and a new page cache, until the result is dropped.
/// The new model replaces any model that is running.
pub fn start(disk: &Disk) -> Running {
    let model = Arc::new(Model::new(disk));
    *CURRENT.write() = Some(model.clone());
    Running(model)
}

/// A model whose waits are on.
#[must_use = "dropping it switches the waits off"]
pub struct Running(Arc<Model>);

impl Running {
    /// What the device has been asked to do since the start.
    pub fn counts(&self) -> Counts {
        self.0.device.counts()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        CURRENT.write().take_if(|current| Arc::ptr_eq(current, &self.0));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Reads that missed the cache.
    pub reads: u64,
    /// Writes of a file's data, each a run of adjacent pages.
    pub writes: u64,
    pub written_bytes: u64,
    pub syncs: u64,
}
