//! The end of what a service has printed, without its secrets.

use std::collections::{HashSet, VecDeque};
use std::io::{self, PipeReader, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use own_workload::percent_encoded;
use rosetta_results::text;

/// Far more is kept than shown, so that no secret in the shown part has lost its start.
const KEPT_BYTES: usize = 64 << 10;
const SHOWN_BYTES: usize = 4000;
const SHOWN_LINES: usize = 20;
/// A shorter value guards nothing, and hiding it would hide line numbers and statuses too.
const MIN_SECRET_BYTES: usize = 4;
const DRAIN_DEADLINE: Duration = Duration::from_secs(1);

pub struct Output {
    tail: Tail,
    reader: JoinHandle<io::Result<u64>>,
}

#[derive(Clone, Default)]
struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output {
    /// A thread reads the pipe all the time, so that a service never waits for room in it.
    pub fn read(mut pipe: PipeReader) -> Self {
        let tail = Tail::default();
        let mut writer = tail.clone();
        Self { tail, reader: thread::spawn(move || io::copy(&mut pipe, &mut writer)) }
    }

    /// The service must have ended.
    pub fn last_lines(&self, secrets: &[&str]) -> Vec<String> {
        let deadline = Instant::now() + DRAIN_DEADLINE;
        while !self.reader.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        let mut kept = self.tail.0.lock().unwrap_or_else(PoisonError::into_inner);
        last_lines(&String::from_utf8_lossy(kept.make_contiguous()), secrets)
    }
}

fn last_lines(output: &str, secrets: &[&str]) -> Vec<String> {
    let is_hidden = hidden_bytes(output, secrets);
    let start = output.len().saturating_sub(SHOWN_BYTES);
    let mut shown = String::new();
    let mut was_hidden = false;
    for (at, character) in output.char_indices().filter(|&(at, _)| at >= start) {
        match (is_hidden[at], was_hidden) {
            (false, _) => shown.push(character),
            (true, false) => shown.push_str("***"),
            (true, true) => {}
        }
        was_hidden = is_hidden[at];
    }
    let lines = shown.lines().map(|line| text::one_line(&without_colours(line)));
    let mut lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    lines.split_off(lines.len().saturating_sub(SHOWN_LINES))
}

/// A service may print one word of a header or a cookie, or a value as a path or JSON has it.
pub fn hidden_bytes(output: &str, secrets: &[&str]) -> Vec<bool> {
    let mut is_hidden = vec![false; output.len()];
    // There may be millions of values, and these sets spare nearly all of them the search.
    let pieces: HashSet<_> = output.as_bytes().windows(MIN_SECRET_BYTES).collect();
    let mut searched = HashSet::new();
    let is_separator = |c: char| c.is_whitespace() || ";=,&\"<>".contains(c);
    for word in secrets.iter().flat_map(|&secret| secret.split(is_separator).chain([secret])) {
        let in_json = word.replace('\\', "\\\\").replace('"', "\\\"");
        let with_escaped_slashes = in_json.replace('/', "\\/");
        for form in
            [word.to_owned(), percent_encoded(word.to_owned()), in_json, with_escaped_slashes]
        {
            let may_occur = form.as_bytes().windows(MIN_SECRET_BYTES).all(|it| pieces.contains(it));
            if word.len() >= MIN_SECRET_BYTES && may_occur && searched.insert(form.clone()) {
                for (at, found) in output.match_indices(&form) {
                    is_hidden[at..at + found.len()].fill(true);
                }
            }
        }
    }
    is_hidden
}

/// Many loggers colour their lines even in a pipe.
fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let code_end = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        done + code_end.strip_prefix('m').unwrap_or(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_each_of_its_forms_and_where_the_output_is_cut() {
        let secrets = &["Bearer a+b/c-key", "sid=cookie1; theme=x", "42"];
        let output = "\x1b[1;31mERROR\x1b[0m a+b/c-key\n\n/a%2Bb%2Fc-key 42\ncookie1 a+b\\/c-key\n";
        assert_eq!(last_lines(output, secrets), ["ERROR ***", "/*** 42", "*** ***"]);
        assert_eq!(last_lines(r#"{"pin":"a\"b\\c"}"#, &[r#"a"b\c"#]), [r#"{"pin":"***"}"#]);
        let cut = format!("a+b/c-key{}", ".".repeat(SHOWN_BYTES - 3));
        assert!(last_lines(&cut, secrets)[0].starts_with("***."));
        assert_eq!(last_lines(&"line\n".repeat(9999), secrets).len(), SHOWN_LINES);
    }
}
