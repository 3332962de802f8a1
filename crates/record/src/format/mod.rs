//! The stored format: a header and a status of 32 bytes each, and then frames of records.
//!
//! A frame has its length, the complement of that, a checksum, and then its records. Numbers in the
//! header and the frames are little-endian, and checksums are CRC-32.

pub(crate) mod field;
pub(crate) mod header;
pub(crate) mod record;

pub(crate) const EXTENSION: &str = "sqlrec";

pub(crate) const FRAME_HEAD_BYTES: usize = 12;
pub(crate) const MAX_FRAME_BYTES: usize = 16 << 20;

/// The bounds of the table of statements, routes and paths. Text 0 is the empty one.
pub(crate) const MAX_TEXTS: usize = 65_536;
pub(crate) const MAX_TEXT_TABLE_BYTES: usize = 8 << 20;

/// The length comes twice, so that a damaged one is not taken for a frame that a kill cut short.
pub(crate) fn frame_head(payload: &[u8]) -> [u8; FRAME_HEAD_BYTES] {
    let length = payload.len() as u32;
    let mut head = [0; FRAME_HEAD_BYTES];
    head[..4].copy_from_slice(&length.to_le_bytes());
    head[4..8].copy_from_slice(&(!length).to_le_bytes());
    head[8..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    head
}

/// The length of the payload, unless the head is damaged.
pub(crate) fn frame_length(head: &[u8; FRAME_HEAD_BYTES]) -> Option<usize> {
    let length = u32::from_le_bytes(field::array_at(head, 0));
    let inverse = u32::from_le_bytes(field::array_at(head, 4));
    (length == !inverse && length as usize <= MAX_FRAME_BYTES).then_some(length as usize)
}

pub(crate) fn snapshot_path(recording: &std::path::Path, number: u64) -> std::path::PathBuf {
    recording.with_extension(format!("{number}.db"))
}
