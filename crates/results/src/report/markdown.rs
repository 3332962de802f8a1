//! Renders a document as Markdown, for `summary_*.md`.

use super::document::{Document, Section, Table};
use super::terminal::{listing, stacks};
use crate::analysis::format::flatten;
use crate::text::one_line;

pub fn render(document: &Document) -> String {
    let mut blocks = vec![format!("# {}", escape(&document.title)), block(&document.description)];
    blocks.extend(["## Verdict".to_owned(), list(&document.verdict)]);
    blocks.extend(document.example.map(|(strategy, example)| {
        format!("Code to copy for {strategy}: `{}`, also in the page.", example.path)
    }));
    blocks.extend(tables(&document.lead));
    if let Some(explanation) = &document.explanation {
        let code = |lines: &str| listing(lines).trim_end().to_owned();
        blocks.extend(["## The tail".to_owned(), block(&explanation.text)]);
        blocks.extend(explanation.chart.as_ref().map(|chart| code(&stacks(chart))));
        for (caption, lines) in &explanation.listings {
            blocks.extend([block(caption), code(lines)]);
        }
    }
    blocks.extend(document.sections.iter().flat_map(tables));
    let warnings = document.all_warnings();
    if !warnings.is_empty() {
        blocks.extend(["## Warnings".to_owned(), list(&warnings)]);
    }
    if !document.terms.is_empty() {
        let terms = document.terms.iter().map(|(term, meaning)| format!("{term}: {meaning}"));
        blocks.extend([format!("## {}", document.terms_title()), list(terms)]);
    }
    let facts = document.facts.iter().map(|(name, text)| format!("{name}: {text}"));
    blocks.extend(["## How it was measured".to_owned(), list(facts)]);
    if let Some(command) = &document.command {
        // The command is indented, since its text could end a fenced block.
        blocks.extend(["To reproduce:".to_owned(), format!("    {}", one_line(command))]);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let lines = items.into_iter().map(|item| format!("- {}", block(item.as_ref())));
    lines.collect::<Vec<_>>().join("\n")
}

/// The blocks of a section. One without tables has none.
fn tables(section: &Section) -> Vec<String> {
    let title = if section.title.is_empty() { "Results" } else { &section.title };
    let mut blocks =
        Vec::from_iter(section.tables.first().map(|_| format!("## {}", escape(title))));
    for table in &section.tables {
        blocks.extend((!table.title.is_empty()).then(|| format!("### {}", escape(&table.title))));
        blocks.push(grid(table));
    }
    blocks
}

pub fn grid(table: &Table) -> String {
    let line = |cells: &[String], label_columns: usize| {
        let cells = cells.iter().enumerate().map(|(column, cell)| {
            if column < label_columns { escape(cell) } else { escape(&flatten(cell)) }
        });
        format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
    };
    let rule = (0..table.header.len())
        .map(|column| if column < table.label_columns { "---|" } else { "---:|" });
    let head = [line(&table.header, table.header.len()), format!("|{}", rule.collect::<String>())];
    let rows = table.rows.iter().map(|row| line(row, table.label_columns));
    head.into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

/// Text that starts a block, where "1. ", "- " or "---" would start a list or a rule.
pub fn block(text: &str) -> String {
    let mut text = escape(text);
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let mark = text.len() - rest.len();
    let starts: &[_] = if mark == 0 { &["-", "+"] } else { &[". ", ") "] };
    if starts.iter().any(|start| format!("{rest} ").starts_with(start)) {
        text.insert(mark, '\\');
    }
    text
}

/// An underscore inside a word, as in a strategy's name, is no markup and stays bare.
pub fn escape(text: &str) -> String {
    let characters: Vec<_> = one_line(text).chars().collect();
    let is_word = |position: usize| characters.get(position).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (position, &character) in characters.iter().enumerate() {
        let inside_word = position > 0 && is_word(position - 1) && is_word(position + 1);
        if "\\`*[]<>|&#~$".contains(character) || (character == '_' && !inside_word) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
