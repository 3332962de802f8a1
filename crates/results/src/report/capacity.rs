//! The document of a capacity search.

use super::document::{Chart, Column, Document, Section, Shape, Table};
use super::http;
use crate::analysis::capacity::{self, Search};
use crate::analysis::metric::{self, PASSED};
use crate::analysis::{Slo, advice, comparisons, format, label, varied_axes};
use crate::lists::group_by;
use crate::record::{Capacity, Record, Row};

pub fn document(record: &Record, capacities: &[Capacity]) -> Document {
    let mut axes = varied_axes(record.body.runs());
    axes.retain(|axis| axis.title != "load");
    let name = |row: &Row| {
        format!("{} {}", row.conditions.approach, label(&row.conditions, &axes)).trim().to_owned()
    };
    let target = Slo::of(record).unwrap_or_default();

    let mut found: Vec<_> = capacities.iter().collect();
    found.sort_by_key(|found| std::cmp::Reverse(found.passed_per_sec));
    let trials_by_name = group_by(record.body.runs(), |run| name(&run.row));
    let searches = found.iter().map(|&capacity| {
        let name = name(&capacity.row);
        let search = trials_by_name.iter().find(|(searched, _)| *searched == name);
        Search { name, capacity, trials: search.map(|(_, runs)| runs.clone()).unwrap_or_default() }
    });
    let searches: Vec<_> = searches.collect();
    let mut verdict: Vec<_> = searches.iter().map(|search| search.sentence(target)).collect();
    verdict.extend(capacity::by_cpu(&searches, target));
    if found.len() < trials_by_name.len() {
        let text = format!("Incomplete: {} of {} searches.", found.len(), trials_by_name.len());
        verdict.insert(0, text);
    }

    let groups: Vec<_> = found.iter().map(|&found| (vec![name(&found.row)], vec![found])).collect();
    let cells = groups.iter().map(|(name, found)| {
        (found[0].row.conditions.approach.as_str(), name.concat(), PASSED.spread(found))
    });
    let table = Table::new("", &["strategy"], &groups, metric::CAPACITIES).in_terminal(true);
    let chart = Chart::new(&PASSED, Shape::Columns, "strategy", cells);
    let mut sections = vec![Section::new("", vec![table], chart)];
    for (name, mut runs) in trials_by_name {
        runs.sort_by_key(|run| run.row.conditions.rate_per_sec);
        let rate =
            |row: &Row| format::count(row.conditions.rate_per_sec.unwrap_or_default().into());
        let trials: Vec<_> = runs.iter().map(|run| (vec![rate(&run.row)], vec![*run])).collect();
        let columns = metric::MAIN.iter().map(Column::from).chain([http::tail_cause()]);
        let tables = vec![Table::new("", &["rate, requests/s"], &trials, columns)];
        sections.push(Section { title: format!("Trials of {name}"), tables, charts: Vec::new() });
    }
    Document {
        verdict,
        warnings: advice::sentences(record, &comparisons(record.body.runs()), |_| false).concat(),
        sections,
        facts: http::facts(record.body.runs(), &[]),
        ..Document::default()
    }
}
