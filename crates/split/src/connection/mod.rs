//! One connection: opening it, keeping one call's changes from the next, and each role's rules.

mod open;
mod prepared;
mod reader;
mod statements;
mod writer;

pub(crate) use self::open::{Opening, open};
pub(crate) use self::prepared::Prepared;
pub(crate) use self::reader::{Attempt, Cut, Limit, ReadConnection};
pub(crate) use self::statements::Control;
pub(crate) use self::writer::WriteConnection;
