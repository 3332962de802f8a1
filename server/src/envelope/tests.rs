//! The vectors were computed from the Internet Computer's interface specification, with Python's
//! `cryptography` and with `icp-py-core` 2.3.1, which agreed. None was captured from a real server.

use super::*;
use crate::ledger::{Kind, Token};

const NOW_NS: u64 = 1_700_000_000 * SECOND_NS;
const KEY_A: &str = "8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c";
const KEY_B: &str = "024d4b6cd1361032ca9bd2aeb9d900aa4d45d9ead80ac9423374c451a7254d0766";
const SIGNATURE_A: &str = "5428fae7699ef96e9a50d787c06aba18e9ce600d45b3b8d5a77e79bcae24089d\
                           77b545e10257392791730b2ace392ea509b34e24d18dd6abae4aef9f2beda003";
const HIGH_S_SIGNATURE_B: &str = "753906f826bd9a46fcd7caf78627c26c14ff4a6de8d0f216cb3c6d8c21fd5de5\
                                  d487e1a908a3cba97269c8c637c3eb9341323b866cd3221a4827057d29d18ce5";

fn hex(text: &str) -> Vec<u8> {
    const_hex::decode(text).unwrap()
}

fn keys() -> [PublicKey; 2] {
    [(Curve::Edwards25519, KEY_A), (Curve::Secp256k1, KEY_B)]
        .map(|(curve, key)| PublicKey::new(curve, &hex(key)).unwrap())
}

fn transfer(subaccount: Option<[u8; 32]>) -> Transaction<Account> {
    let [from, to] = keys().map(|key| Some(Account { owner: key.principal(), subaccount }));
    Transaction {
        from,
        to,
        fee: Some(10),
        memo: Some(vec![1, 2, 3]),
        created_at_ns: Some(NOW_NS),
        ..Transaction::new(Kind::Transfer, 1_000_000)
    }
}

fn calls(window: Window) -> Result<Vec<CanisterCall>, String> {
    let ledger = Token::numbered(0).canister_id;
    Ok(Unsigned::new(ledger, &transfer(None), window, NOW_NS)?.envelope_contents)
}

#[test]
fn principals() {
    let [a, b] = keys().map(|key| key.principal().to_text());
    assert_eq!(a, "wf3fv-4c4nr-7ks2b-xa4u7-kf3no-32glf-lf7e4-4ng4a-wwtlu-a2vnq-nae");
    assert_eq!(b, "6v5cl-zspsb-sraht-rfvnq-ilvqb-n3it6-i7owf-7r276-ydzru-cfqhh-7qe");
    let y = "2a3eada2d0fe208b6d257ceb0f064284662e857f57b66b54c198bd310ded36d0";
    let uncompressed = PublicKey::new(Curve::Secp256k1, &hex(&format!("04{}{y}", &KEY_B[2..])));
    assert_eq!(uncompressed.unwrap().principal().to_text(), b);
}

#[test]
fn argument_request_ids_and_transaction_hashes() {
    let [first, second] = &calls(Window::default()).unwrap()[..] else { panic!("not two calls") };
    assert_eq!(
        const_hex::encode(&first.arg),
        "4449444c066c06fbca0101c6fcb60204ba89e5c20402a2de94eb060282f3f3910c05d8a38ca80d7d6c02b3b0da\
         c30368ad86ca8305026e036d7b6e7d6e780100011d4f9065101e712d5b042eb00b7689f91f758bf8ebfec0f31a\
         08b039ff0200010a0103010203000100002a36fe9c9717c0843d"
    );
    assert_eq!(
        const_hex::encode(first.bytes_to_sign()),
        "0a69632d726571756573740237c540a64e1b68cfa74844c8944716ad02bb9faca6926a613a59b572806272"
    );
    assert_eq!(
        const_hex::encode(second.request_id()),
        "18a6064502df2b2f07475cfaa9d3ef9128130f4a97465525dd2ddd733d11c60d"
    );
    assert_eq!(first.transaction(), Ok(transfer(None)));
    assert_eq!(
        [None, Some([0; 32])].map(|zeros| const_hex::encode(transaction_hash(&transfer(zeros)))),
        [
            "b3cd585661cb0d94d8f116fe9d7e678fbef2278041a6bd109aa70093bff1bb29",
            "f5f668d980151dca8c74dcfafc3af73171bf1cc7d8021ebf087e86bc6be8056e"
        ]
    );
}

#[test]
fn signatures_hold_for_their_own_call_alone() {
    let calls = calls(Window::default()).unwrap();
    for (key, signature) in keys().iter().zip([SIGNATURE_A, HIGH_S_SIGNATURE_B]) {
        let key = PublicKey::from_der(&key.der()).unwrap();
        let holds = |call: &CanisterCall| key.has_signed(&call.bytes_to_sign(), &hex(signature));
        assert_eq!(calls.iter().map(holds).collect::<Vec<_>>(), [true, false]);
    }
}

#[test]
fn only_the_latest_valid_envelope_counts() {
    let envelope = |content| Envelope {
        content,
        sender_pubkey: keys()[0].der().into(),
        sender_sig: hex(SIGNATURE_A).into(),
    };
    let envelopes = calls(Window::default()).unwrap().into_iter().map(envelope).collect();
    let signed = Signed { envelopes };
    let verdict = |token, secs: i64| {
        let now_ns = NOW_NS.strict_add_signed(secs * SECOND_NS as i64);
        signed.verified_call(Token::numbered(token).canister_id, now_ns).map(drop)
    };
    assert_eq!([verdict(0, -60), verdict(0, 59)], [Ok(()), Ok(())]);
    for (token, secs, cause) in [
        (0, -61, "no envelope"),
        (0, 60, "signature"),
        (0, 361, "no envelope"),
        (1, 0, "another ledger"),
    ] {
        assert!(verdict(token, secs).unwrap_err().contains(cause), "{secs}");
    }
}

#[test]
fn envelopes_that_spell_a_subaccount_differently_are_refused() {
    let envelope = |subaccount| {
        let ledger = Token::numbered(0).canister_id;
        let unsigned = Unsigned::new(ledger, &transfer(subaccount), Window::default(), NOW_NS);
        let content = unsigned.unwrap().envelope_contents.remove(0);
        Envelope { content, sender_pubkey: ByteBuf::new(), sender_sig: ByteBuf::new() }
    };
    let is_accepted =
        |second| Signed { envelopes: vec![envelope(None), envelope(second)] }.transaction().is_ok();
    assert_eq!([None, Some([0; 32])].map(is_accepted), [true, false]);
}

#[test]
fn a_window_is_bounded() {
    let count = |start: Option<i64>, end: Option<i64>| {
        let time = |secs| NOW_NS.strict_add_signed(secs * SECOND_NS as i64);
        calls(Window { start_ns: start.map(time), end_ns: end.map(time) }).ok().map(|all| all.len())
    };
    assert_eq!(count(None, Some(86_400)), Some(720));
    assert_eq!(count(Some(-1), Some(240)), Some(3));
    for (start, end) in [
        (None, Some(86_401)),
        (Some(-1), Some(86_400)),
        (Some(86_400), None),
        (Some(-1), None),
        (Some(500), Some(500)),
    ] {
        assert_eq!(count(start, end), None, "{start:?} {end:?}");
    }
    assert!(calls(Window { start_ns: Some(u64::MAX), end_ns: None }).is_err());
}
