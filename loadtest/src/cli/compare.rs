//! The `compare` command.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use rosetta_results::report::{self, Output, terminal};

use super::{exit_status, print};
use crate::analysis::Outcome;
use crate::analysis::compare::compare;

#[derive(Args)]
pub struct CompareArgs {
    /// A run_*.json, a file that ends in .csv, or a folder, of which the newest result is taken
    old: PathBuf,
    /// The result to judge
    new: PathBuf,
    /// Exit with status 3 if a case is worse beyond the noise, is missing or has failed, and
    /// with 1 if the runs cannot tell
    #[arg(long)]
    fail_on_regression: bool,
}

pub fn run(args: CompareArgs, folder: &Path) -> Result<ExitCode> {
    let old_path = result_at(&args.old)?;
    let new_path = result_at(&args.new)?;
    let old = report::load(&old_path)?;
    let new = report::load(&new_path)?;
    let was_chosen = old_path != args.old || new_path != args.new;
    ensure!(
        !was_chosen || old_path.canonicalize()? != new_path.canonicalize()?,
        "{} would be compared with itself: name the other result's file",
        new_path.display()
    );
    let differences = compare(&old, &new)?;
    let outcome = if args.fail_on_regression { differences.outcome() } else { Outcome::Pass };
    let mut document = report::comparison_document(differences, args.fail_on_regression)?;
    document.facts.push(("Old", old_path.display().to_string()));
    document.facts.push(("New", new_path.display().to_string()));
    print(&terminal::render(&document));
    // A folder that cannot be written must not change the gate's answer.
    match Output::create(folder).and_then(|output| output.save_changes(&document, &new)) {
        Ok(whereabouts) => print(&whereabouts),
        Err(error) => eprintln!("warning: there is no page: {error:#}"),
    }
    Ok(exit_status(outcome))
}

fn result_at(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let newest = report::newest_result(path)?;
    eprintln!("The newest result in {} is {}.", path.display(), newest.display());
    Ok(newest)
}
