//! One database: its files, its reads and its writes, from its first opening to its end.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;
use tokio::sync::{Mutex, oneshot};

use crate::caller::Call;
use crate::error::{Error, Result, no_reply};
use crate::lifecycle::{Files, Phase};
use crate::lock::Lock;
use crate::read::Reader;
use crate::settings::Hook;
use crate::shared::Shared;
use crate::stats::Stats;
use crate::write::Writer;

pub(crate) struct Database {
    pub shared: Arc<Shared>,
    pub files: Arc<Files>,
    pub reader: Reader,
    pub writer: Arc<Writer>,
    /// Set if it is temporary. The folder is taken out to remove it.
    pub temporary: OnceLock<Lock<Option<TempDir>>>,
    /// Held during the first opening and the migration, so that each happens once.
    is_ready: Arc<Mutex<bool>>,
    /// Runs when the path is free to be opened again.
    on_released: Box<dyn Fn(&Self) + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// If the file cannot be made whole, a later ending tries again.
    Close,
    /// As `Close`, but the path is given up in any case, since somebody is opening it.
    MakeWay,
    Delete,
}

impl Database {
    pub fn new(
        shared: Arc<Shared>,
        (path, ordinal): (PathBuf, u32),
        hook: Option<Hook>,
        on_released: impl Fn(&Self) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let files = shared.lifecycle.add(path, hook);
        Arc::new(Self {
            reader: Reader::new(shared.clone(), files.clone()),
            writer: Writer::new(shared.clone(), files.clone(), ordinal),
            shared,
            files,
            temporary: OnceLock::new(),
            is_ready: Arc::default(),
            on_released: Box::new(on_released),
        })
    }

    /// Creates or checks the file, and migrates it, unless that has been done.
    ///
    /// Each job takes the lock along, so that it holds even if this future is dropped.
    pub async fn make_ready(&self, may_create: bool) -> Result<()> {
        let is_inside = Call::Write(self.files.number()).is_waiting();
        let mut is_ready = match self.is_ready.clone().try_lock_owned() {
            Ok(is_ready) => is_ready,
            Err(_) if is_inside => return Err(Error::Reentrant),
            Err(_) => self.is_ready.clone().lock_owned().await,
        };
        if *is_ready {
            return Ok(());
        }
        let (lifecycle, files) = (self.shared.lifecycle.clone(), self.files.clone());
        let open = move || lifecycle.open_first(&files, may_create).map(|()| is_ready);
        is_ready = self.shared.run_opening(open).await?;
        if let Some(migrate) = self.shared.settings.migrate.clone() {
            is_ready = self.writer.maintain(move |it| migrate(it).map(|()| is_ready)).await??;
        }
        *is_ready = true;
        Ok(())
    }

    /// Whether a closure of this database is making the present call. An ending would wait for it.
    pub fn is_reentered(&self) -> bool {
        [Call::Read, Call::Write].iter().any(|call| call(self.files.number()).is_waiting())
    }

    /// Begins at once. The future only waits for the result.
    pub fn end(self: &Arc<Self>, ending: Ending) -> impl Future<Output = Result<()>> + use<> {
        let ((reply, answer), this) = (oneshot::channel(), self.clone());
        self.writer.end_with(move || {
            if let Err(Err(error)) = reply.send(this.end_now(ending)) {
                let path = this.files.identity.path.display();
                tracing::warn!(%error, %path, "cannot close a database");
            }
        });
        async { answer.await.map_err(no_reply)? }
    }

    fn end_now(&self, ending: Ending) -> Result<()> {
        let (lifecycle, files) = (&self.shared.lifecycle, &self.files);
        let result = match (files.phase(), ending) {
            (Phase::Released { is_whole: true }, Ending::Close | Ending::MakeWay) => return Ok(()),
            (Phase::Released { .. }, _) => return Err(files.refusal()),
            _ if ending == Ending::Delete || self.temporary.get().is_some() => {
                lifecycle.delete(files)
            }
            _ => lifecycle.close(files),
        };
        self.remove_temporary_folder();
        if ending == Ending::MakeWay || matches!(result, Ok(()) | Err(Error::Replaced(_))) {
            lifecycle.release(files, result.is_ok());
            (self.on_released)(self);
        }
        result
    }

    pub fn remove_temporary_folder(&self) {
        drop(self.temporary.get().map(|folder| folder.lock().take()));
    }

    pub fn stats(&self) -> Stats {
        Stats {
            open_databases: self.files.is_admitted().into(),
            queued_reads: self.reader.queued(),
            queued_writes: self.writer.queued(),
            wal_bytes: self.files.wal.bytes(),
            ..self.files.counters.get()
        }
    }
}
