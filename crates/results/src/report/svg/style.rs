//! The colour and marker of a series. Markers differ too, for readers who confuse the colours.

use maud::{Markup, html};
use rosetta_protocol::Strategy;

use super::px;

/// These colours are for a series that is no strategy, such as a pragma profile.
const SPARE_COLOURS: [&str; 6] = ["#4477aa", "#ee7733", "#228833", "#aa3377", "#66ccee", "#000000"];

/// Outlines around the origin, of about radius 1.
const MARKERS: [&str; 5] = [
    "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
    "M-.9-.9h1.8v1.8h-1.8z",
    "M0-1.25 1.25 0 0 1.25-1.25 0z",
    "M0-1.2 1.2.9h-2.4z",
    "M0 1.2 1.2-.9h-2.4z",
];
const CROSS: &str = "M-1-1 1 1M-1 1 1-1";

pub struct Style {
    pub colour: &'static str,
    outline: &'static str,
}

impl Style {
    /// A strategy looks the same in every chart. Another series is styled by its position.
    pub fn of(name: &str, position: usize) -> Self {
        let known = Strategy::all().enumerate().find(|(_, strategy)| strategy.name() == name);
        let spare = (position, SPARE_COLOURS[position % SPARE_COLOURS.len()]);
        let (number, colour) = known.map_or(spare, |(row, strategy)| (row, strategy.colour()));
        Self { colour, outline: MARKERS[number % MARKERS.len()] }
    }

    pub fn marker(&self, x: f64, y: f64, radius: f64) -> Markup {
        html! { path.point d=(self.outline) transform=(place(x, y, radius)) fill=(self.colour) {} }
    }

    /// The marker of a miss.
    pub fn cross(&self, x: f64, y: f64, radius: f64) -> Markup {
        html! {
            path.point d=(CROSS) transform=(place(x, y, radius)) stroke=(self.colour)
                stroke-width="0.5" {}
        }
    }
}

fn place(x: f64, y: f64, radius: f64) -> String {
    format!("translate({} {})scale({radius})", px(x), px(y))
}
