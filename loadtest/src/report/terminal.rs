//! The report on standard output, within 100 columns.

use comfy_table::{CellAlignment, ContentArrangement, presets};

use super::document::{Document, Table};
use crate::text::one_line;

const WIDTH: u16 = 100;
const GAP: u16 = 2;
/// Longer names wrap.
const MAX_LABELS_WIDTH: usize = 50;

pub fn render(document: &Document) -> String {
    let mut blocks = vec![paragraphs("", &document.verdict)];
    for section in &document.sections {
        for table in section.tables.iter().filter(|table| table.in_terminal) {
            let title = if table.title.is_empty() { &section.title } else { &table.title };
            blocks.push(format!("{}{}\n", paragraphs("", [title]), grid(table)));
        }
    }
    blocks.push(paragraphs("warning: ", &document.warnings));
    let facts = document.facts.iter().map(|(name, text)| format!("{name}: {text}"));
    // The command is not wrapped, so that it can be pasted.
    let command =
        document.command.iter().map(|command| format!("Command: {}\n", one_line(command)));
    blocks.push(paragraphs("", facts) + &command.collect::<String>());
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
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
    let (mut parts, mut columns, mut used) = (Vec::new(), Vec::new(), labels_width);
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
