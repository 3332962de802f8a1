//! Writes `plot_*.gp`, a gnuplot script that holds the columns of the CSV.
//!
//! gnuplot's own reader cuts a cell at a comma or a quote, and then takes the wrong cell for each
//! later column. So names go in a block of their own, which it neither parses nor expands.

use rosetta_protocol::Strategy;
use serde_json::json;

use super::csv::{CsvRow, cell_text};
use crate::lists::group_by;
use crate::record::{Row, Run};
use crate::text::one_line;

/// The script draws into the file `picture`, unless its user names another.
pub fn script(runs: &[Run], picture: &str) -> String {
    let mut columns = Row::columns();
    let blank = json!(Row::default());
    columns.retain(|name| !blank[name].is_string());
    let mut names = Vec::new();
    let mut lines = vec![format!("series,{}", columns.join(","))];
    for (series, (name, runs)) in (1..).zip(group_by(runs, |run| &run.row.conditions.approach)) {
        // The colour comes first, so that no name can end the block.
        let colour = name.parse().map_or("#000000", Strategy::colour);
        names.push(format!("{colour} {}", one_line(name)));
        for cells in runs.iter().map(|run| json!(run.row)) {
            let numbers: Vec<_> = columns.iter().map(|name| cell_text(&cells[name])).collect();
            lines.push(format!("{series},{}", numbers.join(",")));
        }
    }
    let blocks = format!(
        "$names << EOD\n{}\nEOD\n$runs << EOD\n{}\nEOD",
        names.join("\n"),
        lines.join("\n")
    );
    include_str!("assets/plot.gp").replace("@PICTURE@", picture).replace("@DATA@", &blocks)
}
