//! Amazon Ion text: a `{Item:{...}}` for each item, as AWS exports it.

use ion_rs::{Element, Struct, Value as Ion};
use statordb_model::{Map, Value, ValueType, WireEnum};

use super::ion_text::Values;
use super::{Row, Rows, values};
use crate::format::Input;
use crate::{Fault, quoted};

const NOT_A_RECORD: &str = "expected one {Item:{...}}";

pub(super) struct Reader<'a>(Values<'a>);

impl<'a> Reader<'a> {
    pub fn new(input: Input<'a>) -> Self {
        Self(Values::new(input))
    }
}

impl Rows for Reader<'_> {
    fn next_row(&mut self) -> Result<Option<Row>, Fault> {
        let found = self.0.next_value()?;
        Ok(found.map(|(line, value)| Row::new(line, value.and_then(|value| item(&value)))))
    }
}

fn item(element: &Element) -> Result<Map, String> {
    let wrapper = element.as_struct().filter(|wrapper| wrapper.len() == 1);
    map(wrapper.and_then(|wrapper| wrapper.get("Item")?.as_struct()).ok_or(NOT_A_RECORD)?)
}

/// The fields of a wrapper that may hold more than the item.
pub(super) fn record(element: &Element) -> Result<Map, String> {
    map(element.as_struct().ok_or(NOT_A_RECORD)?)
}

fn map(fields: &Struct) -> Result<Map, String> {
    let entries = fields.fields().map(|(name, element)| {
        let name = name.text().ok_or("a field has no name")?;
        let value = value(element).map_err(|cause| format!("{}: {cause}", quoted(name)))?;
        Ok((name.to_owned(), value))
    });
    values::distinct(entries.collect::<Result<_, String>>()?)
}

fn value(element: &Element) -> Result<Value, String> {
    Ok(match element.value() {
        Ion::Null(_) => Value::Null,
        Ion::Bool(truth) => Value::Bool(*truth),
        Ion::Int(number) => Value::Number(values::number(&number.to_string())?),
        Ion::Decimal(number) => {
            Value::Number(values::number(&number.to_string().replace('d', "e"))?)
        }
        Ion::String(text) => Value::String(text.text().to_owned()),
        Ion::Blob(bytes) => Value::Binary(AsRef::<[u8]>::as_ref(bytes).to_vec()),
        Ion::Struct(fields) => Value::Map(map(fields)?),
        Ion::List(elements) => {
            let elements = elements.elements().map(value).collect::<Result<_, _>>()?;
            let tag = element.annotations().first().and_then(|tag| tag.strip_prefix("$dynamodb_"));
            match tag.and_then(ValueType::from_wire).filter(|kind| kind.member_type().is_some()) {
                Some(kind) => values::set(kind, elements)?,
                None => Value::List(elements),
            }
        }
        other => return Err(format!("DynamoDB has no type for an Ion {}", other.ion_type())),
    })
}
