//! The chain as a function of seed, token and index.

use std::sync::Arc;

use ic_principal::Principal;
use rand_pcg::Pcg64;
use rand_pcg::rand_core::Rng;

use super::{Account, AccountId, Block, Hash, Kind, Transaction, icrc3};

const SECOND_NS: u64 = 1_000_000_000;
/// 2024-01-01T00:00:00Z.
const GENESIS_NS: u64 = 1_704_067_200 * SECOND_NS;
/// At a block a second this ends in 2039; Rosetta clients refuse timestamps from 2040 on.
pub const MAX_BLOCKS: u64 = 500_000_000;
const FEE: u128 = 10;
const MAX_AMOUNT: u64 = 1_000_000_000;
const FUNDING: u128 = 10_u128.pow(24);
const _: () = assert!(FUNDING > MAX_BLOCKS as u128 * (MAX_AMOUNT as u128 + FEE), "no overdraft");

/// The end of a chain: all that is needed to continue it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tip {
    pub block_count: u64,
    pub hash: Option<Hash>,
}

#[derive(Clone, Debug)]
pub struct Ledger {
    seed: u64,
    canister_id: Principal,
    accounts: Arc<[Account]>,
    /// Seed and token, mixed.
    key: u64,
}

impl Ledger {
    pub fn new(seed: u64, canister_id: Principal, accounts: Arc<[Account]>) -> Self {
        let key = canister_id
            .as_slice()
            .iter()
            .fold(seed, |key, &byte| Pcg64::new(key.into(), byte.into()).next_u64());
        Self { seed, canister_id, accounts, key }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn canister_id(&self) -> Principal {
        self.canister_id
    }

    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    /// The account that block `index` brings into being, if any.
    pub fn funded_by(&self, index: u64) -> Option<&Account> {
        self.accounts.get(usize::try_from(index).ok()?)
    }

    /// The block after `tip`.
    pub fn next_block(&self, tip: Tip) -> Block<AccountId> {
        let index = tip.block_count;
        let mut dice = Dice(Pcg64::new(self.key.into(), index.into()));
        let timestamp_ns = GENESIS_NS + index * SECOND_NS + dice.below(SECOND_NS);
        let transaction = if self.funded_by(index).is_some() {
            let amount = FUNDING + u128::from(dice.below(MAX_AMOUNT));
            Transaction { to: Some(index as AccountId), ..Transaction::new(Kind::Mint, amount) }
        } else {
            self.transaction(&mut dice, timestamp_ns)
        };
        let charged = match transaction.kind {
            Kind::Transfer | Kind::Approve => true,
            Kind::Mint | Kind::Burn => dice.percent(20),
        };
        let effective_fee = (charged && transaction.fee.is_none()).then_some(FEE);
        let transaction_hash = icrc3::transaction_value(&transaction, &self.accounts).hash();
        Block {
            index,
            transaction_hash,
            hash: icrc3::block_hash(tip.hash, timestamp_ns, effective_fee, transaction_hash, None),
            parent_hash: tip.hash,
            timestamp_ns,
            effective_fee,
            transaction,
        }
    }

    fn transaction(&self, dice: &mut Dice, timestamp_ns: u64) -> Transaction<AccountId> {
        let [from, to, spender] = [(); 3].map(|()| Some(dice.account(self.accounts.len())));
        let amount = u128::from(FEE as u64 + dice.below(MAX_AMOUNT - FEE as u64));
        let fee = dice.percent(50).then_some(FEE);
        let base = |kind| Transaction::new(kind, amount);
        let mut transaction = match dice.below(100) {
            0..68 => Transaction { from, to, fee, ..base(Kind::Transfer) },
            68..70 => Transaction { from, to: from, fee, ..base(Kind::Transfer) },
            70..80 => Transaction { from, to, spender, fee, ..base(Kind::Transfer) },
            80..90 => Transaction {
                from,
                spender,
                fee,
                expected_allowance: dice.percent(30).then_some(0),
                expires_at_ns: dice.percent(50).then_some(timestamp_ns + 86_400 * SECOND_NS),
                ..base(Kind::Approve)
            },
            90..95 => Transaction { to, ..base(Kind::Mint) },
            95..99 => Transaction { from, ..base(Kind::Burn) },
            _ => Transaction { from, spender, ..base(Kind::Burn) },
        };
        transaction.memo = dice.percent(30).then(|| dice.0.next_u64().to_be_bytes().to_vec());
        transaction.created_at_ns = dice.percent(50).then(|| timestamp_ns - dice.below(SECOND_NS));
        transaction
    }
}

impl<A> From<&Block<A>> for Tip {
    fn from(block: &Block<A>) -> Self {
        Self { block_count: block.index + 1, hash: Some(block.hash) }
    }
}

/// Draws straight from PCG, whose output is fixed; `rand`'s distributions may change by version.
struct Dice(Pcg64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0.next_u64() % bound
    }

    fn percent(&mut self, chance: u64) -> bool {
        self.below(100) < chance
    }

    /// A uniform draw, cubed: the first eighth of the accounts has half of the traffic.
    fn account(&mut self, count: usize) -> AccountId {
        let draw = u128::from(self.0.next_u32());
        ((draw.pow(3) * count as u128) >> 96) as AccountId
    }
}
