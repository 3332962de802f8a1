//! A made-up language, so that a full-text index costs what it does with real text.
//!
//! As in real languages, the frequency of a word falls with its rank by Zipf's law, and frequent
//! words are short. A word's spelling follows from its rank alone, whatever the seed.

use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

const VOCABULARY: f64 = 50_000.0;
/// People do not search for the words below this rank, which are in nearly every text.
const FIRST_SEARCHED_RANK: f64 = 50.0;
pub(crate) const MAX_WORD_CHARS: usize = 9;

/// Returns words of exactly `length` characters in all. The last word may be cut short.
pub(crate) fn prose(length: usize, random: &mut impl Rng) -> String {
    let mut text = String::with_capacity(length + MAX_WORD_CHARS);
    while text.len() < length {
        push_word(&mut text, 1.0, random);
        if text.len() + 1 < length {
            text.push(' ');
        }
    }
    text.truncate(length);
    text
}

/// Returns `count` words that somebody might search for.
pub(crate) fn search_terms(count: usize, random: &mut impl Rng) -> String {
    let mut text = String::new();
    for _ in 0..count {
        push_word(&mut text, FIRST_SEARCHED_RANK, random);
        text.push(' ');
    }
    text.pop();
    text
}

fn push_word(text: &mut String, first_rank: f64, random: &mut impl Rng) {
    // A rank whose logarithm is uniform has a probability in inverse proportion to it.
    let fraction = f64::from(random.next_u32()) / 2_f64.powi(32);
    let rank = (first_rank * (VOCABULARY / first_rank).powf(fraction)) as u64;
    let mut spelling = Pcg32::seed_from_u64(rank);
    for _ in 0..2 + rank.ilog2() / 2 {
        text.push(char::from(b'a' + (spelling.next_u32() % 26) as u8));
    }
}
