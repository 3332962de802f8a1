//! What the server's options say about a ledger, and about the file that stores it.

mod account;
mod rules;
mod token;

pub use account::{Account, AccountId, Subaccount, population};
pub use rules::Rules;
pub use token::Token;

/// At a block a second, a chain of this length ends in 2039; Rosetta clients refuse timestamps from
/// 2040 on.
pub const MAX_BLOCKS: u64 = 500_000_000;
pub const DEFAULT_FEE: u64 = 10;
pub const MAX_FEE: u64 = 10_u64.pow(15);

/// The format of a store that was never given `--fund`, `--fee`, `--fee-collector` or
/// `--chain-time`. It covers the schema and what a seed generates.
pub const FORMAT_VERSION: i32 = 1;

/// The size of a database with this chain, a little above what is measured.
pub fn estimated_bytes(blocks: u64, accounts: u32) -> u64 {
    40_960 + 300 * blocks + 230 * blocks.min(accounts.into())
}
