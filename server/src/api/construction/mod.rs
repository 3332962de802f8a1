//! Rosetta's Construction API, with which a client builds, signs and submits a transaction. Only
//! `submit` touches the ledger.

pub mod build;
mod fields;
mod intent;
pub mod signed;
