//! The database files of `--sql`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use own_workload::database::{self, Compiled};
use own_workload::{Data, SqlFile};
use tempfile::NamedTempFile;

/// Makes the databases that `folder` lacks, and resumes the others.
pub fn prepare(file: &Path, folder: &Path, count: usize) -> Result<(Vec<Compiled>, Vec<PathBuf>)> {
    let file = SqlFile::load(file)?;
    let paths: Vec<_> = (0..count).map(|number| database::file_in(folder, number)).collect();
    let (existing, missing): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.exists());
    if let Data::Database(original) = &file.data {
        let original = original.canonicalize()?;
        ensure!(
            !existing.iter().any(|path| path.canonicalize().is_ok_and(|path| path == original)),
            "{} would be written to: use another --store-dir",
            original.display()
        );
    }
    // A database gets its name only once it is whole, and only if the calls fit it.
    let Some((first, others)) = missing.split_first() else {
        return Ok((database::compile(&file, &paths[0])?, paths));
    };
    let draft = NamedTempFile::new_in(folder)?;
    database::create(&file.data, draft.path(), || false)?;
    let calls = database::compile(&file, draft.path())?;
    for path in others {
        let copy = NamedTempFile::new_in(folder)?;
        fs::copy(&draft, &copy).with_context(|| format!("cannot write {}", path.display()))?;
        publish(copy, path)?;
    }
    publish(draft, first)?;
    Ok((calls, paths))
}

fn publish(draft: NamedTempFile, path: &Path) -> Result<()> {
    File::sync_all(draft.as_file())?;
    draft.persist_noclobber(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}
