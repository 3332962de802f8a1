//! Computes the hashes of blocks and transactions, as the ledger standard ICRC-3 defines them.

use icrc_ledger_types::icrc::generic_value::Value;

use super::{Account, AccountId, Hash, Kind, Transaction};

pub fn account_value(Account { owner, subaccount }: Account) -> Value {
    let parts = [Some(Value::blob(owner.as_slice())), subaccount.map(Value::blob)];
    Value::Array(parts.into_iter().flatten().collect())
}

pub fn transaction_hash(transaction: &Transaction<Account>) -> Hash {
    value_with(transaction, account_value).hash()
}

pub fn transaction_value(transaction: &Transaction<AccountId>, accounts: &[Account]) -> Value {
    value_with(transaction, |id| account_value(accounts[id as usize]))
}

fn value_with<A: Copy>(transaction: &Transaction<A>, account: impl Fn(A) -> Value + Copy) -> Value {
    let op = match transaction.kind {
        Kind::Mint => "mint",
        Kind::Burn => "burn",
        Kind::Transfer => "xfer",
        Kind::Approve => "approve",
    };
    map([
        ("op", Some(Value::text(op))),
        ("amt", Some(nat(transaction.amount))),
        ("from", transaction.from.map(account)),
        ("to", transaction.to.map(account)),
        ("spender", transaction.spender.map(account)),
        ("fee", transaction.fee.map(nat)),
        ("memo", transaction.memo.as_deref().map(Value::blob)),
        ("ts", transaction.created_at_ns.map(Value::Nat64)),
        ("expected_allowance", transaction.expected_allowance.map(nat)),
        ("expires_at", transaction.expires_at_ns.map(Value::Nat64)),
    ])
}

/// The hash of a block's map, from the hash of its transaction, which is then not hashed twice.
pub fn block_hash(
    parent_hash: Option<Hash>,
    timestamp_ns: u64,
    effective_fee: Option<u128>,
    transaction_hash: Hash,
    collector_field: Option<(&str, Value)>,
) -> Hash {
    let fields = [
        parent_hash.map(|hash| ("phash", Value::blob(hash).hash())),
        Some(("ts", Value::Nat64(timestamp_ns).hash())),
        effective_fee.map(|fee| ("fee", nat(fee).hash())),
        Some(("tx", transaction_hash)),
        collector_field.map(|(key, value)| (key, value.hash())),
    ];
    let mut pairs: Vec<_> =
        fields.into_iter().flatten().map(|(key, hash)| [Value::text(key).hash(), hash]).collect();
    pairs.sort_unstable();
    Value::blob(pairs.as_flattened().as_flattened()).hash()
}

/// `Nat64` hashes as `Nat` does, without a big integer.
fn nat(number: u128) -> Value {
    u64::try_from(number).map_or_else(|_| Value::Nat(number.into()), Value::Nat64)
}

fn map<const N: usize>(fields: [(&str, Option<Value>); N]) -> Value {
    Value::map(fields.into_iter().filter_map(|(key, value)| Some((key, value?))))
}

#[cfg(test)]
mod tests {
    use ic_principal::Principal;

    use super::*;

    fn hex(text: &str) -> Vec<u8> {
        const_hex::decode(text).unwrap()
    }

    fn account(owner: &str) -> Account {
        Account { owner: Principal::from_slice(&hex(owner)), subaccount: None }
    }

    #[track_caller]
    fn assert_hash(value: &Value, expected: &str) {
        assert_eq!(const_hex::encode(value.hash()), expected);
    }

    /// The vectors of the ICRC-3 standard.
    #[test]
    fn official_vectors() {
        assert_hash(&nat(42), "684888c0ebb17f374298b65ee2807526c066094c701bcc7ebbe1c1095f494fc1");
        assert_hash(
            &Value::Int((-42).into()),
            "de5a6f78116eca62d7fc5ce159d23ae6b889b365a1739ad2cf36f925a140d0cc",
        );
        assert_hash(
            &Value::text("Hello, World!"),
            "dffd6021bb2bd5b0af676290809ec3a53191dd81c7f70a4b28688a362182986f",
        );
        assert_hash(
            &Value::blob([1, 2, 3, 4]),
            "9f64a747e1b97f131fabb6b447296c9b6f0201e79fb3c5356e6c77e89b6a806a",
        );
        assert_hash(
            &Value::Array(vec![nat(3), Value::text("foo"), Value::blob([5, 6])]),
            "514a04011caa503990d446b7dec5d79e19c221ae607fb08b2848c67734d468d6",
        );
        let from = hex("00abcdef0012340056789a00bcdef000012345678900abcdef01");
        let to = hex("00ab0def0012340056789a00bcdef000012345678900abcdef01");
        assert_hash(
            &map([
                ("from", Some(Value::blob(from))),
                ("to", Some(Value::blob(to))),
                ("amount", Some(nat(42))),
                ("created_at", Some(nat(1_699_218_263))),
                ("memo", Some(nat(0))),
                ("absent", None),
            ]),
            "c56ece650e1de4269c5bdeff7875949e3e2033f85b2d193c2ff4f7f78bdcfc75",
        );
    }

    #[test]
    fn ckbtc_genesis() {
        let accounts = [account("5ad0eae83b042ac243598bde6c4eea3e5dff125e2e2057476a3010e402")];
        let mint = Transaction { to: Some(0), ..Transaction::new(Kind::Mint, 100_000) };
        let mint = transaction_value(&mint, &accounts).hash();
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
        let transfer = transaction_value(&transfer, &accounts);
        assert_hash(&transfer, "700481a99b9a10cf4c4d037141ae5f1472fefe1f5be6b43d02577e398da4bdfe");

        let parent = hex("733a2ca495090d99c5e87898d16cc3903a351da436d57e795e01fcaeb37d3ddb");
        let parent = parent.try_into().ok();
        let collector = Some(("fee_col_block", nat(39_493)));
        let hash = block_hash(parent, 1712825491835944099, None, transfer.hash(), collector);
        assert_eq!(
            const_hex::encode(hash),
            "0415ed9ea78fed787e125179c99a7d0e599ee6e4cb0d610eed2c791e6e3f5e19",
        );
    }
}
