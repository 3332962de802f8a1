//! Reads a file's records, one frame at a time.

use std::fs::File;
use std::io::{BufReader, Read, Take};
use std::path::Path;

use super::error::ReadErrorCause;
use crate::format::field::Field;
use crate::format::header::{BLOCK_BYTES, Header, MAGIC, Status, VERSION};
use crate::format::record::Record;
use crate::format::{FRAME_HEAD_BYTES, frame_head, frame_length};

pub(super) struct Records {
    pub header: Header,
    pub status: Status,
    /// What the file held when it was opened, so that reading a growing one comes to an end.
    input: Take<BufReader<File>>,
    file_bytes: u64,
    frame: Vec<u8>,
    frame_offset: u64,
    position: usize,
}

impl Records {
    pub fn open(path: &Path) -> Result<Self, ReadErrorCause> {
        // Opening a pipe would wait for its writer.
        if !path.metadata()?.is_file() {
            return Err(ReadErrorCause::NotARecording);
        }
        let mut input = BufReader::new(File::open(path)?);
        let mut start = Vec::new();
        input.by_ref().take(2 * BLOCK_BYTES as u64).read_to_end(&mut start)?;
        if !start.starts_with(MAGIC) {
            return Err(ReadErrorCause::NotARecording);
        }
        let damaged = |offset, reason| ReadErrorCause::Damaged { offset, reason };
        let ([header, status], _) = start.as_chunks() else {
            return Err(damaged(0, "the header is cut short"));
        };
        if Header::version(header) != VERSION {
            return Err(ReadErrorCause::Version(Header::version(header)));
        }
        let header = Header::decode(header).ok_or(damaged(0, "the header has a wrong checksum"))?;
        let status = Status::decode(status)
            .ok_or(damaged(BLOCK_BYTES as u64, "the status has a wrong checksum"))?;
        let file_bytes = input.get_ref().metadata()?.len();
        if status.final_bytes != 0 && status.final_bytes != file_bytes {
            let offset = file_bytes.min(status.final_bytes);
            let reason = "the file no longer has the size that it was written with";
            return Err(damaged(offset, reason));
        }
        Ok(Self {
            header,
            status,
            input: input.take(file_bytes.saturating_sub(start.len() as u64)),
            file_bytes,
            frame: Vec::new(),
            frame_offset: 0,
            position: 0,
        })
    }

    pub fn next(&mut self) -> Result<Option<Record>, ReadErrorCause> {
        while self.position == self.frame.len() {
            if !self.read_frame()? {
                return Ok(None);
            }
        }
        let mut rest = &self.frame[self.position..];
        let record = Record::take(&mut rest).ok_or(self.damaged("a record is malformed"))?;
        self.position = self.frame.len() - rest.len();
        Ok(Some(record))
    }

    pub fn damaged(&self, reason: &'static str) -> ReadErrorCause {
        ReadErrorCause::Damaged { offset: self.frame_offset, reason }
    }

    /// Whether there was another whole frame.
    fn read_frame(&mut self) -> Result<bool, ReadErrorCause> {
        self.frame_offset = self.file_bytes - self.input.limit();
        match self.input.limit() {
            0 => return Ok(false),
            bytes if bytes < FRAME_HEAD_BYTES as u64 => return self.end_early(),
            _ => {}
        }
        let mut head = [0; FRAME_HEAD_BYTES];
        self.input.read_exact(&mut head)?;
        let length = frame_length(&head).ok_or(self.damaged("a frame has an impossible length"))?;
        if self.input.limit() < length as u64 {
            return self.end_early();
        }
        self.frame.resize(length, 0);
        self.input.read_exact(&mut self.frame)?;
        self.position = 0;
        match frame_head(&self.frame) == head {
            true => Ok(true),
            false => Err(self.damaged("a frame has a wrong checksum")),
        }
    }

    /// A kill may leave a part of the last frame. A finished file has none.
    fn end_early(&self) -> Result<bool, ReadErrorCause> {
        match self.status.final_bytes {
            0 => Ok(false),
            _ => Err(self.damaged("the last frame is cut short")),
        }
    }
}
