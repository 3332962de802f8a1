//! Computes the hashes of blocks and transactions, as the ledger standard ICRC-3 defines them.
//!
//! Each field is hashed where it stands, so that sync builds no tree of values for a block.

use sha2::{Digest, Sha256};

use super::{Account, Hash, Kind, Transaction};

pub fn account_hash(Account { owner, subaccount }: Account) -> Hash {
    match subaccount {
        Some(subaccount) => array(&[blob(owner), blob(subaccount)]),
        None => array(&[blob(owner)]),
    }
}

pub fn transaction_hash(transaction: &Transaction<Account>) -> Hash {
    transaction_hash_with(transaction, |account| account)
}

/// Hashes a transaction that names its accounts in a way which `look_up` resolves.
pub fn transaction_hash_with<A: Copy>(
    transaction: &Transaction<A>,
    look_up: impl Fn(A) -> Account,
) -> Hash {
    let account = |name| account_hash(look_up(name));
    let op = match transaction.kind {
        Kind::Mint => "mint",
        Kind::Burn => "burn",
        Kind::Transfer => "xfer",
        Kind::Approve => "approve",
    };
    map(&[
        ("op", Some(blob(op))),
        ("amt", Some(nat(transaction.amount))),
        ("from", transaction.from.map(account)),
        ("to", transaction.to.map(account)),
        ("spender", transaction.spender.map(account)),
        ("fee", transaction.fee.map(nat)),
        ("memo", transaction.memo.as_deref().map(blob)),
        ("ts", transaction.created_at_ns.map(nat)),
        ("expected_allowance", transaction.expected_allowance.map(nat)),
        ("expires_at", transaction.expires_at_ns.map(nat)),
    ])
}

pub fn block_hash(
    parent_hash: Option<Hash>,
    timestamp_ns: u64,
    effective_fee: Option<u128>,
    transaction_hash: Hash,
    collector_field: Option<(&str, Hash)>,
) -> Hash {
    let (collector_key, collector_hash) = collector_field.unzip();
    map(&[
        ("phash", parent_hash.map(blob)),
        ("ts", Some(nat(timestamp_ns))),
        ("fee", effective_fee.map(nat)),
        ("tx", Some(transaction_hash)),
        (collector_key.unwrap_or_default(), collector_hash),
    ])
}

/// A text is hashed as a blob of its UTF-8.
fn blob(bytes: impl AsRef<[u8]>) -> Hash {
    Sha256::digest(bytes).into()
}

/// A number is hashed in LEB128: seven bits to a byte, the lowest first.
pub fn nat(number: impl Into<u128>) -> Hash {
    let mut rest = number.into();
    let mut hasher = Sha256::new();
    while rest >= 0x80 {
        hasher.update([rest as u8 | 0x80]);
        rest >>= 7;
    }
    hasher.chain_update([rest as u8]).finalize().into()
}

fn array(items: &[Hash]) -> Hash {
    blob(items.as_flattened())
}

/// A field without a value is left out.
fn map(fields: &[(&str, Option<Hash>)]) -> Hash {
    let pair = |&(key, value): &(&str, Option<Hash>)| value.map(|value| [blob(key), value]);
    let mut pairs: Vec<_> = fields.iter().filter_map(pair).collect();
    pairs.sort_unstable();
    array(pairs.as_flattened())
}

#[cfg(test)]
mod tests {
    use ic_principal::Principal;
    use icrc_ledger_types::icrc::generic_value::Value;

    use super::*;

    fn hex(text: &str) -> Vec<u8> {
        const_hex::decode(text).unwrap()
    }

    fn account(owner: &str) -> Account {
        Account { owner: Principal::from_slice(&hex(owner)), subaccount: None }
    }

    #[track_caller]
    fn assert_hash(hash: Hash, expected: &str) {
        assert_eq!(const_hex::encode(hash), expected);
    }

    /// The vectors of the ICRC-3 standard.
    #[test]
    fn official_vectors() {
        assert_hash(
            nat(42_u64),
            "684888c0ebb17f374298b65ee2807526c066094c701bcc7ebbe1c1095f494fc1",
        );
        assert_hash(
            blob("Hello, World!"),
            "dffd6021bb2bd5b0af676290809ec3a53191dd81c7f70a4b28688a362182986f",
        );
        assert_hash(
            blob([1, 2, 3, 4]),
            "9f64a747e1b97f131fabb6b447296c9b6f0201e79fb3c5356e6c77e89b6a806a",
        );
        assert_hash(
            array(&[nat(3_u64), blob("foo"), blob([5, 6])]),
            "514a04011caa503990d446b7dec5d79e19c221ae607fb08b2848c67734d468d6",
        );
        let from = hex("00abcdef0012340056789a00bcdef000012345678900abcdef01");
        let to = hex("00ab0def0012340056789a00bcdef000012345678900abcdef01");
        assert_hash(
            map(&[
                ("from", Some(blob(from))),
                ("to", Some(blob(to))),
                ("amount", Some(nat(42_u64))),
                ("created_at", Some(nat(1_699_218_263_u64))),
                ("memo", Some(nat(0_u64))),
                ("absent", None),
            ]),
            "c56ece650e1de4269c5bdeff7875949e3e2033f85b2d193c2ff4f7f78bdcfc75",
        );
    }

    #[test]
    fn numbers_of_every_length_hash_as_in_dfinitys_crate() {
        for number in (0..128).flat_map(|bits| [(1_u128 << bits) - 1, 1 << bits, u128::MAX]) {
            assert_eq!(nat(number), Value::Nat(number.into()).hash(), "{number}");
        }
    }

    #[test]
    fn ckbtc_genesis() {
        let accounts = [account("5ad0eae83b042ac243598bde6c4eea3e5dff125e2e2057476a3010e402")];
        let mint = Transaction { to: Some(0), ..Transaction::new(Kind::Mint, 100_000) };
        let mint = transaction_hash_with(&mint, |id: usize| accounts[id]);
        assert_eq!(
            const_hex::encode(block_hash(None, 1675241149669614928, None, mint, None)),
            "b0e8e9d676e9283877dc50db00cd41cf605568ce1f0a2126cda9dcc6562f3401",
        );
    }

    #[test]
    fn ckbtc_block_1357691() {
        let accounts = [
            account("0000000000d00e7f0101"),
            account("20ef1f835a730a3fdcd579e7cc539f0b1461ac9ffbf06266f3a9c74402"),
        ];
        let transfer = Transaction {
            from: Some(0),
            to: Some(1),
            fee: Some(10),
            memo: Some(hex("000000000000f9c6")),
            ..Transaction::new(Kind::Transfer, 230_407)
        };
        let transfer = transaction_hash_with(&transfer, |id: usize| accounts[id]);
        assert_hash(transfer, "700481a99b9a10cf4c4d037141ae5f1472fefe1f5be6b43d02577e398da4bdfe");

        let parent = hex("733a2ca495090d99c5e87898d16cc3903a351da436d57e795e01fcaeb37d3ddb");
        let parent = parent.try_into().ok();
        let collector = Some(("fee_col_block", nat(39_493_u64)));
        let hash = block_hash(parent, 1712825491835944099, None, transfer, collector);
        assert_eq!(
            const_hex::encode(hash),
            "0415ed9ea78fed787e125179c99a7d0e599ee6e4cb0d610eed2c791e6e3f5e19",
        );
    }
}
