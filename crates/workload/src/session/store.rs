//! Keeps the values that a run has captured from answers, and lends them to later requests as rows.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use http::response::Parts;
use serde_json::Value;

use super::Source;
use crate::template::plain;
use crate::{Request, Values};

/// A request keeps its newest rows, within both limits.
const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 32 << 20;
const MAX_HISTORY_BYTES: usize = 64 << 20;

/// The rows of one run. The values are secrets, so none of these types has `Debug`.
#[derive(Default)]
pub struct CapturedRows {
    /// The lock is held only to add or take one row.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The key is the name of the request that gave the rows.
    tables: HashMap<String, Table>,
    /// Every value that was ever kept is on a line of this text, until that is full.
    history: String,
}

#[derive(Default)]
struct Table {
    columns: Vec<String>,
    rows: VecDeque<Arc<Row>>,
    bytes: usize,
}

struct Row {
    values: Vec<Value>,
    bytes: usize,
}

/// The values of one request. While it lives, no other request uses its row up, since a DELETE
/// could otherwise overtake a read, and the service would be blamed for the 404.
pub struct Lease {
    pub values: Values,
    _row: Option<Arc<Row>>,
}

impl CapturedRows {
    /// Adds a row to the values that `request` drew, or returns `None` if it needs one and there is
    /// none. `choice` picks the row, unless that is used up: then the oldest goes first.
    pub fn lease(&self, request: &Request, mut values: Values, choice: u64) -> Option<Lease> {
        let Some(Source { from, once }) = &request.session.source else {
            return Some(Lease { values, _row: None });
        };
        let mut state = self.lock();
        let table = state.tables.get_mut(from).filter(|table| !table.rows.is_empty())?;
        let row = if *once {
            table.remove(table.rows.iter().position(|row| Arc::strong_count(row) == 1)?)?
        } else {
            table.rows[(choice % table.rows.len() as u64) as usize].clone()
        };
        for (name, value) in table.columns.iter().zip(&row.values) {
            values.entry(name.clone()).or_insert_with(|| value.clone());
        }
        Some(Lease { values, _row: Some(row) })
    }

    /// Keeps the row of a request that had `values`, if its answer is an expected success.
    pub fn add(&self, request: &Request, values: &Values, head: &Parts, body: &[u8]) -> Result<()> {
        let status = head.status.as_u16();
        if status >= 400 || !request.expect.allows(status) {
            return Ok(());
        }
        let mut captured = Values::new();
        for (name, capture) in &request.session.captures {
            let value = capture.read(&head.headers, body).with_context(|| {
                format!("the request {} cannot capture `{name}`", request.entry.name)
            })?;
            captured.insert(name.clone(), value);
        }
        let columns = &request.session.columns;
        let own = |name: &String| match &request.entry.rows {
            Some(rows) => rows.spelled(name, &values[name]),
            None => values[name].clone(),
        };
        let values: Vec<_> =
            columns.iter().map(|name| captured.remove(name).unwrap_or_else(|| own(name))).collect();
        let texts: Vec<_> = values.iter().chain(captured.values()).map(plain).collect();
        let bytes = texts.iter().map(|text| size_of::<Value>() + text.len()).sum();

        let mut state = self.lock();
        if state.history.len() < MAX_HISTORY_BYTES {
            state.history.extend(texts.iter().flat_map(|text| [text, "\n"]));
        }
        if !columns.is_empty() {
            let empty = || Table { columns: columns.iter().cloned().collect(), ..Table::default() };
            let table = state.tables.entry(request.entry.name.clone()).or_insert_with(empty);
            table.push(Row { values, bytes });
        }
        Ok(())
    }

    /// Returns all values that were ever kept, one on each line, so that a text can be cleared of
    /// them. Returns `None` if there were too many to remember.
    pub fn history(&self) -> Option<String> {
        let state = self.lock();
        (state.history.len() < MAX_HISTORY_BYTES).then(|| state.history.clone())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn push(&mut self, row: Row) {
        self.bytes += row.bytes;
        self.rows.push_back(Arc::new(row));
        while self.rows.len() > MAX_ROWS || self.bytes > MAX_BYTES {
            self.remove(0);
        }
    }

    fn remove(&mut self, at: usize) -> Option<Arc<Row>> {
        self.rows.remove(at).inspect(|row| self.bytes -= row.bytes)
    }
}
