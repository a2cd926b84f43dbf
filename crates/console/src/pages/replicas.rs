//! A global table's other regions, and how far behind each is.

use maud::{Markup, html};
use serde_json::{Value as Json, json};

use crate::context::{Context, list, text};
use crate::table::Table;

/// Empty for a table that has no replicas.
pub async fn card(cx: &Context<'_>, table: &Table) -> Markup {
    let replicas = list(&table.description["Replicas"]);
    if replicas.is_empty() {
        return html! {};
    }
    // A key that may not see the lag is still shown the replicas.
    let status = cx
        .call_own("DescribeReplication", &json!({"TableName": table.name}))
        .await
        .unwrap_or_default();
    let link = |replica: &Json| {
        list(&status["Links"]).iter().find(|link| link["RegionName"] == replica["RegionName"])
    };
    html! {
        section.card {
            h2.title { "Replicas" }
            div.scroll { table {
                thead { tr { th { "Region" } th { "State" } th.number { "Lag" } th { "Notes" } } }
                tbody { @for replica in replicas { (row(replica, link(replica).unwrap_or(&Json::Null))) } }
            } }
        }
    }
}

fn row(replica: &Json, link: &Json) -> Markup {
    let failure = replica["ReplicaStatusDescription"].as_str();
    html! {
        tr {
            td { (text(&replica["RegionName"])) }
            td { span.badge.remove[failure.is_some()] { (text(&replica["ReplicaStatus"]).to_lowercase()) } }
            td.number { (link["LagSeconds"].as_f64().map_or("unknown".to_owned(), lag)) }
            td {
                @if let Some(failure) = failure { (failure) }
                @else if let Some(percent) = link["CopiedPercent"].as_u64() { "Copying all items: " (percent) "%" }
            }
        }
    }
}

fn lag(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.0} h", seconds / 3600.0),
    }
}
