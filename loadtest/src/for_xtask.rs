//! What the developers' `xtask` needs to read saved results and to draw them. It is internal.

pub use crate::analysis::{Spread, comparisons, format, metric};
pub use crate::cli::estimate;
pub use crate::lists::{distinct, group_by};
pub use crate::record::{Body, InsertRow, Machine, Record, Run, Second, StepRow, Warnings};
pub use crate::report::document::{Chart, Column, Shape, Table};
pub use crate::report::markdown::{escape, grid};
pub use crate::report::tail::chart as tail_chart;
pub use crate::report::{replace_file, stamp, svg};
