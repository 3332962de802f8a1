//! The process's one recorder: its clock, and the bounded queue to the writer's thread.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::name::Name;
use crate::format::record::Record;

pub(crate) const QUEUE_RECORDS: usize = 65_536;

/// The bound of the texts and values that queued records hold.
const QUEUE_HEAP_BYTES: usize = 32 << 20;

static RECORDER: OnceLock<&'static Recorder> = OnceLock::new();

/// The recorder, while it records.
#[inline]
pub(crate) fn active() -> Option<&'static Recorder> {
    RECORDER.get().copied().filter(|recorder| recorder.is_on())
}

pub(super) fn publish(recorder: &'static Recorder) {
    RECORDER.get_or_init(|| recorder);
}

pub(crate) struct Message {
    pub record: Record,
    /// The text whose number the writer puts into the record.
    pub name: Option<Arc<Name>>,
    /// A statement's text with its bound values, or nothing in the box if it has no parameter.
    pub expanded_sql: Option<Box<[u8]>>,
    heap_bytes: usize,
}

pub(crate) struct Recorder {
    pub path: PathBuf,
    pub keeps_values: bool,
    started: Instant,
    is_on: AtomicBool,
    /// The channel takes no lock as long as the writer never blocks on it.
    queue: SyncSender<Message>,
    heap_bytes: AtomicUsize,
    dropped: AtomicU64,
}

impl Recorder {
    pub fn new(started: Instant, path: PathBuf, keeps_values: bool) -> (Self, Receiver<Message>) {
        let (queue, receiver) = sync_channel(QUEUE_RECORDS);
        let recorder = Self {
            path,
            keeps_values,
            started,
            is_on: AtomicBool::new(true),
            queue,
            heap_bytes: AtomicUsize::new(0),
            dropped: AtomicU64::new(0),
        };
        (recorder, receiver)
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub fn stop(&self) {
        self.is_on.store(false, Relaxed);
    }

    pub fn now_ns(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    /// How many records found the queue full.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub fn send(&self, record: Record, name: Option<Arc<Name>>) {
        self.send_with_values(record, name, None);
    }

    pub fn send_with_values(
        &self,
        record: Record,
        name: Option<Arc<Name>>,
        expanded_sql: Option<Box<[u8]>>,
    ) {
        let new_name = name.as_ref().filter(|name| !name.was_queued.load(Relaxed));
        let heap_bytes = new_name.map_or(0, |name| name.bytes.len())
            + expanded_sql.as_ref().map_or(0, |sql| sql.len());
        let fits = heap_bytes == 0
            || self.heap_bytes.fetch_add(heap_bytes, Relaxed) + heap_bytes <= QUEUE_HEAP_BYTES;
        if let Some(name) = new_name.filter(|_| fits) {
            name.was_queued.store(true, Relaxed);
        }
        let message = Message { record, name, expanded_sql, heap_bytes };
        if !fits || self.queue.try_send(message).is_err() {
            self.heap_bytes.fetch_sub(heap_bytes, Relaxed);
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    /// The writer calls this for each message that it takes.
    pub fn release(&self, message: &Message) {
        if message.heap_bytes > 0 {
            self.heap_bytes.fetch_sub(message.heap_bytes, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::record::Closed;

    fn record() -> Record {
        Record::Closed(Closed { connection: 1, at_ns: 0 })
    }

    #[test]
    fn with_a_writer_that_is_stuck_records_are_dropped_and_counted() {
        let (recorder, queue) = Recorder::new(Instant::now(), PathBuf::new(), false);
        (0..QUEUE_RECORDS + 7).for_each(|_| recorder.send(record(), None));
        assert_eq!(recorder.dropped(), 7);
        assert_eq!(queue.try_iter().count(), QUEUE_RECORDS);
        assert!(QUEUE_RECORDS * (size_of::<Message>() + 8) <= 12 << 20, "the README states this");
    }

    #[test]
    fn values_in_the_queue_are_bounded_and_their_room_comes_back() {
        let (recorder, queue) = Recorder::new(Instant::now(), PathBuf::new(), true);
        let send = || recorder.send_with_values(record(), None, Some(vec![0; 1 << 20].into()));
        (0..40).for_each(|_| send());
        assert_eq!(recorder.dropped(), 8);
        queue.try_iter().for_each(|message| recorder.release(&message));
        (0..32).for_each(|_| send());
        assert_eq!(recorder.dropped(), 8);
    }
}
