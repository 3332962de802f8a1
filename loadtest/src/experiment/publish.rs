//! The marked blocks and the charts of the docs, from the published results.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::block;
use super::catalogue::Catalogue;
use super::sample::Results;
use super::saved;
use crate::report::replace_file;

pub const FOLDER: &str = "docs/results";
/// Each with its link to [`FOLDER`]. An experiment without a block gets one on the last.
const PAGES: [(&str, &str); 2] = [("README.md", FOLDER), ("docs/results.md", "results")];
/// Further tables. A checkout need not have it.
const DETAILS: (&str, &str) = ("docs/results/README.md", ".");

/// Each file that differs from what the results give, with its right contents.
fn stale_files(catalogue: &Catalogue) -> Result<Vec<(String, String)>> {
    let results = saved::load_all(catalogue, Path::new(FOLDER))?;
    let details = Some(DETAILS).filter(|(page, _)| Path::new(page).exists());
    let links: Vec<_> = details.into_iter().chain(PAGES).collect();
    let mut pages = Vec::new();
    for (page, _) in &links {
        pages.push(fs::read_to_string(page).with_context(|| format!("cannot read {page}"))?);
    }
    let mut files = Vec::new();
    for experiment in &catalogue.experiments {
        for chart in &experiment.charts {
            let path = format!("{FOLDER}/{}.svg", chart.from);
            files.extend(chart.fill(&results).map(|chart| (path, crate::report::svg(&chart))));
        }
        let [begin, end] = markers(&experiment.name);
        if !pages.iter().any(|page| page.contains(&begin)) {
            pages[links.len() - 1] += &format!("\n{begin}\n{end}\n");
        }
    }
    for ((page, link), text) in links.into_iter().zip(pages) {
        let text = fill(&text, catalogue, &results, link).with_context(|| format!("in {page}"))?;
        files.push((page.to_owned(), text));
    }
    files.retain(|(path, text)| fs::read_to_string(path).ok().as_ref() != Some(text));
    Ok(files)
}

fn markers(name: &str) -> [String; 2] {
    ["begin", "end"].map(|word| format!("<!-- {word} {name} -->"))
}

fn fill(page: &str, catalogue: &Catalogue, results: &Results, link: &str) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), page);
    while let Some((before, marked)) = rest.split_once("<!-- begin ") {
        let name = marked.split_whitespace().next().unwrap_or_default();
        let experiment = catalogue.experiment(name);
        let experiment = experiment.with_context(|| format!("no experiment is named {name}"))?;
        let [begin, end] = markers(name);
        let block = marked.split_once(&end).filter(|(old, _)| !old.contains("<!-- begin "));
        (_, rest) = block.with_context(|| format!("{end} is missing"))?;
        filled +=
            &format!("{before}{begin}\n\n{}\n\n{end}", block::render(experiment, results, link));
    }
    Ok(filled + rest)
}

pub fn update(catalogue: &Catalogue) -> Result<()> {
    let files = stale_files(catalogue)?;
    files.iter().try_for_each(|(path, text)| replace_file(Path::new(path), text.as_bytes()))
}

pub fn check(catalogue: &Catalogue) -> Result<()> {
    let paths: Vec<_> = stale_files(catalogue)?.into_iter().map(|(path, _)| path).collect();
    ensure!(
        paths.is_empty(),
        "out of step with the saved results: {}. Run make results ONLY=tables",
        paths.join(", ")
    );
    Ok(())
}
