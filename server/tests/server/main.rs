//! The real binary, over real sockets.
#![allow(clippy::unwrap_used)]

mod api;
mod chain;
mod construction;
mod faults;
mod flags;
mod input;
mod jobs;
mod observability;
mod pasted;
mod production;
mod replay;
mod search;
mod soak;
mod sql;
mod storage;
mod strategies;
mod support;
mod timing;
mod transfers;
mod wallet;
