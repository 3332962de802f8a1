//! The real binary with both generators. No test here depends on how fast the machine is.
#![allow(clippy::unwrap_used)]

mod before_after;
mod commands;
mod conditions;
mod diagnosis;
mod discovery;
mod failures;
mod instrument;
mod kubernetes;
mod own;
mod prediction;
mod replay;
mod scripted;
mod services;
mod sessions;
mod shards;
mod support;
mod tail;
mod traffic;
mod verdicts;
