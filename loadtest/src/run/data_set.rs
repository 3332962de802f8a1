//! The databases that every run of one shape starts from.
//!
//! A small data set lives in a temporary folder, and each run gets a copy. A large one is kept in
//! the user's cache folder and served in place: each run first drops what the last one synced.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rosetta_protocol::options::Options;
use tempfile::TempDir;

use super::server::Server;
use super::workload::Workload;
use crate::plan::{Sampling, ServerPlan};
use crate::process::scratch_folder;
use crate::progress::FillProgress;

const MIN_KEPT_BYTES: u64 = 1_000_000_000;
/// A WAL grows to about this size before its checkpoint.
const WAL_BYTES: u64 = 4_500_000;

pub struct DataSet {
    home: Home,
    pub workload: Workload,
}

enum Home {
    Temporary(TempDir),
    Kept { folder: PathBuf, _lock: File },
}

impl Home {
    fn store(&self) -> PathBuf {
        match self {
            Self::Temporary(scratch) => scratch.path().join("store"),
            Self::Kept { folder, .. } => folder.join("store"),
        }
    }

    /// Takes the folder for this process alone.
    fn kept(folder: PathBuf, options: &Options) -> Result<Self> {
        let open = || {
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("settings.txt"), options.data_key())?;
            File::open(&folder)
        };
        let shown = folder.display();
        let lock = open().with_context(|| format!("cannot use {shown}: set XDG_CACHE_HOME"))?;
        lock.try_lock().with_context(|| format!("another load test is using {shown}"))?;
        Ok(Self::Kept { folder, _lock: lock })
    }

    /// Returns the flags that have a server use the store in place.
    fn flags(&self, plan: &ServerPlan) -> Vec<OsString> {
        match self {
            _ if !plan.has_files() => Vec::new(),
            Self::Temporary(_) => vec!["--store-dir".into(), self.store().into()],
            Self::Kept { .. } => vec!["--store-dir".into(), self.store().into(), "--rewind".into()],
        }
    }
}

/// Where the plan's data set is kept, or `None` if it is a temporary one.
pub fn kept_folder(plan: &ServerPlan) -> Result<Option<PathBuf>> {
    let options = &plan.options;
    let is_large =
        !options.token_sizes.is_empty() || options.estimated_store_bytes() >= MIN_KEPT_BYTES;
    if !plan.has_files() || !is_large {
        return Ok(None);
    }
    let named = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    let cache = named.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let cache = cache.context("there is no home folder for the data set: set XDG_CACHE_HOME")?;
    Ok(Some(cache.join("rosetta-bench").join(crate::text::fingerprint([&*options.data_key()]))))
}

impl DataSet {
    /// Discovers against an offline server, since a starved one cannot answer.
    pub fn build(plan: &ServerPlan, sampling: Sampling) -> Result<Self> {
        let home = match kept_folder(plan)? {
            Some(folder) => Home::kept(folder, &plan.options)?,
            None => Home::Temporary(scratch_folder()?),
        };
        let store = home.store();
        if plan.has_files() {
            check_space(&home, &plan.options)?;
        }
        let mut flags = home.flags(plan);
        flags.extend(["--offline", "--start=fresh", "--disk=none"].map(OsString::from));
        let mut progress = FillProgress::new(&store, plan.options.estimated_store_bytes());
        let waiting = || progress.update(|| folder_bytes(&store));
        let healthy = ServerPlan { flags: without_faults(&plan.flags), ..plan.clone() };
        let server = Server::start(&healthy, scratch_folder()?, &flags, &[], waiting)?;
        drop(progress);
        let workload = Workload::discover(&server.api, sampling)?;
        server.stop()?;
        Ok(Self { home, workload })
    }

    /// Starts a server on the data as it was built.
    pub fn serve(&self, plan: &ServerPlan, cpus: &[usize]) -> Result<Server> {
        if !plan.has_files() || matches!(self.home, Home::Kept { .. }) {
            return Server::start(plan, scratch_folder()?, &self.home.flags(plan), cpus, || ());
        }
        let files = fs::read_dir(self.home.store())?;
        let files = files.map(|file| file.map(|file| (file.path(), file.file_name().into())));
        Server::on_copies(plan, files.collect::<Result<_, _>>()?, cpus)
    }
}

/// A fault is for the runs. In discovery it would drop tokens and endpoints from the load.
fn without_faults(flags: &[String]) -> Vec<String> {
    let mut follows_flag = false;
    let is_kept = |word: &&String| {
        let is_value = std::mem::replace(&mut follows_flag, *word == "--fault");
        !(is_value || follows_flag || word.starts_with("--fault="))
    };
    flags.iter().filter(is_kept).cloned().collect()
}

fn folder_bytes(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

/// The most disk space that the data set and one run take, apart from a backlog.
pub fn needed_bytes(options: &Options, is_kept: bool) -> u64 {
    options.estimated_store_bytes() * if is_kept { 1 } else { 2 } + wal_bytes(options)
}

pub fn wal_bytes(options: &Options) -> u64 {
    if options.pragmas().is_wal() { options.tokens().len() as u64 * WAL_BYTES } else { 0 }
}

fn check_space(home: &Home, options: &Options) -> Result<()> {
    let (folder, is_kept, variable) = match home {
        Home::Temporary(scratch) => (scratch.path(), false, "TMPDIR"),
        Home::Kept { folder, .. } => (folder.as_path(), true, "XDG_CACHE_HOME"),
    };
    let free_mb = free_mb(folder)?;
    let needed = needed_bytes(options, is_kept).saturating_sub(folder_bytes(&home.store()));
    let needed_mb = needed.div_ceil(1_000_000);
    ensure!(
        needed_mb <= free_mb,
        "the data set and its WALs need about {needed_mb} MB, and {} has {free_mb} MB free: free \
         {} MB more, or set {variable} to another disk",
        folder.parent().unwrap_or(folder).display(),
        needed_mb - free_mb
    );
    Ok(())
}

pub fn free_mb(folder: &Path) -> Result<u64> {
    let space = rustix::fs::statvfs(folder)?;
    Ok(space.f_bavail * space.f_frsize / 1_000_000)
}
