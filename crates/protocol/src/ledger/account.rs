//! The accounts that every token's ledger shares.

use std::sync::Arc;

use ic_principal::Principal;
use icrc_ledger_types::icrc1;

/// An account's position in [`Account::population`]. Other accounts follow in order of appearance.
pub type AccountId = u32;
pub type Subaccount = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Account {
    pub owner: Principal,
    /// An absent subaccount and one of zeros name the same account, but hash differently.
    pub subaccount: Option<Subaccount>,
}

impl Account {
    pub fn is_same_as(&self, other: &Self) -> bool {
        let bytes = |account: &Self| account.subaccount.unwrap_or_default();
        self.owner == other.owner && bytes(self) == bytes(other)
    }

    /// Every fourth account is a subaccount of the owner before it.
    pub fn population(seed: u64, count: u32) -> Arc<[Self]> {
        let account = |id: AccountId| {
            let shares_owner = id % 4 == 3;
            let key = format!("rosetta-mock {seed} {}", id - u32::from(shares_owner));
            let mut subaccount = [0; 32];
            subaccount[28..].copy_from_slice(&id.to_be_bytes());
            Self {
                owner: Principal::self_authenticating(key),
                subaccount: shares_owner.then_some(subaccount),
            }
        };
        (0..count).map(account).collect()
    }
}

impl From<icrc1::account::Account> for Account {
    fn from(icrc1::account::Account { owner, subaccount }: icrc1::account::Account) -> Self {
        Self { owner, subaccount }
    }
}

impl From<Account> for icrc1::account::Account {
    fn from(Account { owner, subaccount }: Account) -> Self {
        Self { owner, subaccount }
    }
}
