//! Renders a document as `ascii_*.txt`, with bar charts in plain text.

use super::document::{Chart, Document, Series, Shape};
use super::terminal::{opening, paragraphs};
use crate::analysis::format;
use crate::lists::group_by;
use crate::text::one_line;

const BAR_WIDTH: usize = 50;

pub fn render(document: &Document) -> String {
    let charts = document.sections.iter().flat_map(|section| &section.charts);
    let bars =
        charts.filter(|chart| matches!(chart.shape, Shape::Columns | Shape::Steps)).map(bars);
    let mut blocks = vec![paragraphs("", [&document.title]), opening(document)];
    blocks.extend(bars);
    blocks.push(paragraphs("warning: ", document.all_warnings()));
    blocks.join("\n").replace(" µs", " us")
}

/// Draws bars on a linear scale, from 0 to the chart's largest value. A miss runs off the end.
fn bars<'a>(chart: &'a Chart) -> String {
    let named = |series: &'a Series| series.points.iter().map(|point| (&series.name, point));
    let points = || chart.series.iter().flat_map(named);
    let largest = points().map(|(_, point)| point.y).filter(|y| y.is_finite()).fold(0.0, f64::max);
    let name_width =
        chart.series.iter().map(|series| series.name.chars().count()).max().unwrap_or(0).min(30);
    let mut text = paragraphs("", [&chart.title]);
    for (x, points) in group_by(points(), |(_, point)| &point.x) {
        for (position, (name, point)) in points.into_iter().enumerate() {
            if position == 0 && x != name {
                text += &paragraphs(" ", [x]);
            }
            let bar = match point.y {
                f64::INFINITY => "x".repeat(BAR_WIDTH - 1) + ">",
                y => "#".repeat((y / largest * BAR_WIDTH as f64).ceil() as usize),
            };
            let value = point.text.replace('–', "-");
            text += &format!("  {:name_width$} |{bar:BAR_WIDTH$} {value}\n", one_line(name));
        }
    }
    if let Some(target) = chart.target {
        text += &format!("  target: {}\n", format::setting(target));
    }
    text
}
