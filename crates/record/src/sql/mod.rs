//! The little that the recorder and the reader need to know of SQL's text.

mod mask;
mod tokens;
mod values;

pub(crate) use self::mask::{mask, may_hold_key};
use self::tokens::{Kind, significant};
pub(crate) use self::values::parameters;

/// The pragmas whose values are settings, and never the user's data.
const SETTINGS: [&str; 20] = [
    "analysis_limit",
    "auto_vacuum",
    "automatic_index",
    "busy_timeout",
    "cache_size",
    "cache_spill",
    "defer_foreign_keys",
    "foreign_keys",
    "fullfsync",
    "journal_mode",
    "journal_size_limit",
    "locking_mode",
    "mmap_size",
    "page_size",
    "query_only",
    "recursive_triggers",
    "secure_delete",
    "synchronous",
    "temp_store",
    "wal_autocheckpoint",
];

/// A statement that only begins or ends something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    Transaction,
    Savepoint,
    Release,
}

/// Classifies a masked text, which has neither a space nor a comment at its start.
pub(crate) fn control_of(sql: &str) -> Option<Control> {
    let starts = |word| starts_with_word(sql, word);
    if starts("SAVEPOINT") {
        Some(Control::Savepoint)
    } else if starts("RELEASE") {
        Some(Control::Release)
    } else {
        ["BEGIN", "COMMIT", "END", "ROLLBACK"]
            .into_iter()
            .any(starts)
            .then_some(Control::Transaction)
    }
}

fn starts_with_word(sql: &str, word: &str) -> bool {
    sql.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

/// The name and the value, if the masked text sets one of the [`SETTINGS`].
pub(crate) fn setting_of(sql: &str) -> Option<(String, String)> {
    let pragma = starts_with_word(sql, "PRAGMA").then(|| Pragma::parse(sql))??;
    let value = pragma.plain_value().filter(|_| pragma.is_setting())?;
    Some((pragma.name, value))
}

struct Pragma {
    /// The words up to the name, as written.
    head: String,
    /// The name is in lower case, without quotes.
    name: String,
    value: Option<String>,
}

impl Pragma {
    fn parse(sql: &str) -> Option<Self> {
        let mut tokens =
            significant(sql).skip_while(|it| it.is("EXPLAIN") || it.is("QUERY") || it.is("PLAN"));
        tokens.next().filter(|token| token.is("PRAGMA"))?;
        let names: Vec<_> =
            tokens.by_ref().take_while(|it| !matches!(it.text, "=" | "(" | ";")).collect();
        let value: String =
            tokens.filter(|it| !matches!(it.text, ")" | ";")).map(|it| it.text).collect();
        let name = names.iter().rfind(|token| token.kind != Kind::Symbol)?;
        Some(Self {
            head: format!("PRAGMA {}", names.iter().map(|it| it.text).collect::<String>()),
            name: unquoted(name.text),
            value: Some(unquoted(&value)).filter(|_| !value.is_empty()),
        })
    }

    fn is_setting(&self) -> bool {
        SETTINGS.contains(&self.name.as_str())
    }

    /// The value, if it is one short word or number.
    fn plain_value(&self) -> Option<String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'+';
        self.value.clone().filter(|it| (1..=20).contains(&it.len()) && it.bytes().all(is_plain))
    }
}

fn unquoted(text: &str) -> String {
    text.trim_matches(['\'', '"', '`', '[', ']']).to_ascii_lowercase()
}
