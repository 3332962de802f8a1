//! The simulated ledger's side of a submitted transaction: it is validated, made durable, and given
//! its place in the chain. Sync then stores it like any other block.

use crate::app::Chain;
use crate::ledger::{Account, Kind, MAX_BLOCKS, Refusal, Transaction, transaction_hash};
use crate::store::{self, Inbox, IngressMessage, StoreError};

/// The default of DFINITY's ledger.
const MAX_MEMO_BYTES: usize = 32;
/// A token may have this many transactions that are accepted and not synced.
const MAX_WAITING: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    /// The real ledger gives no reply to such a call, and the network reports that.
    #[error("the ledger trapped: {0}")]
    Trap(&'static str),
    /// Nothing was validated, and the client may try again.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Gives the ledger's refusal, or `None` once the transaction is committed to the store. The future
/// must run to its end, or an accepted transaction would wait for the next submission or start.
pub async fn submit(
    chain: &Chain,
    transaction: &Transaction<Account>,
    request: IngressMessage,
) -> Result<Option<Refusal>, SubmitError> {
    check_traps(transaction)?;
    let mut inbox = chain.inbox.lock().await;
    check_available(chain)?;
    // An earlier submission may have committed and then failed to read itself back.
    place_new(chain, &mut inbox).await?;
    let waiting = chain.progress.waiting();
    if waiting.len() >= MAX_WAITING {
        return Err(SubmitError::Unavailable(format!("{MAX_WAITING} transactions wait for sync")));
    }
    // Once the request has expired, `refuse` may have forgotten it.
    let now_ns = rosetta_protocol::os::wall_clock_ns();
    if request.expiry_ns < now_ns {
        return Err(SubmitError::Unavailable("the request expired while it waited".to_owned()));
    }
    if inbox.was_refused(&chain.store, request).await? {
        return Ok(Some(Refusal::KnownRequest));
    }
    // The ledger deduplicates only what has a creation time. The network runs no request twice.
    let key = transaction.created_at_ns.map_or(request.id, |_| transaction_hash(transaction));
    let sender_state =
        inbox.sender_state(&chain.store, &chain.ledger, transaction, key, &waiting).await?;
    let allowance =
        match crate::ledger::validate(&chain.ledger.rules, transaction, sender_state, now_ns) {
            Ok(allowance) => allowance,
            Err(refusal) => {
                inbox.refuse(&chain.store, request, now_ns).await?;
                return Ok(Some(refusal));
            }
        };
    chain.store.append(store::accept(&chain.ledger, transaction, key, allowance)).await?;
    place_new(chain, &mut inbox).await?;
    Ok(None)
}

async fn place_new(chain: &Chain, inbox: &mut Inbox) -> Result<(), StoreError> {
    for submitted in inbox.take_new(&chain.store).await? {
        chain.progress.place(submitted);
    }
    Ok(())
}

fn check_traps(transaction: &Transaction<Account>) -> Result<(), SubmitError> {
    let owner = |account: Option<Account>| account.map(|account| account.owner);
    if transaction.memo.as_ref().is_some_and(|memo| memo.len() > MAX_MEMO_BYTES) {
        return Err(SubmitError::Trap("a memo has at most 32 bytes"));
    }
    if transaction.kind == Kind::Approve && owner(transaction.from) == owner(transaction.spender) {
        return Err(SubmitError::Trap("an owner cannot approve itself"));
    }
    Ok(())
}

fn check_available(chain: &Chain) -> Result<(), SubmitError> {
    let unavailable = |cause: &str| Err(SubmitError::Unavailable(cause.to_owned()));
    if let Err(error) = chain.store.db.check_files() {
        return unavailable(&error.to_string());
    }
    // A submitted block must not take the place of one that funds a generated account.
    if chain.progress.stored_blocks() < chain.ledger.accounts.len() as u64 {
        return unavailable("the chain is still shorter than --accounts: wait, or use --fund");
    }
    if chain.progress.ledger_blocks() >= MAX_BLOCKS {
        return unavailable("the chain has reached its greatest length");
    }
    Ok(())
}
