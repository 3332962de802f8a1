//! Removes every value from a statement's text.

use super::Pragma;
use super::tokens::{Kind, Token, significant, tokens};

/// The text with `?` for each literal, one space for each gap or comment, and `IN (?, …)` for a list.
pub(crate) fn mask(sql: &str) -> String {
    if let Some(pragma) = Pragma::parse(sql) {
        return mask_pragma(&pragma);
    }
    // ATTACH takes even a bare word as a string.
    if is_attach(sql) {
        return "ATTACH ? AS ?".to_owned();
    }
    let mut words = Vec::new();
    let mut follows_gap = Vec::new();
    let mut is_in_gap = false;
    for token in tokens(sql) {
        if token.is_significant() {
            words.push(token);
            follows_gap.push(is_in_gap);
        }
        is_in_gap = !token.is_significant();
    }
    while words.pop_if(|token| token.text == ";").is_some() {}
    let names = certain_names(&words);
    let is_virtual_table = words.iter().take(4).any(|token| token.is("VIRTUAL"));
    let mut is_in_option = false;
    let mut masked = String::with_capacity(sql.len());
    let mut index = 0;
    while let Some(token) = words.get(index) {
        if follows_gap[index] && index > 0 {
            masked.push(' ');
        }
        let is_name = token.kind == Kind::DoubleQuoted && names.binary_search(&token.text).is_ok();
        // A module reads its options as it likes, so `file=a.csv` holds a string.
        is_in_option &= !matches!(token.text, "," | ")");
        let is_bare_string = is_in_option || is_bare_string(&words[..index], token);
        is_in_option |= is_virtual_table && token.text == "=";
        let is_masked = is_bare_string || (is_value(token) && !is_name);
        masked.push_str(if is_masked { "?" } else { token.text });
        index += 1;
        if let Some(length) = token.is("IN").then(|| list_of_values(&words[index..])).flatten() {
            masked.push_str(" (?, …)");
            index += length;
        }
    }
    masked
}

/// Whether the statement may hold the key of an encrypted database, which is never kept.
pub(crate) fn may_hold_key(sql: &str) -> bool {
    let is_secret = |name: &str| {
        ["key", "pass", "salt", "license", "activate"].iter().any(|part| name.contains(part))
            && !name.contains("foreign_key")
    };
    match Pragma::parse(sql) {
        Some(pragma) => is_secret(&pragma.name),
        None => is_attach(sql) && significant(sql).any(|it| it.is("KEY")),
    }
}

fn is_attach(sql: &str) -> bool {
    significant(sql).take(4).any(|token| token.is("ATTACH"))
}

fn mask_pragma(pragma: &Pragma) -> String {
    let is_kept = pragma.is_setting() || pragma.name == "wal_checkpoint";
    match (&pragma.value, pragma.plain_value().filter(|_| is_kept)) {
        (None, _) => pragma.head.clone(),
        (_, Some(value)) => format!("{} = {value}", pragma.head),
        (_, None) => format!("{} = ?", pragma.head),
    }
}

fn is_value(token: &Token<'_>) -> bool {
    matches!(token.kind, Kind::Literal | Kind::DoubleQuoted)
        || token.is("TRUE")
        || token.is("FALSE")
}

