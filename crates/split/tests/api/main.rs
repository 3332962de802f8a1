//! The promises of the public interface, each shown by order and counts. Most tests have a runtime
//! of one thread, so a call that blocked it would hang them.
#![allow(clippy::unwrap_used)]

mod attached;
mod backups;
mod budgets;
mod bulk;
mod checkpoints;
mod descriptors;
mod hardening;
mod isolation;
mod kill;
mod lifecycle;
mod maintenance;
mod migrations;
mod monitoring;
mod neighbours;
mod reads;
mod replaced;
mod settings;
mod support;
mod writes;
