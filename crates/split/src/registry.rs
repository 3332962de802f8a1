//! The databases of one `Split` by their files, so that each file has one writer.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use crate::database::{Database, Ending};
use crate::error::{Error, Result, cannot};
use crate::identity::{self, FileId, path};
use crate::lifecycle::Phase;
use crate::lock::Lock;
use crate::settings::Hook;
use crate::shared::Shared;
use crate::stats::Stats;

pub(crate) struct Registry {
    pub shared: Arc<Shared>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// By canonical path. An entry stays until its database has released that path.
    entries: HashMap<PathBuf, Entry>,
    /// Finds a database that was renamed, or that has a second name through a bind mount.
    paths: HashMap<FileId, PathBuf>,
    added: u32,
    /// The counts of the databases that have gone.
    released: Stats,
    is_closed: bool,
}

#[derive(Clone)]
struct Entry {
    database: Arc<Database>,
    handle: Weak<Handle>,
}

/// What all clones of a `Db` share. When the last one goes, the database closes in the background.
pub(crate) struct Handle {
    pub database: Arc<Database>,
    pub registry: Arc<Registry>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !matches!(self.database.files.phase(), Phase::Released { .. }) {
            drop(self.database.end(Ending::Close));
        }
        // Here and not in the background, since a test's process may end next.
        self.database.remove_temporary_folder();
    }
}

enum Found {
    Open(Arc<Handle>),
    /// It is closing, or its files are no longer at its path.
    InTheWay(Arc<Database>),
    Nothing(PathBuf),
}

impl Registry {
    pub fn new(shared: Arc<Shared>) -> Arc<Self> {
        Arc::new(Self { shared, state: Lock::default() })
    }

    pub async fn open(
        self: &Arc<Self>,
        path: &Path,
        hook: Option<Hook>,
        may_create: bool,
    ) -> Result<Arc<Handle>> {
        loop {
            let handle = match self.find(path).await? {
                Ok(handle) => handle,
                Err(path) => match self.add(path, hook.clone())? {
                    Some(handle) => handle,
                    None => continue,
                },
            };
            let files = &handle.database.files;
            match handle.database.make_ready(may_create).await {
                // Another handle closed or deleted it meanwhile.
                Err(Error::Closed) if files.phase() != Phase::Open => continue,
                result => result?,
            }
            let mut state = self.state.lock();
            if state.entries.contains_key(&files.identity.path) {
                state.paths.extend(files.identity.id().map(|id| (id, files.identity.path.clone())));
            }
            drop(state);
            return Ok(handle);
        }
    }

    /// The open database at `path`, or else the canonical path. Waits for one that is closing.
    pub async fn find(self: &Arc<Self>, path: &Path) -> Result<Result<Arc<Handle>, PathBuf>> {
        loop {
            let (this, path) = (self.clone(), path.to_owned());
            match self.shared.short_reads.run(move || this.look(&path)).await? {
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

    /// Whether `file` is the WAL, index or journal of a database here.
    pub fn has_file_beside(&self, file: &Path) -> bool {
        let suffixes = [path::WAL, path::INDEX, path::JOURNAL];
        let database = suffixes.iter().find_map(|suffix| file.to_str()?.strip_suffix(suffix));
        database.is_some_and(|database| self.state.lock().entries.contains_key(Path::new(database)))
    }

    fn look(&self, path: &Path) -> Result<Found> {
        let path = path::resolve(path)?;
        let file = identity::status(&path)?;
        let state = self.state.lock();
        if state.is_closed {
            return Err(Error::Closed);
        }
        let mut entry = state.entries.get(&path);
        if let Some(file) = file.filter(|_| entry.is_none()) {
            if file.links > 1 {
                let cause = "it has several hard links, and each name would get a WAL of its own, \
                             which corrupts a database. Remove the others, or use a copy";
                return Err(cannot("use", &path, io::Error::other(cause)));
            }
            entry = state.paths.get(&file.id).and_then(|path| state.entries.get(path));
        }
        let Some(Entry { database, handle }) = entry.cloned() else {
            return Ok(Found::Nothing(path));
        };
        drop(state);
        let is_open = || database.files.phase() == Phase::Open;
        if is_open()
            && let Err(error) = self.shared.lifecycle.verify(&database.files)
            && !matches!(error, Error::Replaced(_))
        {
            return Err(error);
        }
        let handle = handle.upgrade().filter(|_| is_open());
        Ok(handle.map_or(Found::InTheWay(database), Found::Open))
    }

    /// `None` if another call was first.
    fn add(self: &Arc<Self>, path: PathBuf, hook: Option<Hook>) -> Result<Option<Arc<Handle>>> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Error::Closed);
        }
        if state.entries.contains_key(&path) {
            return Ok(None);
        }
        let registry = Arc::downgrade(self);
        let forget =
            move |it: &Database| registry.upgrade().into_iter().for_each(|all| all.forget(it));
        let database =
            Database::new(self.shared.clone(), (path.clone(), state.added), hook, forget);
        state.added = state.added.wrapping_add(1);
        let handle = Arc::new(Handle { database: database.clone(), registry: self.clone() });
        state.entries.insert(path, Entry { database, handle: Arc::downgrade(&handle) });
        Ok(Some(handle))
    }

    fn forget(&self, database: &Database) {
        let (identity, mut state) = (&database.files.identity, self.state.lock());
        state.entries.remove(&identity.path);
        if let Some(id) = identity.id().filter(|id| state.paths.get(id) == Some(&identity.path)) {
            state.paths.remove(&id);
        }
        state.released = state.released.plus(database.files.counters.get());
    }

    pub async fn close(&self) -> Result<()> {
        let entries: Vec<_> = {
            let mut state = self.state.lock();
            if state.entries.values().any(|entry| entry.database.is_reentered()) {
                return Err(Error::Reentrant);
            }
            state.is_closed = true;
            state.entries.values().cloned().collect()
        };
        let end = |entry: &Entry| entry.database.end(Ending::Close);
        let mut result = Ok(());
        for ending in entries.iter().map(end).collect::<Vec<_>>() {
            result = result.and(ending.await);
        }
        self.shared.pools().into_iter().for_each(|pool| pool.close());
        result
    }

    pub fn stats(&self) -> Stats {
        let state = self.state.lock();
        let all = state.entries.values().map(|entry| entry.database.stats());
        let all = all.fold(state.released, Stats::plus);
        drop(state);
        Stats {
            open_databases: self.shared.lifecycle.open_databases(),
            threads: self.shared.threads(),
            ..all
        }
    }
}
