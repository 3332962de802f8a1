//! The charts and the table of a diagnosis.

use rosetta_protocol::Cause;

use crate::analysis::format::{count, number};
use crate::analysis::tail::{UNATTRIBUTED, share};
use crate::diagnosis::{Activity, Diagnosis, Lane, Span, StatementFigures};
use crate::report::document::{Chart, Column, Point, Series, Shape, Table};
use crate::text::excerpt;

const MAX_TABLE_SQL_CHARS: usize = 200;

/// A stacked bar for each diagnosis, under its name.
pub fn causes(diagnoses: &[(&str, &Diagnosis)]) -> Option<Chart> {
    let bars: Vec<_> = diagnoses.iter().filter(|(_, it)| it.tail_ms() > 0.0).collect();
    let series = |name: &str, part_ms: &dyn Fn(&Diagnosis) -> Option<f64>| Series {
        name: name.to_owned(),
        points: (bars.iter())
            .filter_map(|(bar, diagnosis)| {
                let ms = part_ms(diagnosis)?;
                let text = caption(diagnosis);
                Some(Point { x: (*bar).to_owned(), y: ms, low: ms, high: ms, text })
            })
            .collect(),
    };
    let named = <Cause as strum::VariantArray>::VARIANTS.iter().map(|&cause| {
        let name: &str = cause.into();
        series(name, &|diagnosis| diagnosis.parts_ms.get(name).copied())
    });
    let unexplained = series(UNATTRIBUTED, &|diagnosis| Some(diagnosis.unexplained_ms));
    let chart = Chart {
        title: "Where the slowest 1% spent their time".to_owned(),
        y_title: "their mean latency in the service, ms".to_owned(),
        shape: Shape::Stack,
        series: named.chain([unexplained]).filter(|it| !it.points.is_empty()).collect(),
        ..Chart::default()
    };
    (!bars.is_empty()).then_some(chart)
}

/// Such as "98.2 ms, 97% write".
fn caption(diagnosis: &Diagnosis) -> String {
    let tail_ms = diagnosis.tail_ms();
    if diagnosis.is_calm {
        return format!("{} ms, no tail", number(tail_ms));
    }
    let parts = diagnosis.parts_ms.iter().map(|(name, ms)| (name.as_str(), *ms));
    let unexplained = (UNATTRIBUTED, diagnosis.unexplained_ms);
    let (name, ms) = parts.fold(unexplained, |a, b| if b.1 > a.1 { b } else { a });
    format!("{} ms, {} {name}", number(tail_ms), share(ms, tail_ms))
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
    let series = diagnosis.timeline.iter().map(|lane| Series {
        name: lane.route.clone().unwrap_or("a job".to_owned()),
        points: lane.spans.iter().map(|span| bar(lane, span)).collect(),
    });
    let chart = Chart {
        title: "Who held the write lock around the slowest requests".to_owned(),
        x_title: "ms".to_owned(),
        shape: Shape::Spans,
        series: series.collect(),
        ..Chart::default()
    };
    (!diagnosis.is_calm && !chart.series.is_empty()).then_some(chart)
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
