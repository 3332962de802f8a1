//! Tracks one token's sync: how many blocks its simulated ledger has by now, how many of them are
//! stored, and when the next write is due.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rosetta_protocol::options::TokenWorkload;
use rosetta_protocol::telemetry::TokenSync;
use tokio::sync::Notify;

use crate::ledger::{MAX_BLOCKS, PendingBlock, Submitted};

pub struct Progress {
    workload: TokenWorkload,
    started: Instant,
    blocks_at_start: u64,
    /// Both counts change only under the lock of `state`, and are read without it.
    stored_blocks: AtomicU64,
    submitted_blocks: AtomicU64,
    submission: Notify,
    /// The lock is never held across a wait, so the admin thread never waits for a starved task.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rounds: u64,
    /// Seconds from the start to the end of the last round.
    round_ended_secs: f64,
    /// When the next write is due, or was. A failed attempt does not move it.
    write_due: Option<Instant>,
    /// When the next attempt at that write is due, or was.
    attempt_due: Option<Instant>,
    /// Submitted transactions that are not stored, by index, with the time of each one's arrival.
    waiting: VecDeque<(PendingBlock, Instant)>,
    /// Sync has fetched the blocks below this index, so no submission can take their place.
    claimed: u64,
    /// Why the last write failed, until one succeeds.
    error: Option<String>,
}

impl Progress {
    pub fn new(
        workload: TokenWorkload,
        write_delay: Duration,
        stored_blocks: u64,
        started: Instant,
    ) -> Self {
        let first_end = workload.first_round + write_delay;
        let round_ended_secs = first_end.as_secs_f64() - workload.period.as_secs_f64();
        let progress = Self {
            workload,
            started,
            blocks_at_start: stored_blocks,
            stored_blocks: stored_blocks.into(),
            submitted_blocks: 0.into(),
            submission: Notify::new(),
            state: Mutex::new(State { round_ended_secs, ..State::default() }),
        };
        // A starved runtime may never run the sync task, and its write must still count as due.
        progress.schedule(progress.first_round_at());
        progress
    }

    /// The earliest time for the first round. A round that waits only for a generated block may
    /// start earlier for a submitted one.
    pub fn first_round_at(&self) -> Instant {
        let TokenWorkload { first_block, first_round, .. } = self.workload;
        self.started + if first_block == Some(first_round) { Duration::ZERO } else { first_round }
    }

    /// Whether sync should hold a steady pace: the token gets blocks, and was given no backlog.
    pub fn is_steady(&self) -> bool {
        self.workload.backlog == 0 && self.workload.first_block.is_some()
    }

    pub fn stored_blocks(&self) -> u64 {
        self.stored_blocks.load(Relaxed)
    }

    pub fn blocks_written(&self) -> u64 {
        self.stored_blocks().saturating_sub(self.blocks_at_start)
    }

    /// The length of the ledger, which grows by the clock whether or not sync keeps up.
    pub fn ledger_blocks(&self) -> u64 {
        self.ledger_blocks_at(Instant::now())
    }

    pub fn ledger_blocks_at(&self, time: Instant) -> u64 {
        let growing =
            self.workload.first_block.and_then(|first| (time - self.started).checked_sub(first));
        let grown = growing
            .map_or(0, |time| 1 + (time.as_secs_f64() * self.workload.blocks_per_sec) as u64);
        (self.unscheduled_blocks() + grown).min(MAX_BLOCKS)
    }

    /// Counts the blocks that do not come by the clock: the initial ones, the backlog and
    /// submissions.
    fn unscheduled_blocks(&self) -> u64 {
        self.blocks_at_start + self.workload.backlog + self.submitted_blocks.load(Relaxed)
    }

    pub fn lag_blocks(&self) -> u64 {
        self.ledger_blocks().saturating_sub(self.stored_blocks())
    }

    /// The age of the oldest block that is not stored.
    pub fn lag(&self) -> Duration {
        self.next_block_at(&self.state.lock()).map_or(Duration::ZERO, |arrival| arrival.elapsed())
    }

