//! Reads the comments with which tools divide a file into a migration and its undoing.

use anyhow::{Result, ensure};

/// The comments of dbmate, goose, sql-migrate, Play, MyBatis, tern and Atlas, by their first words.
const TOOL_MARKERS: [(&str, Section); 14] = [
    ("migrate:up", Section::Up),
    ("migrate:down", Section::Down),
    ("+goose up", Section::Up),
    ("+goose down", Section::Down),
    ("+migrate up", Section::Up),
    ("+migrate down", Section::Down),
    ("!ups", Section::Up),
    ("!downs", Section::Down),
    ("//@undo", Section::Down),
    ("// @undo", Section::Down),
    ("create above / drop below", Section::Down),
    ("migration.sql --", Section::Up),
    ("down.sql --", Section::Down),
    ("checks.sql --", Section::Down),
];
const GO_TOOL_MARKERS: [&str; 3] = ["migrate:up", "+goose up", "+migrate up"];
/// With these comments, a file asks dbmate, goose, sql-migrate, sqlx or Atlas for no transaction.
const NO_TRANSACTION_MARKERS: [&str; 5] = [
    "migrate:up transaction:false",
    "+goose no transaction",
    "+migrate up notransaction",
    "no-transaction",
    "atlas:txmode none",
];
/// These words mean "undo" in a comment or in a file's name.
pub const DOWN_WORDS: [&str; 4] = ["down", "undo", "rollback", "revert"];

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Up,
    Down,
}

/// Returns the text of a comment line, in lower case and with single spaces. Play's start with `#`.
fn comment(line: &str) -> Option<String> {
    let line = line.trim();
    let text = line.strip_prefix("--").or(line.strip_prefix('#').filter(|_| line.contains('!')))?;
    let words = text.trim_start_matches(['-', ' ']).split_whitespace();
    Some(Vec::from_iter(words).join(" ").to_lowercase())
}

fn starts_with_words(comment: &str, words: &str) -> bool {
    comment.strip_prefix(words).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

fn has_comment(sql: &str, markers: &[&str]) -> bool {
    let mut comments = sql.lines().filter_map(comment);
    comments.any(|comment| markers.iter().any(|marker| starts_with_words(&comment, marker)))
}

fn tool_marker(comment: &str) -> Option<Section> {
    let found = TOOL_MARKERS.iter().find(|(marker, _)| starts_with_words(comment, marker));
    found.map(|&(_, section)| section)
}

/// Recognises comments such as `Up`, `==== DOWN ====` and `Down Migration`, but not `ROLLBACK;`.
fn plain_marker(comment: &str) -> Option<Section> {
    let words = comment.split(|c: char| !c.is_alphanumeric() && c != ';');
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let ([word] | ["migrate" | "migration", word] | [word, "migration", ..]) = words[..] else {
        return None;
    };
    match word {
        "up" => Some(Section::Up),
        _ => DOWN_WORDS.contains(&word).then_some(Section::Down),
    }
}

pub fn has_markers(sql: &str) -> bool {
    let mut comments = sql.lines().filter_map(comment);
    comments.any(|text| tool_marker(&text).is_some() || plain_marker(&text) == Some(Section::Up))
}

pub fn is_for_a_go_tool(sql: &str) -> bool {
    has_comment(sql, &GO_TOOL_MARKERS)
}

pub fn declines_transaction(sql: &str) -> bool {
    has_comment(sql, &NO_TRANSACTION_MARKERS)
}

/// Empties the lines that undo the migration, so that the other lines keep their numbers.
/// `has_placeholders` says that the file's tool would replace `${name}`, even inside a string.
pub fn up_sections(sql: &str, has_placeholders: bool) -> Result<String> {
    let has_tool_markers = sql.lines().filter_map(comment).any(|text| tool_marker(&text).is_some());
    let marker = if has_tool_markers { tool_marker } else { plain_marker };
    let has_placeholders = has_placeholders || has_comment(sql, &["//@undo", "// @undo"]);
    let mut expands_variables = false;
    let mut section = None;
    let mut doubtful_line = None;
    let mut kept = String::new();
    for (number, line) in (1..).zip(sql.split_inclusive('\n')) {
        let comment = comment(line);
        match comment.as_deref() {
            Some("+goose envsub on") => expands_variables = true,
            Some("+goose envsub off") => expands_variables = false,
            _ => {}
        }
        let mut started = comment.as_deref().and_then(marker);
        if started == Some(Section::Down) && section.is_none() && !has_tool_markers {
            // With no `Up` above it, the comment may be prose.
            doubtful_line = Some(number);
            started = None;
        }
        section = started.or(section);
        if (started.is_some() && line.trim_start().starts_with('#'))
            || section == Some(Section::Down)
        {
            kept.push('\n');
            continue;
        }
        kept += line;
        if comment.is_some() {
            continue;
        }
        let has_variable = line.split('$').skip(1).any(|rest| {
            (rest.starts_with('{') && (has_placeholders || expands_variables))
                || (rest.starts_with(|c: char| c.is_alphabetic() || c == '_') && expands_variables)
        });
        ensure!(
            !has_variable,
            "line {number}: put its value in the place of each ${{placeholder}}"
        );
        if let Some(doubtful_line) = doubtful_line.filter(|_| section.is_none()) {
            ensure!(
                !removes_something(line),
                "line {doubtful_line} may start a section that undoes the migration: if so, put \
                 `-- Up` at the top of the file, and if not, reword the comment"
            );
        }
    }
    // Play splits a file at each single semicolon, so any other semicolon is doubled.
    Ok(if has_comment(sql, &["!ups"]) { kept.replace(";;", ";") } else { kept })
}

fn removes_something(line: &str) -> bool {
    let line = line.trim().to_lowercase();
    line.starts_with("delete ") || line.split_whitespace().any(|word| word == "drop")
}
