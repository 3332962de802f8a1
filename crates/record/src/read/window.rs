//! The reader's look-ahead: events that have been read and not yet yielded, since later records
//! still add to them.

use std::collections::{BTreeMap, VecDeque};

use crate::event::{Event, RequestId, Statement, Storage, Value};

/// An item is settled, which means that its request is decided, once this many items or bytes have
/// followed it, and yielded after twice that.
const HALF_ITEMS: u64 = 32_768;
const HALF_BYTES: u64 = 16 << 20;

/// The place of an item, counted from the start of the file.
pub(super) type Index = u64;

/// A statement, with what belongs to it.
#[derive(Default)]
pub(super) struct Run {
    pub statement: Statement,
    pub storage: Vec<Storage>,
    pub transaction_start_ns: u64,
    /// The request that the statement's thread woke last before it.
    pub woken_before: Option<RequestId>,
    /// The request that gets the statement if no poll claims it.
    pub likely_request: Option<RequestId>,
    /// Whether the transaction may hold the work of several requests and jobs.
    pub is_shared: bool,
}

pub(super) enum Item {
    Event(Event),
    Run(Run),
    /// The run went on, and now stands at this later place.
    Moved(Index),
}

#[derive(Default)]
pub(super) struct Window {
    /// Each item, and the bytes of all items up to it.
    items: VecDeque<(Item, u64)>,
    first: Index,
    unsettled: Index,
    total_bytes: u64,
}

impl Window {
    pub fn push(&mut self, item: Item) -> Index {
        self.total_bytes += heap_bytes(&item) as u64;
        self.items.push_back((item, self.total_bytes));
        self.end() - 1
    }

    pub fn run(&mut self, index: Index) -> Option<&mut Run> {
        let offset = self.offset_of(index)?;
        match &mut self.items[offset].0 {
            Item::Run(run) => Some(run),
            _ => None,
        }
    }

    /// Moves a run that has become longer to the end, to keep the order, and gives its new place.
    pub fn move_to_end(&mut self, index: Index) -> Option<Index> {
        let offset = self.offset_of(index)?;
        let moved = Item::Moved(self.end());
        let item = std::mem::replace(&mut self.items[offset].0, moved);
        Some(self.push(item))
    }

    /// The next item that is due to be settled. At the end of the file, all are.
    pub fn next_to_settle(&mut self, has_ended: bool) -> Option<(Index, &mut Item)> {
        let index = self.unsettled;
        if index == self.end() || !(has_ended || self.is_older(index, 1)) {
            return None;
        }
        self.unsettled += 1;
        Some((index, &mut self.items[(index - self.first) as usize].0))
    }

    pub fn pop(&mut self, has_ended: bool) -> Option<Item> {
        if self.first == self.unsettled || !(has_ended || self.is_older(self.first, 2)) {
            return None;
        }
        self.first += 1;
        self.items.pop_front().map(|(item, _)| item)
    }

    fn end(&self) -> Index {
        self.first + self.items.len() as u64
    }

    fn is_older(&self, index: Index, halves: u64) -> bool {
        let (_, bytes) = self.items[(index - self.first) as usize];
        self.end() - index > halves * HALF_ITEMS || self.total_bytes - bytes > halves * HALF_BYTES
    }

    fn offset_of(&self, mut index: Index) -> Option<usize> {
        loop {
            let offset = index.checked_sub(self.first)? as usize;
            match self.items.get(offset)?.0 {
                Item::Moved(later) => index = later,
                _ => return Some(offset),
            }
        }
    }
}

fn heap_bytes(item: &Item) -> usize {
    let value_bytes = |value: &Value| match value {
        Value::Text(bytes) | Value::Blob(bytes) => size_of::<Value>() + bytes.len(),
        _ => size_of::<Value>(),
    };
    match item {
        Item::Run(run) => {
            let values = run.statement.values.iter();
            let bytes = values
                .map(|it| it.sql.len() + it.parameters.iter().map(value_bytes).sum::<usize>());
            bytes.sum::<usize>() + run.storage.len() * size_of::<Storage>()
        }
        Item::Event(Event::Thread(thread)) => thread.name.len(),
        _ => 0,
    }
}

/// The entry for `key`. A table of 65,536 entries forgets its lowest key, which is the oldest id.
pub(super) fn bounded_entry<K: Ord, V: Default>(table: &mut BTreeMap<K, V>, key: K) -> &mut V {
    if table.len() >= 65_536 && !table.contains_key(&key) {
        table.pop_first();
    }
    table.entry(key).or_default()
}
