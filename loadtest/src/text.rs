//! Text from files and servers.

pub use own_workload::text::{decoded, read};

/// Text from a file or a server, made safe for one line of a terminal or a table.
pub fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}

/// [`one_line`], cut after `max_chars` characters.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}
