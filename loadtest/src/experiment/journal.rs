//! The measurements that an unfinished invocation has made, so that the next one can resume.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::report::replace_file;

const FILE: &str = "unfinished.journal";

/// All that must be the same for a finished measurement to stand.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub args: Vec<String>,
    pub build: String,
}

pub struct Journal {
    pub path: PathBuf,
    finished: BTreeMap<String, Recipe>,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let text = if path.exists() { crate::text::read(&path)? } else { "{}".to_owned() };
        let finished = serde_json::from_str(&text)
            .with_context(|| format!("{} is damaged: delete it to start again", path.display()))?;
        Ok(Self { path, finished })
    }

    /// How it was finished, if it was and its result is still there.
    pub fn finished(&self, name: &str) -> Option<&Recipe> {
        self.finished
            .get(name)
            .filter(|_| self.path.with_file_name(format!("{name}.json")).exists())
    }

    pub fn add(&mut self, name: &str, recipe: Recipe) -> Result<()> {
        self.finished.insert(name.to_owned(), recipe);
        self.save()
    }

    /// After a whole selection has been measured, so that the next invocation measures afresh.
    pub fn forget<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
        names.into_iter().for_each(|name| drop(self.finished.remove(name)));
        self.save()
    }

    fn save(&self) -> Result<()> {
        if !self.finished.is_empty() {
            replace_file(&self.path, &serde_json::to_vec(&self.finished)?)
        } else if self.path.exists() {
            fs::remove_file(&self.path)
                .with_context(|| format!("cannot delete {}", self.path.display()))
        } else {
            Ok(())
        }
    }
}
