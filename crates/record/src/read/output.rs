//! The reader's last stage: turns the items that leave the look-ahead window into events, in the
//! order that `Reader` promises. It also derives the events of pragmas and transactions.

use std::collections::{BTreeMap, VecDeque};

use super::tie::Ties;
use super::window::{Item, Run, bounded_entry};
use crate::event::{
    ConnectionId, Event, Pragma, Request, RequestId, Statement, StorageKind, Transaction,
};
use crate::sql::setting_of;

#[derive(Default)]
pub(super) struct Output {
    pub events: VecDeque<Event>,
    transactions: BTreeMap<ConnectionId, Transaction>,
    /// Requests that ended before one of their statements did.
    held_requests: BTreeMap<RequestId, Request>,
}

impl Output {
    pub fn add(&mut self, item: Item, ties: &mut Ties) {
        match item {
            Item::Moved(_) => {}
            Item::Run(run) => self.add_run(run, ties),
            Item::Event(Event::Request(request)) => self.add_request(request, ties),
            Item::Event(event) => {
                match &event {
                    Event::Poll(poll) => ties.polls.remove(poll),
                    Event::Closed { connection, at_ns } => {
                        self.end_transaction(*connection, *at_ns)
                    }
                    _ => {}
                }
                self.events.push_back(event);
            }
        }
    }

    fn add_request(&mut self, request: Request, ties: &mut Ties) {
        if ties.try_end(request.id) {
            self.events.push_back(Event::Request(request));
        } else {
            self.held_requests.insert(request.id, request);
        }
    }

    fn add_run(&mut self, mut run: Run, ties: &mut Ties) {
        ties.release(&mut run);
        let Run { mut statement, storage, .. } = run;
        let Statement { connection, request, is_in_transaction, span, .. } = statement;
        if !statement.was_in_transaction {
            // The end of the one before was not seen.
            self.end_transaction(connection, 0);
        }
        for mut part in storage {
            part.request = request;
            part.transaction = Some(statement.transaction);
            statement.syncs += u64::from(part.kind == StorageKind::Sync);
            self.events.push_back(Event::Storage(part));
        }
        if let Some((name, value)) = setting_of(&statement.sql) {
            let database = statement.database.clone();
            self.events.push_back(Event::Pragma(Pragma { connection, database, name, value }));
        }
        if is_in_transaction || statement.was_in_transaction {
            self.add_to_transaction(&statement);
        }
        self.events.push_back(Event::Statement(statement));
        if !is_in_transaction {
            self.end_transaction(connection, span.end_ns);
        }
        if let Some(request) = request.and_then(|id| self.held_requests.remove(&id)) {
            self.add_request(request, ties);
        }
    }

    fn add_to_transaction(&mut self, statement: &Statement) {
        let transaction = bounded_entry(&mut self.transactions, statement.connection);
        if transaction.statements == 0 {
            transaction.id = statement.transaction;
            transaction.connection = statement.connection;
            transaction.database = statement.database.clone();
            transaction.request = statement.request;
            transaction.span = statement.span;
        }
        transaction.span.end_ns = transaction.span.end_ns.max(statement.span.end_ns);
        transaction.statements += 1;
        transaction.statement_ns =
            transaction.statement_ns.saturating_add(statement.span.duration_ns());
    }

    fn end_transaction(&mut self, connection: ConnectionId, at_ns: u64) {
        if let Some(mut transaction) = self.transactions.remove(&connection) {
            transaction.span.end_ns = transaction.span.end_ns.max(at_ns);
            self.events.push_back(Event::Transaction(transaction));
        }
    }
}
