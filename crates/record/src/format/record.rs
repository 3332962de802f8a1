//! The records of version 1. Each is its tag, and then its fields in the order given here.
//!
//! A field means what the one of the same name means in [`crate::event`]. An id of 0 is "none".

use super::field::Field;
use crate::event::{Span, Values};

/// The number of an earlier [`Text`], counted from 1.
pub(crate) type TextId = u32;

macro_rules! records {
    ($($(#[$doc:meta])* $tag:literal $name:ident { $($field:ident: $type:ty),+ $(,)? })+) => {
        #[derive(Debug)]
        pub(crate) enum Record {
            $($name($name),)+
        }

        $($(#[$doc])*
        #[derive(Debug)]
        pub(crate) struct $name {
            $(pub $field: $type,)+
        })+

        impl Field for Record {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$name(record) => {
                        out.push($tag);
                        $(record.$field.put(out);)+
                    })+
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($tag => Some(Self::$name($name { $($field: Field::take(input)?,)+ })),)+
                    _ => None,
                }
            }
        }
    };
}

records! {
    1 Text { text: String }
    2 Thread { thread: u64, system_id: u64, name: String }
    3 Opened { connection: u64, at_ns: u64, database: TextId, is_read_only: bool, has_storage: bool }
    4 Closed { connection: u64, at_ns: u64 }
    5 Arrival { request: u64, at_ns: u64, route: TextId, workers: u64 }
    6 Poll { request: u64, thread: u64, is_on_worker: bool, span: Span, ready_ns: u64 }
    /// A thread that runs SQL outside polls has woken a request, whose latest poll began at `polled_at_ns`.
    7 Wake { request: u64, thread: u64, at_ns: u64, polled_at_ns: u64 }
    #[derive(Default)]
    8 End {
        request: u64,
        route: TextId,
        span: Span,
        status: u32,
        is_cancelled: bool,
        polls: u64,
        polled_ns: u64,
        ready_ns: u64,
    }
    /// `request` is the one being polled. With `is_resumed`, SQLite has prepared a
    /// statement anew after a change of the schema, and this is the rest of its run.
    /// The text in `values` is empty if it equals the one without literals.
    9 Statement {
        connection: u64,
        thread: u64,
        request: u64,
        sql: TextId,
        span: Span,
        is_on_worker: bool,
        is_read_only: bool,
        was_in_transaction: bool,
        is_in_transaction: bool,
        is_reset_early: bool,
        is_resumed: bool,
        rows_returned: u64,
        rows_changed: u32,
        full_scan_steps: u32,
        vm_steps: u32,
        sorts: u32,
        auto_index_rows: u32,
        lock_wait_ns: u64,
        io_ns: u64,
        sync_ns: u64,
        values: Option<Box<Values>>,
    }
    10 Storage {
        activity: Activity,
        occasion: Occasion,
        database: TextId,
        connection: u64,
        thread: u64,
        span: Span,
        pages: u64,
    }
    11 Scheduling { thread: u64, at_ns: u64, cpu_ns: u64, run_queue_ns: u64 }
    12 Snapshot { database: TextId, number: u64 }
    13 LostTraceSlot { connection: u64 }
}

macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant = $code,)+
        }

        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                out.push(*self as u8);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($code => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

codes! {
    Activity {
        Sync = 0,
        WalWriteLock = 1,
        JournalWriteLock = 2,
        WaitThatAcquired = 3,
        WaitThatFailed = 4,
        Checkpoint = 5,
    }
}

codes! {
    /// What the thread was doing. SQLite reports a statement's end before its automatic checkpoint,
    /// and if a write is reset before its last row, even before its commit.
    Occasion { Alone = 0, InStatement = 1, AfterCommit = 2, AfterReset = 3 }
}

impl Statement {
    /// Whether this could be the attempt that met a changed schema. Virtual tables read their
    /// settings between that attempt and the real run, so it need not be the last statement.
    pub fn may_be_resumed(&self) -> bool {
        self.rows_returned == 0 && self.rows_changed == 0
    }
}

impl Record {
    /// The field that refers to a text. No record has two.
    pub fn text_id(&mut self) -> Option<&mut TextId> {
        match self {
            Self::Opened(Opened { database: id, .. })
            | Self::Storage(Storage { database: id, .. })
            | Self::Snapshot(Snapshot { database: id, .. })
            | Self::Arrival(Arrival { route: id, .. })
            | Self::End(End { route: id, .. })
            | Self::Statement(Statement { sql: id, .. }) => Some(id),
            _ => None,
        }
    }
}
