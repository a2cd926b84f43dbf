//! Editing, creating and deleting an item.

use http::StatusCode;
use maud::{Markup, html};
use serde_json::json;
use statordb_model::key::KeyType;
use statordb_model::{Map, Number, Value};

use super::editor::{Editor, FIELD};
use super::item_cost;
use super::item_writes::{fingerprint, insert, remove, update};
use crate::address::Address;
use crate::context::Context;
use crate::keys::{self, read_item, wire_item};
use crate::problem::{Problem, Result};
use crate::reply::{self, Reply};
use crate::table::Table;
use crate::views::forms::Form;
use crate::views::frame;
use crate::views::widgets::excerpt;

pub async fn edit(cx: &Context<'_>, table: &Table) -> Result<Reply> {
    let stored = match fetch(cx, table).await {
        // The edits are kept, and saving them makes the item anew.
        Err(problem) if cx.is_post && problem.status == StatusCode::NOT_FOUND => {
            let message = "This item was deleted after you opened it. You can create it again.";
            let problem = Problem::new(StatusCode::CONFLICT, message);
            return Ok(creation_form(cx, table, &Editor::submitted(cx), Some(&problem)));
        }
        stored => stored?,
    };
    let here = table.item_address("/item", &stored);
    let (editor, problem) = match submit(cx, table, &stored, Some(&stored)).await {
        Submission::Saved(_) => return Ok(reply::redirect(here.with("done", "item-saved"))),
        Submission::Open(editor, problem) => (editor, problem),
    };
    let is_conflict =
        problem.as_ref().is_some_and(|problem| problem.status == StatusCode::CONFLICT);
    // Once the user has been shown the newer item, saving again replaces it.
    let seen = cx
        .fields
        .filled("seen")
        .filter(|_| !is_conflict)
        .map_or_else(|| fingerprint(&stored), str::to_owned);
    let form = Form { fields: &cx.fields, problem: problem.as_ref() };
    let content = html! {
        (breadcrumbs(table, &stored))
        div.columns {
            form.card.padded.stack method="post" action=(here) {
                input type="hidden" name="seen" value=(seen);
                (editor.render(form))
                @if is_conflict {
                    h2 { "The item as it is now" }
                    pre.current tabindex="0" { (Editor::of(table, &stored, cx.fields.filled("format")).text()) }
                }
                div.actions {
                    button.primary { @if is_conflict { "Save over it" } @else { "Save" } }
                    a.button href=(table.item_address("/new-item", &stored)) { "Duplicate" }
                    a.button.risky.apart href=(table.item_address("/delete-item", &stored)) { "Delete" }
                }
            }
            (item_cost::panel(cx, table, &stored))
        }
    };
    Ok(frame::table_page(cx, table, "Browse", form.problem, content))
}

/// Given a key, it starts from a copy of that item.
pub async fn create(cx: &Context<'_>, table: &Table) -> Result<Reply> {
    let start =
        if cx.fields.find("key").is_some() { fetch(cx, table).await? } else { blank(table) };
    Ok(match submit(cx, table, &start, None).await {
        Submission::Saved(item) => {
            reply::redirect(table.item_address("/item", &item).with("done", "item-created"))
        }
        Submission::Open(editor, problem) => creation_form(cx, table, &editor, problem.as_ref()),
    })
}

fn creation_form(
    cx: &Context<'_>,
    table: &Table,
    editor: &Editor<'_>,
    problem: Option<&Problem>,
) -> Reply {
    let content = html! {
        div.columns {
            form.card.padded.stack method="post" action=(table.address("/new-item")) {
                h2 { "New item" }
                (editor.render(Form { fields: &cx.fields, problem }))
                div.actions { button.primary { "Create item" } a.button href=(table.address("")) { "Cancel" } }
            }
        }
    };
    frame::table_page(cx, table, "Browse", problem, content)
}

pub async fn delete(cx: &Context<'_>, table: &Table) -> Result<Reply> {
    let stored = fetch(cx, table).await?;
    let mut problem = None;
    if cx.is_post {
        match remove(cx, table, &stored).await {
            Ok(()) => {
                return Ok(reply::redirect(
                    partition_address(table, &stored).with("done", "item-deleted"),
                ));
            }
            Err(refusal) => problem = Some(refusal),
        }
    }
    let form = Form { fields: &cx.fields, problem: problem.as_ref() };
    let body = html! {
        input type="hidden" name="seen" value=(fingerprint(&stored));
        pre.current tabindex="0" { (Editor::of(table, &stored, None).text()) }
        p { "This cannot be undone." }
    };
    let (action, back) =
        (table.item_address("/delete-item", &stored), table.item_address("/item", &stored));
    Ok(frame::table_page(
        cx,
        table,
        "Browse",
        form.problem,
        form.confirmation("Delete item", body, &action, &back),
    ))
}

enum Submission<'a> {
    Saved(Map),
    Open(Editor<'a>, Option<Problem>),
}

/// Does what the editor's buttons ask. `start` fills a new editor, and `stored` is what is replaced.
async fn submit<'a>(
    cx: &'a Context<'_>,
    table: &Table,
    start: &Map,
    stored: Option<&Map>,
) -> Submission<'a> {
    if !cx.is_post {
        return Submission::Open(Editor::of(table, start, cx.fields.filled("format")), None);
    }
    let editor = Editor::submitted(cx);
    let item = match editor.item() {
        Ok(item) => item,
        Err(problem) => return Submission::Open(editor, Some(problem)),
    };
    if let Some(format) = cx.fields.filled("convert") {
        return Submission::Open(Editor::of(table, &item, Some(format)), None);
    }
    let outcome = match stored {
        Some(stored) => update(cx, table, stored, &item).await,
        None => insert(cx, table, &item).await,
    };
    match outcome {
        Ok(()) => Submission::Saved(item),
        Err(problem) => Submission::Open(editor, Some(problem.at(FIELD))),
    }
}

async fn fetch(cx: &Context<'_>, table: &Table) -> Result<Map> {
    let key = keys::parse_all(&Vec::from_iter(table.key.declared()), &cx.fields.all("key"))?;
    let request = json!({"TableName": table.name, "Key": wire_item(&key), "ConsistentRead": true});
    let reply = cx.call("GetItem", &request).await?;
    read_item(reply.get("Item").ok_or_else(|| Problem::missing("No item has this key."))?)
}

fn blank(table: &Table) -> Map {
    let value = |key_type| match key_type {
        KeyType::String => Value::String(String::new()),
        KeyType::Number => Value::Number(Number::ZERO),
        KeyType::Binary => Value::Binary(Vec::new()),
    };
    table.key.declared().map(|one| (one.name.clone(), value(one.key_type))).collect()
}

/// The folder that holds an item. Without a sort key, that is the root.
fn partition_address(table: &Table, item: &Map) -> Address {
    let partition = keys::spell_all(&table.key.partition, item);
    table.address("").with_some("partition", (!table.key.sort.is_empty()).then_some(&*partition))
}

fn breadcrumbs(table: &Table, item: &Map) -> Markup {
    let partition = excerpt(&keys::spell_all(&table.key.partition, item));
    html! {
        nav.crumbs.above aria-label="Path" {
            a href=(table.address("")) { (table.name) }
            @if table.key.sort.is_empty() {
                span aria-current="page" { (partition) }
            } @else {
                a href=(partition_address(table, item)) { (partition) }
                span aria-current="page" { (excerpt(&keys::spell_all(&table.key.sort, item))) }
            }
        }
    }
}
