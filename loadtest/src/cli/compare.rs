//! The `compare` command.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{exit_status, print};
use crate::analysis::Outcome;
use crate::analysis::compare::compare;
use crate::report::{self, terminal};

#[derive(Args)]
pub struct CompareArgs {
    /// A run_*.json, or a file that ends in .csv
    old: PathBuf,
    /// The result to judge
    new: PathBuf,
    /// Exit with status 3 if a case is worse beyond the noise, is missing or has failed, and
    /// with 1 if the runs cannot tell
    #[arg(long)]
    fail_on_regression: bool,
}

pub fn run(args: CompareArgs, _folder: &Path) -> Result<ExitCode> {
    let CompareArgs { old, new, fail_on_regression } = args;
    let differences = compare(&report::load(&old)?, &report::load(&new)?)?;
    let outcome = if fail_on_regression { differences.outcome() } else { Outcome::Pass };
    print(&terminal::render(&report::comparison_document(differences, fail_on_regression)?));
    Ok(exit_status(outcome))
}
