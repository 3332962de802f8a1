//! Charges the time that a request spent in or behind a [`Turn`], which is a transaction or a lone
//! statement. The time goes to its work, its syncs, or the holder of a lock that it waited for.

use rosetta_protocol::Cause;
use rosetta_results::diagnosis::Kind;
use sqlite_record::{Storage, StorageKind};

use super::{Culprit, Explainer, HAND_OVER_NS};
use crate::history::Turn;
use crate::spans::{MS, Span, Unclaimed, overlap, span};
use crate::survey::{Measure, Operation};

/// A turn that needs this long is long in itself, however much a busy machine adds.
pub(super) const MIN_LONG_NS: u64 = 3 * MS;

/// What a turn is to the request that waits.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// The turn is the request's own. `many` is the request, if that runs very many queries.
    Own { many: Option<&'a Culprit> },
    /// The turn holds the write lock, and a write waits for it.
    Lock,
    /// The turn holds the lock of a rollback journal, which keeps reads out too.
    Journal,
    /// The turn holds the connection.
    Connection { is_read_waiting: bool },
    /// The turn blocks a worker.
    Worker,
}

/// A link in the chain from a request to a culprit.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub role: Role<'a>,
    /// The request's own wait, if an earlier link has settled it.
    pub cause: Option<Cause>,
    /// The request's time for each nanosecond of the turn.
    pub weight: f64,
    pub exhausted_connections: Option<usize>,
}

impl<'a> Wait<'a> {
    pub fn new(role: Role<'a>, cause: Option<Cause>) -> Self {
        Self { role, cause, weight: 1.0, exhausted_connections: None }
    }

    fn culprit(self, kind: Kind, turn: &Turn) -> Culprit {
        match (kind, self.role) {
            (Kind::ManyQueries, Role::Own { many: Some(many) }) => many.clone(),
            _ => Culprit {
                exhausted_connections: self.exhausted_connections,
                ..Culprit::of_turn(kind, turn)
            },
        }
    }

    /// The finding for a turn's work. `own_ns` is the part of it that a busy machine does not explain.
    fn kind(self, turn: &Turn, own_ns: u64) -> Kind {
        let is_long = is_long(turn, own_ns);
        // A busy machine stretches the gaps of a loop until they look like awaits.
        let is_idle =
            turn.is_idle() && (!turn.is_bulk() || own_ns / turn.statements > HAND_OVER_NS);
        let is_scan = turn.is_scan() && turn.owner.is_some();
        match self.role {
            Role::Worker => Kind::SqlOnWorkers,
            Role::Journal => Kind::RollbackJournal,
            _ if is_idle => Kind::IdleTransaction,
            Role::Own { .. } if turn.is_scan() => Kind::Scan,
            Role::Own { many: Some(_) } if turn.is_bulk() || !is_long => Kind::ManyQueries,
            Role::Own { .. } => Kind::SlowStatement,
            _ if is_scan => Kind::Scan,
            Role::Connection { .. } if !turn.is_write => Kind::BusyConnections,
            Role::Connection { is_read_waiting: true } => Kind::SharedConnection,
            _ if is_long => Kind::LongTransaction,
            _ => Kind::CompetingWrites,
        }
    }
}

/// Very many statements make a turn long in itself, even if no core was ever free.
fn is_long(turn: &Turn, own_ns: u64) -> bool {
    own_ns >= MIN_LONG_NS || (turn.is_bulk() && turn.held_ns() >= MIN_LONG_NS)
}

