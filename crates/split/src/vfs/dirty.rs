//! The pages of a file that have been written since its last sync.

use std::collections::BTreeMap;
use std::ops::Range;

const PAGE_BYTES: u64 = 4096;
/// A disk writes about this many adjacent pages in the time of one operation.
const PAGES_PER_OPERATION: u32 = 8;
const WORD_PAGES: u64 = u64::BITS as u64;

/// One bit for each page, in words by their place in the file.
#[derive(Default)]
pub(super) struct Dirty(BTreeMap<u64, u64>);

impl Dirty {
    pub fn add(&mut self, bytes: Range<u64>) {
        for page in bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES) {
            *self.0.entry(page / WORD_PAGES).or_default() |= 1 << (page % WORD_PAGES);
        }
    }

    /// The bytes of each operation that would write them, in order.
    pub fn into_operations(self) -> impl Iterator<Item = Range<u64>> {
        self.0.into_iter().flat_map(|(word, mut bits)| {
            std::iter::from_fn(move || {
                let first = (bits != 0).then(|| bits.trailing_zeros())?;
                let pages = (bits >> first).trailing_ones().min(PAGES_PER_OPERATION);
                bits &= !(((1 << pages) - 1) << first);
                let start = (word * WORD_PAGES + u64::from(first)) * PAGE_BYTES;
                Some(start..start + u64::from(pages) * PAGE_BYTES)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_is_in_one_operation_with_its_neighbours() {
        let mut dirty = Dirty::default();
        for pages in [900..901, 3..4, 3..5, 54..66] {
            dirty.add(pages.start * PAGE_BYTES + 24..pages.end * PAGE_BYTES);
        }
        let pages = |bytes: Range<u64>| bytes.start / PAGE_BYTES..bytes.end / PAGE_BYTES;
        let operations: Vec<_> = dirty.into_operations().map(pages).collect();
        assert_eq!(operations, [3..5, 54..62, 62..64, 64..66, 900..901]);
    }
}
