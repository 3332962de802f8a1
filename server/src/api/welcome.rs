//! The text of `GET /` and of the start-up message: commands that work when pasted.

use std::net::{Ipv4Addr, SocketAddr};

use axum::http::header::HOST;

use super::context::RequestContext;
use super::request::BLOCKCHAIN;
use crate::app::App;
use crate::ledger::Tip;

/// An address that a local client can use, also for a server that listens on all of them.
pub fn reachable(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address.to_string()
}

/// Answers `GET /`. The commands use the client's own `Host` header, which is correct behind a port
/// mapping too. The header ends up in a shell command, so it is used only if it holds nothing but
/// an address.
pub fn page(context: &RequestContext<'_>) -> String {
    let is_plain =
        |host: &&str| host.chars().all(|c| c.is_ascii_alphanumeric() || ".:-_[]".contains(c));
    let host =
        context.request.headers().get(HOST).and_then(|host| host.to_str().ok()).filter(is_plain);
    let options = &context.app.options;
    welcome(context.app, host.unwrap_or(&reachable(SocketAddr::new(options.host, options.port))))
}

pub fn welcome(app: &App, host: &str) -> String {
    let chain = &app.chains[0];
    let genesis = chain.ledger.next_block(Tip::default());
    let network = format!(
        r#""network_identifier":{{"blockchain":"{BLOCKCHAIN}","network":"{}"}}"#,
        chain.token.canister_id
    );
    let account =
        format!(r#""account_identifier":{{"address":"{}"}}"#, chain.ledger.accounts[0].owner);
    let block = format!(
        r#""block_identifier":{{"index":0,"hash":"{}"}}"#,
        const_hex::encode(chain.genesis_hash)
    );
    let transaction = format!(
        r#""transaction_identifier":{{"hash":"{}"}}"#,
        const_hex::encode(genesis.transaction_hash)
    );
    let examples = [
        ("network/list", String::new()),
        ("network/status", network.clone()),
        ("account/balance", format!("{network},{account}")),
        ("block", format!("{network},{block}")),
        ("block/transaction", format!("{network},{block},{transaction}")),
        ("search/transactions", format!(r#"{network},{account},"limit":2"#)),
    ];
    let commands = examples
        .map(|(path, fields)| format!("curl -s 'http://{host}/{path}' -d '{{{fields}}}'\n"));
    format!(
        "rosetta-mock {} serves {} token(s) with strategy {} at http://{host}. Try:\n\n{}",
        env!("CARGO_PKG_VERSION"),
        app.chains.len(),
        app.options.strategy,
        commands.join("\n")
    )
}
