//! The start of a file: a part that never changes, and a status that is rewritten in place.

use super::field::array_at;

pub(crate) const MAGIC: &[u8; 8] = b"SQLITREC";
pub(crate) const VERSION: u32 = 1;

/// The size of the header, and of the status after it. Each ends in its checksum.
pub(crate) const BLOCK_BYTES: usize = 32;
pub(crate) type Block = [u8; BLOCK_BYTES];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub started_unix_ns: u64,
    pub process_id: u32,
    pub has_values: bool,
    pub has_earlier_connections: bool,
}

impl Header {
    pub fn encode(self) -> Block {
        let mut block = [0; BLOCK_BYTES];
        block[..8].copy_from_slice(MAGIC);
        block[8..12].copy_from_slice(&VERSION.to_le_bytes());
        block[12..20].copy_from_slice(&self.started_unix_ns.to_le_bytes());
        block[20..24].copy_from_slice(&self.process_id.to_le_bytes());
        block[24] = self.has_values.into();
        block[25] = self.has_earlier_connections.into();
        sealed(block)
    }

    pub fn version(block: &Block) -> u32 {
        u32::from_le_bytes(array_at(block, 8))
    }

    pub fn decode(block: &Block) -> Option<Self> {
        (sealed(*block) == *block).then(|| Self {
            started_unix_ns: u64::from_le_bytes(array_at(block, 12)),
            process_id: u32::from_le_bytes(array_at(block, 20)),
            has_values: block[24] != 0,
            has_earlier_connections: block[25] != 0,
        })
    }
}

/// Rewriting this needs no room, so it can report a full disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Status {
    pub dropped_when_slow: u64,
    pub dropped_when_full: u64,
    /// The size of the file once it is finished, and 0 until then.
    pub final_bytes: u64,
    pub has_reached_size_limit: bool,
}

impl Status {
    pub fn encode(self) -> Block {
        let mut block = [0; BLOCK_BYTES];
        block[..8].copy_from_slice(&self.dropped_when_slow.to_le_bytes());
        block[8..16].copy_from_slice(&self.dropped_when_full.to_le_bytes());
        block[16..24].copy_from_slice(&self.final_bytes.to_le_bytes());
        block[24] = self.has_reached_size_limit.into();
        sealed(block)
    }

    pub fn decode(block: &Block) -> Option<Self> {
        (sealed(*block) == *block).then(|| Self {
            dropped_when_slow: u64::from_le_bytes(array_at(block, 0)),
            dropped_when_full: u64::from_le_bytes(array_at(block, 8)),
            final_bytes: u64::from_le_bytes(array_at(block, 16)),
            has_reached_size_limit: block[24] != 0,
        })
    }
}

fn sealed(mut block: Block) -> Block {
    let (content, checksum) = block.split_at_mut(BLOCK_BYTES - 4);
    checksum.copy_from_slice(&crc32fast::hash(content).to_le_bytes());
    block
}
