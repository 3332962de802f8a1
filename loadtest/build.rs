//! Stamps the binary with its commit and its Tokio version, for the machine record of each result.

use std::fs;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src");
    if let Some(commit) = packaged_commit().or_else(checked_out_commit) {
        println!("cargo::rustc-env=BUILD_COMMIT={commit}");
    }
    // A packaged crate has its own lock file; a workspace has one above.
    if let Some(lock) =
        ["Cargo.lock", "../Cargo.lock"].into_iter().find(|lock| Path::new(lock).exists())
    {
        println!("cargo::rerun-if-changed={lock}");
        if let Some(version) = quoted_after(lock, "name = \"tokio\"\nversion = ") {
            println!("cargo::rustc-env=BUILD_TOKIO_VERSION={version}");
        }
    }
}

fn quoted_after(file: &str, marker: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    Some(text.split_once(marker)?.1.split('"').nth(1)?.to_owned())
}

fn packaged_commit() -> Option<String> {
    Some(quoted_after(".cargo_vcs_info.json", "\"sha1\":")?.get(..12)?.to_owned())
}

/// The last commit that changed the code, so that a change to the docs does not alter it.
fn checked_out_commit() -> Option<String> {
    let git = |arguments: &[&str]| {
        let code = ["--", ".", "../crates", "../server", "../Cargo.toml", "../Cargo.lock"];
        let output = Command::new("git").args(arguments).args(code).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let commit = git(&["log", "-1", "--abbrev=12", "--format=%h"]).filter(|id| !id.is_empty())?;
    for changes_with_it in ["../.git/logs/HEAD", "../crates", "../server/src"] {
        if Path::new(changes_with_it).exists() {
            println!("cargo::rerun-if-changed={changes_with_it}");
        }
    }
    let is_clean = git(&["--no-optional-locks", "status", "--porcelain"])?.is_empty();
    Some(if is_clean { commit } else { format!("{commit}-dirty") })
}
