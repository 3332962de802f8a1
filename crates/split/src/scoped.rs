//! Values that hold on one thread for the length of a call.
//!
//! SQLite tells a VFS nothing of the call that it serves, but it runs on the caller's thread.

use std::cell::Cell;
use std::thread::LocalKey;

/// Runs `work` with `key` set to `value`, and also returns what became of the value.
pub(crate) fn scoped<V: Copy, T>(
    key: &'static LocalKey<Cell<V>>,
    value: V,
    work: impl FnOnce() -> T,
) -> (T, V) {
    struct Restore<V: Copy + 'static>(&'static LocalKey<Cell<V>>, V);
    impl<V: Copy> Drop for Restore<V> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(key, key.replace(value));
    (work(), key.get())
}
