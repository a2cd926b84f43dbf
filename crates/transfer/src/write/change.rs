//! The records of an incremental export.

use std::io::{self, Write};

use statordb_model::ObjectWriter;

use super::values::Notation;
use super::{Writer, decode};
use crate::Format;

/// What became of one item. The key and the images are DynamoDB JSON.
pub struct Change {
    /// When the item was last written, in microseconds since 1970.
    pub written: u64,
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl<W: Write> Writer<W> {
    /// Only Ion and DynamoDB JSON have a form for a change.
    pub fn write_change(&mut self, change: &Change) -> io::Result<()> {
        let Change { written, key, old, new } = change;
        let parts = [("Keys", Some(key)), ("OldImage", old.as_ref()), ("NewImage", new.as_ref())];
        let is_ion = self.format == Format::Ion;
        let (opening, time, closing) = match is_ion {
            true => ("$ion_1_0 {Record:", format!("{written}."), "}\n"),
            false => ("", format!(r#"{{"N":"{written}"}}"#), "\n"),
        };
        let mut line = Vec::from(opening);
        let mut record = ObjectWriter::new(&mut line);
        record.object("Metadata").raw("WriteTimestampMicros", time.as_bytes());
        for (name, json) in parts {
            match json {
                Some(json) if is_ion => {
                    Notation::Ion.write_map(record.member(name), &decode(json)?)
                }
                Some(json) => record.raw(name, json.as_bytes()),
                None => {}
            }
        }
        drop(record);
        line.extend_from_slice(closing.as_bytes());
        self.written.items += 1;
        self.out.write_all(&line)
    }
}
