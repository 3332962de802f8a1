//! Reads text from files, and makes text from outside safe to show.

pub use own_workload::text::{decoded, read};

/// Text from a file or a server, made safe for one line of a terminal or a table.
pub fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}

/// The text as [`one_line`] gives it, cut after `max_chars` characters.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

/// Hashes with FNV-1a, since the hash is stored, and the standard hasher may change with the
/// compiler.
pub fn fingerprint<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let hash = pieces.into_iter().flat_map(str::bytes).fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{hash:016x}")
}