    /// When the ledger gets, or got, the first block that is not stored. `None` means that it never
    /// will.
    fn next_block_at(&self, state: &State) -> Option<Instant> {
        let index = Some(self.stored_blocks()).filter(|&index| index < MAX_BLOCKS)?;
        if let Some((_, arrival)) = state.waiting.front().filter(|(next, _)| next.index == index) {
            return Some(*arrival);
        }
        let earlier = self.unscheduled_blocks() - state.waiting.len() as u64;
        let Some(grown) = index.checked_sub(earlier) else {
            return Some(self.started);
        };
        let after_first = Duration::try_from_secs_f64(grown as f64 / self.workload.blocks_per_sec);
        self.started.checked_add(self.workload.first_block? + after_first.ok()?)
    }

    /// Notes and returns the time of the next write: `earliest`, or when there is a block for it.
    pub fn schedule(&self, earliest: Instant) -> Option<Instant> {
        let mut state = self.state.lock();
        let due = self.next_block_at(&state)?.max(earliest);
        state.attempt_due = Some(due);
        state.write_due = Some(state.write_due.map_or(due, |noted| noted.min(due)));
        Some(due)
    }

    /// How long the write that is due has waited, if there is one.
    pub fn write_overdue(&self) -> Option<Duration> {
        Instant::now().checked_duration_since(self.state.lock().write_due?)
    }

    /// How long the current attempt at a write has taken. The wait before a retry does not count.
    pub fn stalled_for(&self) -> Duration {
        self.state.lock().attempt_due.map_or(Duration::ZERO, |due| due.elapsed())
    }

    /// Makes the transaction the ledger's next block.
    pub fn place(&self, submitted: Submitted) {
        let mut state = self.state.lock();
        let after_last = state.waiting.back().map_or(0, |(last, _)| last.index + 1);
        let index = self.ledger_blocks().max(state.claimed).max(after_last);
        state.waiting.push_back((PendingBlock { index, submitted }, Instant::now()));
        self.submitted_blocks.fetch_add(1, Relaxed);
        self.submission.notify_one();
    }

    /// Waits for the next [`Progress::place`], or returns at once if there was one since the last
    /// call.
    pub async fn submission(&self) {
        self.submission.notified().await;
    }

    /// The submitted transactions that are not stored.
    pub fn waiting(&self) -> Vec<PendingBlock> {
        self.state.lock().waiting.iter().map(|(pending, _)| pending.clone()).collect()
    }

    /// Fixes the contents of these blocks, and gives the submitted transactions among them.
    pub fn claim(&self, indexes: Range<u64>) -> Vec<PendingBlock> {
        let mut state = self.state.lock();
        state.claimed = state.claimed.max(indexes.end);
        let waiting = state.waiting.iter().map(|(pending, _)| pending);
        waiting.filter(|pending| indexes.contains(&pending.index)).cloned().collect()
    }

    /// Notes a commit, and returns the time since it was due.
    pub fn committed(&self, stored_blocks: u64) -> Duration {
        let mut state = self.state.lock();
        self.stored_blocks.store(stored_blocks, Relaxed);
        while state.waiting.pop_front_if(|(pending, _)| pending.index < stored_blocks).is_some() {}
        state.error = None;
        state.attempt_due = None;
        state.write_due.take().map_or(Duration::ZERO, |due| due.elapsed())
    }

    pub fn finish_round(&self) {
        let mut state = self.state.lock();
        state.rounds += 1;
        state.round_ended_secs = self.started.elapsed().as_secs_f64();
    }

    pub fn fail(&self, error: String) {
        self.state.lock().error = Some(error);
    }

    pub fn error(&self) -> Option<String> {
        self.state.lock().error.clone()
    }

    pub fn rounds(&self) -> u64 {
        self.state.lock().rounds
    }

    pub fn pace(&self) -> TokenSync {
        let ended_secs = self.state.lock().round_ended_secs;
        TokenSync {
            period_secs: self.is_steady().then_some(self.workload.period.as_secs_f64()),
            since_round_secs: self.started.elapsed().as_secs_f64() - ended_secs,
        }
    }
}
