//! Draws named values one under another, so that any number of long names stays readable.

use maud::{Markup, html};

use super::scale::{self, Scale};
use super::{
    Block, GRID, INK, MAX_NAME_CHARS, MISS, MISS_BAND, MUTED, Style, hover, line, px, target,
    text_width,
};
use crate::analysis::format::MISSED;
use crate::lists::group_by;
use crate::report::document::{Chart, Point};
use crate::text::{excerpt, one_line};

pub fn draw(chart: &Chart, width: f64) -> Block {
    let series = chart.series.iter().enumerate();
    let points = series.flat_map(|(number, s)| s.points.iter().map(move |p| (number, &s.name, p)));
    let widest = |text: fn(&Point) -> &str| {
        let widths = points.clone().map(|(.., p)| text_width(&excerpt(text(p), MAX_NAME_CHARS)));
        widths.fold(0.0, f64::max)
    };
    let left = widest(|p| &p.x) + 16.0;
    let right = width - widest(|p| &p.text) - 24.0;
    let scale = Scale::of(chart);
    let x = |value| left + (right - left) * scale.share(value, 0.5);

    let top = if chart.target.is_some() { 18.0 } else { 4.0 };
    let mut bottom = top;
    let mut rows = Vec::new();
    for (name, points) in group_by(points, |(.., point)| &point.x) {
        let (height, gap) = if points.len() == 1 { (26.0, 0.0) } else { (15.0, 9.0) };
        let middle = bottom + height * points.len() as f64 / 2.0;
        rows.push(html! {
            text x=(left - 10.0) y=(middle + 4.0) text-anchor="end" {
                (excerpt(name, MAX_NAME_CHARS))
            }
        });
        for (number, series, point) in points {
            let y = bottom + height / 2.0;
            rows.push(html! {
                g data-series=(one_line(series)) {
                    (mark(point, &Style::of(series, number), chart.is_log, &x, y))
                    text x=(right + 20.0) y=(y + 4.0) { (excerpt(&point.text, MAX_NAME_CHARS)) }
                }
                (hover([0.0, bottom, width, height], &[format!("{series}: {}", point.text)]))
            });
            bottom += height;
        }
        bottom += gap;
    }
    let markup = html! {
        @if let Some(start) = scale.band_start.map(|share| px(left + (right - left) * share)) {
            rect x=(start) y=(top) width=(px(right - start)) height=(bottom - top)
                fill=(MISS_BAND) {}
            text.band x=(px(x(f64::INFINITY))) y=(bottom + 16.0) text-anchor="middle" fill=(MISS) {
                (MISSED)
            }
        }
        g text-anchor="middle" fill=(MUTED) {
            @for &tick in &scale.ticks {
                (line([x(tick), top], [x(tick), bottom], GRID))
                text x=(px(x(tick))) y=(bottom + 16.0) { (scale::label(tick)) }
            }
            text.axis x=((left + right) / 2.0) y=(bottom + 34.0) { (chart.value_title()) }
        }
        @if let Some(value) = chart.target {
            (target(value, [x(value), 2.0], [x(value), bottom], [x(value) - 5.0, 12.0]))
        }
        @for row in rows { (row) }
    };
    Block { markup, height: bottom + 44.0 }
}

/// A bar's length means nothing on a logarithmic scale, so those are dots.
fn mark(point: &Point, style: &Style, is_log: bool, x: &dyn Fn(f64) -> f64, y: f64) -> Markup {
    html! {
        @if !is_log && point.y.is_finite() {
            rect.point x=(px(x(0.0))) y=(y - 6.0) width=(px(x(point.y) - x(0.0))) height="12"
                fill=(style.colour) {}
        }
        @if point.low < point.high {
            (line([x(point.low), y], [x(point.high), y], INK))
            @for end in [point.low, point.high].map(x) {
                (line([end, y - 3.0], [end, y + 3.0], INK))
            }
        }
        @if point.y == f64::INFINITY {
            (style.cross(x(point.y), y, 4.5))
        } @else if is_log {
            (style.marker(x(point.y), y, 5.5))
        }
    }
}
