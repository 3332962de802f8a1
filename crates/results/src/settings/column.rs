//! The types in which a result stores a setting.

use std::fmt::Display;
use std::marker::PhantomData;

use rosetta_protocol::Disk;
use serde::{Deserialize, Serialize};

use crate::text::one_line;

pub trait Column {
    /// Returns `None` for an empty cell.
    fn text(&self) -> Option<String>;
}

impl<T: Display> Column for Option<T> {
    fn text(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }
}

/// A `T`, stored as its text. A file or a server of another release may have a value that `T`
/// lacks, so any text is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TextColumn<T> {
    text: String,
    #[serde(skip)]
    value_type: PhantomData<T>,
}

impl<T: Display> TextColumn<T> {
    pub fn from_text(text: &str) -> Self {
        Self { text: one_line(text), value_type: PhantomData }
    }

    pub fn is(&self, value: T) -> bool {
        self.text == value.to_string()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl TextColumn<Disk> {
    /// The column is empty in a result from before disks were modelled.
    pub fn is_modelled(&self) -> bool {
        !self.text.is_empty() && !self.is(Disk::default())
    }
}

impl<T> Default for TextColumn<T> {
    fn default() -> Self {
        Self { text: String::new(), value_type: PhantomData }
    }
}

impl<T: Display> From<T> for TextColumn<T> {
    fn from(value: T) -> Self {
        Self::from_text(&value.to_string())
    }
}

impl<T> Column for TextColumn<T> {
    fn text(&self) -> Option<String> {
        (!self.text.is_empty()).then(|| self.text.clone())
    }
}

/// A list, stored with spaces between its words, so that it needs no quotes in a CSV.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WordList(String);

impl WordList {
    pub fn from_text(text: &str) -> Self {
        Self(one_line(text))
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
