//! Decides which statuses are right for a logged request.

use std::collections::HashMap;

use super::line::{self, Line};
use crate::http_request::Expect;

const MAX_PATHS: usize = 1_000_000;

/// The map has the first few statuses of each method and path, by hash. A free slot holds 0.
#[derive(Default)]
pub struct Statuses(HashMap<u64, [u16; 4]>);

impl Statuses {
    pub fn add(&mut self, line: &Line) {
        let status = match line.status {
            Some(206 | 304) => 200,
            Some(status @ 200..500) if !is_transient(status) => status,
            _ => return,
        };
        let key = key(line);
        if self.0.len() < MAX_PATHS || self.0.contains_key(&key) {
            let mut slots = self.0.entry(key).or_default().iter_mut();
            if let Some(slot) = slots.find(|slot| [0, status].contains(slot)) {
                *slot = status;
            }
        }
    }

    /// One log may hold what several ports or users were told. So a success of the same path is
    /// right for each of its lines, and a redirect may give way to whatever else the path got.
    /// A line that was logged with a success never allows an error.
    pub fn expect(&self, line: &Line) -> Expect {
        let Some(logged @ 200..600) = line.status else { return Expect::default() };
        let path_statuses = self.0.get(&key(line));
        let is_redirect = matches!(logged, 301 | 302 | 307 | 308);
        let is_right = |status: &u16| (200..300).contains(status) || (is_redirect && *status != 0);
        let others = path_statuses.into_iter().flatten().copied().filter(is_right);
        Expect {
            statuses: others.chain([logged]).collect(),
            any_2xx: is_transient(logged) || path_statuses.is_none(),
        }
    }
}

fn key(line: &Line) -> u64 {
    line::hash((&line.request.method, line.path_without_query()))
}

/// Some statuses came from a header that the log lacks, from the client, or from a bad moment of
/// the server. An ordinary answer is no worse than those.
fn is_transient(status: u16) -> bool {
    matches!(status, 206 | 304 | 408 | 429 | 444 | 499..)
}
