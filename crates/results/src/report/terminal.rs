//! The report on standard output, within 100 columns.

use comfy_table::{CellAlignment, ContentArrangement, presets};
use rosetta_protocol::{Cause, Example};

use super::document::{Chart, Document, Table};
use crate::analysis::tail::UNATTRIBUTED;
use crate::text::{excerpt, one_line};

const WIDTH: u16 = 100;
const GAP: u16 = 2;
/// Longer names wrap.
const MAX_LABELS_WIDTH: usize = 50;
/// The terminal leaves these facts out, and the files have them.
const LEFT_TO_THE_FILES: [&str; 3] = ["Cores", "Machine", "Started"];
const STACK_WIDTH: f64 = 40.0;

pub fn render(document: &Document) -> String {
    let mut blocks = vec![opening(document)];
    for section in [&document.lead].into_iter().chain(&document.sections) {
        for table in section.tables.iter().filter(|table| table.in_terminal) {
            let title = if table.title.is_empty() { &section.title } else { &table.title };
            blocks.push(format!("{}{}\n", paragraphs("", [title]), grid(table)));
        }
    }
    blocks.push(paragraphs("warning: ", document.all_warnings()));
    let facts = document.facts.iter().filter(|(name, _)| !LEFT_TO_THE_FILES.contains(name));
    let facts = facts.map(|(name, text)| format!("{name}: {text}"));
    // The command is not wrapped, so that it can be pasted.
    let command =
        document.command.iter().map(|command| format!("Command: {}\n", one_line(command)));
    blocks.push(paragraphs("", facts) + &command.collect::<String>());
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// The verdict, with its explanation.
pub fn opening(document: &Document) -> String {
    let mut text = paragraphs("", &document.verdict);
    if let Some((strategy, Example { path, .. })) = document.example {
        text +=
            &paragraphs("", [format!("Code to copy for {strategy}: {path}, also in the page.")]);
    }
    if let Some(explanation) = &document.explanation {
        text += &format!("\n{}", paragraphs("", [&explanation.text]));
        for (caption, lines) in &explanation.listings {
            text += &(paragraphs("", [caption]) + &listing(lines));
        }
        text.extend(explanation.chart.as_ref().map(|chart| format!("\n{}", stacks(chart))));
    }
    text
}

/// Indents lines without wrapping them, so that they can be pasted, and are a block of code in
/// Markdown.
pub fn listing(lines: &str) -> String {
    let indent = |line: &str| 4 + line.len() - line.trim_start_matches(' ').len();
    lines.lines().map(|line| format!("{:1$}{2}\n", "", indent(line), one_line(line))).collect()
}

/// Draws stacked bars with a letter for each part.
pub fn stacks(chart: &Chart) -> String {
    let letter = |position: usize| match &*chart.part_names[position] {
        UNATTRIBUTED => ".".to_owned(),
        name => match name.parse::<Cause>() {
            Ok(cause) => cause.wording().letter.to_string(),
            Err(_) => (position % 10).to_string(),
        },
    };
    let longest = chart.longest_bar();
    let names: Vec<_> = chart.bars.iter().map(|bar| excerpt(&bar.name, MAX_LABELS_WIDTH)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let mut text = paragraphs("", [&chart.title]);
    for (bar, name) in chart.bars.iter().zip(names) {
        let mut letters = String::new();
        let mut sum = 0.0;
        for &(position, value) in &bar.parts {
            sum += value;
            let end = (STACK_WIDTH * sum / longest).round() as usize;
            letters += &letter(position).repeat(end.saturating_sub(letters.len()));
        }
        text += &format!("  {name:width$} |{letters} {}\n", one_line(&bar.caption));
    }
    let keys = chart.part_names.iter().enumerate().map(|(at, it)| format!("{} {it}", letter(at)));
    text + &paragraphs("  ", [keys.collect::<Vec<_>>().join(", ")])
}

pub fn paragraphs(prefix: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let options =
        textwrap::Options::new(WIDTH.into()).initial_indent(prefix).subsequent_indent("  ");
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    let texts =
        texts.into_iter().map(|text| one_line(text.as_ref())).filter(|text| !text.is_empty());
    texts.map(|text| textwrap::fill(&text, &options) + "\n").collect()
}

/// The lines of each cell of a row.
type Cells = Vec<Vec<String>>;

/// Columns that do not fit go on in a second table, since a wrapped figure would be misread.
fn grid(table: &Table) -> String {
    // A heading takes two lines, which keeps its column as narrow as its figures.
    let heading = |text: &String| text.splitn(2, ' ').map(one_line).collect();
    let rows = table.rows.iter().map(|row| cells(row, table.label_columns));
    let rows: Vec<Cells> =
        [table.header.iter().map(heading).collect()].into_iter().chain(rows).collect();
    let width = |column: usize| {
        let lines = rows.iter().filter_map(|row| row.get(column)).flatten();
        usize::from(GAP) + lines.map(|line| line.chars().count()).max().unwrap_or(0)
    };
    let labels = 0..table.label_columns;
    let labels_width = labels.clone().map(width).sum::<usize>().min(MAX_LABELS_WIDTH);
    let mut parts = Vec::new();
    let mut columns = Vec::new();
    let mut used = labels_width;
    for column in labels.end..table.header.len() {
        if !columns.is_empty() && used + width(column) > usize::from(WIDTH + GAP) {
            parts.push(std::mem::take(&mut columns));
            used = labels_width;
        }
        columns.push(column);
        used += width(column);
    }
    let parts = parts.into_iter().chain([columns]);
    let parts = parts.map(|figures| draw(&rows, labels.clone().chain(figures), labels.end));
    parts.collect::<Vec<_>>().join("\n\n")
}

/// A range gets two lines, since it would not fit in one.
fn cells(row: &[String], label_columns: usize) -> Cells {
    let lines = |(column, cell): (usize, &String)| match cell.split_once('\n') {
        Some((value, range)) if column >= label_columns => {
            [value].into_iter().chain(range.split('–')).map(one_line).collect()
        }
        _ => vec![one_line(cell)],
    };
    let mut cells: Cells = row.iter().enumerate().map(lines).collect();
    if cells.iter().any(|lines| lines.len() > 1) {
        cells[label_columns - 1].extend(["  lowest", "  highest"].map(String::from));
    }
    cells
}

fn draw(rows: &[Cells], columns: impl Iterator<Item = usize> + Clone, labels: usize) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH);
    for row in rows {
        grid.add_row(columns.clone().filter_map(|column| Some(row.get(column)?.join("\n"))));
    }
    for (position, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((if position == 0 { 0 } else { GAP }, 0));
        if position >= labels {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}
