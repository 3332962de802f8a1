//! Draws a line for each series, over evenly spaced steps.

use std::collections::HashMap;

use maud::{Markup, html};

use super::scale::{self, Scale};
use super::{
    Block, CHAR_WIDTH, GRID, MISS, MISS_BAND, MUTED, Style, hover, line, px, target, text_width,
    wrap,
};
use crate::analysis::format::MISSED;
use crate::lists::group_by;
use crate::report::document::{Chart, Point, Shape};
use crate::text::one_line;

/// The left margin is the same for every chart, so that stacked ones line up.
const LEFT: f64 = 78.0;
const TOP: f64 = 8.0;
/// Markers would hide a line that has more steps.
const MAX_MARKED_STEPS: usize = 40;

struct Plot<'a> {
    scale: Scale,
    /// The position of each step, by its name.
    steps: HashMap<&'a str, usize>,
    step_width: f64,
    bottom: f64,
}

impl Plot<'_> {
    fn x(&self, step: usize) -> f64 {
        LEFT + self.step_width * (step as f64 + 0.5)
    }

    fn y(&self, value: f64, in_band: f64) -> f64 {
        self.bottom - (self.bottom - TOP) * self.scale.share(value, in_band)
    }
}

pub fn draw(chart: &Chart, width: f64, has_x_title: bool) -> Block {
    let points = chart.series.iter().flat_map(|s| s.points.iter().map(move |p| (&s.name, p)));
    let mut steps = group_by(points, |(_, point)| point.x.as_str());
    // The first series may lack a step, so the order of appearance is only a fallback.
    if steps.iter().all(|(name, _)| leading_number(name).is_some()) {
        steps.sort_by_key(|(name, _)| leading_number(name).map(f64::to_bits));
    }
    let right = width - 10.0;
    let is_small = chart.shape == Shape::Timeline && !chart.is_log;
    let plot = Plot {
        scale: Scale::of(chart),
        steps: steps.iter().enumerate().map(|(step, &(name, _))| (name, step)).collect(),
        step_width: (right - LEFT) / steps.len().max(1) as f64,
        bottom: TOP + if is_small { 96.0 } else { 220.0 },
    };
    let x_axis = x_axis(&plot, steps.iter().map(|&(name, _)| name));
    let title_y = plot.bottom + x_axis.height + 14.0;
    let markup = html! {
        (y_axis(chart, &plot, right))
        (x_axis.markup)
        @if has_x_title {
            text.axis x=((LEFT + right) / 2.0) y=(title_y) text-anchor="middle" fill=(MUTED) {
                (one_line(&chart.x_title))
            }
        }
        @for number in 0..chart.series.len() { (series(chart, number, &plot)) }
        @if let Some(value) = chart.target {
            @let y = plot.y(value, 0.0);
            (target(value, [LEFT, y], [right, y], [right, y - 5.0]))
        }
        @for (step, (name, points)) in steps.iter().enumerate() {
            @let heading = format!("{}: {name}", chart.x_title);
            @let values = points.iter().map(|(series, point)| format!("{series}: {}", point.text));
            @let left = plot.x(step) - plot.step_width / 2.0;
            @let area = [left, TOP, plot.step_width, plot.bottom - TOP];
            (hover(area, &[heading].into_iter().chain(values).collect::<Vec<_>>()))
        }
    };
    Block { markup, height: title_y + if has_x_title { 10.0 } else { -12.0 } }
}

/// Reads the number in a name such as "1,000 DBs". It is never negative, so its bits sort too.
fn leading_number(name: &str) -> Option<f64> {
    let digits = name.chars().filter(|&c| c != ',').take_while(|&c| c.is_ascii_digit() || c == '.');
    digits.collect::<String>().parse().ok()
}

