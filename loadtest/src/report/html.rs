//! `charts_*.html`: one file that works offline.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::document::{Document, Section, Table};
use crate::analysis::format::MISSED;

/// The page may run its own scripts, and can load nothing.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; \
                      style-src 'unsafe-inline'; img-src data: blob:";

pub fn render(document: &Document) -> String {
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
                p.muted { (document.description) }
                div.verdict { @for sentence in &document.verdict { p { (sentence) } } }
                @if !document.warnings.is_empty() {
                    div.warnings { @for warning in &document.warnings { p { (warning) } } }
                }
                @for part in &document.sections {
                    @if part.title.is_empty() {
                        (section(part))
                    } @else {
                        details open[part.charts.is_empty()] {
                            summary { (part.title) }
                            (section(part))
                        }
                    }
                }
                h2 { "How it was measured" }
                dl {
                    @for (name, text) in &document.facts { dt { (name) } dd { (text) } }
                    @if let Some(command) = &document.command {
                        dt { "Command" }
                        dd { code { (command) } }
                    }
                }
                (PreEscaped(plotly_script()))
                script { (PreEscaped(include_str!("assets/charts.js"))) }
            }
        }
    };
    page.into_string()
}

/// The crate gives Plotly and then MathJax, two megabytes that no chart here needs.
fn plotly_script() -> String {
    let scripts = plotly::Plot::offline_js_sources();
    scripts.split_inclusive("</script>").next().unwrap_or_default().to_owned()
}

fn section(section: &Section) -> Markup {
    let (main, others): (Vec<_>, Vec<_>) =
        section.tables.iter().partition(|table| table.in_terminal);
    html! {
        @for table in main { (grid(table)) }
        div.charts {
            @for chart in &section.charts {
                figure {
                    figcaption { (chart.title) }
                    div.chart data-chart=(serde_json::json!(chart).to_string()) {}
                }
            }
        }
        @for table in others { (grid(table)) }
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
                    @for (column, cell) in row.iter().enumerate() {
                        @let (value, range) = cell.split_once('\n').unwrap_or((cell, ""));
                        td.number[is_number(column)].missed[value == MISSED] {
                            (value)
                            @if !range.is_empty() { small { (range) } }
                        }
                    }
                }
            }
        } }
    }
}
