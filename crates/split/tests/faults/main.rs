//! What happens when the system fails. A program of its own, since it replaces system calls.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(clippy::unwrap_used)]

mod commits;
mod disk;
mod kills;
mod model;
#[allow(dead_code)]
#[path = "../api/support.rs"]
mod support;
mod system;
