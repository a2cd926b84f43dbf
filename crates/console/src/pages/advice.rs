//! The advisor's findings.

use maud::{Markup, html};
use serde_json::json;
use statordb_insight::advice::{DEFAULT_COLLECTION_SIZE, Finding, Options, Report, Rule};
use statordb_insight::text::{DOLLARS_MIN, counted, dollars};

use super::production;
use crate::context::Context;
use crate::problem::Result;
use crate::reply::Reply;
use crate::views::charts::bar;
use crate::views::widgets::{code, empty};

const FINDINGS_MAX: usize = 100;

pub async fn page(cx: &Context<'_>) -> Result<Reply> {
    let usage = cx.usage(&json!({"SampleItems": true})).await?;
    let heading =
        ["Advice", "Mistakes in the design, and what fixing them saves at production size."];
    Ok(production::page(cx, heading, &usage, |scale| {
        let options =
            Options { scale, collection_size: DEFAULT_COLLECTION_SIZE, ignored: Vec::new() };
        render(cx, &Report::new(&usage, &options, &cx.console.prices))
    }))
}

fn render(cx: &Context<'_>, report: &Report) -> Markup {
    html! {
        div.stack {
            @if report.findings.is_empty() {
                div.card { (empty("No findings", html! {
                    p { "Nothing in " (counted(report.requests as f64, "request")) " points to a mistake in the design." }
                })) }
            }
            @for finding in report.findings.iter().take(FINDINGS_MAX) { (card(cx, finding)) }
            @if report.findings.len() > FINDINGS_MAX {
                p.muted { "There are more. " code { "statordb advise" } " prints them all." }
            }
        }
    }
}

fn card(cx: &Context<'_>, finding: &Finding) -> Markup {
    let (month, fix) = (finding.monthly_dollars, &finding.fix);
    let most = month.before.max(month.after);
    let requests = Vec::from_iter(fix.requests.iter().map(|one| (one.operation, &one.request)));
    html! {
        article.card.finding {
            div.title.spread {
                div {
                    h2 { (headline(finding.rule)) }
                    p.facts { span { strong { (finding.table) } } span { (finding.rule) } }
                }
                @if finding.monthly_saving_dollars >= DOLLARS_MIN {
                    p.saving { "Save " strong { (dollars(finding.monthly_saving_dollars)) } " a month" }
                }
            }
            div.halves {
                div.stack.tight {
                    code { bdi { (finding.subject) } }
                    p { (finding.evidence) }
                    @if finding.changes_cost() {
                        table.comparison {
                            thead { tr { th { "Cost" } th.number { "Before" } th.number { "After" } } }
                            tbody {
                                @for [label, before, after] in finding.cost_rows() {
                                    tr { td { (label) } td.number { (before) } td.number { (after) } }
                                }
                            }
                        }
                        div.before-after {
                            "Before" (bar(month.before, most, "bad")) "After" (bar(month.after, most, "good"))
                        }
                    }
                    @if let Some(caveat) = finding.caveat() { p.hint { (caveat) } }
                }
                div.stack.tight {
                    h3 { "The fix" }
                    p { (fix.summary) }
                    @if !fix.keys.is_empty() { pre.current { (fix.keys.join("\n")) } }
                    @if !requests.is_empty() { (code(cx, &requests)) }
                }
            }
        }
    }
}

fn headline(rule: Rule) -> &'static str {
    match rule {
        Rule::ScanInsteadOfQuery => "A Scan does a Query's job",
        Rule::FilterDiscardsMost => "A filter throws away most of what is read",
        Rule::GrowingList => "A list keeps growing inside one item",
        Rule::NearItemLimit => "Items are nearing the 400 KB limit",
        Rule::WideItem => "A large item is paid for to use a small part",
        Rule::MissingSortKey => "The table needs a sort key",
        Rule::ClientSideJoin => "Each result is followed by another read",
        Rule::MissortedKey => "Sort keys do not sort as intended",
        Rule::HotPartition => "One partition takes most of the traffic",
        Rule::CostlyIndex => "An index costs more than it gives",
    }
}