fn y_axis(chart: &Chart, plot: &Plot<'_>, right: f64) -> Markup {
    let middle = (TOP + plot.bottom) / 2.0;
    html! {
        @if let Some(start) = plot.scale.band_start {
            @let height = px((plot.bottom - TOP) * (1.0 - start));
            rect x=(LEFT) y=(TOP) width=(right - LEFT) height=(height) fill=(MISS_BAND) {}
            text.band x=(LEFT - 6.0) y=(TOP + height / 2.0 + 4.0) text-anchor="end" fill=(MISS) {
                (MISSED)
            }
        }
        g fill=(MUTED) {
            @for &tick in &plot.scale.ticks {
                @let y = plot.y(tick, 0.0);
                (line([LEFT, y], [right, y], GRID))
                text x=(LEFT - 6.0) y=(px(y + 4.0)) text-anchor="end" { (scale::label(tick)) }
            }
            text.axis transform={ "translate(15 " (middle) ")rotate(-90)" } text-anchor="middle" {
                (chart.value_title())
            }
        }
    }
}

/// Long names wrap, and where steps are narrow only some are named.
fn x_axis<'a>(plot: &Plot<'_>, names: impl Iterator<Item = &'a str>) -> Block {
    let chars = ((plot.step_width / CHAR_WIDTH) as usize).max(8);
    let labels: Vec<_> = names.map(|name| wrap(name, chars)).collect();
    let widest = labels.iter().flatten().map(|text| text_width(text)).fold(28.0, f64::max);
    let stride = scale::round_up(0.9 * widest / plot.step_width).max(1.0) as usize;
    let right = LEFT + plot.step_width * labels.len() as f64;
    let markup = html! {
        (line([LEFT, plot.bottom], [right, plot.bottom], MUTED))
        g text-anchor="middle" fill=(MUTED) {
            @for (step, lines) in labels.iter().enumerate().skip(stride - 1).step_by(stride) {
                @for (row, text) in lines.iter().enumerate() {
                    text x=(px(plot.x(step))) y=(plot.bottom + 16.0 + 14.0 * row as f64) { (text) }
                }
            }
        }
    };
    Block { markup, height: 6.0 + 14.0 * labels.iter().map(Vec::len).max().unwrap_or(1) as f64 }
}

fn series(chart: &Chart, number: usize, plot: &Plot<'_>) -> Markup {
    let series = &chart.series[number];
    let style = Style::of(&series.name, number);
    // Each series has its own height in the band, so that none hides another.
    let in_band = (number + 1) as f64 / (chart.series.len() + 1) as f64;
    let y = |value| plot.y(value, in_band);
    let measured = series.points.iter().filter(|point| !point.y.is_nan());
    let mut points: Vec<(usize, &Point)> = measured.map(|p| (plot.steps[&*p.x], p)).collect();
    points.sort_by_key(|&(step, _)| step);
    // The line breaks where a step was not measured.
    let stretches = || points.chunk_by(|a, b| a.0 + 1 == b.0);
    let path = stretches().flat_map(|stretch| {
        stretch.iter().enumerate().map(|(position, &(step, point))| {
            let verb = if position == 0 { 'M' } else { 'L' };
            format!("{verb}{} {}", px(plot.x(step)), px(y(point.y)))
        })
    });
    let is_marked = |stretch: &&[_]| plot.steps.len() <= MAX_MARKED_STEPS || stretch.len() == 1;
    html! {
        g data-series=(one_line(&series.name)) {
            path.line d=(path.collect::<String>()) fill="none" stroke=(style.colour)
                stroke-width="1.8" stroke-linejoin="round" {}
            @for &(step, point) in stretches().filter(is_marked).flatten() {
                @let x = plot.x(step);
                @if point.low < point.high {
                    (line([x, y(point.low)], [x, y(point.high)], style.colour))
                }
                @if point.y == f64::INFINITY {
                    (style.cross(x, y(point.y), 3.5))
                } @else {
                    (style.marker(x, y(point.y), 3.5))
                }
            }
        }
    }
}
