//! The two experiments that run in this process, on the server's own connection set-up.

pub mod inserts;
pub mod pragmas;
mod steps;
