//! Turns the operations that a client asks for into a ledger transaction.
//!
//! Currencies, indexes and statuses are not checked, as in ICRC Rosetta. Where operations repeat or
//! disagree the last one wins.

use serde::Deserialize;

use crate::api::error::{ApiError, Code};
use crate::api::operations::OperationType;
use crate::api::request::AccountIdentifier;
use crate::ledger::{Account, Kind, Transaction};

#[derive(Deserialize)]
#[serde(expecting = "an object with `type` and `account`")]
pub struct Operation {
    #[serde(alias = "type_")]
    r#type: String,
    account: Option<AccountIdentifier>,
    amount: Option<Amount>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `value`")]
struct Amount {
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
struct Metadata {
    fee_set_by: Option<String>,
    allowance: Option<Amount>,
    expected_allowance: Option<Amount>,
    expires_at: Option<u64>,
}

fn invalid(cause: String) -> ApiError {
    ApiError::new(Code::Construction, cause)
}

pub fn transaction(operations: Vec<Operation>) -> Result<Transaction<Account>, ApiError> {
    let mut transaction = Transaction::new(Kind::Transfer, 0);
    for (position, operation) in operations.into_iter().enumerate() {
        operation.apply(&format!("operations[{position}]"), &mut transaction)?;
    }
    match transaction {
        Transaction { kind: Kind::Approve, spender: Some(_), .. } => {
            Ok(Transaction { to: None, ..transaction })
        }
        Transaction { kind: Kind::Transfer, from: Some(_), to: Some(_), .. } => {
            Ok(Transaction { expected_allowance: None, expires_at_ns: None, ..transaction })
        }
        _ => Err(invalid(
            "operations: expected a negative and a positive TRANSFER, or APPROVE and SPENDER"
                .into(),
        )),
    }
}

impl Operation {
    fn apply(self, field: &str, transaction: &mut Transaction<Account>) -> Result<(), ApiError> {
        let account = || {
            let field = format!("{field}.account");
            let account =
                self.account.as_ref().ok_or_else(|| invalid(format!("{field}: expected one")))?;
            account.parse_exact(&field, Code::Construction).map(Some)
        };
        let size = |amount: Option<&Amount>, name| {
            let digits =
                amount.map(|amount| amount.value.strip_prefix('-').unwrap_or(&amount.value));
            digits.and_then(|digits| digits.parse::<u128>().ok()).ok_or_else(|| {
                invalid(format!("{field}.{name}.value: expected a whole number below 2^128"))
            })
        };
        let metadata = self.metadata.unwrap_or_default();
        match self.r#type.parse() {
            Ok(OperationType::Transfer) => {
                let is_debit =
                    self.amount.as_ref().is_some_and(|amount| amount.value.starts_with('-'));
                *if is_debit { &mut transaction.from } else { &mut transaction.to } = account()?;
                transaction.kind = Kind::Transfer;
                transaction.amount = size(self.amount.as_ref(), "amount")?;
            }
            Ok(OperationType::Approve) => {
                transaction.kind = Kind::Approve;
                transaction.from = account()?;
                transaction.amount = size(metadata.allowance.as_ref(), "metadata.allowance")?;
                let expected = |amount| size(Some(&amount), "metadata.expected_allowance");
                transaction.expected_allowance =
                    metadata.expected_allowance.map(expected).transpose()?;
                transaction.expires_at_ns = metadata.expires_at;
            }
            Ok(OperationType::Spender) => transaction.spender = account()?,
            Ok(OperationType::Fee) if metadata.fee_set_by.as_deref() == Some("Ledger") => {}
            Ok(OperationType::Fee) => transaction.fee = Some(size(self.amount.as_ref(), "amount")?),
            _ => {
                let expected = "expected TRANSFER, APPROVE, SPENDER or FEE";
                return Err(invalid(format!("{field}.type: {expected}")));
            }
        }
        Ok(())
    }
}
