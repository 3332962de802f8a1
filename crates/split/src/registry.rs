//! The databases of one `Split` by their files, so that each file has one writer.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use crate::database::{Database, Ending, Shared};
use crate::error::{Error, Result, cannot};
use crate::files::{FileId, Status, path};
use crate::lock::Lock;
use crate::settings::{Hook, Settings};
use crate::stats::Stats;

pub(crate) struct Registry {
    pub shared: Arc<Shared>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// By canonical path. An entry stays until its database has released that path.
    entries: HashMap<PathBuf, Entry>,
    /// Finds a database that was renamed, or that has a second name.
    by_file: HashMap<FileId, Entry>,
    /// The counts of the databases that have gone.
    released: Stats,
    is_closed: bool,
}

#[derive(Clone)]
struct Entry {
    database: Arc<Database>,
    handle: Weak<Handle>,
}

/// What all clones of a `Db` share. The database closes when the last one goes.
pub(crate) struct Handle {
    pub database: Arc<Database>,
    pub registry: Arc<Registry>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.database.close_unused();
    }
}

enum Found {
    Open(Arc<Handle>),
    /// The database is closing, or its files are no longer at its path.
    InTheWay(Arc<Database>),
    Nothing(PathBuf),
}

/// Whether a database may be found by another name of its file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Names {
    Any,
    /// For removing or replacing one name, which leaves the file's hard links as they are.
    ButHardLinks,
}

