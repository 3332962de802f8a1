//! A ledger transaction as Rosetta operations, in ICRC Rosetta's order.

use serde::{Serialize, Serializer};

use super::values::{Account, Amount};
use crate::ledger::{Kind, Token};
use crate::store::{StoredAccount, StoredBlock};

/// Each operation type, with the kind of block that a search for it finds.
pub const TYPES: [(&str, Option<Kind>); 7] = [
    ("MINT", Some(Kind::Mint)),
    ("BURN", Some(Kind::Burn)),
    ("TRANSFER", Some(Kind::Transfer)),
    ("SPENDER", None),
    ("APPROVE", Some(Kind::Approve)),
    ("FEE", None),
    ("FEE_COLLECTOR", None),
];

pub struct Operations<'a> {
    pub block: &'a StoredBlock,
    pub token: &'a Token,
    pub status: Option<&'static str>,
}

#[derive(Serialize)]
struct Operation<'a> {
    operation_identifier: OperationIdentifier,
    r#type: &'static str,
    status: Option<&'static str>,
    account: Account<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<Amount<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata<'a>>,
}

#[derive(Serialize)]
struct OperationIdentifier {
    index: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Metadata<'a> {
    Fee {
        fee_set_by: &'static str,
    },
    Approve {
        allowance: Amount<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        expected_allowance: Option<Amount<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        expires_at: Option<u64>,
    },
}

impl<'a> Operations<'a> {
    /// `None` without an account: a mint has no sender, and most transactions have no spender.
    fn operation(
        &self,
        r#type: &'static str,
        account: Option<&'a StoredAccount>,
        amount: Option<Amount<'a>>,
        metadata: Option<Metadata<'a>>,
    ) -> Option<Operation<'a>> {
        let operation_identifier = OperationIdentifier { index: 0 };
        let (status, account) = (self.status, account?.into());
        Some(Operation { operation_identifier, r#type, status, account, amount, metadata })
    }
}

impl Serialize for Operations<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { block, token, .. } = *self;
        let transaction = &block.transaction;
        let (from, to) = (transaction.from.as_ref(), transaction.to.as_ref());
        let credit =
            |name| self.operation(name, to, Some(Amount::credit(transaction.amount, token)), None);
        let debit =
            |name| self.operation(name, from, Some(Amount::debit(transaction.amount, token)), None);
        let [first, second] = match transaction.kind {
            Kind::Mint => [credit("MINT"), None],
            Kind::Burn => [debit("BURN"), None],
            Kind::Transfer => [credit("TRANSFER"), debit("TRANSFER")],
            Kind::Approve => {
                let terms = Metadata::Approve {
                    allowance: Amount::credit(transaction.amount, token),
                    expected_allowance: transaction
                        .expected_allowance
                        .map(|amount| Amount::credit(amount, token)),
                    expires_at: transaction.expires_at_ns,
                };
                [self.operation("APPROVE", from, None, Some(terms)), None]
            }
        };
        let spender = self.operation("SPENDER", transaction.spender.as_ref(), None, None);
        let fee = block.fee_paid().and_then(|fee| {
            let fee_set_by = if transaction.fee.is_some() { "User" } else { "Ledger" };
            let metadata = Some(Metadata::Fee { fee_set_by });
            self.operation("FEE", block.fee_payer(), Some(Amount::debit(fee, token)), metadata)
        });
        let present = [first, second, spender, fee].into_iter().flatten();
        serializer.collect_seq(present.enumerate().map(|(index, operation)| Operation {
            operation_identifier: OperationIdentifier { index },
            ..operation
        }))
    }
}
