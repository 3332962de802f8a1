//! What must be known of a whole log before any of its lines can be understood.

use anyhow::{Result, ensure};

use super::line::Body;
use super::lines::{Lines, Snapshot};
use super::{SECOND_US, routes};
use crate::database::IsCancelled;

#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// Some request has a body that is not empty, so the others had none.
    pub has_bodies: bool,
    pub has_statuses: bool,
    pub has_whole_seconds: bool,
    /// Requests of different routes all have one `name`, which is then that of the service.
    pub has_one_name: bool,
}

impl Traits {
    pub fn of(snapshot: &Snapshot, cancelled: IsCancelled) -> Result<Self> {
        let mut traits = Self { has_whole_seconds: true, ..Self::default() };
        let mut lines = Lines::new(snapshot.clone(), traits);
        let mut first = None;
        let mut do_names_differ = false;
        let mut do_routes_differ = false;
        while let Some(line) = lines.read_any()? {
            ensure!(!cancelled(), "cancelled");
            let Ok(line) = line else { continue };
            traits.has_bodies |= line.body == Body::Logged;
            traits.has_statuses |= line.status.is_some();
            traits.has_whole_seconds &= line.time_us % SECOND_US == 0;
            let first = first.get_or_insert_with(|| line.clone());
            do_names_differ |= line.name != first.name;
            do_routes_differ = do_routes_differ || !routes::look_alike(&line, first);
        }
        Ok(Self { has_one_name: do_routes_differ && !do_names_differ, ..traits })
    }
}
