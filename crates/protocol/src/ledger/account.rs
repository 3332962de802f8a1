//! The accounts that every token's ledger shares.

use std::sync::Arc;

use ic_principal::Principal;
/// An account without a subaccount equals the one with a subaccount of zeros, but the two give a
/// transaction different hashes.
pub use icrc_ledger_types::icrc1::account::{Account, Subaccount};

/// An account's position in the [`population`]. Other accounts follow in order of appearance.
pub type AccountId = u32;

/// Generates the accounts of a seed. Every fourth account is a subaccount of the owner before it.
pub fn population(seed: u64, count: u32) -> Arc<[Account]> {
    let account = |id: AccountId| {
        let shares_owner = id % 4 == 3;
        let key = format!("rosetta-mock {seed} {}", id - u32::from(shares_owner));
        let mut subaccount = [0; 32];
        subaccount[28..].copy_from_slice(&id.to_be_bytes());
        Account {
            owner: Principal::self_authenticating(key),
            subaccount: shares_owner.then_some(subaccount),
        }
    };
    (0..count).map(account).collect()
}
