//! The text of an item that is being edited, in plain or DynamoDB JSON.

use maud::{Markup, html};
use statordb_insight::literal::{Literal, quoted};
use statordb_model::{Map, Unchecked};

use crate::context::Context;
use crate::keys::{read_item, wire_value};
use crate::plain;
use crate::problem::{Problem, Result};
use crate::table::Table;
use crate::views::forms::Form;

pub const FIELD: &str = "item";
const PLAIN: &str = "plain";
const FORMATS: [(&str, &str); 2] = [(PLAIN, "Plain JSON"), ("dynamodb", "DynamoDB JSON")];

pub struct Editor<'a> {
    format: &'a str,
    text: String,
}

impl<'a> Editor<'a> {
    /// The key comes first.
    pub fn of(table: &Table, item: &Map, format: Option<&'a str>) -> Self {
        let format = format.unwrap_or(PLAIN);
        let keys =
            table.key.declared().filter_map(|one| Some((one.name.as_str(), item.get(&one.name)?)));
        let others = item.iter().filter(|(name, _)| !table.key.declares(name));
        let members = keys.chain(others).map(|(name, value)| match format {
            PLAIN => (quoted(name), plain::literal(value)),
            _ => (quoted(name), Literal::json(&wire_value(value))),
        });
        Self { format, text: Literal::Object(members.collect()).on_lines() }
    }

    pub fn submitted(cx: &'a Context<'_>) -> Self {
        let format = cx.fields.filled("format").unwrap_or(PLAIN);
        Self { format, text: cx.fields.text(FIELD).to_owned() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn item(&self) -> Result<Map> {
        let parse = || match self.format {
            PLAIN => read_item(&plain::to_wire(&self.text)?),
            _ => Ok(serde_json::from_str::<Unchecked<Map>>(&self.text)?.check()?),
        };
        parse().map_err(|problem: Problem| problem.at(FIELD))
    }

    /// The fields, for a form whose buttons follow. A format's button sends the field `convert`.
    pub fn render(&self, form: Form<'_>) -> Markup {
        html! {
            input type="hidden" name="format" value=(self.format);
            (form.alert())
            div.switch role="group" aria-label="Format" {
                @for (format, label) in FORMATS {
                    button name="convert" value=(format) aria-pressed=(format == self.format) { (label) }
                }
            }
            (form.editor(FIELD, "Item", &self.text, (self.text.lines().count() + 2).clamp(12, 30)))
            @if self.format == PLAIN {
                p.hint {
                    "Numbers keep every digit. Sets and binary values are written "
                    code { r#"{"$SS": ["a"]}"# } ", " code { r#"{"$NS": [1]}"# } " and " code { r#"{"$B": "base64"}"# } "."
                }
            }
        }
    }
}
