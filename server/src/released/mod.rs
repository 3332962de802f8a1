//! Released items that cannot grow, as thin wrappers over the current ones.

pub mod config;
pub mod db;
