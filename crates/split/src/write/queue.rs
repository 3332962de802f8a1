//! The writes that wait for one database, and what comes after the last of them.

use std::collections::VecDeque;
use std::time::Instant;

use super::request::{Kind, Request};

const MAX_WAITING: usize = 1024;

pub(super) type Ending = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Waiting {
    requests: VecDeque<Request>,
    /// One for each call of `close` or `delete`. No request is accepted after the first.
    pub endings: VecDeque<Ending>,
    /// A turn is running or waits for a thread.
    pub has_turn: bool,
    last_ticket: u64,
}

impl Waiting {
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= MAX_WAITING
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.endings.is_empty()
    }

    /// Returns its ticket.
    pub fn push(&mut self, mut request: Request) -> u64 {
        self.last_ticket += 1;
        request.ticket = self.last_ticket;
        self.requests.push_back(request);
        self.last_ticket
    }

    pub fn pop(&mut self) -> Option<Request> {
        self.requests.pop_front()
    }

    pub fn pop_shared(&mut self) -> Option<Request> {
        self.requests.pop_front_if(|request| request.kind == Kind::SharedCommit)
    }

    pub fn pop_called_before(&mut self, time: Instant) -> Option<Request> {
        self.requests.pop_front_if(|request| request.caller.called_at <= time)
    }

    /// Puts the writes of a lost transaction back at the front, each to commit alone.
    pub fn retry(&mut self, requests: Vec<Request>) {
        for mut request in requests.into_iter().rev() {
            request.kind = Kind::OwnCommit;
            self.requests.push_front(request);
        }
    }

    /// `None` if it has begun.
    pub fn remove(&mut self, ticket: u64) -> Option<Request> {
        let place = self.requests.binary_search_by_key(&ticket, |request| request.ticket).ok()?;
        self.requests.remove(place)
    }
}