impl Explainer<'_> {
    /// Charges `during`, which lies within the turn.
    pub(super) fn charge_turn(&mut self, turn: &Turn, during: Span, wait: Wait<'_>) {
        let mut rest = Unclaimed::new(during);
        // A checkpoint is told after its syncs, and must claim their time first.
        for storage in turn.storage.iter().rev() {
            let kind = match storage.kind {
                StorageKind::Sync => Kind::CommitSync,
                StorageKind::Checkpoint { .. } => Kind::Checkpoint,
                // The chain ends at the holder of a lock, so it cannot go round in a circle.
                StorageKind::LockWait { .. }
                    if !matches!(wait.role, Role::Lock | Role::Journal) =>
                {
                    for part in rest.claim(storage.span) {
                        self.wait_for_lock(turn, storage, part, wait);
                    }
                    continue;
                }
                _ => continue,
            };
            // The commit of a long bulk job is long because the job is. That of a chunk is not.
            let is_long_job = turn.is_bulk() && turn.work_ns() >= MIN_LONG_NS;
            let is_symptom = is_long_job || matches!(wait.role, Role::Worker | Role::Journal);
            let kind = if is_symptom { wait.kind(turn, 0) } else { kind };
            let ns = wait.weight * super::total_ns(&rest.claim(storage.span));
            self.charge(wait.cause.unwrap_or(Cause::Disk), wait.culprit(kind, turn), ns);
        }
        self.charge_work(turn, wait.weight * super::total_ns(&rest.parts()), wait);
    }

    /// Divides `ns` as the turn's work was divided: its own, the wait for a core, and the unknown.
    pub(super) fn charge_work(&mut self, turn: &Turn, ns: f64, wait: Wait<'_>) {
        if ns <= 0.0 {
            return;
        }
        let threads = &self.window.threads;
        let work_ns = turn.work_ns().max(1);
        let between_ns = turn.between_statements_ns();
        let starved_ns = match between_ns > work_ns / 2 {
            true => {
                let awake_ns = work_ns.saturating_sub(threads.asleep_ns(turn.longest_gap));
                threads.any_starved_ns(turn.span).min(awake_ns)
            }
            false => threads.starved_ns(turn.thread, turn.span),
        };
        let cpu_ns = threads.cpu_ns(turn.thread, turn.span).unwrap_or(work_ns);
        let accounted_ns = cpu_ns.saturating_add(turn.io_ns).saturating_add(between_ns);
        let usual_ns = self.survey.usual_ns(&Operation::of_turn(Measure::Work, turn));
        let usual_ns = usual_ns.max(turn.least_work_ns());
        let own_ns =
            work_ns.saturating_sub(starved_ns).min(accounted_ns).max(usual_ns).min(work_ns);
        let is_on_disk = turn.io_ns.saturating_sub(starved_ns).saturating_sub(cpu_ns) > work_ns / 2;
        let kind = match wait.kind(turn, own_ns) {
            Kind::SlowStatement | Kind::CompetingWrites if is_on_disk => Kind::SlowDisk,
            Kind::LongTransaction if is_on_disk && !turn.is_bulk() => Kind::SlowDisk,
            kind => kind,
        };
        let cause = wait.cause.unwrap_or(match kind {
            Kind::IdleTransaction => Cause::Other,
            _ if is_on_disk => Cause::Disk,
            _ => Cause::Sql,
        });
        if is_long(turn, own_ns) && wait.cause.is_some() {
            return self.charge(cause, wait.culprit(kind, turn), ns);
        }
        let share = |part_ns: u64| ns * part_ns as f64 / work_ns as f64;
        self.charge(cause, wait.culprit(kind, turn), share(own_ns));
        let starved_ns = share(starved_ns.min(work_ns - own_ns));
        // A statement that needs a core for long waits for one again and again.
        if (usual_ns >= MIN_LONG_NS && !turn.is_idle()) || (turn.is_scan() && own_ns >= MS) {
            self.charge(Cause::Cpu, wait.culprit(kind, turn), starved_ns);
        } else {
            self.charge_machine(starved_ns);
        }
    }

    /// SQLite sleeps between its tries, and often well past the release of the lock. So `during` is
    /// divided among those who held the lock at any time of the whole wait.
    fn wait_for_lock(&mut self, waiter: &Turn, lock: &Storage, during: Span, wait: Wait<'_>) {
        let cause = wait.cause.unwrap_or(Cause::Write);
        let ns = wait.weight * during.duration_ns() as f64;
        // The lock was refused just before the wait began.
        let whole = span(lock.span.start_ns.saturating_sub(HAND_OVER_NS), lock.span.end_ns);
        let holds = self.window.write_locks.get(&*lock.database).into_iter();
        let holds = holds.flat_map(|holds| holds.overlapping(whole));
        let holds: Vec<_> = holds.filter(|it| it.1.0.connection != waiter.connection).collect();
        if holds.first().is_none_or(|(held, _)| held.start_ns > lock.span.start_ns) {
            return self.wait_for_unseen_holder(waiter, cause, ns);
        }
        let held: Vec<_> = holds.iter().map(|(held, _)| overlap(*held, whole)).collect();
        let weight = ns / super::total_ns(&held).max(1.0);
        for (&(_, (holder, is_wal)), held) in holds.into_iter().zip(held) {
            let role = if is_wal || waiter.is_write { Role::Lock } else { Role::Journal };
            self.charge_turn(holder, held, Wait { role, cause: Some(cause), weight, ..wait });
        }
    }

    /// With a rollback journal a commit waits for readers. In WAL mode, the holder is not recorded.
    fn wait_for_unseen_holder(&mut self, waiter: &Turn, cause: Cause, ns: f64) {
        let journal = StorageKind::WriteLock { is_wal: false };
        if waiter.storage.iter().any(|storage| storage.kind == journal) {
            self.charge(cause, Culprit::of_turn(Kind::RollbackJournal, waiter), ns);
        } else if self.sees_all_sql {
            self.charge(cause, Culprit::nobody(Kind::OtherProcess), ns);
        }
    }
}
