//! Only Linux lists a service's processes. Elsewhere there is never a [`Tree`].

use std::collections::BTreeSet;

use rosetta_protocol::os::Usage;
use rustix::process::Pid;

pub enum Tree {}

impl Tree {
    pub fn descendants_of(_supervisor: u32) -> Option<Self> {
        None
    }

    pub fn pids(&self) -> std::iter::Empty<Pid> {
        match *self {}
    }

    pub fn usage(&self) -> Usage {
        match *self {}
    }

    pub fn listening_ports(&self) -> Option<BTreeSet<u16>> {
        match *self {}
    }
}
