//! The causes of a slow request.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// What a request waited for. Its name in lower case is used in every format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// A Tokio worker that SQL had blocked.
    Workers,
    /// A connection or a lock that a write or a checkpoint held.
    Write,
    /// A connection or a thread that other reads held.
    Reads,
    /// The device, inside SQLite.
    Disk,
    /// Its own statements, on the CPU.
    Sql,
    /// A core.
    Cpu,
    /// None of those, as far as was measured.
    Other,
}
