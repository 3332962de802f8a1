//! Generates a token's chain. A block's transaction depends only on the seed, the token and the
//! block's index, so equal flags give equal chains.

use std::sync::Arc;

use ic_principal::Principal;
use rand_pcg::Pcg64;
use rand_pcg::rand_core::Rng;
use rosetta_protocol::ledger::{MAX_BLOCKS, MAX_FEE};

use super::{Account, AccountId, Block, Hash, Kind, Rules, Submitted, Transaction, icrc3};

pub const SECOND_NS: u64 = 1_000_000_000;
/// 2024-01-01T00:00:00Z.
const GENESIS_NS: u64 = 1_704_067_200 * SECOND_NS;
const MIN_AMOUNT: u64 = 10;
const MAX_AMOUNT: u64 = 1_000_000_000;
const FUNDING: u128 = 10_u128.pow(24);
const _: () =
    assert!(FUNDING > MAX_BLOCKS as u128 * (MAX_AMOUNT + MAX_FEE) as u128, "no overdraft");

/// The end of a chain: all that is needed to continue it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tip {
    pub block_count: u64,
    pub hash: Option<Hash>,
}

/// The generator of one token's chain.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub seed: u64,
    pub canister_id: Principal,
    pub accounts: Arc<[Account]>,
    /// The key mixes the seed and the token.
    key: u64,
    pub rules: Rules,
    pub collector_id: Option<AccountId>,
}

impl Ledger {
    pub fn new(seed: u64, canister_id: Principal, accounts: Arc<[Account]>) -> Self {
        let key = canister_id
            .as_slice()
            .iter()
            .fold(seed, |key, &byte| Pcg64::new(key.into(), byte.into()).next_u64());
        Self { seed, canister_id, accounts, key, rules: Rules::default(), collector_id: None }
    }

    /// A fee collector from outside the population takes the first id after it.
    pub(crate) fn with_rules(self, rules: Rules) -> Self {
        let collector_id = rules.fee_collector.map(|collector| {
            let known = self.accounts.iter().position(|account| *account == collector);
            known.unwrap_or(self.accounts.len()) as AccountId
        });
        Self { rules, collector_id, ..self }
    }

    /// The account that block `index` brings into being, if any.
    pub fn funded_by(&self, index: u64) -> Option<&Account> {
        self.accounts.get(usize::try_from(index).ok()?)
    }

    /// The block after `tip`.
    pub fn next_block(&self, tip: Tip) -> Block<AccountId> {
        self.generated_block(tip, None)
    }

    /// Generates the block after `tip`. Without `time_ns`, the block gets the fixed time of its
    /// index.
    pub(crate) fn generated_block(&self, tip: Tip, time_ns: Option<u64>) -> Block<AccountId> {
        let index = tip.block_count;
        let (mut random, timestamp_ns) = self.random_and_time(index, time_ns);
        let transaction = if self.funded_by(index).is_some() {
            let amount = FUNDING + u128::from(random.below(MAX_AMOUNT));
            Transaction { to: Some(index as AccountId), ..Transaction::new(Kind::Mint, amount) }
        } else {
            self.transaction(&mut random, timestamp_ns)
        };
        let charged = match transaction.kind {
            Kind::Transfer | Kind::Approve => true,
            Kind::Mint | Kind::Burn => random.percent(20),
        };
        let effective_fee = (charged && transaction.fee.is_none()).then_some(self.rules.fee);
        let transaction_hash =
            icrc3::transaction_hash_with(&transaction, |id| self.accounts[id as usize]);
        Block {
            index,
            transaction_hash,
            hash: self.block_hash(tip, timestamp_ns, effective_fee, transaction_hash),
            parent_hash: tip.hash,
            timestamp_ns,
            effective_fee,
            transaction,
        }
    }

    /// Makes the block of a submitted transaction, which replaces the generated block of that
    /// index.
    pub(crate) fn submitted_block(
        &self,
        tip: Tip,
        time_ns: Option<u64>,
        submitted: &Submitted,
    ) -> Block<AccountId> {
        let Submitted { effective_fee, transaction_hash, .. } = *submitted;
        let (_, timestamp_ns) = self.random_and_time(tip.block_count, time_ns);
        Block {
            index: tip.block_count,
            transaction_hash,
            hash: self.block_hash(tip, timestamp_ns, effective_fee, transaction_hash),
            parent_hash: tip.hash,
            timestamp_ns,
            effective_fee,
            transaction: submitted.transaction.clone(),
        }
    }

    /// Hashes the block after `tip`. Genesis names the fee collector, and every later block points
    /// back to genesis.
    pub(crate) fn block_hash(
        &self,
        tip: Tip,
        timestamp_ns: u64,
        effective_fee: Option<u128>,
        transaction_hash: Hash,
    ) -> Hash {
        let collector = self.rules.fee_collector.map(|collector| match tip.block_count {
            0 => ("fee_col", icrc3::account_hash(collector)),
            _ => ("fee_col_block", icrc3::nat(0_u64)),
        });
        icrc3::block_hash(tip.hash, timestamp_ns, effective_fee, transaction_hash, collector)
    }

    fn random_and_time(&self, index: u64, time_ns: Option<u64>) -> (Random, u64) {
        let mut random = Random(Pcg64::new(self.key.into(), index.into()));
        let fixed_ns = GENESIS_NS + index * SECOND_NS + random.below(SECOND_NS);
        (random, time_ns.unwrap_or(fixed_ns))
    }

    fn transaction(&self, random: &mut Random, timestamp_ns: u64) -> Transaction<AccountId> {
        let [from, to, spender] = [(); 3].map(|()| Some(random.account(self.accounts.len())));
        let amount = u128::from(MIN_AMOUNT + random.below(MAX_AMOUNT - MIN_AMOUNT));
        let fee = random.percent(50).then_some(self.rules.fee);
        let base = |kind| Transaction::new(kind, amount);
        let mut transaction = match random.below(100) {
            0..68 => Transaction { from, to, fee, ..base(Kind::Transfer) },
            68..70 => Transaction { from, to: from, fee, ..base(Kind::Transfer) },
            70..80 => Transaction { from, to, spender, fee, ..base(Kind::Transfer) },
            80..90 => Transaction {
                from,
                spender,
                fee,
                expected_allowance: random.percent(30).then_some(0),
                expires_at_ns: random.percent(50).then_some(timestamp_ns + 86_400 * SECOND_NS),
                ..base(Kind::Approve)
            },
            90..95 => Transaction { to, ..base(Kind::Mint) },
            95..99 => Transaction { from, ..base(Kind::Burn) },
            _ => Transaction { from, spender, ..base(Kind::Burn) },
        };
        transaction.memo = random.percent(30).then(|| random.0.next_u64().to_be_bytes().to_vec());
        transaction.created_at_ns =
            random.percent(50).then(|| timestamp_ns - random.below(SECOND_NS));
        transaction
    }
}

impl<A> From<&Block<A>> for Tip {
    fn from(block: &Block<A>) -> Self {
        Self { block_count: block.index + 1, hash: Some(block.hash) }
    }
}

/// Draws straight from PCG, whose output is fixed; `rand`'s distributions may change by version.
struct Random(Pcg64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0.next_u64() % bound
    }

    fn percent(&mut self, chance: u64) -> bool {
        self.below(100) < chance
    }

    /// Draws an account. The draw is cubed, so the first eighth of the accounts has half of the
    /// traffic.
    fn account(&mut self, count: usize) -> AccountId {
        let draw = u128::from(self.0.next_u32());
        ((draw.pow(3) * count as u128) >> 96) as AccountId
    }
}
