//! The simulated chain. Pure: no I/O, no Tokio.
//!
//! What a seed generates is part of the storage format: a store resumes from its tip alone.

mod account;
mod balances;
mod block;
mod generate;
mod icrc3;
mod token;

pub use account::{Account, AccountId, Subaccount};
pub use balances::{Balances, Overdraft};
pub use block::{Block, Hash, Kind, Transaction};
pub use generate::{Ledger, MAX_BLOCKS, Tip};
pub use token::Token;
