//! A table's indexes, and deleting it.

use maud::{Markup, html};
use serde_json::json;
use statordb_insight::literal::Literal;
use statordb_insight::text::{counted, number};

use super::definition::{key_schema, name};
use crate::address::Address;
use crate::context::{Context, list, text};
use crate::problem::{Problem, Result};
use crate::reply::{self, Reply};
use crate::table::Table;
use crate::views::forms::Form;
use crate::views::frame;
use crate::views::widgets::{empty, key_names};

const PROJECTIONS: [(&str, &str); 3] = [
    ("ALL", "All attributes"),
    ("KEYS_ONLY", "Keys only"),
    ("INCLUDE", "Keys and some attributes"),
];

pub async fn page(cx: &Context<'_>, table: &Table) -> Result<Reply> {
    let mut problem = None;
    if cx.is_post {
        match create_index(cx, table).await {
            Ok(()) => {
                return Ok(reply::redirect(
                    table.address("/settings").with("done", "index-created"),
                ));
            }
            Err(refusal) => problem = Some(refusal),
        }
    }
    let form = Form { fields: &cx.fields, problem: problem.as_ref() };
    let replicas = super::replicas::card(cx, table).await;
    let content = html! {
        div.columns {
            div.stack {
                section.card { h2.title { "Indexes" } (indexes(table)) }
                (replicas)
                details.card.padded {
                    summary { "The full description" }
                    pre tabindex="0" { (Literal::json(&table.description).on_lines()) }
                }
                section.card.padded.spread {
                    div { h2 { "Delete this table" } p.muted { "Its items and indexes go with it." } }
                    a.button.risky href=(table.address("/delete")) { "Delete table" }
                }
            }
            form.card.padded.stack method="post" action=(table.address("/settings")) {
                h2 { "Add a global index" }
                (form.alert())
                (form.input("name", "Index name", "by-status"))
                (form.key_attribute("partition", "Partition key", ""))
                (form.key_attribute("sort", "Sort key (optional)", ""))
                (form.select("projection", "It holds", &PROJECTIONS))
                div data-when="projection=INCLUDE" { (form.input("included", "Attributes", "name, email")) }
                div.actions { button.primary { "Create index" } }
            }
        }
    };
    Ok(frame::table_page(cx, table, "Settings", form.problem, content))
}

fn indexes(table: &Table) -> Markup {
    if table.indexes.is_empty() {
        return empty(
            "No indexes",
            html! { p { "An index files the same items under another key, so that another question is one Query." } },
        );
    }
    html! {
        div.scroll { table {
            thead { tr { th { "Name" } th { "Key" } th { "Holds" } th { "State" } th.number { "Items" } th {} } }
            tbody {
                @for index in &table.indexes {
                    @let projection = text(&index.description["Projection"]["ProjectionType"]);
                    tr {
                        td { a.name href=(table.address("").with("index", &index.name)) { (index.name) } }
                        td { (key_names(&index.key)) }
                        td { @for (value, label) in PROJECTIONS { @if value == projection { (label) } } }
                        td { span.badge { (index.description["IndexStatus"].as_str().unwrap_or("local").to_lowercase()) } }
                        td.number { (number(index.description["ItemCount"].as_f64().unwrap_or_default())) }
                        td.number {
                            @if index.is_global {
                                a.button.small.risky href=(table.address("/delete-index").with("index", &index.name))
                                    aria-label={ "Delete " (index.name) } { "Delete" }
                            }
                        }
                    }
                }
            }
        } }
    }
}

async fn create_index(cx: &Context<'_>, table: &Table) -> Result<()> {
    let fields = &cx.fields;
    let mut definitions = list(&table.description["AttributeDefinitions"]).to_vec();
    let mut index = json!({
        "IndexName": name(fields, "name")?,
        "KeySchema": key_schema(fields, ["partition", "sort"], &mut definitions)?,
        "Projection": {"ProjectionType": fields.text("projection")},
    });
    if fields.text("projection") == "INCLUDE" {
        let unnamed =
            || Problem::invalid("Name the attributes, with commas between them.").at("included");
        let names = fields.filled("included").ok_or_else(unnamed)?;
        index["Projection"]["NonKeyAttributes"] = names.split(',').map(str::trim).collect();
    }
    // An index of a provisioned table needs capacity of its own, and starts with the table's.
    for member in ["ReadCapacityUnits", "WriteCapacityUnits"] {
        if let Some(units @ 1..) = table.description["ProvisionedThroughput"][member].as_u64() {
            index["ProvisionedThroughput"][member] = units.into();
        }
    }
    let request = json!({
        "TableName": table.name,
        "AttributeDefinitions": definitions,
        "GlobalSecondaryIndexUpdates": [{"Create": index}],
    });
    cx.call("UpdateTable", &request).await.map(drop)
}

pub async fn delete_index(cx: &Context<'_>, table: &Table) -> Result<Reply> {
    let (index, back) = (table.index(cx.fields.text("index"))?, table.address("/settings"));
    if cx.is_post {
        let updates = json!([{"Delete": {"IndexName": index.name}}]);
        let request = json!({"TableName": table.name, "GlobalSecondaryIndexUpdates": updates});
        cx.call("UpdateTable", &request).await?;
        return Ok(reply::redirect(back.with("done", "index-deleted")));
    }
    let body =
        html! { p { "Queries on " strong { (index.name) } " will fail. The table's items stay." } };
    let action = table.address("/delete-index").with("index", &index.name);
    let form = Form { fields: &cx.fields, problem: None };
    Ok(frame::table_page(
        cx,
        table,
        "Settings",
        None,
        form.confirmation("Delete index", body, &action, &back),
    ))
}

pub async fn delete_table(cx: &Context<'_>, table: &Table) -> Result<Reply> {
    if cx.is_post && cx.fields.text("name").trim() == table.name {
        cx.call("DeleteTable", &json!({"TableName": table.name})).await?;
        return Ok(reply::redirect(Address::of("").with("done", "table-deleted")));
    }
    let problem = cx.is_post.then(|| Problem::invalid("This is not the table's name.").at("name"));
    let form = Form { fields: &cx.fields, problem: problem.as_ref() };
    let body = html! {
        p { "This deletes " strong { (table.name) } " with its " (counted(table.items(), "item")) ", and cannot be undone." }
        (form.input("name", "Type the table's name to confirm", ""))
    };
    let content = form.confirmation(
        "Delete table",
        body,
        &table.address("/delete"),
        &table.address("/settings"),
    );
    Ok(frame::table_page(cx, table, "Settings", form.problem, content))
}
