//! The recorder's own thread, which takes records from the queue and writes them in frames.

mod sampler;
mod sink;
pub(crate) mod system;
mod texts;

use std::fmt;
use std::io::{ErrorKind, Write};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use self::sampler::Sampler;
pub(crate) use self::sink::Sink;
pub(crate) use self::texts::Entry;
use self::texts::Texts;
use crate::capture::recorder::{Message, QUEUE_RECORDS, Recorder};
use crate::format::field::Field;
use crate::format::header::Status;
use crate::format::record::Record;

/// The queue is emptied this often, so a kill loses about this much.
const PERIOD: Duration = Duration::from_millis(20);

/// A frame is written once it has this size.
const FRAME_BYTES: usize = 256 << 10;

/// Writes a line to standard error. `eprintln!` would panic if that is closed.
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("sqlite-record: {message}\n").as_bytes());
}

pub(crate) struct Writer<'a> {
    recorder: &'a Recorder,
    sink: Sink,
    texts: Texts,
    sampler: Sampler,
    frame: Vec<u8>,
    frame_records: u64,
    status: Status,
}

impl<'a> Writer<'a> {
    pub fn new(recorder: &'a Recorder, sink: Sink) -> Self {
        Self {
            recorder,
            sink,
            texts: Texts::default(),
            sampler: Sampler::default(),
            frame: Vec::new(),
            frame_records: 0,
            status: Status::default(),
        }
    }

    /// Runs until the recorder stops. It polls the queue, so that no sender has to wake a thread.
    pub fn run(mut self, queue: &Receiver<Message>) {
        loop {
            let round_started = Instant::now();
            let is_last_round = !self.recorder.is_on();
            queue.try_iter().take(QUEUE_RECORDS).for_each(|message| self.add(message));
            for sample in self.sampler.sample(|| self.recorder.now_ns()) {
                self.add_record(&sample);
            }
            self.write_frame();
            if is_last_round {
                self.status.final_bytes = self.sink.bytes;
                return self.write_status();
            }
            self.write_status();
            std::thread::sleep(PERIOD.saturating_sub(round_started.elapsed()));
        }
    }

    fn add(&mut self, mut message: Message) {
        self.recorder.release(&message);
        if let Some(name) = &message.name {
            let entry = self.texts.entry(name);
            if let Some(id) = message.record.text_id() {
                *id = entry.id;
            }
            if let (Record::Statement(statement), Some(sql)) =
                (&mut message.record, &message.expanded_sql)
            {
                statement.values = texts::values_of(name, entry, sql);
            }
        }
        self.sampler.note(&message.record);
        self.add_record(&message.record);
    }

    fn add_record(&mut self, record: &Record) {
        record.put(&mut self.frame);
        self.frame_records += 1;
        if self.frame.len() >= FRAME_BYTES {
            self.write_frame();
        }
    }

    fn write_frame(&mut self) {
        if self.frame_records > 0 && !self.status.has_reached_size_limit {
            let texts_bytes = self.texts.unwritten.len();
            self.texts.unwritten.extend_from_slice(&self.frame);
            let result = self.sink.append(&self.texts.unwritten);
            self.texts.unwritten.truncate(if result.is_ok() { 0 } else { texts_bytes });
            let path = self.sink.path.display();
            match result {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    self.recorder.stop();
                    self.status.has_reached_size_limit = true;
                    warn(format_args!("stopped recording to {path}: {error}"));
                }
                Err(error) => {
                    if self.status.dropped_when_full == 0 {
                        warn(format_args!("dropping records for {path}: {error}"));
                    }
                    self.status.dropped_when_full += self.frame_records;
                }
            }
        }
        self.frame.clear();
        self.frame_records = 0;
    }

    fn write_status(&mut self) {
        let dropped = self.recorder.dropped();
        let is_first_drop = self.status.dropped_when_slow == 0 && dropped > 0;
        self.status.dropped_when_slow = dropped;
        self.sink.set_status(self.status);
        if is_first_drop {
            let path = self.sink.path.display();
            let cause = "they come faster than they are written";
            warn(format_args!("dropping records for {path}: {cause}"));
        }
    }
}
