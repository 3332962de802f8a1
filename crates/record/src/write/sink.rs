//! The file that is being written. It holds whole frames, and at worst a part of one at its end.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::system;
use crate::format::header::{BLOCK_BYTES, Header, Status};
use crate::format::{EXTENSION, frame_head};

const MAX_FILE_BYTES: u64 = 1 << 30;

pub(crate) struct Sink {
    file: File,
    pub path: PathBuf,
    pub bytes: u64,
    max_bytes: u64,
    written_status: Status,
}

impl Sink {
    pub fn create(folder: &Path, header: Header) -> io::Result<Self> {
        let start = [header.encode(), Status::default().encode()].concat();
        let max_bytes = MAX_FILE_BYTES.min(system::file_size_limit());
        if max_bytes < start.len() as u64 {
            return Err(ErrorKind::FileTooLarge.into());
        }
        // The service may change its directory before a snapshot is taken.
        let folder = std::path::absolute(folder)?;
        system::create_private_folder(&folder)?;
        let path = folder
            .join(format!("{:019}-{}.{EXTENSION}", header.started_unix_ns, header.process_id));
        let mut file = system::create_private(&path)?;
        // The empty file tells the reader that the recorder was started.
        file.write_all(&start).inspect_err(|_| _ = file.set_len(0))?;
        let bytes = start.len() as u64;
        Ok(Self { file, path, bytes, max_bytes, written_status: Status::default() })
    }

    /// After `FileTooLarge`, no further frame can be written. Any other failure may pass.
    pub fn append(&mut self, payload: &[u8]) -> io::Result<()> {
        let head = frame_head(payload);
        let bytes = (head.len() + payload.len()) as u64;
        if self.bytes + bytes > self.max_bytes {
            return Err(io::Error::new(
                ErrorKind::FileTooLarge,
                "the file has reached its size limit",
            ));
        } else if !system::has_room(&self.file, bytes) {
            return Err(io::Error::new(ErrorKind::StorageFull, "the disk is nearly full"));
        }
        self.file.seek(SeekFrom::Start(self.bytes))?;
        if let Err(error) = self.file.write_all(&head).and_then(|()| self.file.write_all(payload)) {
            // A shorter frame on top of this one's remains would look like damage.
            self.file.set_len(self.bytes).inspect_err(|_| self.max_bytes = 0)?;
            return Err(error);
        }
        self.bytes += bytes;
        Ok(())
    }

    /// Writes the status if it has changed. After a failure, the next call tries again.
    pub fn set_status(&mut self, status: Status) {
        if status != self.written_status
            && self.file.seek(SeekFrom::Start(BLOCK_BYTES as u64)).is_ok()
            && self.file.write_all(&status.encode()).is_ok()
        {
            self.written_status = status;
        }
    }
}
