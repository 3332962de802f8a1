//! How long the WAL files are: each by itself, and all together.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::identity::path;

const FRAME_HEADER_BYTES: u64 = 24;
const FILE_HEADER_BYTES: u64 = 32;

pub(crate) struct WalSize {
    frames: AtomicU64,
    frame_bytes: AtomicU64,
    total_frames: Arc<AtomicU64>,
}

impl WalSize {
    pub(super) fn new(total_frames: Arc<AtomicU64>) -> Self {
        Self { frames: 0.into(), frame_bytes: 1.into(), total_frames }
    }

    pub fn frames(&self) -> u64 {
        self.frames.load(Relaxed)
    }

    pub fn bytes(&self) -> u64 {
        match self.frames() {
            0 => 0,
            frames => FILE_HEADER_BYTES + frames * self.frame_bytes.load(Relaxed),
        }
    }

    /// A WAL that is reset keeps its file, so a commit can only make that longer.
    pub fn grow_to(&self, frames: u64) {
        if frames > self.frames() {
            self.set(frames);
        }
    }

    pub fn measure(&self, wal: &Path, page_bytes: u64) {
        let frame_bytes = page_bytes + FRAME_HEADER_BYTES;
        self.frame_bytes.store(frame_bytes, Relaxed);
        self.set(path::size(wal) / frame_bytes);
    }

    pub(super) fn set(&self, frames: u64) {
        let before = self.frames.swap(frames, Relaxed);
        self.total_frames.fetch_add(frames.wrapping_sub(before), Relaxed);
    }
}
