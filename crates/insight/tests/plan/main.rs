//! The planner, from the text of a file to its report, and the prices in it.

mod examples;
mod findings;
mod mistakes;
mod prices;
mod reads;
mod writes;

use statordb_insight::plan::{Design, Finding, Report, Rule};
use statordb_insight::prices::Prices;

/// An order weighs 1,000 bytes, and a customer 100.
const SHOP: &str = r#"[table.Shop]

[entity.Customer]
count = 1000
keys = { PK = "C#{customer}", SK = "PROFILE" }
attributes = { customer = 8, name = 20, country = { size = 32, distinct = 10 } }

[entity.Order]
count = "100 per Customer"
keys = { PK = "C#{customer}", SK = "O#{placed}" }
attributes = { placed = "timestamp", status = { size = 6, distinct = 5 }, lines = 913 }
"#;

fn report(text: &str) -> Report {
    let design = Design::parse(text.as_bytes()).unwrap_or_else(|mistake| panic!("{mistake}"));
    design.report("test", &Prices::default())
}

/// The report on `design` with one more pattern, called once a second.
fn with_pattern(design: &str, pattern: &str) -> Report {
    report(&format!("{design}\n[pattern]\np = {{ rate = 1, {pattern} }}"))
}

/// The operation, index and units of each step of a pattern.
fn steps(report: &Report, pattern: &str) -> String {
    let steps =
        report.pattern(pattern).into_iter().flat_map(|pattern| &pattern.steps).map(|step| {
            let index = step.index.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
            format!("{:?}{index} {}", step.operation, step.units.read + step.units.write)
        });
    Vec::from_iter(steps).join(", ")
}

fn served(design: &str, pattern: &str) -> String {
    steps(&with_pattern(design, pattern), "p")
}

fn rules(report: &Report) -> Vec<Rule> {
    report.findings.iter().map(|finding| finding.rule).collect()
}

#[track_caller]
fn only_finding(report: &Report, rule: Rule) -> &Finding {
    assert_eq!(rules(report), [rule], "{report}");
    &report.findings[0]
}

fn index(keys: &str) -> String {
    format!("{SHOP}\n[table.Shop.index]\nIdx = {{ {keys} }}\n")
}
