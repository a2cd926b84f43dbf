//! The items of one `Statordb.WriteRestore`.

use serde::Serialize;
use serde_json::value::RawValue;
use statordb_model::shortened;

const ITEMS_MAX: usize = 1024;
const BYTES_MAX: usize = 2 << 20;

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Batch<'a> {
    id: u64,
    table_name: &'a str,
    items: Vec<Box<RawValue>>,
    #[serde(skip)]
    bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(id: u64, table_name: &'a str) -> Self {
        Self { id, table_name, items: Vec::new(), bytes: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.items.len() >= ITEMS_MAX || self.bytes >= BYTES_MAX
    }

    pub fn push(&mut self, item: &RawValue) -> serde_json::Result<()> {
        self.bytes += item.get().len();
        self.items.push(match shortened(item.get().as_bytes())? {
            Some(short) => RawValue::from_string(short)?,
            None => item.to_owned(),
        });
        Ok(())
    }
}
