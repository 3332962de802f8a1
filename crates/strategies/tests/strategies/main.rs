//! The strategies in process, where a test can hold a statement open.
#![allow(clippy::unwrap_used)]

mod causes;
mod fairness;
mod files;
mod lifecycle;
mod scripts;
mod settings;
mod split;
mod support;
