//! Sets and groups that keep the order of their items, so that a report follows its command.

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

/// Keeps the first of equal items, in their order.
pub fn distinct<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    IndexSet::<T>::from_iter(items).into_iter().collect()
}

/// The groups come in the order in which their keys first appear.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_iter().collect()
}
