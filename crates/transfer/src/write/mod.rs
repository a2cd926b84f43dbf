//! Writes items to a stream.

mod change;
mod table;
mod values;

use std::io::{self, BufWriter, Write};

use statordb_model::Map;

use crate::read::values::item_from_dynamodb_json;
use crate::{Column, Format};
pub use change::Change;
use values::Notation;

const BUFFER_BYTES: usize = 256 << 10;

pub struct Writer<W: Write> {
    out: BufWriter<W>,
    format: Format,
    line: Vec<u8>,
    table: Option<table::Spool>,
    written: Written,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    pub items: u64,
    /// Those with a set or a binary value, which plain JSON shows as an array or a string.
    pub retyped: u64,
}

impl<W: Write> Writer<W> {
    /// A CSV file starts with the columns `first`. Its header must name every attribute, so its
    /// rows wait in `scratch` until the last is known.
    pub fn new(
        out: W,
        format: Format,
        first: &[Column],
        scratch: impl FnOnce() -> io::Result<std::fs::File>,
    ) -> io::Result<Self> {
        let table = (format == Format::Csv).then(scratch).transpose()?;
        let table = table.map(|file| table::Spool::new(file, first));
        Ok(Self { table, ..Self::of_lines(out, format) })
    }

    /// For any format but CSV.
    pub fn of_lines(out: W, format: Format) -> Self {
        let out = BufWriter::with_capacity(BUFFER_BYTES, out);
        Self { out, format, line: Vec::new(), table: None, written: Written::default() }
    }

    /// Takes an item as a reply holds it, so that DynamoDB JSON is only copied.
    pub fn write(&mut self, json: &str) -> io::Result<()> {
        self.written.items += 1;
        if let Some(table) = &mut self.table {
            return table.push(&decode(json)?);
        }
        let line = &mut self.line;
        line.clear();
        match self.format {
            Format::DynamoDbJson => {
                line.extend_from_slice(b"{\"Item\":");
                match memchr::memchr(b'\n', json.as_bytes()) {
                    Some(_) => decode(json)?.write_json(line),
                    None => line.extend_from_slice(json.as_bytes()),
                }
                line.extend_from_slice(b"}\n");
            }
            Format::Ion => {
                line.extend_from_slice(b"$ion_1_0 {Item:");
                Notation::Ion.write_map(line, &decode(json)?);
                line.extend_from_slice(b"}\n");
            }
            format => {
                let item = decode(json)?;
                self.written.retyped += u64::from(!item.iter().all(|(_, it)| values::is_plain(it)));
                if format == Format::Json {
                    line.extend_from_slice(if self.written.items == 1 { b"[\n" } else { b",\n" });
                }
                Notation::Json.write_map(line, &item);
                line.extend((format == Format::JsonLines).then_some(b'\n'));
            }
        }
        self.out.write_all(line)
    }

    pub fn finish(mut self) -> io::Result<Written> {
        if let Some(table) = self.table {
            table.write(&mut self.out)?;
        } else if self.format == Format::Json {
            self.out.write_all(if self.written.items == 0 { b"[]\n" } else { b"\n]\n" })?;
        }
        self.out.flush().map(|()| self.written)
    }
}

fn decode(json: &str) -> io::Result<Map> {
    item_from_dynamodb_json(json).map_err(io::Error::other)
}
