//! Numbers the texts of a file, and takes the values out of SQL on the way.

use std::collections::HashMap;

use crate::capture::name::{MAX_NAME_BYTES, Name};
use crate::event::Values;
use crate::format::field::Field;
use crate::format::record::{Record, Text, TextId};
use crate::format::{MAX_TEXT_TABLE_BYTES, MAX_TEXTS};
use crate::sql;

/// What the writer has found out about a [`Name`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub id: TextId,
    is_stored_unchanged: bool,
    may_hold_key: bool,
}

#[derive(Default)]
pub(super) struct Texts {
    /// The records of the texts that the file does not have yet. They outlast a failed write.
    pub unwritten: Vec<u8>,
    ids: HashMap<String, TextId>,
    bytes: usize,
}

impl Texts {
    pub fn entry(&mut self, name: &Name) -> Entry {
        *name.entry.get_or_init(|| {
            let original = String::from_utf8_lossy(&name.bytes);
            let mut text = if name.is_sql { sql::mask(&original) } else { original.to_string() };
            text.truncate(text.floor_char_boundary(MAX_NAME_BYTES));
            let is_unchanged = text == original;
            let id = self.id_of(text);
            Entry {
                id,
                is_stored_unchanged: is_unchanged && id != 0,
                may_hold_key: name.is_sql && sql::may_hold_key(&original),
            }
        })
    }

    fn id_of(&mut self, text: String) -> TextId {
        if let Some(id) = self.ids.get(&text) {
            return *id;
        } else if self.ids.len() == MAX_TEXTS || self.bytes + text.len() > MAX_TEXT_TABLE_BYTES {
            return 0;
        }
        self.bytes += text.len();
        Record::Text(Text { text: text.clone() }).put(&mut self.unwritten);
        let id = self.ids.len() as TextId + 1;
        self.ids.insert(text, id);
        id
    }
}

pub(super) fn values_of(name: &Name, entry: Entry, expanded_sql: &[u8]) -> Option<Box<Values>> {
    let text = str::from_utf8(&name.bytes).ok().filter(|_| !entry.may_hold_key)?;
    let parameters = match expanded_sql {
        [] => Vec::new(),
        _ => sql::parameters(text, expanded_sql)?,
    };
    let sql = if entry.is_stored_unchanged { "" } else { text }.into();
    Some(Box::new(Values { sql, parameters }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_still_knows_its_texts_and_takes_no_more() {
        for (length, expected) in [(8, MAX_TEXTS), (4096, MAX_TEXT_TABLE_BYTES / 4096)] {
            let mut texts = Texts::default();
            let ids = (0..expected + 10).map(|number| texts.id_of(format!("{number:length$}")));
            assert_eq!(ids.filter(|id| *id != 0).count(), expected);
            assert_eq!(texts.id_of(format!("{:length$}", 2)), 3);
        }
    }
}
