//! Some tools keep a migration and the way back in one file, each below a comment.

/// The words with which dbmate, goose and sql-migrate start each section.
const MARKS: [(&[&str], Section); 6] = [
    (&["migrate:up"], Section::Up),
    (&["migrate:down"], Section::Down),
    (&["+goose", "up"], Section::Up),
    (&["+goose", "down"], Section::Down),
    (&["+migrate", "up"], Section::Up),
    (&["+migrate", "down"], Section::Down),
];

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Up,
    Down,
}

/// A comment that is only `Down` is a mark too, but only in a section that has begun.
fn section_started_by(line: &str, current: Option<Section>) -> Option<Section> {
    let comment = line.trim().strip_prefix("--")?.to_lowercase();
    let words = Vec::from_iter(comment.split_whitespace().take(2));
    match words[..] {
        ["up"] if current.is_none() => Some(Section::Up),
        ["down"] if current.is_some() => Some(Section::Down),
        _ => MARKS.iter().find(|(mark, _)| words.starts_with(mark)).map(|&(_, section)| section),
    }
}

pub fn has_marks(sql: &str) -> bool {
    sql.lines().any(|line| section_started_by(line, None).is_some())
}

/// The lines that undo the migration become empty, so that the others keep their numbers.
pub fn upward(sql: &str) -> String {
    let mut section = None;
    let kept = |line| {
        section = section_started_by(line, section).or(section);
        if section == Some(Section::Down) { "\n" } else { line }
    };
    sql.split_inclusive('\n').map(kept).collect()
}
