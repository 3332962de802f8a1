//! Learns what must be known of a whole log before any of its lines can be understood.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::line::{Body, Omission};
use super::lines::{Lines, Snapshot};
use super::{SECOND_US, routes};
use crate::database::IsCancelled;

/// These limits bound the memory for statuses that have lines of their own.
const MAX_UNANSWERED: usize = 1_000_000;
const MAX_JOINED_LINES: usize = 100_000_000;

#[derive(Default)]
pub struct Format {
    /// Some request has a body that is not empty, so the others had none.
    pub has_bodies: bool,
    /// The key `body` holds the logger's messages.
    pub has_messages_as_bodies: bool,
    pub has_statuses: bool,
    pub has_whole_seconds: bool,
    /// Requests of different routes all have one `name`, which is then that of the service.
    pub has_one_name: bool,
    /// Fastify logs a status in a later line. This list has it at the number of the request's line.
    pub later_statuses: Vec<Option<NonZeroU16>>,
}

impl Format {
    pub fn detect(snapshot: &Snapshot, cancelled: IsCancelled) -> Result<Arc<Self>> {
        let mut format = Self { has_whole_seconds: true, ..Self::default() };
        let mut lines = Lines::new(snapshot.clone(), Arc::default());
        let mut first = None;
        let mut do_names_differ = false;
        let mut do_routes_differ = false;
        let mut unanswered = HashMap::new();
        let mut own_status_count = 0;
        while let Some(line) = lines.read_unfiltered()? {
            ensure!(!cancelled(), "cancelled");
            if let Err(Omission::Response { request_id, status }) = line
                && let Some(number @ ..MAX_JOINED_LINES) = unanswered.remove(&request_id)
            {
                let statuses = &mut format.later_statuses;
                statuses.resize(statuses.len().max(number + 1), None);
                statuses[number] = status.try_into().ok();
            }
            let Ok(line) = line else { continue };
            if let Some(request_id) = line.request_id
                && line.status.is_none()
                && unanswered.len() < MAX_UNANSWERED
            {
                unanswered.insert(request_id, lines.number as usize);
            }
            own_status_count += usize::from(line.status.is_some());
            format.has_bodies |= line.body == Body::Logged;
            format.has_messages_as_bodies |= line.body == Body::Message;
            format.has_whole_seconds &= line.time_us % SECOND_US == 0;
            let first = first.get_or_insert_with(|| line.clone());
            do_names_differ |= line.name != first.name;
            do_routes_differ = do_routes_differ || !routes::look_alike(&line, first);
        }
        // Where most requests have a status in their own line, the others are of outgoing calls.
        if format.later_statuses.iter().flatten().count() <= own_status_count {
            format.later_statuses = Vec::new();
            format.has_statuses = own_status_count > 0;
        }
        format.has_bodies &= !format.has_messages_as_bodies;
        format.has_one_name = do_routes_differ && !do_names_differ;
        Ok(Arc::new(format))
    }
}
