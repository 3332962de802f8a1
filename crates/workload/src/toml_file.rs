//! Parses TOML that people type, with errors that name the line.

use anyhow::{Result, anyhow};
use toml::de::DeTable;

/// These characters arrive by pasting, and look like the ones that TOML wants.
const LOOKALIKES: [(&str, &str); 5] = [
    ("\u{a0}\u{202f}\u{2007}", "a no-break space"),
    ("\u{2002}\u{2003}\u{2009}\u{3000}", "a typographic space"),
    ("\u{200b}\u{2060}\u{feff}", "an invisible character"),
    ("“”„‘’", "a curly quote"),
    ("–—−", "a typographic dash"),
];

/// serde names a number by its Rust type, which means nothing to a user.
const NUMBER_TYPES: [(&str, &str); 3] = [
    ("i64", "a whole number without quotes"),
    ("u32", "a whole number from 0 to 4294967295, without quotes"),
    ("usize", "a whole number from 0, without quotes"),
];

pub fn parse(text: &str) -> Result<DeTable<'_>> {
    DeTable::parse(text).map(toml::Spanned::into_inner).map_err(|error| explain(text, &error))
}

/// Returns `line N` for a byte offset.
pub fn place(text: &str, offset: usize) -> String {
    format!("line {}", line_index(text, offset) + 1)
}

fn line_index(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Returns an error of one line, without the copy of the source that the library's message has.
pub fn explain(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let mut message = format!("{:.300}", error.message());
    for (rust_type, words) in NUMBER_TYPES {
        message = message.replace(&format!("expected {rust_type}"), &format!("expected {words}"));
    }
    let Some(span) = error.span() else { return anyhow!(message) };
    let line = text.lines().nth(line_index(text, span.start)).unwrap_or_default();
    let lookalike = line.chars().find_map(|character| {
        let (_, name) = LOOKALIKES.iter().find(|(all, _)| all.contains(character))?;
        Some(format!("; the line has {name} (U+{:04X}): type it again", u32::from(character)))
    });
    anyhow!("{}: {message}{}", place(text, span.start), lookalike.unwrap_or_default())
}
