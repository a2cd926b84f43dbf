//! DynamoDB's data model: values, items, keys, schemas, sizes and limits. No I/O.

pub mod arn;
pub mod capacity;
mod decode;
mod encoded;
mod error;
mod item;
mod json;
pub mod key;
pub mod limits;
mod map;
mod number;
pub mod policy;
mod rewrite;
pub mod schema;
mod shorten;
mod time;
mod value;
mod walk;

pub use decode::{InvalidValue, Unchecked, check_attribute_name};
pub use encoded::{Encoded, ValueRef};
pub use error::{CancellationReason, Error, ErrorKind, Result, ThrottlingReason};
pub use item::{Item, ItemRef};
pub use json::{ArrayWriter, ObjectWriter};
pub use map::Map;
pub use number::Number;
pub use rewrite::{Rewriter, join_lists};
pub use shorten::shortened;
pub use time::{Timestamp, Version};
pub use value::{CONTAINER_BYTES, Value, ValueType};
pub use walk::Extent;
pub use wire_enum::WireEnum;

mod wire_enum;
