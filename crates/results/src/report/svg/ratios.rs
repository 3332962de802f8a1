//! Draws factors around 1, one under another. Each series is one row, and its name is the row's
//! verdict. Positions are percentages and text has a fixed size, so the chart fits a phone without
//! shrinking.

use maud::html;

use super::{Block, GRID, INK, MISS, MUTED, px};
use crate::analysis::format;
use crate::report::document::Chart;
use crate::text::{excerpt, one_line};

pub const WORSE: &str = "worse";
pub const BETTER: &str = "better";
pub const UNDECIDED: &str = "undecided";
pub const UNCHANGED: &str = "";

const GOOD: &str = "#146c43";
const ROW_HEIGHT: f64 = 34.0;
/// This many characters fit the narrowest phone beside a factor and its verdict.
const MAX_NAME_CHARS: usize = 24;
/// The axis ends at one of these factors. A larger value is drawn at its end.
const REACHES: [f64; 4] = [2.0, 4.0, 16.0, 100.0];
/// The axis takes this much of the width on each side of 1.
const HALF_WIDTH_PCT: f64 = 44.0;

pub fn draw(chart: &Chart) -> Block {
    let rows = chart.series.iter().filter_map(|it| Some((&*it.name, it.points.first()?)));
    let rows: Vec<_> = rows.collect();
    let sizes = rows.iter().map(|(_, point)| point.y.max(1.0 / point.y));
    let largest = sizes.fold(1.0, f64::max);
    let reach = REACHES.into_iter().find(|&reach| reach >= largest).unwrap_or(REACHES[3]);
    let x = |factor: f64| {
        format!("{}%", px(50.0 + HALF_WIDTH_PCT * factor.log(reach).clamp(-1.0, 1.0)))
    };
    let bottom = ROW_HEIGHT * rows.len() as f64;
    let markup = html! {
        @for (position, &(verdict, point)) in rows.iter().enumerate() {
            @let top = ROW_HEIGHT * position as f64;
            @let y = top + 24.0;
            @let colour = match verdict { WORSE => MISS, BETTER => GOOD, _ => MUTED };
            text x="4" y=(top + 13.0) {
                title { (one_line(&point.x)) }
                tspan font-weight="600" { (excerpt(&point.x, MAX_NAME_CHARS)) }
                tspan dx="8" fill=(colour) { (one_line(&point.text)) " " (one_line(verdict)) }
            }
            line x1=(x(0.0)) x2=(x(reach)) y1=(y) y2=(y) stroke=(GRID) {}
            line x1="50%" x2="50%" y1=(y - 7.0) y2=(y + 7.0) stroke=(INK) {}
            line x1=(x(point.low)) x2=(x(point.high)) y1=(y) y2=(y) stroke=(colour) stroke-width="2.5" {}
            circle.point cx=(x(point.y)) cy=(y) r="5" fill=(colour) {}
        }
        g text-anchor="middle" fill=(MUTED) {
            @for factor in [1.0 / reach, reach] {
                text x=(x(factor)) y=(bottom + 14.0) { (format::setting((factor * 100.0).round() / 100.0)) "x" }
            }
            text x="50%" y=(bottom + 14.0) { "same as " (excerpt(&chart.x_title, MAX_NAME_CHARS)) }
        }
        text.axis x="4" y=(bottom + 34.0) fill=(MUTED) { (one_line(&chart.y_title)) }
    };
    Block { markup, height: bottom + 42.0 }
}
