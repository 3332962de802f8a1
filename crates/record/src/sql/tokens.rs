//! Splits SQL where SQLite's tokenizer does. A token that is cut short runs to the end of the text.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Space,
    Comment,
    /// A keyword, or a name that is bare, in brackets or in backticks.
    Word,
    /// A name, or a string if no such name exists.
    DoubleQuoted,
    /// A string, a number or a blob.
    Literal,
    Parameter,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_significant(&self) -> bool {
        !matches!(self.kind, Kind::Space | Kind::Comment)
    }
}

pub(super) fn tokens(mut sql: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let (kind, length) = first_token(sql.as_bytes())?;
        let (text, rest) = sql.split_at_checked(length)?;
        sql = rest;
        Some(Token { kind, text })
    })
}

pub(super) fn significant(sql: &str) -> impl Iterator<Item = Token<'_>> {
    tokens(sql).filter(Token::is_significant)
}

fn first_token(sql: &[u8]) -> Option<(Kind, usize)> {
    Some(match sql {
        [] => return None,
        // A byte order mark is a space to SQLite.
        [0xef, 0xbb, 0xbf, ..] => (Kind::Space, 3),
        [first, ..] if first.is_ascii_whitespace() => {
            (Kind::Space, run(sql, 1, u8::is_ascii_whitespace))
        }
        [b'-', b'-', ..] => (Kind::Comment, run(sql, 2, |byte| *byte != b'\n')),
        [b'/', b'*', rest @ ..] => {
            let end = rest.windows(2).position(|pair| pair == b"*/");
            (Kind::Comment, end.map_or(sql.len(), |end| end + 4))
        }
        [b'\'', ..] => (Kind::Literal, quoted(sql)),
        [b'x' | b'X', b'\'', ..] => (Kind::Literal, through(sql, 2, b'\'')),
        [b'"', ..] => (Kind::DoubleQuoted, quoted(sql)),
        [b'`', ..] => (Kind::Word, quoted(sql)),
        [b'[', ..] => (Kind::Word, through(sql, 1, b']')),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Literal, number(sql)),
        [b'?', ..] => (Kind::Parameter, run(sql, 1, u8::is_ascii_digit)),
        [b':' | b'@' | b'$' | b'#', ..] => (Kind::Parameter, named_parameter(sql)),
        [first, ..] if is_word(first) => (Kind::Word, run(sql, 1, is_word)),
        _ => (Kind::Symbol, 1),
    })
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The end of the bytes from `start` on that pass the test.
fn run(sql: &[u8], start: usize, test: impl Fn(&u8) -> bool) -> usize {
    start + sql[start..].iter().take_while(|byte| test(byte)).count()
}

fn through(sql: &[u8], start: usize, last: u8) -> usize {
    (run(sql, start, |byte| *byte != last) + 1).min(sql.len())
}

/// The length of a token that starts with its quote, which stands twice for itself.
pub(super) fn quoted(sql: &[u8]) -> usize {
    let mut end = through(sql, 1, sql[0]);
    while sql.get(end) == Some(&sql[0]) {
        end = through(sql, end + 1, sql[0]);
    }
    end
}

fn number(sql: &[u8]) -> usize {
    let end = run(sql, 0, |byte| is_word(byte) || *byte == b'.');
    let is_hexadecimal = matches!(sql, [b'0', b'x' | b'X', ..]);
    match &sql[end - 1..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] if !is_hexadecimal => {
            run(sql, end + 1, is_word)
        }
        _ => end,
    }
}

/// A name may go on in Tcl's way, as in `$a::b(c)`.
fn named_parameter(sql: &[u8]) -> usize {
    let mut end = run(sql, 1, is_word);
    while sql[end..].starts_with(b"::") {
        end = run(sql, end + 2, is_word);
    }
    if end > 1 && sql.get(end) == Some(&b'(') { through(sql, end, b')') } else { end }
}
