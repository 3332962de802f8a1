//! The report on standard output, within 100 columns.

use comfy_table::{CellAlignment, ContentArrangement, presets};

use super::document::{Document, Table};
use crate::text::one_line;

const WIDTH: u16 = 100;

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

fn grid(table: &Table) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH);
    // A long heading takes two lines, which keeps its column as narrow as its figures.
    grid.set_header(
        table
            .header
            .iter()
            .map(|heading| heading.replacen(' ', "\n", usize::from(heading.len() > 8))),
    );
    for row in &table.rows {
        // A range gets two lines, since it would not fit in one.
        let lines = |(column, cell): (usize, &String)| match cell.split_once('\n') {
            Some((value, range)) if column >= table.label_columns => {
                [value].into_iter().chain(range.split('–')).map(one_line).collect()
            }
            _ => vec![one_line(cell)],
        };
        let mut cells: Vec<_> = row.iter().enumerate().map(lines).collect();
        if cells.iter().any(|lines| lines.len() > 1) {
            cells[table.label_columns - 1].extend(["  lowest", "  highest"].map(String::from));
        }
        grid.add_row(cells.iter().map(|lines| lines.join("\n")));
    }
    for (position, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((if position == 0 { 0 } else { 2 }, 0));
        if position >= table.label_columns {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}
