//! Draws a chart as SVG, with a module for each shape. No script is needed: values show on hover as
//! SVG titles.

mod lines;
mod ratios;
mod rows;
mod scale;
mod spans;
mod stack;
mod style;

use maud::{Markup, html};
pub use ratios::{BETTER, UNCHANGED, UNDECIDED, WORSE};
use style::Style;

use super::document::{Chart, Shape};
use crate::text::{excerpt, one_line};

const WIDTH: f64 = 600.0;
const TIMELINE_WIDTH: f64 = 1220.0;
/// The width of a character of the 12 px font is estimated, since the viewer lays text out.
const CHAR_WIDTH: f64 = 7.0;
const LINE_HEIGHT: f64 = 18.0;
const MAX_NAME_CHARS: usize = 28;

const INK: &str = "#1c2126";
const MUTED: &str = "#5b6570";
const GRID: &str = "#e6e9ec";
const MISS: &str = "#b3261e";
const MISS_BAND: &str = "#fbe9e7";

/// A standalone SVG file.
pub fn svg(chart: &Chart) -> String {
    panel(chart, 0, 1).into_string() + "\n"
}

/// Part of a chart, drawn from a height of 0.
struct Block {
    markup: Markup,
    height: f64,
}

/// Draws the chart at `position` of `count` that share an x axis. The first has the legend, and the
/// last the title of the axis.
pub fn panel(chart: &Chart, position: usize, count: usize) -> Markup {
    let width = if chart.shape == Shape::Timeline { TIMELINE_WIDTH } else { WIDTH };
    let names_itself =
        chart.series.iter().all(|series| series.points.iter().all(|point| point.x == series.name));
    // A fluid chart has no view box, and so keeps the size of its text on a narrow screen.
    let is_fluid = matches!(chart.shape, Shape::Stack | Shape::Ratios);
    let has_legend = position == 0 && !names_itself && !is_fluid && chart.shape != Shape::Spans;
    let blocks = [
        Some(title(chart, width)),
        has_legend.then(|| legend(chart, width)),
        Some(match chart.shape {
            Shape::Columns => rows::draw(chart, width),
            Shape::Stack => stack::draw(chart),
            Shape::Ratios => ratios::draw(chart),
            Shape::Spans => spans::draw(chart, width),
            _ => lines::draw(chart, width, position + 1 == count),
        }),
    ];
    let mut placed = Vec::new();
    let mut height = 0.0;
    for block in blocks.into_iter().flatten() {
        placed.push((height, block.markup));
        height += block.height;
    }
    let view_box = (!is_fluid).then(|| format!("0 0 {width} {height}"));
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox=[view_box]
            width=(width) height=(height) role="img" aria-label=(one_line(&chart.title))
            font-family="system-ui, sans-serif" font-size="12" fill=(INK) {
            rect width=(width) height=(height) fill="#fff" {}
            @for (top, markup) in placed { g transform={ "translate(0 " (top) ")" } { (markup) } }
        }
    }
}

fn title(chart: &Chart, width: f64) -> Block {
    let lines = wrap(&chart.title, (width / (CHAR_WIDTH + 1.2)) as usize);
    let markup = html! {
        @for (line, text) in lines.iter().enumerate() {
            text.title x="4" y=(LINE_HEIGHT * (line + 1) as f64) font-size="14" font-weight="600" {
                (text)
            }
        }
    };
    Block { markup, height: LINE_HEIGHT * lines.len() as f64 + 8.0 }
}

fn legend(chart: &Chart, width: f64) -> Block {
    let mut x = 4.0;
    let mut y = 10.0;
    let mut entries = Vec::new();
    for (position, series) in chart.series.iter().enumerate() {
        let name = excerpt(&series.name, MAX_NAME_CHARS);
        let length = text_width(&name) + 28.0;
        if x + length > width {
            x = 4.0;
            y += LINE_HEIGHT;
        }
        entries.push(html! {
            g.key data-series=(one_line(&series.name)) {
                (Style::of(&series.name, position).marker(x + 6.0, y, 4.5))
                text x=(x + 16.0) y=(y + 4.0) { (name) }
            }
        });
        x += length;
    }
    Block { markup: html! { @for entry in entries { (entry) } }, height: y + 10.0 }
}

/// Wraps text into at most three lines.
fn wrap(text: &str, chars: usize) -> Vec<String> {
    let text = excerpt(text, 3 * chars);
    let mut lines: Vec<_> = textwrap::wrap(&text, chars).into_iter().map(String::from).collect();
    if lines.len() > 3 {
        lines.truncate(3);
        lines[2].push('…');
    }
    lines
}

fn text_width(text: &str) -> f64 {
    CHAR_WIDTH * text.chars().count() as f64
}

/// Rounds to a tenth of a pixel, which keeps the file small.
fn px(position: f64) -> f64 {
    (position * 10.0).round() / 10.0
}

/// An invisible area that shows `lines` under the pointer.
fn hover([x, y, width, height]: [f64; 4], lines: &[String]) -> Markup {
    let lines: Vec<_> = lines.iter().map(|line| one_line(line)).collect();
    html! {
        rect.hover x=(px(x)) y=(px(y)) width=(px(width)) height=(px(height)) fill-opacity="0" {
            title { (lines.join("\n")) }
        }
    }
}

fn line([x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str) -> Markup {
    html! { line x1=(px(x1)) y1=(px(y1)) x2=(px(x2)) y2=(px(y2)) stroke=(colour) {} }
}

/// The dashed line of the target, with its label ending at `label_end`.
fn target(value: f64, from: [f64; 2], to: [f64; 2], label_end: [f64; 2]) -> Markup {
    html! {
        g.target {
            g stroke-dasharray="5 4" stroke-width="1.3" { (line(from, to, MISS)) }
            text x=(px(label_end[0])) y=(px(label_end[1])) text-anchor="end" fill=(MISS)
                stroke="#fff" stroke-width="3" paint-order="stroke" {
                "target " (scale::label(value))
            }
        }
    }
}
