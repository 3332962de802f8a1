//! The charts and the table of a diagnosis.

use crate::analysis::format::{count, number};
use crate::analysis::tail::UNATTRIBUTED;
use crate::diagnosis::{Activity, Diagnosis, Lane, Span, StatementFigures};
use crate::report::document::{Chart, Column, Point, Shape, Table};
use crate::report::tail::{largest_part, stacked_chart};
use crate::text::excerpt;

const MAX_TABLE_SQL_CHARS: usize = 200;

/// A stacked bar for each diagnosis, under its name.
pub fn causes(diagnoses: &[(&str, &Diagnosis)]) -> Option<Chart> {
    let with_tail = diagnoses.iter().filter(|(_, diagnosis)| diagnosis.tail_ms() > 0.0);
    let bars = with_tail.map(|&(name, diagnosis)| {
        let tail_ms = diagnosis.tail_ms();
        let mut parts = Vec::from_iter(diagnosis.parts_ms.clone());
        parts.push((UNATTRIBUTED.to_owned(), diagnosis.unexplained_ms));
        let gist = if diagnosis.is_calm { "no tail".into() } else { largest_part(&parts, tail_ms) };
        (name.to_owned(), format!("{} ms, {gist}", number(tail_ms)), parts)
    });
    stacked_chart("their mean latency in the service, ms", bars.collect())
}

pub fn statements(diagnosis: &Diagnosis) -> Table {
    type Line<'a> = &'a StatementFigures;
    let lines = diagnosis.statements.iter();
    let lines: Vec<_> = lines.map(|it| (vec![excerpt(&it.sql, MAX_TABLE_SQL_CHARS)], it)).collect();
    let columns = [
        Column::new("times", |it: &Line<'_>| Some(count(it.executions as f64))),
        Column::new("total ms", |it: &Line<'_>| Some(number(it.total_ms))),
        Column::new("longest ms", |it: &Line<'_>| Some(number(it.max_ms))),
        Column::new("locked ms", |it: &Line<'_>| Some(number(it.lock_wait_ms))),
        Column::new("rows scanned", |it: &Line<'_>| Some(count(it.scanned_rows as f64))),
        Column::new("syncs", |it: &Line<'_>| Some(count(it.syncs as f64))),
    ];
    Table::new("Statements by their time", &["statement"], &lines, columns)
}

pub fn timeline(diagnosis: &Diagnosis) -> Option<Chart> {
    let series = diagnosis.timeline.iter().map(|lane| {
        let bars = lane.spans.iter().map(|span| bar(lane, span));
        (lane.route.as_deref().unwrap_or("a job"), bars.collect())
    });
    let title = "Who held the write lock around the slowest requests";
    Chart::of_series(Shape::Spans, title, ["ms", ""], series).filter(|_| !diagnosis.is_calm)
}

fn bar(lane: &Lane, span: &Span) -> Point {
    let activity = match lane.activity {
        Activity::HoldsWriteLock => "holds the write lock",
        Activity::UsesConnection => "reads, or waits for the lock",
        Activity::Request => "a slow request",
    };
    let duration_ms = span.end_ms - span.start_ms;
    let sql = span.sql.as_ref().map(|sql| format!(": {sql}")).unwrap_or_default();
    Point {
        x: activity.to_owned(),
        y: duration_ms,
        low: span.start_ms,
        high: span.end_ms,
        text: format!("{} ms{sql}", number(duration_ms)),
    }
}