/// SQLite takes a word for a string as the default of a column and as the message of `RAISE`.
fn is_bare_string(before: &[Token<'_>], token: &Token<'_>) -> bool {
    let keywords = ["NULL", "VALUES", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP"];
    token.kind == Kind::Word
        && match before {
            [.., earlier, last] if last.is("DEFAULT") => {
                !earlier.is("SET") && !keywords.iter().any(|keyword| token.is(keyword))
            }
            [.., raise, open, _, comma] => raise.is("RAISE") && open.is("(") && comma.is(","),
            _ => false,
        }
}

/// The number of tokens in the list at the start, if it has only literals and parameters.
fn list_of_values(words: &[Token<'_>]) -> Option<usize> {
    let (open, rest) = words.split_first()?;
    let is_part = |it: &&Token<'_>| {
        matches!(it.kind, Kind::Literal | Kind::Parameter) || matches!(it.text, "," | "-")
    };
    let length = rest.iter().take_while(is_part).count();
    (open.text == "(" && length > 0 && rest.get(length)?.text == ")").then_some(length + 2)
}

/// The double-quoted tokens that stand somewhere in the statement where no string can, sorted.
///
/// SQLite takes `"x"` for a string if no column has that name, so all others count as values.
fn certain_names<'a>(words: &[Token<'a>]) -> Vec<&'a str> {
    let is_any = |index: usize, texts: &[&str]| {
        words.get(index).is_some_and(|token| texts.iter().any(|text| token.is(text)))
    };
    let is_vacuum = words.iter().take(4).any(|token| token.is("VACUUM"));
    let mut names = Vec::new();
    let mut is_in_column_list = false;
    for (index, token) in words.iter().enumerate() {
        let before = |distance: usize, texts: &[&str]| is_any(index.wrapping_sub(distance), texts);
        if token.kind == Kind::Symbol && token.text != "," {
            is_in_column_list = token.text == "(" && before(2, &["INTO"]) && !is_vacuum;
        }
        if token.kind != Kind::DoubleQuoted {
            continue;
        }
        let follows_keyword = before(1, &["JOIN", "UPDATE", "TABLE", "INDEX", "AS", "SET"])
            || (before(1, &["FROM"]) && !before(2, &["DISTINCT"]))
            || (before(1, &["INTO"]) && !is_vacuum);
        let is_qualified = before(1, &["."]) || is_any(index + 1, &["."]);
        let meets_parameter = before(1, &["WHERE", "AND", "OR", ","])
            && is_any(index + 1, &["="])
            && words.get(index + 2).is_some_and(|it| it.kind == Kind::Parameter);
        if follows_keyword || is_qualified || is_in_column_list || meets_parameter {
            names.push(token.text);
        }
    }
    names.sort_unstable();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_kind_of_literal_is_left() {
        for (sql, masked) in [
            ("SELECT 'it''s', x'AB', 1, 1.5e-3, .5, 0xE+1, 1_000", "SELECT ?, ?, ?, ?, ?, ?+?, ?"),
            ("SELECT a1 /* bob */ FROM t2 -- alice\n WHERE b=TRUE;", "SELECT a1 FROM t2 WHERE b=?"),
            ("\u{feff}/* it's */ SELECT ?1, :a, @b, $c", "SELECT ?1, :a, @b, $c"),
            ("SELECT [a'b], `c'd`, 'cut short", "SELECT [a'b], `c'd`, ?"),
            ("SELECT é FROM t WHERE a IN(1, -2,'x', ?)", "SELECT é FROM t WHERE a IN (?, …)"),
            ("SELECT 1 WHERE a IN (SELECT 2) /* cut", "SELECT ? WHERE a IN (SELECT ?)"),
            (
                r#"SELECT "t"."a" FROM "t" WHERE "a" = "bob""#,
                r#"SELECT "t"."a" FROM "t" WHERE "a" = ?"#,
            ),
            (
                r#"INSERT INTO "t" ("a", "b") VALUES ("x", "y")"#,
                r#"INSERT INTO "t" ("a", "b") VALUES (?, ?)"#,
            ),
            (r#"UPDATE "t" SET "a" = "x", "b" = ?"#, r#"UPDATE "t" SET "a" = ?, "b" = ?"#),
            (r#"SELECT a IS DISTINCT FROM "bob""#, "SELECT a IS DISTINCT FROM ?"),
            (r#"VACUUM INTO "bob.db""#, "VACUUM INTO ?"),
            (
                "CREATE TABLE t(a DEFAULT bob, b default [x y])",
                "CREATE TABLE t(a DEFAULT ?, b default ?)",
            ),
            ("ALTER TABLE t ADD a DEFAULT NULL", "ALTER TABLE t ADD a DEFAULT NULL"),
            ("INSERT INTO t DEFAULT VALUES", "INSERT INTO t DEFAULT VALUES"),
            ("SELECT RAISE(ABORT, bob)", "SELECT RAISE(ABORT, ?)"),
            (
                "CREATE VIRTUAL TABLE t USING m(key=bob, a)",
                "CREATE VIRTUAL TABLE t USING m(key=?, a)",
            ),
            ("attach bob AS b KEY hunter2", "ATTACH ? AS ?"),
            ("PRAGMA key = hunter2", "PRAGMA key = ?"),
            ("/**/ pragma main.\"rekey\"('a b')", "PRAGMA main.\"rekey\" = ?"),
            ("PRAGMA journal_mode='WAL';", "PRAGMA journal_mode = wal"),
            ("PRAGMA cache_size(-2000)", "PRAGMA cache_size = -2000"),
            ("PRAGMA synchronous", "PRAGMA synchronous"),
        ] {
            assert_eq!(mask(sql), masked);
        }
    }

    #[test]
    fn keys_are_told_from_foreign_keys() {
        for sql in ["PRAGMA key='a'", "pragma main.hexrekey(ab)", "ATTACH ?1 AS b KEY ?2"] {
            assert!(may_hold_key(sql), "{sql}");
        }
        for sql in ["PRAGMA foreign_keys = ON", "ATTACH 'a' AS b", "SELECT key FROM t"] {
            assert!(!may_hold_key(sql), "{sql}");
        }
    }
}
