//! Puts a log's requests in the order in which they began. A server writes a line when its request
//! ends, so a slow request comes after others that began later.
//!
//! A short buffer sorts most lines, and needs little reading before the first is sent. The few that
//! come too late for it are kept in memory from the first reading of the log.

use std::collections::BTreeMap;
use std::io;

use super::SECOND_US;
use super::line::Line;
use super::lines::Lines;

const BUFFERED_LINES: usize = 256;

/// When a request began, and the number of its line.
pub type Key = (i64, u64);
pub type LateLines = BTreeMap<Key, Line>;

/// A buffer holds each line until `BUFFERED_LINES` others wait behind it.
#[derive(Default)]
pub struct Buffer {
    waiting: BTreeMap<Key, Line>,
    last_released: Option<Key>,
}

impl Buffer {
    pub fn is_too_late(&self, key: Key) -> bool {
        Some(key) < self.last_released
    }

    /// Returns the earliest line once the buffer is full.
    pub fn push(&mut self, key: Key, line: Line) -> Option<(Key, Line)> {
        self.waiting.insert(key, line);
        if self.waiting.len() <= BUFFERED_LINES {
            return None;
        }
        self.waiting.pop_first().inspect(|&(key, _)| self.last_released = Some(key))
    }
}

/// Returns each line that is sent, with the time at which its request began.
pub fn sorted(mut lines: Lines, late: &LateLines) -> impl Iterator<Item = io::Result<(i64, Line)>> {
    let mut buffer = Buffer::default();
    let mut next_buffered = move || {
        while let Some(line) = lines.read()? {
            let Ok(line) = line else { continue };
            let key = lines.sort_key(&line);
            if !buffer.is_too_late(key)
                && let Some(earliest) = buffer.push(key, line)
            {
                return Ok(Some(earliest));
            }
        }
        io::Result::Ok(buffer.waiting.pop_first())
    };
    let mut buffered = std::iter::from_fn(move || next_buffered().transpose()).peekable();
    let mut late = late.iter().peekable();
    std::iter::from_fn(move || {
        let is_next = |(key, _): &(&Key, _)| match buffered.peek() {
            Some(Ok((other, _))) => *key < other,
            Some(Err(_)) => false,
            None => true,
        };
        let next = late.next_if(is_next).map(|(key, line)| Ok((*key, line.clone())));
        Some(next.or_else(|| buffered.next())?.map(|((start_us, _), line)| (start_us, line)))
    })
}

/// Takes sorted times in whole seconds, and returns offsets that spread the requests of each second
/// evenly. The requests are counted and not kept.
pub fn spread_us(
    times_us: impl Iterator<Item = io::Result<i64>>,
) -> impl Iterator<Item = io::Result<i64>> {
    let mut times_us = times_us.peekable();
    let mut count = 0;
    let mut done = 0;
    std::iter::from_fn(move || {
        if done == count {
            let second = match times_us.next()? {
                Ok(second) => second,
                Err(error) => return Some(Err(error)),
            };
            count = 1;
            done = 0;
            while times_us.next_if(|next| next.as_ref().is_ok_and(|&next| next == second)).is_some()
            {
                count += 1;
            }
        }
        done += 1;
        Some(Ok((done - 1) * SECOND_US / count))
    })
}
