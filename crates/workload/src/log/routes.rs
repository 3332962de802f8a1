//! Groups a log's paths into routes, whose names hold no query and no rare segment.
//!
//! A report is made to be shared, and a segment that few requests or few clients have may be a
//! person's name, a file's name or a token.

use std::collections::BTreeMap;

use super::line::Line;

const ID: &str = "{id}";
/// The last route has this name if the others do not cover the log.
const OTHER: &str = "other";
const MAX_ROUTES: usize = 50;
const MAX_DEPTH: usize = 8;
const MAX_WORD_BYTES: usize = 24;
const MAX_NAME_CHARS: usize = 64;
/// If one position has more different words than this, the words are values, such as user names.
const MAX_WORDS: usize = 20;
/// A word is rare if it is in fewer lines than this, or than one in `MAX_LINES_PER_USE`.
const MIN_LINES: u64 = 5;
const MAX_LINES_PER_USE: u64 = 1000;
/// A word is rare if it comes from fewer clients than half of this, or than half of all.
const COUNTED_CLIENTS: usize = 6;
/// A name with any other ending is that of a user's file, or is one such as `ann.lee`.
const ROUTE_EXTENSIONS: [&str; 9] =
    ["php", "aspx", "jsp", "html", "json", "xml", "js", "css", "ico"];
/// No word has more consonants in a row than `healthcheck`.
const MAX_CONSONANTS: usize = 5;
/// Any other part of a name in camel case has three letters and a vowel.
const SHORT_WORDS: &str = "as at by db id in is me my of on or to up csv html pdf sql xml";
/// The tree of paths starts no new branch beyond this size.
const MAX_NODES: usize = 20_000;

/// A node counts the paths that share a prefix.
#[derive(Default)]
struct Node {
    children: BTreeMap<String, Node>,
    /// The number of lines whose path ends here, by method.
    ends: BTreeMap<String, u64>,
    line_count: u64,
    /// The list holds at most `COUNTED_CLIENTS` different clients.
    clients: Vec<u64>,
}

/// What a word needs in order to be shown.
#[derive(Clone, Copy)]
struct Threshold {
    lines: u64,
    clients: usize,
}

