//! Samples how long the active threads have waited for a core.

use std::collections::BTreeMap;

use super::system;
use crate::event::ThreadId;
use crate::format::record::{Record, Scheduling};

const MAX_KNOWN_THREADS: usize = 4096;
const MAX_SAMPLED_THREADS: usize = 32;

#[derive(Default)]
pub(super) struct Sampler {
    system_ids: BTreeMap<ThreadId, u64>,
    active: Vec<ThreadId>,
}

impl Sampler {
    pub fn note(&mut self, record: &Record) {
        let thread = match record {
            Record::Statement(statement) => statement.thread,
            Record::Poll(poll) => poll.thread,
            Record::Thread(thread) if thread.system_id != 0 => {
                // The oldest threads are the workers, which last. Later ones come and go.
                let newer = self.system_ids.keys().nth(MAX_KNOWN_THREADS / 16).copied();
                if let Some(id) = newer.filter(|_| self.system_ids.len() == MAX_KNOWN_THREADS) {
                    self.system_ids.remove(&id);
                }
                self.system_ids.insert(thread.thread, thread.system_id);
                thread.thread
            }
            _ => return,
        };
        if self.active.len() < MAX_SAMPLED_THREADS && !self.active.contains(&thread) {
            self.active.push(thread);
        }
    }

    /// A record for each thread that was noted since the last call.
    pub fn sample(&mut self, now_ns: impl Fn() -> u64) -> Vec<Record> {
        let sample = |thread| {
            let (cpu_ns, run_queue_ns) = system::scheduling_of(*self.system_ids.get(&thread)?)?;
            Some(Record::Scheduling(Scheduling { thread, at_ns: now_ns(), cpu_ns, run_queue_ns }))
        };
        self.active.drain(..).filter_map(sample).collect()
    }
}
