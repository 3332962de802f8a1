//! Draws spans of time on one axis, with a lane for each series.

use maud::html;

use super::scale::{label, round_up};
use super::{Block, GRID, LINE_HEIGHT, MUTED, line, px, text_width};
use crate::lists::distinct;
use crate::report::document::Chart;
use crate::text::{excerpt, one_line};

const LABELS_WIDTH: f64 = 200.0;
const MAX_LABEL_CHARS: usize = 28;
const RIGHT_MARGIN: f64 = 20.0;
const BAR_HEIGHT: f64 = 12.0;
/// A span is drawn at least this wide, so that the shortest can be seen and pointed at.
const MIN_BAR_WIDTH: f64 = 1.5;
const TICKS: f64 = 6.0;
/// The colours differ in lightness too, for readers who confuse colours.
const COLOURS: [&str; 3] = ["#1f4e79", "#f0a070", "#8f9aa5"];

pub fn draw(chart: &Chart, width: f64) -> Block {
    let points = || chart.series.iter().flat_map(|series| &series.points);
    let kinds = distinct(points().map(|point| point.x.as_str()));
    let colour =
        |kind: &str| COLOURS[kinds.iter().position(|it| *it == kind).unwrap_or(0) % COLOURS.len()];
    let end = points().map(|point| point.high).filter(|it| it.is_finite()).fold(1e-3, f64::max);
    let x = |time: f64| {
        LABELS_WIDTH + (width - LABELS_WIDTH - RIGHT_MARGIN) * (time / end).clamp(0.0, 1.0)
    };
    let top = |lane: usize| LINE_HEIGHT * lane as f64 + LINE_HEIGHT + 6.0;
    let bottom = top(chart.series.len());
    let step = round_up(end / TICKS);
    let ticks = (0..=TICKS as u32).map(|count| f64::from(count) * step).filter(|it| *it <= end);
    let key_starts = kinds
        .iter()
        .scan(4.0, |start, kind| Some(std::mem::replace(start, *start + text_width(kind) + 28.0)));
    let markup = html! {
        @for (kind, start) in kinds.iter().zip(key_starts) {
            rect x=(start) y="2" width=(BAR_HEIGHT) height=(BAR_HEIGHT) fill=(colour(kind)) {}
            text x=(start + 17.0) y="12" { (one_line(kind)) }
        }
        @for tick in ticks {
            (line([x(tick), top(0)], [x(tick), bottom], GRID))
            text x=(px(x(tick))) y=(bottom + 14.0) text-anchor="middle" fill=(MUTED) { (label(tick)) }
        }
        @for (lane, series) in chart.series.iter().enumerate() {
            text x="4" y=(top(lane) + 13.0) { (excerpt(&series.name, MAX_LABEL_CHARS)) }
            @for point in &series.points {
                @let length = (x(point.high) - x(point.low)).max(MIN_BAR_WIDTH);
                rect.point x=(px(x(point.low))) y=(top(lane) + 3.0) width=(px(length))
                    height=(BAR_HEIGHT) fill=(colour(&point.x)) {
                    title { (one_line(&point.text)) }
                }
            }
        }
        text.axis x=(px(x(end / 2.0))) y=(bottom + 32.0) text-anchor="middle" fill=(MUTED) {
            (one_line(&chart.x_title))
        }
    };
    Block { markup, height: bottom + 40.0 }
}
