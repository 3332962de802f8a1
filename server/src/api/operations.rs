//! Writes a ledger transaction as a list of Rosetta operations, in ICRC Rosetta's order.

use serde::{Serialize, Serializer};

use super::values::{Account, Amount};
use crate::ledger::{Kind, Token, Transaction};
use crate::store::StoredAccount;

#[derive(Clone, Copy, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum OperationType {
    Mint,
    Burn,
    Transfer,
    Spender,
    Approve,
    Fee,
    FeeCollector,
}

impl OperationType {
    /// The kind of block that a search for this type finds.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Mint => Some(Kind::Mint),
            Self::Burn => Some(Kind::Burn),
            Self::Transfer => Some(Kind::Transfer),
            Self::Approve => Some(Kind::Approve),
            Self::Spender | Self::Fee | Self::FeeCollector => None,
        }
    }
}

pub struct Operations<'a> {
    pub transaction: &'a Transaction<StoredAccount>,
    /// The fee, if the ledger set it.
    pub effective_fee: Option<u128>,
    pub fee_collector: Option<&'a StoredAccount>,
    pub token: &'a Token,
    pub status: Option<&'static str>,
}

#[derive(Serialize)]
struct Operation<'a> {
    operation_identifier: OperationIdentifier,
    r#type: OperationType,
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
    /// Returns `None` without an account: a mint has no sender, and most transactions have no
    /// spender.
    fn operation(
        &self,
        r#type: OperationType,
        account: Option<&'a StoredAccount>,
        amount: Option<Amount<'a>>,
        metadata: Option<Metadata<'a>>,
    ) -> Option<Operation<'a>> {
        let operation_identifier = OperationIdentifier { index: 0 };
        let status = self.status;
        let account = account?.into();
        Some(Operation { operation_identifier, r#type, status, account, amount, metadata })
    }
}

impl Serialize for Operations<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use OperationType::*;
        let Self { transaction, effective_fee, token, .. } = *self;
        let from = transaction.from.as_ref();
        let to = transaction.to.as_ref();
        let credit =
            |name| self.operation(name, to, Some(Amount::credit(transaction.amount, token)), None);
        let debit =
            |name| self.operation(name, from, Some(Amount::debit(transaction.amount, token)), None);
        let [first, second] = match transaction.kind {
            Kind::Mint => [credit(Mint), None],
            Kind::Burn => [debit(Burn), None],
            Kind::Transfer => [credit(Transfer), debit(Transfer)],
            Kind::Approve => {
                let terms = Metadata::Approve {
                    allowance: Amount::credit(transaction.amount, token),
                    expected_allowance: transaction
                        .expected_allowance
                        .map(|amount| Amount::credit(amount, token)),
                    expires_at: transaction.expires_at_ns,
                };
                [self.operation(Approve, from, None, Some(terms)), None]
            }
        };
        let spender = self.operation(Spender, transaction.spender.as_ref(), None, None);
        let fee = effective_fee.or(transaction.fee).and_then(|fee| {
            let fee_set_by = if transaction.fee.is_some() { "User" } else { "Ledger" };
            let metadata = Some(Metadata::Fee { fee_set_by });
            self.operation(Fee, from.or(to), Some(Amount::debit(fee, token)), metadata)
        });
        let collected = self.fee_collector.and_then(|collector| {
            let amount = Amount::credit(transaction.collected(effective_fee)?, token);
            self.operation(FeeCollector, Some(collector), Some(amount), None)
        });
        let present = [first, second, spender, fee, collected].into_iter().flatten();
        serializer.collect_seq(present.enumerate().map(|(index, operation)| Operation {
            operation_identifier: OperationIdentifier { index },
            ..operation
        }))
    }
}
