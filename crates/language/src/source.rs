//! The right side of a SET action.

use std::sync::Arc;

use statordb_model::limits::ITEM_BYTES_MAX;
use statordb_model::{
    CONTAINER_BYTES, Encoded, Error, Extent, ItemRef, Number, Result, Value, ValueRef, ValueType,
    join_lists,
};

use crate::Path;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Value(Arc<Encoded>),
    Path(Path),
    IfNotExists(Path, Box<Source>),
    ListAppend(Box<Source>, Box<Source>),
    Sum(Box<Source>, Box<Source>),
    Difference(Box<Source>, Box<Source>),
}

impl Source {
    /// Appends the value's canonical JSON.
    pub(crate) fn evaluate(
        &self,
        item: ItemRef<'_>,
        room: &mut Room,
        out: &mut Vec<u8>,
    ) -> Result<Extent> {
        let value = match self {
            Self::Value(value) => value.view(),
            Self::Path(path) => path.find(item).ok_or_else(missing_operand)?,
            Self::IfNotExists(path, otherwise) => match path.find(item) {
                Some(value) => value,
                None => return otherwise.evaluate(item, room, out),
            },
            Self::ListAppend(front, back) => {
                let front = (out.len(), front.evaluate(item, room, out)?);
                let back = (out.len(), back.evaluate(item, room, out)?);
                return join_lists(out, [front, back]).ok_or_else(wrong_operand_type);
            }
            Self::Sum(left, right) => {
                return calculate(left, Number::checked_add, right, item, out);
            }
            Self::Difference(left, right) => {
                return calculate(left, Number::checked_sub, right, item, out);
            }
        };
        let extent = room.admit(value)?;
        out.extend_from_slice(value.json());
        Ok(extent)
    }

    /// Takes room for each value given in the request, whether or not it will be stored.
    pub(crate) fn take_room(&self, room: &mut Room) -> Result<()> {
        match self {
            Self::Value(value) => room.take(value.value().size()),
            Self::Path(_) => Ok(()),
            Self::IfNotExists(_, otherwise) => otherwise.take_room(room),
            Self::ListAppend(left, right)
            | Self::Sum(left, right)
            | Self::Difference(left, right) => {
                left.take_room(room)?;
                right.take_room(room)
            }
        }
    }
}

fn calculate(
    left: &Source,
    operator: fn(Number, Number) -> Result<Number>,
    right: &Source,
    item: ItemRef<'_>,
    out: &mut Vec<u8>,
) -> Result<Extent> {
    let start = out.len();
    let mut operand = |source: &Source| -> Result<Option<Number>> {
        // The operands are not stored, so they take none of the item's room.
        source.evaluate(item, &mut Room::new(), out)?;
        let number = ValueRef::new(&out[start..]).as_number();
        out.truncate(start);
        Ok(number)
    };
    let (left, right) = operand(left)?.zip(operand(right)?).ok_or_else(wrong_operand_type)?;
    Ok(write_value(&Value::Number(operator(left, right)?), out))
}

pub(crate) fn write_value(value: &Value, out: &mut Vec<u8>) -> Extent {
    value.write_json(out);
    Extent::of(value)
}

/// The bytes left in an item. An update can name one large value hundreds of times, so it must be
/// stopped as soon as what it has built cannot fit.
pub(crate) struct Room(usize);

impl Room {
    pub(crate) fn new() -> Self {
        Self(ITEM_BYTES_MAX)
    }

    pub(crate) fn take(&mut self, bytes: usize) -> Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| {
            Error::validation("Item size to update has exceeded the maximum allowed size")
        })?;
        Ok(())
    }

    /// Counts a list's elements but not the list, which may be merged into another.
    pub(crate) fn admit(&mut self, value: ValueRef<'_>) -> Result<Extent> {
        let (extent, is_list) = (value.extent()?, value.value_type() == Some(ValueType::List));
        self.take(extent.size - if is_list { CONTAINER_BYTES } else { 0 })?;
        Ok(extent)
    }
}

fn missing_operand() -> Error {
    Error::validation(
        "The provided expression refers to an attribute that does not exist in the item",
    )
}

pub(crate) fn wrong_operand_type() -> Error {
    Error::validation("An operand in the update expression has an incorrect data type")
}
