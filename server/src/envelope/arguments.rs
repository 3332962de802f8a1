//! Encodes a transaction as the argument of a ledger method, and decodes it. The encoding is
//! Candid, the Internet Computer's binary format.

use candid::{CandidType, DecoderConfig, Nat};
use ic_principal::Principal;
use icrc_ledger_types::icrc1::transfer::{Memo, TransferArg};
use icrc_ledger_types::icrc2::approve::ApproveArgs;
use icrc_ledger_types::icrc2::transfer_from::TransferFromArgs;
use serde::de::DeserializeOwned;

use crate::ledger::{Account, Kind, Transaction};

const TRANSFER: &str = "icrc1_transfer";
const TRANSFER_FROM: &str = "icrc2_transfer_from";
const APPROVE: &str = "icrc2_approve";
/// A few bytes of Candid can describe billions of empty values. This is Candid's measure of work,
/// and many times what an argument needs.
const DECODING_QUOTA: usize = 50_000;
/// An argument with the ledger's longest memo has less than half of this. Each call of a
/// transaction repeats it.
const MAX_ARGUMENT_BYTES: usize = 1024;

/// Returns who must sign: the spender of a `transfer_from`, else the sender.
pub fn caller(transaction: &Transaction<Account>) -> Option<Principal> {
    let spender = transaction.spender.filter(|_| transaction.kind == Kind::Transfer);
    Some(spender.or(transaction.from)?.owner)
}

/// Returns the ledger method to call, and its argument.
pub fn encode(transaction: &Transaction<Account>) -> Result<(&'static str, Vec<u8>), String> {
    let Transaction { kind, from, to, spender, created_at_ns: created_at_time, .. } = *transaction;
    let amount = transaction.amount.into();
    let fee = transaction.fee.map(Nat::from);
    let memo = transaction.memo.clone().map(Memo::from);
    let (method, argument) = match (kind, from, to, spender) {
        (Kind::Transfer, Some(from), Some(to), None) => {
            let from_subaccount = from.subaccount;
            let argument = TransferArg { from_subaccount, to, amount, fee, memo, created_at_time };
            (TRANSFER, candid::encode_one(argument))
        }
        (Kind::Transfer, Some(from), Some(to), Some(spender)) => {
            let spender_subaccount = spender.subaccount;
            let argument = TransferFromArgs {
                spender_subaccount,
                from,
                to,
                amount,
                fee,
                memo,
                created_at_time,
            };
            (TRANSFER_FROM, candid::encode_one(argument))
        }
        (Kind::Approve, Some(from), None, Some(spender)) => {
            let argument = ApproveArgs {
                from_subaccount: from.subaccount,
                spender,
                expected_allowance: transaction.expected_allowance.map(Nat::from),
                expires_at: transaction.expires_at_ns,
                amount,
                fee,
                memo,
                created_at_time,
            };
            (APPROVE, candid::encode_one(argument))
        }
        _ => return Err("operations: expected a transfer or an approval".to_owned()),
    };
    let argument = argument.map_err(|error| error.to_string())?;
    if argument.len() > MAX_ARGUMENT_BYTES {
        return Err("metadata.memo: expected a short one, as the ledger takes 32 bytes".to_owned());
    }
    Ok((method, argument))
}

pub fn decode(
    owner: Principal,
    method: &str,
    argument: &[u8],
) -> Result<Transaction<Account>, String> {
    let own = |subaccount| Some(Account { owner, subaccount });
    match method {
        TRANSFER => {
            let arg: TransferArg = parse(argument)?;
            let terms = terms(Kind::Transfer, arg.amount, arg.fee, arg.memo, arg.created_at_time)?;
            Ok(Transaction { from: own(arg.from_subaccount), to: Some(arg.to), ..terms })
        }
        TRANSFER_FROM => {
            let arg: TransferFromArgs = parse(argument)?;
            let terms = terms(Kind::Transfer, arg.amount, arg.fee, arg.memo, arg.created_at_time)?;
            let spender = own(arg.spender_subaccount);
            Ok(Transaction { from: Some(arg.from), to: Some(arg.to), spender, ..terms })
        }
        APPROVE => {
            let arg: ApproveArgs = parse(argument)?;
            Ok(Transaction {
                from: own(arg.from_subaccount),
                spender: Some(arg.spender),
                expected_allowance: arg.expected_allowance.map(tokens).transpose()?,
                expires_at_ns: arg.expires_at,
                ..terms(Kind::Approve, arg.amount, arg.fee, arg.memo, arg.created_at_time)?
            })
        }
        _ => Err(format!("expected the method {TRANSFER}, {TRANSFER_FROM} or {APPROVE}")),
    }
}

fn parse<T: CandidType + DeserializeOwned>(argument: &[u8]) -> Result<T, String> {
    if argument.len() > MAX_ARGUMENT_BYTES {
        return Err(format!("expected an argument of at most {MAX_ARGUMENT_BYTES} bytes"));
    }
    let mut config = DecoderConfig::new();
    config.set_decoding_quota(DECODING_QUOTA).set_full_error_message(false);
    candid::utils::decode_one_with_config(argument, &config)
        .map_err(|error| format!("expected the method's Candid argument: {error}"))
}

fn terms(
    kind: Kind,
    amount: Nat,
    fee: Option<Nat>,
    memo: Option<Memo>,
    created_at_ns: Option<u64>,
) -> Result<Transaction<Account>, String> {
    let fee = fee.map(tokens).transpose()?;
    let memo = memo.map(|memo| memo.0.into_vec());
    Ok(Transaction { fee, memo, created_at_ns, ..Transaction::new(kind, tokens(amount)?) })
}

fn tokens(amount: Nat) -> Result<u128, String> {
    amount.0.try_into().map_err(|_| "expected amounts below 2^128".to_owned())
}
