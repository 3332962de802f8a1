//! Renders a document as `charts_*.html`, one file that works offline.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::document::{Chart, Document, Section, Shape, Table};
use super::svg::{BETTER, WORSE, panel};
use crate::analysis::format::MISSED;

/// The page may run its own script, and can load nothing.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

const MAX_HEADLINE_BYTES: usize = 110;

pub fn render(document: &Document) -> String {
    let mut other_lead_tables: Vec<_> = document.lead.tables.iter().collect();
    let main_position = other_lead_tables.iter().position(|table| table.in_terminal);
    let main_table = main_position.map(|position| other_lead_tables.remove(position));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (document.title) }
                style { (PreEscaped(include_str!("assets/report.css"))) }
            }
            body {
                h1 { (document.title) }
                (opening(document, main_table))
                (warnings(&document.warnings))
                @for table in other_lead_tables { (grid(table)) }
                @for (position, part) in document.sections.iter().enumerate() {
                    @let lesser = if position == 0 { &document.lesser_warnings[..] } else { &[] };
                    @if part.title.is_empty() {
                        (section(part, lesser))
                    } @else {
                        details open[part.charts.is_empty()] {
                            summary { (part.title) }
                            (section(part, lesser))
                        }
                    }
                }
                (appendix(document))
                script { (PreEscaped(include_str!("assets/page.js"))) }
            }
        }
    };
    page.into_string()
}

/// The pick and the picture come first. The first sentence is the headline, if it is short enough.
fn opening(document: &Document, main_table: Option<&Table>) -> Markup {
    let Some((first, others)) = document.verdict.split_first() else { return html! {} };
    let end = first.find(". ").map_or(first.len(), |stop| stop + 1);
    let (headline, rest) = first.split_at(if end <= MAX_HEADLINE_BYTES { end } else { 0 });
    let explanation = document.explanation.as_ref();
    // The lead's charts stand beside its table if it has one, and otherwise beside the text.
    let (beside_table, beside_text): (Vec<_>, Vec<_>) =
        document.lead.charts.iter().partition(|_| main_table.is_some());
    let tail = explanation.and_then(|it| it.chart.as_ref());
    html! {
        div.verdict {
            strong { (words(headline)) }
            @if let Some(table) = main_table { div.opening { (grid(table)) (column(beside_table)) } }
            div.opening {
                (column(beside_text.into_iter().chain(tail).collect()))
                div {
                    @if !rest.is_empty() { p { (words(rest)) } }
                    @if let Some(explanation) = explanation {
                        p { (explanation.text) }
                        @for (caption, lines) in &explanation.listings {
                            p { (caption) }
                            // A line may break between words, but not inside a flag.
                            @if !lines.is_empty() {
                                pre { @for word in lines.split_inclusive([' ', '\n']) {
                                    @if word.starts_with('-') { span { (word) } } @else { (word) }
                                } }
                            }
                        }
                    }
                    @for paragraph in others { p { (words(paragraph)) } }
                    @if let Some((strategy, _)) = document.example {
                        p { a href="#example" { "Code to copy for " (strategy) } }
                    }
                }
            }
        }
        p.muted { (document.description) }
    }
}

fn column(charts: Vec<&Chart>) -> Markup {
    html! { @if !charts.is_empty() { div { @for chart in charts { (PreEscaped(super::svg(chart))) } } } }
}

fn warnings(texts: &[String]) -> Markup {
    html! { @if !texts.is_empty() { div.warnings { @for text in texts { p { (text) } } } } }
}

fn appendix(document: &Document) -> Markup {
    html! {
        @if let Some((strategy, example)) = document.example {
            h2 #example { "Code to copy for " (strategy) }
            p.muted { (example.path) }
            pre.scroll { (example.code) }
        }
        @if !document.terms.is_empty() {
            details {
                summary { (document.terms_title()) }
                dl { @for (term, text) in &document.terms { dt { (term) } dd { (text) } } }
            }
        }
        details {
            summary { "How it was measured" }
            dl {
                @for (name, text) in &document.facts { dt { (name) } dd { (text) } }
                @if let Some(command) = &document.command {
                    dt { "Command" }
                    dd { code { (command) } }
                }
            }
        }
    }
}

/// Colours the words of a verdict, such as PASS and FAIL.
fn words(text: &str) -> Markup {
    html! {
        @for word in text.split_inclusive(' ') {
            @match word.trim_end() {
                "PASS" | "Better:" => span.pass { (word) },
                "FAIL" | "Worse:" | "Partial:" | "INCONCLUSIVE" | "INCONCLUSIVE:" => span.fail { (word) },
                _ => (word),
            }
        }
    }
}

/// The `remarks` go below the section's main tables.
fn section(section: &Section, remarks: &[String]) -> Markup {
    let is_main = |table: &&Table| table.in_terminal || std::ptr::eq(*table, &section.tables[0]);
    let (main, others): (Vec<_>, Vec<_>) = section.tables.iter().partition(is_main);
    let (timeline, charts): (Vec<_>, Vec<_>) =
        section.charts.iter().partition(|chart| chart.shape == Shape::Timeline);
    html! {
        @for table in main { (grid(table)) }
        (warnings(remarks))
        @if !charts.is_empty() {
            div.charts { @for chart in charts { (PreEscaped(super::svg(chart))) } }
        }
        @if !timeline.is_empty() { (stacked(&timeline)) }
        @for table in others { (grid(table)) }
    }
}

fn stacked(charts: &[&Chart]) -> Markup {
    html! {
        h2 { "Second by second" }
        p.muted {
            "Each line is one run: of repeats, the one with the median p99. Point at a second for \
             its values, and click a name to pick it out."
        }
        div.timeline.scroll {
            @for (position, chart) in charts.iter().enumerate() { (panel(chart, position, charts.len())) }
        }
    }
}

fn grid(table: &Table) -> Markup {
    let is_number = |column: usize| column >= table.label_columns;
    html! {
        @if !table.title.is_empty() { h3 { (table.title) } }
        div.scroll { table {
            tr {
                @for (column, heading) in table.header.iter().enumerate() {
                    th.number[is_number(column)] { (heading) }
                }
            }
            @for row in &table.rows {
                tr {
                    @for label in row.iter().take(table.label_columns) { td.fail[label == WORSE].pass[label == BETTER] { (label) } }
                    @for cell in row.iter().skip(table.label_columns) {
                        @let (value, range) = cell.split_once('\n').unwrap_or((cell, ""));
                        td.number.pass[value == "PASS"].fail[["FAIL", "INCONCLUSIVE", MISSED].contains(&value)] {
                            (value)
                            @if !range.is_empty() { small { (range) } }
                        }
                    }
                }
            }
        } }
    }
}
