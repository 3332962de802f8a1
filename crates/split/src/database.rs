//! One database: its files, its reads and its writes.

use std::path::PathBuf;
use std::sync::Arc;

use crate::connection::Hook;
use crate::error::Result;
use crate::files::Files;
use crate::lock::Lock;
use crate::read::{ReadConnection, Reader};
use crate::shared::Shared;
use crate::write::Writer;

pub(crate) struct Database {
    pub files: Arc<Files>,
    pub reader: Reader,
    pub writer: Arc<Writer>,
    /// Held during the first opening: connections that race to set the journal mode fail.
    is_ready: Lock<bool>,
}

impl Database {
    /// `on_closed` runs once the files have been closed for good.
    pub fn new(
        shared: Arc<Shared>,
        path: PathBuf,
        hook: Option<Hook>,
        on_closed: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        let files = Files::new(shared, path, hook);
        Arc::new(Self {
            reader: Reader::new(files.clone()),
            writer: Writer::new(files.clone(), Box::new(on_closed)),
            files,
            is_ready: Lock::default(),
        })
    }

    /// Creates or checks the file. It opens a reader, so that the first read can run inline.
    pub fn make_ready(&self) -> Result<()> {
        let mut is_ready = self.is_ready.lock();
        if !*is_ready {
            self.files.lend::<ReadConnection>()?;
            *is_ready = true;
        }
        Ok(())
    }
}

/// Shared by all handles to a database. When the last one goes, it closes in the background.
pub(crate) struct CloseOnDrop(pub Arc<Writer>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        drop(self.0.close());
    }
}
