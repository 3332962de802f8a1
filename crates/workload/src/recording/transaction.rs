//! Groups a recording's statements into transactions, and leaves out what cannot run again.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sqlite_record::{RequestId, Span};

use super::tally;
use super::trace::{Execution, Place, Trace};
use super::verb::Verb;

/// The notes name this many of the statements that are left out.
const MAX_NAMED: usize = 5;

/// An explicit transaction, or one statement outside any.
pub struct Transaction {
    /// The request is `None` for a job.
    pub request: Option<RequestId>,
    /// The statements are in order, and there is at least one.
    pub statements: Vec<Execution>,
    /// The time for which a job computed on a worker just before the first statement.
    pub lead_up_ns: u64,
}

impl Transaction {
    /// The recorder ties a few statements to the wrong request, so the majority decides. A request
    /// wins a tie against a job.
    fn new(statements: Vec<Execution>) -> Self {
        let requests = tally(statements.iter().map(|statement| Reverse(statement.request)));
        let request = requests.first().and_then(|&(Reverse(request), _)| request);
        Self { request, statements, lead_up_ns: 0 }
    }

    pub fn first(&self) -> &Execution {
        &self.statements[0]
    }

    pub fn span(&self) -> Span {
        let last = &self.statements[self.statements.len() - 1];
        Span { start_ns: self.first().span.start_ns, end_ns: last.span.end_ns }
    }

    pub fn lead_up(&self) -> Span {
        let end_ns = self.span().start_ns;
        Span { start_ns: end_ns - self.lead_up_ns, end_ns }
    }

    pub fn is_write(&self) -> bool {
        self.statements.iter().any(|statement| !statement.is_read_only)
    }
}

/// Takes the statements out of the trace. Returns the transactions in the order of their starts.
pub fn group(trace: &mut Trace) -> Vec<Transaction> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for statement in std::mem::take(&mut trace.statements) {
        by_id.entry(statement.transaction).or_default().push(statement);
    }
    let mut transactions = Vec::new();
    for mut statements in by_id.into_values() {
        statements.sort_by_cached_key(|statement| statement.span.start_ns);
        let first = &statements[0];
        match first.place {
            // sqlite-split's checkpoints are the strategy's work, and every strategy runs its own.
            Place::Split if first.masked.contains("wal_checkpoint") => {}
            Place::Split if !first.is_read_only => transactions.extend(divide_commit(statements)),
            _ => transactions.push(Transaction::new(statements)),
        }
    }
    // A request that had not ended is no part of the replay. SQL that began after its request had
    // ended is work in the background.
    transactions.retain(|it| it.request.is_none_or(|id| trace.requests.contains_key(&id)));
    for transaction in &mut transactions {
        let start_ns = transaction.span().start_ns;
        transaction.request.take_if(|id| trace.requests[id].span.end_ns < start_ns);
    }
    transactions.sort_by_cached_key(|transaction| transaction.span().start_ns);
    transactions
}

/// sqlite-split commits the writes of several callers together, each under a savepoint. Each is a
/// transaction of its own to the program, and another strategy would run it so.
fn divide_commit(statements: Vec<Execution>) -> Vec<Transaction> {
    let mut writes = Vec::new();
    let mut write = Vec::new();
    for mut statement in statements {
        let is_split_savepoint = statement.masked.ends_with(" split_write");
        match statement.verb {
            Verb::Savepoint if is_split_savepoint => writes.push(std::mem::take(&mut write)),
            Verb::RollbackTo if is_split_savepoint => {
                statement.verb = Verb::Rollback;
                write.push(statement);
            }
            Verb::Begin { .. } | Verb::Commit => {}
            _ => write.push(statement),
        }
    }
    writes.into_iter().chain([write]).filter(|it| !it.is_empty()).map(Transaction::new).collect()
}

/// Removes the statements that cannot run again, and then the transactions that do nothing. Returns
/// how many transactions lost work.
pub fn drop_unusable(transactions: &mut Vec<Transaction>, notes: &mut Vec<String>) -> u64 {
    let mut incomplete = 0;
    let mut left_out = Vec::new();
    transactions.retain_mut(|transaction| {
        let count = transaction.statements.len();
        transaction.statements.retain(|statement| {
            let reason = why_unusable(statement);
            left_out.extend(reason.map(|reason| (reason, statement.masked.clone())));
            reason.is_none()
        });
        incomplete += u64::from(transaction.statements.len() < count);
        transaction.statements.iter().any(|statement| statement.verb == Verb::Data)
    });
    let counts = tally(left_out);
    for ((reason, sql), count) in counts.iter().take(MAX_NAMED) {
        notes.push(format!("The replay leaves out {count} run(s) of {sql:.120}, since {reason}."));
    }
    if counts.len() > MAX_NAMED {
        notes.push(format!("It leaves out {} other statement(s) too.", counts.len() - MAX_NAMED));
    }
    incomplete
}

fn why_unusable(statement: &Execution) -> Option<&'static str> {
    match statement.verb {
        Verb::Schema { is_repeatable: false } => Some("it changes the schema under load"),
        Verb::Other => Some("it is neither a query nor a change of rows"),
        verb if !verb.is_replayed() => None,
        _ if statement.database.is_none() => {
            Some("its database has no snapshot, as one that is in memory or encrypted has none")
        }
        _ if statement.text.is_none() => Some("its values were not kept"),
        _ => None,
    }
}
