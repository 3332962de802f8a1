//! Lending connections, and making room for new ones.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::files::{Files, Lease, Phase, Role};
use super::owner::Lifecycle;
use crate::connection::{self, Opening, Prepared, ReadConnection, WriteConnection};
use crate::disk;
use crate::error::{Error, Result};

/// How long an opening waits for a descriptor when there is no idle database to take one from.
const DESCRIPTOR_PATIENCE: Duration = Duration::from_secs(1);
const DESCRIPTOR_RETRY: Duration = Duration::from_millis(10);
/// More than the opening needs, since the program's sockets are short of descriptors too.
const EVICTIONS_PER_LACK: usize = 4;

impl Lifecycle {
    /// The only one of these calls that never waits, and so the only one for a worker.
    pub fn idle_reader<'a>(
        &self,
        files: &'a Files,
        now: Instant,
    ) -> Option<Lease<'a, ReadConnection>> {
        let mut state = files.state();
        let is_open = state.phase < Phase::Stopped && state.admitted > 0;
        let lease = is_open.then(|| Lease::new(files, &mut state));
        drop(state);
        lease.filter(|lease| lease.connection.is_some()).inspect(|_| self.mark_used(files, now))
    }

    /// Creates or checks the file. The connection stays as a reader, for a first read to run inline.
    pub fn open_first(self: &Arc<Self>, files: &Arc<Files>, may_create: bool) -> Result<()> {
        let reader = |prepared| ReadConnection::new(prepared, files.must_stop.clone());
        self.lend(files, Opening::First { may_create }, reader).map(drop)
    }

    pub fn reader<'a>(
        self: &Arc<Self>,
        files: &'a Arc<Files>,
    ) -> Result<Lease<'a, ReadConnection>> {
        self.lend(files, Opening::Reader, |it| ReadConnection::new(it, files.must_stop.clone()))
    }

    pub fn writer<'a>(
        self: &Arc<Self>,
        files: &'a Arc<Files>,
    ) -> Result<Lease<'a, WriteConnection>> {
        let takes_checkpoints = self.settings.background_checkpoints;
        self.lend(files, Opening::Writer, |it| WriteConnection::new(it, takes_checkpoints))
    }

    /// A new connection, which closes with its lease.
    pub fn single_use<'a>(self: &Arc<Self>, files: &'a Arc<Files>) -> Result<Lease<'a, Prepared>> {
        self.lend(files, Opening::Writer, Ok)
    }

    fn lend<'a, C: Role>(
        self: &Arc<Self>,
        files: &'a Arc<Files>,
        opening: Opening,
        give_role: impl FnOnce(Prepared) -> Result<C>,
    ) -> Result<Lease<'a, C>> {
        self.mark_used(files, Instant::now());
        let mut state = files.state_when(|state| !state.is_shutting);
        if state.phase >= Phase::Stopped {
            drop(state);
            return Err(files.refusal());
        }
        let mut lease = Lease::new(files, &mut state);
        let connections = state.lent + state.idle.len();
        let needs_room = connections > state.admitted;
        drop(state);
        if needs_room {
            self.make_room(files, connections, opening != Opening::Writer);
        }
        let checked = match &lease.connection {
            // Without WAL, an old connection would take the journal of a new file for its own.
            Some(idle) if !C::prepared(idle).is_wal => files.identity.check(),
            Some(_) => Ok(()),
            None => self
                .connect(files, opening)
                .and_then(give_role)
                .map(|new| lease.connection = Some(new)),
        };
        match checked {
            Ok(()) => Ok(lease),
            Err(error) => {
                drop(lease);
                self.abandon_if_lost(files, &error);
                Err(error)
            }
        }
    }

    /// Evictions run on other threads. A write helps if they fall behind, since it adds to them.
    /// A read never waits for a checkpoint.
    fn make_room(self: &Arc<Self>, files: &Arc<Files>, connections: usize, is_read: bool) {
        let chosen = self.open.admit(files, connections, is_read);
        (0..chosen.queued).for_each(|_| self.evict_in_background());
        chosen.at_once.into_iter().for_each(|leaver| self.evict(leaver));
        while !is_read && let Some(leaver) = self.open.next_of_backlog() {
            self.evict(leaver);
        }
    }

    pub(super) fn connect(&self, files: &Files, opening: Opening) -> Result<Prepared> {
        let started = Instant::now();
        loop {
            let open =
                || connection::open(&self.settings, &files.identity, files.hook.as_ref(), opening);
            match disk::watching(open) {
                (Ok(prepared), _) => {
                    files.wal.measure(&files.identity.wal_path, prepared.page_bytes);
                    return Ok(prepared);
                }
                (Err(Error::Sqlite(_)), met) if met.no_descriptor => {}
                (Err(error), _) => return Err(error),
            }
            if started.elapsed() > DESCRIPTOR_PATIENCE {
                let cause = std::io::Error::other("too many open files: raise `ulimit -n`");
                return Err(crate::error::cannot("open", &files.identity.path, cause));
            }
            if self.free_descriptors(EVICTIONS_PER_LACK) == 0 {
                std::thread::sleep(DESCRIPTOR_RETRY);
            }
        }
    }
}
