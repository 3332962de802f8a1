//! Draws stacked bars. Each part has a pattern as well as a colour, and each bar says its largest
//! part. Lengths are percentages and text has a fixed size, so the chart fits a phone without
//! shrinking.

use maud::{Markup, html};
use rosetta_protocol::Cause;
use strum::VariantArray;

use super::{Block, INK, LINE_HEIGHT, MUTED, px};
use crate::analysis::tail::UNATTRIBUTED;
use crate::report::document::Chart;
use crate::text::{excerpt, one_line};

const BAR_HEIGHT: f64 = 20.0;
const LEGEND_COLUMN: f64 = 168.0;
const MAX_KEY_CHARS: usize = 18;
/// This many characters fit the narrowest phone.
const MAX_LINE_CHARS: usize = 38;

/// A colour, and the path that is drawn over it in each tile of 8 by 8.
const FILLS: [(&str, &str); 8] = [
    ("#f0a070", "M-2 2 2-2M0 8 8 0M6 10 10 6"),
    ("#1f4e79", ""),
    ("#8fcdf0", "M4 0V8"),
    ("#e3a9cb", "M0 0 8 8M0 8 8 0"),
    ("#f0e442", "M0 4H8"),
    ("#7fcfb5", "M3 4H5M4 3V5"),
    ("#c9c9c9", "M-2 6 2 10M0 0 8 8M6-2 10 2"),
    ("#d9c7a0", "M0 4H8M4 0V8"),
];
const _: () = assert!(Cause::VARIANTS.len() <= FILLS.len(), "each cause needs a fill of its own");

pub fn draw(chart: &Chart) -> Block {
    let longest = chart.longest_bar();
    let mut y = 0.0;
    let mut rows = Vec::new();
    for bar in &chart.bars {
        let name = excerpt(&bar.name, MAX_LINE_CHARS);
        let caption = excerpt(&bar.caption, MAX_LINE_CHARS);
        let is_one_line = name.chars().count() + caption.chars().count() < MAX_LINE_CHARS;
        let top = y + if is_one_line { 1.0 } else { 2.0 } * LINE_HEIGHT;
        let mut start = 0.0;
        let parts = bar.parts.iter().map(|&(position, value)| {
            let [x, width] = [start, value].map(|part| format!("{}%", px(98.0 * part / longest)));
            start += value;
            let name = &chart.part_names[position];
            html! {
                rect.point x=(x) y=(top) width=(width) height=(BAR_HEIGHT) fill=(fill(name, position))
                    stroke=(INK) stroke-width="0.6" {
                    title { (one_line(name)) ": " (crate::analysis::format::number(value)) " ms" }
                }
            }
        });
        rows.push(html! {
            text y=(y + 13.0) {
                tspan font-weight="600" { (name) }
                @if is_one_line { tspan dx="8" { (caption) } }
                @else { tspan x="0" dy=(LINE_HEIGHT) { (caption) } }
            }
            @for part in parts { (part) }
        });
        y = top + BAR_HEIGHT + 8.0;
    }
    let legend_top = y + LINE_HEIGHT + 4.0;
    let markup = html! {
        defs { @for (number, (colour, path)) in FILLS.into_iter().enumerate() { (tile(number, colour, path)) } }
        g transform="translate(4 0)" {
            @for row in rows { (row) }
            text.axis y=(y + 10.0) fill=(MUTED) { "Length: " (one_line(&chart.y_title)) }
            @for (position, name) in chart.part_names.iter().enumerate() {
                @let x = LEGEND_COLUMN * (position % 2) as f64;
                @let y = legend_top + (LINE_HEIGHT + 2.0) * (position / 2) as f64;
                rect x=(x) y=(y) width="24" height="14" fill=(fill(name, position))
                    stroke=(INK) stroke-width="0.6" {}
                text x=(x + 29.0) y=(y + 11.0) { (excerpt(key(name), MAX_KEY_CHARS)) }
            }
        }
    };
    let legend_rows = chart.part_names.len().div_ceil(2) as f64;
    Block { markup, height: legend_top + (LINE_HEIGHT + 2.0) * legend_rows + 4.0 }
}

fn key(part: &str) -> &str {
    part.parse().map_or(part, |cause: Cause| cause.wording().legend)
}

/// A cause looks the same in every chart.
fn fill(part: &str, position: usize) -> String {
    let number = part.parse().map_or(position, |cause: Cause| cause as usize) % FILLS.len();
    if part == UNATTRIBUTED { "#fff".to_owned() } else { format!("url(#part{number})") }
}

fn tile(number: usize, colour: &str, path: &str) -> Markup {
    html! {
        pattern id={ "part" (number) } width="8" height="8" patternUnits="userSpaceOnUse" {
            rect width="8" height="8" fill=(colour) {}
            @if !path.is_empty() { path d=(path) stroke=(INK) fill="none" {} }
        }
    }
}
