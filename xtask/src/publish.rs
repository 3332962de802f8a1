//! Keeps `results/` and the marked blocks of `results.md` in the folder of the docs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rosetta_results::files::replace_file;
use rosetta_results::lists::group_by;
use rosetta_results::record::Record;
use rosetta_results::report::markdown::escape;
use rosetta_results::report::svg;
use serde_json::{Value, json};

use crate::experiment::Page;
use crate::measurement::Measurement;
use crate::published;
use crate::results::{self, Results};

const FOLDER: &str = "results";
const PAGE: &str = "results.md";

/// Copies those of the selected measurements that have been made to the docs, and redraws them.
pub fn save(selected: &[&Measurement], results: &Results, docs: &Path) -> Result<()> {
    for measurement in selected {
        if let Some(record) = results.record(measurement) {
            let json = format!("{}\n", published_copy(record.clone(), measurement));
            replace_file(&results::path(&docs.join(FOLDER), measurement), json.as_bytes())?;
        }
    }
    redraw(docs)
}

pub fn redraw(docs: &Path) -> Result<()> {
    drawn_files(docs)?.iter().try_for_each(|(path, text)| replace_file(path, text.as_bytes()))
}

/// The page and its charts, with the contents that the published results give them.
fn drawn_files(docs: &Path) -> Result<Vec<(PathBuf, String)>> {
    let results = Results::load(&docs.join(FOLDER))?;
    let path = docs.join(PAGE);
    let mut text =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let origins = group_by(results.0.values(), |record| results::origin(&record.machine));
    let usual = origins.into_iter().max_by_key(|(_, records)| records.len()).map(|it| it.0);
    let machine = escape(usual.as_deref().unwrap_or("not measured"));
    fill(&mut text, "machine", &format!("{machine}."))?;
    let mut page = Page { folder: FOLDER, origin: usual.as_deref(), listed: Vec::new() };
    for experiment in published::EXPERIMENTS {
        fill(&mut text, experiment.name, &experiment.render(&results, &page))?;
        page.listed.extend(experiment.measurements.iter().map(|measurement| measurement.name));
    }
    let charts = published::charts(&results).into_iter();
    let charts =
        charts.filter_map(|(name, chart)| Some((docs.join(FOLDER).join(name), svg(&chart?))));
    Ok(charts.chain([(path, text)]).collect())
}

/// Replaces the block between a name's two markers. A new block goes to the end of the page.
fn fill(page: &mut String, name: &str, contents: &str) -> Result<()> {
    let begin = format!("<!-- begin {name} -->");
    let end = format!("<!-- end {name} -->");
    if !page.contains(&begin) {
        *page += &format!("\n{begin}\n{end}\n");
    }
    let (before, rest) = page.split_once(&begin).unwrap_or_default();
    let block = rest.split_once(&end).filter(|(old, _)| !old.contains("<!-- begin "));
    let (_, after) = block.with_context(|| format!("{PAGE} lacks {end}"))?;
    *page = format!("{before}{begin}\n\n{contents}\n\n{end}{after}");
    Ok(())
}

/// Keeps every column of the CSV, and drops the bulk that no table reads.
fn published_copy(mut record: Record, measurement: &Measurement) -> Value {
    for (position, run) in record.body.runs_mut().into_iter().flatten().enumerate() {
        if !measurement.needs_bulk {
            run.latency_us.clear();
            run.series.clear();
        }
        run.endpoints.clear();
        // `compare` reads the server's settings from the first run.
        if position > 0 {
            run.server = None;
            run.server_flags.clear();
        }
    }
    let mut json = json!(record);
    shorten(&mut json);
    json
}

/// Rounds as the CSV does, and leaves out nulls, which read back as not measured.
fn shorten(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(shorten);
        }
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Number(number) if number.is_f64() => {
            *json = json!(number.as_f64().map(|number| (number * 1e6).round() / 1e6));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use rosetta_results::record::Run;

    use super::*;
    use crate::metrics::P99;
    use crate::{figure, loads};

    /// Tests run in the folder of their package.
    const DOCS: &str = "../docs";

    fn published_results() -> Results {
        Results::load(&Path::new(DOCS).join(FOLDER)).unwrap()
    }

    #[test]
    fn the_docs_match_the_published_results() {
        for (path, text) in drawn_files(Path::new(DOCS)).unwrap() {
            let is_same = fs::read_to_string(&path).unwrap() == text;
            assert!(is_same, "{} is out of step: run make results ONLY=tables", path.display());
        }
    }

    #[test]
    fn the_readme_has_the_published_figures() {
        let results = published_results();
        let runs = results.rows::<Run>(&loads::PRODUCTION);
        let p99_ms = |strategy| runs.of(strategy).figure(&P99).spread().unwrap().median;
        let pool = if p99_ms("sqlx") <= p99_ms("deadpool") { "sqlx" } else { "deadpool" };
        let headline = format!(
            "The p99 is {:.0} ms with sqlite-split, {:.0} ms with the best pool ({pool}), and \
             {:.0} s with SQL on the workers.",
            p99_ms("split"),
            p99_ms(pool),
            p99_ms("direct") / 1e3
        );
        let readme = fs::read_to_string("../README.md").unwrap().replace('\n', " ");
        assert!(readme.contains(&headline), "README.md must say: {headline}");
    }

    #[test]
    fn a_page_that_states_its_machine_still_names_any_other() {
        let results = published_results();
        let own = results::origin(&results.record(&loads::DEFAULT).unwrap().machine);
        let render = |origin| {
            published::EXPERIMENTS[0].render(
                &results,
                &Page { folder: FOLDER, origin: Some(origin), listed: Vec::new() },
            )
        };
        assert!(render(&own).contains("<details>") && !render(&own).contains("commit"));
        assert!(render("another").contains("Measured on"));
    }

    #[test]
    fn a_published_copy_gives_every_figure_of_the_targets() {
        let page = fs::read_to_string(Path::new(DOCS).join(PAGE)).unwrap();
        assert!(!page.contains(figure::MISSING) && !page.contains("*not measured*"));
    }

    #[test]
    fn a_block_without_its_end_swallows_no_other() {
        let mut page = "<!-- begin a -->\n<!-- begin b -->\n<!-- end a -->".to_owned();
        assert!(fill(&mut page, "a", "").unwrap_err().to_string().contains("<!-- end a -->"));
    }

    #[test]
    fn the_published_results_are_under_3_mb() {
        let files = Path::new(DOCS).join(FOLDER).read_dir().unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 3_000_000);
    }
}
