//! A log's lines, one at a time, in memory that does not depend on its length.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use http::Method;

use super::line::{self, Line, Omission};
use crate::text;

const MAX_LINE_BYTES: u64 = 1 << 20;
/// Apache writes a line when its request ends, with the time when it began.
const MAX_DISORDER_US: i64 = 60_000_000;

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

/// Empty lines are passed over. Times never go back.
pub struct Lines {
    text: BufReader<Box<dyn Read + Send>>,
    buffer: Vec<u8>,
    sends_writes: bool,
    latest_us: Option<i64>,
    /// Of the line that was read last, from 1.
    pub number: u64,
    /// How many lines were over a second earlier than one above them.
    pub early_count: u64,
}

impl Lines {
    pub fn new(snapshot: Snapshot, sends_writes: bool) -> Self {
        Self {
            text: BufReader::new(Box::new(text::streamed(snapshot))),
            buffer: Vec::new(),
            sends_writes,
            latest_us: None,
            number: 0,
            early_count: 0,
        }
    }

    /// `None` at the end.
    pub fn read(&mut self) -> io::Result<Option<Result<Line, Omission>>> {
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
                return Ok(Some(line::parse(text).and_then(|line| self.admit(line))));
            }
        }
    }

    /// The next line that is sent.
    pub fn read_sendable(&mut self) -> io::Result<Option<Line>> {
        while let Some(line) = self.read()? {
            if let Ok(line) = line {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    fn admit(&mut self, line: Line) -> Result<Line, Omission> {
        if !self.sends_writes && ![Method::GET, Method::HEAD].contains(&line.request.method) {
            return Err(Omission::NoBody);
        }
        let time_us = line.time_us.max(self.latest_us.unwrap_or(line.time_us));
        self.latest_us = Some(time_us);
        self.early_count += u64::from(time_us - line.time_us > 1_000_000);
        match time_us - line.time_us {
            ..=MAX_DISORDER_US => Ok(Line { time_us, ..line }),
            _ => Err(Omission::OutOfOrder),
        }
    }
}
