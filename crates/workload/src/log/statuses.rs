//! Which answers are right for a logged request.

use std::collections::HashMap;

use super::line::{self, Line};
use crate::outgoing::Expect;

const MAX_PATHS: usize = 1_000_000;

/// The first few statuses of each method and path, by their hash. A place that is free holds 0.
#[derive(Default)]
pub struct Statuses(HashMap<u64, [u16; 4]>);

impl Statuses {
    pub fn add(&mut self, line: &Line) {
        let status = match line.status {
            Some(206 | 304) => 200,
            Some(status @ 200..500) if !is_passing(status) => status,
            _ => return,
        };
        let key = key(line);
        if self.0.len() < MAX_PATHS || self.0.contains_key(&key) {
            let mut places = self.0.entry(key).or_default().iter_mut();
            if let Some(place) = places.find(|place| [0, status].contains(place)) {
                *place = status;
            }
        }
    }

    /// One log may hold what several ports or users were told. So a success of the same path is
    /// right for each of its lines, and a redirect may give way to whatever else the path got.
    /// A line that was logged with a success never allows an error.
    pub fn expect(&self, line: &Line) -> Expect {
        let Some(logged @ 200..600) = line.status else { return Expect::default() };
        let of_path = self.0.get(&key(line));
        let is_redirect = matches!(logged, 301 | 302 | 307 | 308);
        let is_right = |status: &u16| (200..300).contains(status) || (is_redirect && *status != 0);
        let others = of_path.into_iter().flatten().copied().filter(is_right);
        Expect {
            statuses: others.chain([logged]).collect(),
            any_2xx: is_passing(logged) || of_path.is_none(),
        }
    }
}

fn key(line: &Line) -> u64 {
    line::hash((&line.request.method, line.path_without_query()))
}

/// Some statuses came from a header that the log lacks, from the client, or from a bad moment of
/// the server. An ordinary answer is no worse than those.
fn is_passing(status: u16) -> bool {
    matches!(status, 206 | 304 | 408 | 429 | 444 | 499..)
}
