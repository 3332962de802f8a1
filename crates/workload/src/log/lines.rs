//! Reads a log's lines one at a time, in memory that does not depend on its length.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use http::Method;

use super::SECOND_US;
use super::format::Format;
use super::line::{Body, Line, Omission};
use super::order::Key;
use crate::text;

const MAX_LINE_BYTES: u64 = 1 << 20;
/// One long download or one wrong clock must not put a long silence before the replay.
const MAX_DISORDER_US: i64 = 300 * SECOND_US;

/// The bytes that a file had when it was opened. A service may go on writing to its log, and the
/// replay itself may be what it logs.
#[derive(Clone)]
pub struct Snapshot {
    pub file: Arc<File>,
    pub offset: u64,
    pub length: u64,
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.length - self.offset).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        if count == 0 && wanted > 0 {
            return Err(io::Error::other("it has been cut short since it was opened"));
        }
        self.offset += count as u64;
        Ok(count)
    }
}

/// A reader that returns lines in the order of the file, and skips empty lines.
pub struct Lines {
    text: BufReader<Box<dyn Read + Send>>,
    buffer: Vec<u8>,
    format: Arc<Format>,
    latest_us: i64,
    /// The number of the line that was read last, from 1.
    pub number: u64,
}

impl Lines {
    pub fn new(snapshot: Snapshot, format: Arc<Format>) -> Self {
        Self {
            text: BufReader::new(Box::new(text::decoded_up_to(snapshot, usize::MAX))),
            buffer: Vec::new(),
            format,
            latest_us: i64::MIN,
            number: 0,
        }
    }

    /// Returns the next line as it is sent, or the reason why it is not, or `None` at the end.
    pub fn read(&mut self) -> io::Result<Option<Result<Line, Omission>>> {
        loop {
            return Ok(match self.read_unfiltered()? {
                Some(Err(Omission::Response { .. })) if self.joins_statuses() => continue,
                Some(Err(Omission::Response { .. })) => Some(Err(Omission::NoMethod)),
                line => line.map(|line| self.filter(line?)),
            });
        }
    }

    /// Returns the next line, whatever the rest of the log says about it.
    pub fn read_unfiltered(&mut self) -> io::Result<Option<Result<Line, Omission>>> {
        loop {
            self.buffer.clear();
            let mut limited = (&mut self.text).take(MAX_LINE_BYTES + 1);
            if limited.read_until(b'\n', &mut self.buffer)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if limited.limit() == 0 && !self.buffer.ends_with(b"\n") {
                self.text.skip_until(b'\n')?;
                return Ok(Some(Err(Omission::TooLong)));
            }
            // Files that were joined have their byte order marks in the middle.
            let text = String::from_utf8_lossy(&self.buffer);
            let text = text.trim().trim_start_matches('\u{feff}');
            if !text.is_empty() {
                return Ok(Some(Line::parse(text)));
            }
        }
    }

    /// Returns the length of the line that was read last.
    pub fn length_bytes(&self) -> usize {
        self.buffer.len()
    }

    /// Returns the sort key of the line that was read last. In a log of whole seconds, a request is
    /// taken to have ended in the middle of its second, and gets the second in which it began.
    pub fn sort_key(&self, line: &Line) -> Key {
        let resolution_us = if self.format.has_whole_seconds { SECOND_US } else { 1 };
        let duration_us = (line.duration_us + resolution_us / 2) / resolution_us * resolution_us;
        (line.time_us - duration_us, self.number)
    }

    fn joins_statuses(&self) -> bool {
        !self.format.later_statuses.is_empty()
    }

    fn filter(&mut self, mut line: Line) -> Result<Line, Omission> {
        // Fastify repeats the request in the line about its error.
        if self.joins_statuses() && line.request_id.is_some() && line.status.is_some() {
            return Err(Omission::Remark);
        }
        let later_status = self.format.later_statuses.get(self.number as usize).copied().flatten();
        line.status = line.status.or(later_status.map(u16::from));
        if self.format.has_messages_as_bodies {
            line.request.body.clear();
        }
        if line.has_message && line.status.is_none() && self.format.has_statuses {
            return Err(Omission::Remark);
        }
        let is_whole = self.format.has_bodies && line.body != Body::Unknown;
        if !is_whole && ![Method::GET, Method::HEAD].contains(&line.request.method) {
            return Err(Omission::NoBody);
        }
        if line.duration_us > MAX_DISORDER_US {
            return Err(Omission::TooSlow);
        }
        self.latest_us = self.latest_us.max(line.time_us);
        if self.latest_us - line.time_us > MAX_DISORDER_US {
            return Err(Omission::OutOfOrder);
        }
        line.name = line.name.filter(|_| !self.format.has_one_name);
        Ok(line)
    }
}
