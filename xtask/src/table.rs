//! The usual shapes of a table. A cell is the median of the repeats, with their range.

use rosetta_results::analysis::format;
use rosetta_results::analysis::metric::Metric;
use rosetta_results::lists::{distinct, group_by};
use rosetta_results::report::document::{Column, Table};
use rosetta_results::report::markdown::grid;

use crate::rows::{Row, Rows};

/// A line for each strategy, and a column for each metric.
pub fn by_strategy<R: Row>(rows: &Rows<R>, metrics: &[Metric<R>]) -> Table {
    by(rows, "strategy", |row| row.strategy().to_owned(), metrics)
}

/// A line for each label, and a column for each metric that some row has.
pub fn by<R: Row>(
    rows: &Rows<R>,
    heading: &str,
    label: fn(&R) -> String,
    metrics: &[Metric<R>],
) -> Table {
    let mut lines = Vec::new();
    for (label, mut repeats) in group_by(rows.all.iter().copied(), |row| label(row)) {
        let label = with_failures(&label, &repeats);
        repeats.retain(|row| !row.has_failed());
        lines.push((vec![label], repeats));
    }
    Table::new("", &[heading], &lines, metrics)
}

/// A line for each strategy, and a column for each group of rows. A cell holds all the metrics.
pub fn across<R: Row>(heading: &str, groups: &[(String, Rows<R>)], metrics: &[Metric<R>]) -> Table {
    let all = groups.iter().flat_map(|(_, rows)| rows.all.iter().copied());
    let lines: Vec<_> = group_by(all, |row| row.strategy())
        .into_iter()
        .map(|(strategy, repeats)| (vec![with_failures(strategy, &repeats)], strategy))
        .collect();
    let columns = groups.iter().map(|(name, rows)| {
        Column::new(name, |strategy: &&str| {
            let cells = metrics.iter().map(|metric| rows.of(strategy).figure(metric).text());
            Some(cells.collect::<Vec<_>>().join(" / "))
        })
    });
    Table::new("", &[heading], &lines, columns)
}

/// Divides the rows by a setting, such as the number of databases.
pub fn groups<'a, R: Row>(
    rows: &Rows<'a, R>,
    setting: fn(&R) -> Option<u32>,
) -> Vec<(String, Rows<'a, R>)> {
    let group = |value: Option<u32>| {
        let name = value.map_or(format::NOT_MEASURED.to_owned(), |value| value.to_string());
        (name, rows.filter(|row| setting(row) == value))
    };
    distinct(rows.all.iter().map(|row| setting(row))).into_iter().map(group).collect()
}

fn with_failures<R: Row>(label: &str, repeats: &[&R]) -> String {
    match repeats.iter().filter(|row| row.has_failed()).count() {
        0 => label.to_owned(),
        failed => format!("{label} ({failed} of {} runs failed)", repeats.len()),
    }
}

/// Adds lines of another source's figures: each below our line of the same name, or at the end.
pub fn with_published(mut table: Table, lines: &[&[&str]]) -> Table {
    if table.rows.is_empty() {
        return table;
    }
    for line in lines {
        let ours = table.rows.iter().position(|row| row[0] == line[0]);
        let mut cells: Vec<_> = line.iter().map(|&cell| cell.to_owned()).collect();
        cells[0].insert_str(0, "published: ");
        table.rows.insert(ours.map_or(table.rows.len(), |position| position + 1), cells);
    }
    table
}

/// The table as Markdown below its title, or nothing if it has no line.
pub fn titled(title: &str, table: Table) -> String {
    if table.rows.is_empty() { String::new() } else { format!("{title}\n\n{}", grid(&table)) }
}

#[cfg(test)]
mod tests {
    use rosetta_results::analysis::metric::{P99, SYNC_LAG};

    use super::*;
    use crate::target::tests::{FAILED, measured};

    #[test]
    fn a_table_shows_failures_and_leaves_out_what_is_not_measured() {
        let rows = measured(&[("split", &[1.0, 3.0]), ("r2d2", &[2.0, FAILED])]);
        let table = with_published(by_strategy(&rows, &[P99, SYNC_LAG]), &[&["split", "7"]]);
        let expected = "| strategy | p99, ms |\n|---|---:|\n\
                        | split | 3.00 (1.00–3.00) |\n\
                        | published: split | 7 |\n\
                        | r2d2 (1 of 2 runs failed) | 2.00 |";
        assert_eq!(grid(&table), expected);
    }
}
