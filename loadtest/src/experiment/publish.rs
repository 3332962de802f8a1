//! The marked blocks and the charts of the docs, from the published results.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::block::{self, Page};
use super::catalogue::{Catalogue, MACHINE};
use super::sample::Results;
use super::saved;
use super::target::NOT_MEASURED;
use crate::report::replace_file;

pub const FOLDER: &str = "docs/results";
const PAGE: &str = "docs/results.md";

/// Each file that differs from what the results give, with its right contents.
fn stale_files(catalogue: &Catalogue) -> Result<Vec<(String, String)>> {
    let results = saved::load_all(catalogue, Path::new(FOLDER))?;
    let mut page = fs::read_to_string(PAGE).with_context(|| format!("cannot read {PAGE}"))?;
    let mut files = Vec::new();
    for experiment in catalogue.published() {
        for chart in &experiment.charts {
            let path = format!("{FOLDER}/{}.svg", chart.from);
            files.extend(chart.fill(&results).map(|chart| (path, crate::report::svg(&chart))));
        }
        let [begin, end] = markers(&experiment.name);
        if !page.contains(&begin) {
            page += &format!("\n{begin}\n{end}\n");
        }
    }
    let origin = block::usual_origin(&results).filter(|_| page.contains(&markers(MACHINE)[0]));
    let place = Page { folder: "results", origin: origin.as_deref() };
    let page = fill(&page, catalogue, &results, &place).with_context(|| format!("in {PAGE}"))?;
    files.push((PAGE.to_owned(), page));
    files.retain(|(path, text)| fs::read_to_string(path).ok().as_ref() != Some(text));
    Ok(files)
}

fn markers(name: &str) -> [String; 2] {
    ["begin", "end"].map(|word| format!("<!-- {word} {name} -->"))
}

fn fill(page: &str, catalogue: &Catalogue, results: &Results, place: &Page) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), page);
    while let Some((before, marked)) = rest.split_once("<!-- begin ") {
        let name = marked.split_whitespace().next().unwrap_or_default();
        let contents = match catalogue.experiment(name) {
            Some(experiment) => block::render(experiment, results, place),
            None if name == MACHINE => place.origin.unwrap_or(NOT_MEASURED).to_owned() + ".",
            None => bail!("no experiment is named {name}"),
        };
        let [begin, end] = markers(name);
        let block = marked.split_once(&end).filter(|(old, _)| !old.contains("<!-- begin "));
        (_, rest) = block.with_context(|| format!("{end} is missing"))?;
        filled += &format!("{before}{begin}\n\n{contents}\n\n{end}");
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
