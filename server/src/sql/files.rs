//! Creates the database files of `--sql` and `--recording`, or resumes those that exist.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use own_workload::database::{self, CompiledFile};
use own_workload::recording::Recording;
use own_workload::{DataSource, SqlFile};
use tempfile::TempDir;

/// This subfolder holds the files that are not whole yet. Each start removes what a killed server
/// left in it.
const DRAFTS: &str = "sql-drafts.tmp";

/// Makes the databases that `folder` lacks, and resumes the others.
pub fn prepare(file: &Path, folder: &Path, count: usize) -> Result<(CompiledFile, Vec<PathBuf>)> {
    let file = SqlFile::load(file)?;
    file.left_out.iter().for_each(|files| eprintln!("{}", files.sentence));
    let paths: Vec<_> = (0..count).map(|number| database::file_in(folder, number)).collect();
    let (existing, missing): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| path.symlink_metadata().is_ok());
    if let DataSource::Database(original) = &file.data {
        let original = original.canonicalize()?;
        ensure!(
            !existing.iter().any(|path| path.canonicalize().is_ok_and(|path| path == original)),
            "{} would be written to: use another --store-dir",
            original.display()
        );
    }
    let drafts = new_drafts(folder)?;
    // A database gets its name only once it is whole, and only if the calls fit it.
    let Some((first, others)) = missing.split_first() else {
        return Ok((database::compile(&file, &paths[0])?, paths));
    };
    let draft = drafts.path().join("first.db");
    let copy = drafts.path().join("copy.db");
    database::create(&file.data, &draft, || false)?;
    let compiled = database::compile(&file, &draft)?;
    for path in others {
        fs::copy(&draft, &copy).with_context(|| format!("cannot write {}", path.display()))?;
        publish(&copy, path)?;
    }
    publish(&draft, first)?;
    Ok((compiled, paths))
}

/// Makes the recording's databases that `folder` lacks, and resumes the others.
pub fn prepare_recorded(recording: &Recording, folder: &Path) -> Result<Vec<PathBuf>> {
    let drafts = new_drafts(folder)?;
    let draft = drafts.path().join("draft.db");
    let mut paths = Vec::new();
    for (number, data) in recording.databases.iter().enumerate() {
        let path = database::file_in(folder, number);
        if path.symlink_metadata().is_err() {
            database::create(data, &draft, || false)?;
            publish(&draft, &path)?;
        }
        paths.push(path);
    }
    Ok(paths)
}

fn new_drafts(folder: &Path) -> Result<TempDir> {
    let drafts = folder.join(DRAFTS);
    if drafts.exists() {
        fs::remove_dir_all(&drafts)
            .with_context(|| format!("cannot remove {}", drafts.display()))?;
    }
    Ok(tempfile::Builder::new().prefix(DRAFTS).rand_bytes(0).tempdir_in(folder)?)
}

/// Syncs a finished draft, and renames it to `path`.
fn publish(draft: &Path, path: &Path) -> Result<()> {
    database::remove_side_files(path)?;
    File::open(draft)
        .and_then(|file| file.sync_all())
        .and_then(|()| fs::rename(draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