impl Registry {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self { shared: Shared::new(settings), state: Lock::default() })
    }

    pub async fn open(
        self: &Arc<Self>,
        path: &Path,
        hook: Option<Hook>,
        may_create: bool,
    ) -> Result<Arc<Handle>> {
        loop {
            let handle = match self.find(path, Names::Any).await? {
                Ok(handle) => handle,
                Err(path) => {
                    let make_handle =
                        |database| Arc::new(Handle { database, registry: self.clone() });
                    let added = self.add(path, hook.clone(), |entry| {
                        let handle = make_handle(entry.database.clone());
                        entry.handle = Arc::downgrade(&handle);
                        handle
                    });
                    let Some(handle) = added? else { continue };
                    handle
                }
            };
            let database = &handle.database;
            match database.make_ready(may_create).await {
                // Another handle closed or deleted it meanwhile.
                Err(Error::Closed) if database.is_closed() => continue,
                result => result?,
            }
            let mut state = self.state.lock();
            if let Some(id) =
                database.file_id().filter(|id| id.is_unique() && !database.is_closed())
            {
                state.by_file.insert(
                    id,
                    Entry { database: database.clone(), handle: Arc::downgrade(&handle) },
                );
            }
            drop(state);
            return Ok(handle);
        }
    }

    /// Runs `work` on the path of a database that is not open. Openings of that path wait for it.
    pub async fn with_unopened(
        self: &Arc<Self>,
        path: &Path,
        work: impl FnOnce(&Database) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        loop {
            let reserve = |entry: &mut Entry| {
                entry.database.reserve();
                entry.database.clone()
            };
            if let Some(database) = self.add(self.find_unopened(path).await?, None, reserve)? {
                return database.occupy(work).await;
            }
        }
    }

    /// The canonical path of a file that no open database uses.
    pub async fn find_unopened(self: &Arc<Self>, path: &Path) -> Result<PathBuf> {
        let path = self.find(path, Names::ButHardLinks).await?.err().ok_or(IS_OPEN)?;
        let text = path.to_str().unwrap_or_default();
        let owner = path::SIDE_FILES.iter().find_map(|suffix| text.strip_suffix(suffix));
        match owner.is_some_and(|owner| self.refuse_open(owner.as_ref()).is_err()) {
            true => Err(Error::Invalid("that file belongs to a database that is open")),
            false => Ok(path),
        }
    }

    /// `path` is canonical.
    pub fn refuse_open(&self, path: &Path) -> Result<()> {
        if self.state.lock().entries.contains_key(path) { Err(IS_OPEN) } else { Ok(()) }
    }

    /// The open database at `path`, or else the canonical path. Waits for one that is closing.
    async fn find(
        self: &Arc<Self>,
        path: &Path,
        names: Names,
    ) -> Result<Result<Arc<Handle>, PathBuf>> {
        loop {
            let registry = self.clone();
            let path = path.to_owned();
            match self.shared.short_reads.run(move || registry.look(&path, names)).await? {
                Found::Open(handle) => return Ok(Ok(handle)),
                Found::Nothing(path) => return Ok(Err(path)),
                Found::InTheWay(database) if database.is_reentered() => {
                    return Err(Error::Reentrant);
                }
                // An error in closing belongs to whoever asked for that.
                Found::InTheWay(database) => _ = database.end(Ending::MakeWay).await,
            }
        }
    }

    fn look(&self, path: &Path, names: Names) -> Result<Found> {
        let path = path::resolve(path)?;
        let file = Status::at(&path)?;
        let state = self.state.lock();
        if state.is_closed {
            return Err(Error::Closed);
        }
        let entry = state.entries.get(&path).or_else(|| state.by_file.get(&file?.id));
        let Some(Entry { database, handle }) = entry.cloned() else {
            return Ok(Found::Nothing(path));
        };
        drop(state);
        if !database.is_closed()
            && let Err(error) = database.verify()
            && !matches!(error, Error::Replaced(_))
        {
            return Err(error);
        }
        let Some(handle) = handle.upgrade().filter(|_| !database.is_closed()) else {
            return Ok(Found::InTheWay(database));
        };
        let is_hard_link = database.path != path && file.is_some_and(|file| file.links > 1);
        match (is_hard_link, names) {
            (false, _) => Ok(Found::Open(handle)),
            (true, Names::ButHardLinks) => Ok(Found::Nothing(path)),
            (true, Names::Any) => {
                let cause = format!(
                    "it and {}, which is open, are hard links to one file. Each name would get a \
                     WAL of its own, which corrupts a database: use a copy",
                    database.path.display()
                );
                Err(cannot("use", &path, io::Error::other(cause)))
            }
        }
    }

    /// Adds a database, which `set_up` sees before any other call can. `None` if another was first.
    fn add<T>(
        self: &Arc<Self>,
        path: PathBuf,
        hook: Option<Hook>,
        set_up: impl FnOnce(&mut Entry) -> T,
    ) -> Result<Option<T>> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Error::Closed);
        }
        if state.entries.contains_key(&path) {
            return Ok(None);
        }
        let registry = Arc::downgrade(self);
        let forget = move |it: &Database| registry.upgrade().iter().for_each(|all| all.forget(it));
        let database = Database::new(self.shared.clone(), path.clone(), hook, forget);
        let mut entry = Entry { database, handle: Weak::new() };
        let result = set_up(&mut entry);
        state.entries.insert(path, entry);
        Ok(Some(result))
    }

    fn forget(&self, database: &Database) {
        let mut state = self.state.lock();
        state.entries.remove(&database.path);
        let is_its =
            |id: &FileId| state.by_file.get(id).is_some_and(|it| it.database.path == database.path);
        if let Some(id) = database.file_id().filter(is_its) {
            state.by_file.remove(&id);
        }
        state.released =
            state.released.plus(Stats { queued_reads: 0, queued_writes: 0, ..database.stats() });
    }

    pub async fn close(&self) -> Result<()> {
        let databases = {
            let mut state = self.state.lock();
            if state.entries.values().any(|entry| entry.database.is_reentered()) {
                return Err(Error::Reentrant);
            }
            state.is_closed = true;
            state.databases()
        };
        let endings: Vec<_> =
            databases.iter().map(|database| database.end(Ending::Close)).collect();
        let mut result = Ok(());
        for ending in endings {
            result = result.and(ending.await);
        }
        self.shared.end_threads();
        result
    }

    pub fn stats(&self) -> Stats {
        let state = self.state.lock();
        let released = state.released;
        let databases = state.databases();
        drop(state);
        Stats {
            open_databases: self.shared.open_databases(),
            threads: self.shared.threads(),
            ..databases.iter().map(|database| database.stats()).fold(released, Stats::plus)
        }
    }
}

impl State {
    fn databases(&self) -> Vec<Arc<Database>> {
        self.entries.values().map(|entry| entry.database.clone()).collect()
    }
}

const IS_OPEN: Error = Error::Invalid("that database is open: close it first");
