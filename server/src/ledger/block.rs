//! Blocks and their transactions, generic over how an account is named.

pub type Hash = [u8; 32];

/// The numbers are stored. A transfer with a spender is ICRC-2's `transfer_from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Kind {
    Mint = 0,
    Burn = 1,
    Transfer = 2,
    Approve = 3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction<A> {
    pub kind: Kind,
    pub from: Option<A>,
    pub to: Option<A>,
    pub spender: Option<A>,
    /// The amount of an approval is its allowance.
    pub amount: u128,
    /// The fee, if the user named it.
    pub fee: Option<u128>,
    pub memo: Option<Vec<u8>>,
    pub created_at_ns: Option<u64>,
    pub expected_allowance: Option<u128>,
    pub expires_at_ns: Option<u64>,
}

impl<A> Transaction<A> {
    pub fn new(kind: Kind, amount: u128) -> Self {
        Self {
            kind,
            from: None,
            to: None,
            spender: None,
            amount,
            fee: None,
            memo: None,
            created_at_ns: None,
            expected_allowance: None,
            expires_at_ns: None,
        }
    }

    /// What leaves the sender and reaches the receiver, without the fee.
    pub(crate) fn moved(&self) -> u128 {
        if self.kind == Kind::Approve { 0 } else { self.amount }
    }

    /// The part of the fee that goes to a fee collector. Fees of approvals are always burned.
    pub(crate) fn collected(&self, effective_fee: Option<u128>) -> Option<u128> {
        effective_fee.or(self.fee).filter(|_| self.kind != Kind::Approve)
    }

    pub(crate) fn map_accounts<B>(self, convert: impl Fn(A) -> B) -> Transaction<B> {
        Transaction {
            kind: self.kind,
            from: self.from.map(&convert),
            to: self.to.map(&convert),
            spender: self.spender.map(&convert),
            amount: self.amount,
            fee: self.fee,
            memo: self.memo,
            created_at_ns: self.created_at_ns,
            expected_allowance: self.expected_allowance,
            expires_at_ns: self.expires_at_ns,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block<A> {
    pub index: u64,
    pub hash: Hash,
    /// The genesis block has no parent.
    pub parent_hash: Option<Hash>,
    pub timestamp_ns: u64,
    /// The fee, if the ledger set it.
    pub effective_fee: Option<u128>,
    pub transaction_hash: Hash,
    pub transaction: Transaction<A>,
}