impl Node {
    fn count(&mut self, line_count: u64, clients: impl IntoIterator<Item = u64>) {
        self.line_count += line_count;
        for client in clients {
            if self.clients.len() < COUNTED_CLIENTS && !self.clients.contains(&client) {
                self.clients.push(client);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.count(other.line_count, other.clients);
        for (method, count) in other.ends {
            *self.ends.entry(method).or_default() += count;
        }
        for (word, child) in other.children {
            self.children.entry(word).or_default().merge(child);
        }
    }

    /// Merges the rare words into `{id}`. Among many words, only those with over a tenth of the
    /// lines are parts of a route. At the root such a word may have one client, as `/health` has.
    fn hide_values(&mut self, threshold: Threshold, is_root: bool) {
        let has_many = self.children.len() > MAX_WORDS;
        for (word, child) in std::mem::take(&mut self.children) {
            let is_busy = 10 * child.line_count > self.line_count;
            let is_common = child.line_count >= threshold.lines
                && (child.clients.len() >= threshold.clients || (is_root && is_busy));
            let is_shown =
                word.is_empty() || is_version(&word) || (is_common && (is_busy || !has_many));
            self.children.entry(if is_shown { word } else { ID.into() }).or_default().merge(child);
        }
        self.children.values_mut().for_each(|child| child.hide_values(threshold, false));
    }

    fn list(&self, path: &str, routes: &mut Vec<(String, u64)>) {
        routes.extend(self.ends.iter().map(|(method, &count)| (format!("{method} {path}"), count)));
        for (word, child) in &self.children {
            child.list(&format!("{path}/{word}"), routes);
        }
    }
}

/// What the first reading of a log learns of its paths.
#[derive(Default)]
pub struct RouteCounter {
    root: Node,
    node_count: usize,
    named: BTreeMap<String, u64>,
    has_uncounted: bool,
}

impl RouteCounter {
    pub fn add(&mut self, line: &Line) {
        if let Some(name) = own_name(line) {
            match self.named.len() < MAX_NODES || self.named.contains_key(&name) {
                true => *self.named.entry(name).or_default() += 1,
                false => self.has_uncounted = true,
            }
            return;
        }
        let mut node = &mut self.root;
        for mut word in words(line) {
            node.count(1, [line.client]);
            if !node.children.contains_key(word) {
                word = if self.node_count < MAX_NODES { word } else { ID };
                self.node_count += 1;
            }
            node = node.children.entry(word.to_owned()).or_default();
        }
        node.count(1, [line.client]);
        let method = line.request.method.as_str();
        match node.ends.len() < MAX_WORDS || node.ends.contains_key(method) {
            true => *node.ends.entry(method.to_owned()).or_default() += 1,
            false => self.has_uncounted = true,
        }
    }

    /// Returns the busiest routes.
    pub fn routes(mut self) -> Routes {
        let threshold = Threshold {
            lines: MIN_LINES.max(self.root.line_count / MAX_LINES_PER_USE),
            clients: self.root.clients.len().div_ceil(2),
        };
        self.root.hide_values(threshold, true);
        let mut all = Vec::from_iter(self.named);
        self.root.list("", &mut all);
        all.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let mut names = Vec::new();
        let is_truncated = all.len() > MAX_ROUTES || self.has_uncounted;
        let kept =
            all.into_iter().map(|(name, _)| name).take(MAX_ROUTES - usize::from(is_truncated));
        for name in kept.chain(is_truncated.then(|| OTHER.to_owned())) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Routes { root: self.root, names }
    }
}

pub struct Routes {
    root: Node,
    pub names: Vec<String>,
}

impl Routes {
    /// Returns the position of the line's route in `names`.
    pub fn position(&self, line: &Line) -> usize {
        let name = own_name(line).or_else(|| {
            let mut node = &self.root;
            let mut name = format!("{} ", line.request.method);
            for word in words(line) {
                let known = |word| node.children.get_key_value(word);
                let (word, child) = known(word).or_else(|| known(ID))?;
                name.extend(["/", word]);
                node = child;
            }
            Some(name)
        });
        let position = |name: &str| self.names.iter().position(|known| known == name);
        let found = name.and_then(|name| position(&name));
        found.or_else(|| position(OTHER)).unwrap_or(self.names.len() - 1)
    }
}

fn own_name(line: &Line) -> Option<String> {
    let name = line.name.as_ref()?.split('?').next()?.chars().take(MAX_NAME_CHARS);
    Some(name.map(|c| if c.is_control() { ' ' } else { c }).collect())
}

/// Tells whether two lines differ only in their ids and queries.
pub fn look_alike(one: &Line, other: &Line) -> bool {
    one.request.method == other.request.method && words(one).eq(words(other))
}

/// Splits the line's path into segments. Each becomes `{id}` unless it is a short word or a
/// version.
fn words(line: &Line) -> impl Iterator<Item = &str> {
    line.path_without_query().split('/').skip(1).take(MAX_DEPTH).map(|segment| {
        let stem = match segment.rsplit_once('.') {
            Some(("", hidden)) => hidden,
            Some((stem, extension)) if ROUTE_EXTENSIONS.contains(&extension) => stem,
            _ => segment,
        };
        let is_word = segment.len() <= MAX_WORD_BYTES && stem.split(['-', '_']).all(is_readable);
        if is_version(segment) || is_word { segment } else { ID }
    })
}

/// Tells words such as `users`, `API` and `getUserById` from tokens such as `kQzXvBnMwE`.
fn is_readable(text: &str) -> bool {
    let is_vowel = |letter: &u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    let is_word = |word: &[u8]| {
        (word.len() >= 3 && word.iter().any(is_vowel))
            || SHORT_WORDS.split(' ').any(|short| short.as_bytes().eq_ignore_ascii_case(word))
    };
    let letters = text.as_bytes();
    let has_inner_capital = letters.iter().skip(1).any(u8::is_ascii_uppercase);
    let is_acronym = letters.len() <= 4 && letters.iter().all(u8::is_ascii_uppercase);
    let mut camel_case_words = letters.chunk_by(|_, next| next.is_ascii_lowercase());
    letters.iter().all(u8::is_ascii_alphabetic)
        && letters.split(is_vowel).all(|consonants| consonants.len() <= MAX_CONSONANTS)
        && (!has_inner_capital || is_acronym || camel_case_words.all(is_word))
}

fn is_version(segment: &str) -> bool {
    matches!(segment.as_bytes(), [b'v', b'0'..=b'9'])
}
