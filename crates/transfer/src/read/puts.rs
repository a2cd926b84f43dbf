//! The objects that ImportTable and StartBulkPutItems read. As on AWS, the request states their
//! format and compression, and nothing is worked out from their content.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use serde::Deserialize;
use statordb_model::{Map, ObjectWriter, Unchecked, Value, check_attribute_name};

use super::cursor::{Cursor, Extent};
use super::{Content, ROW_VALUES_MAX, Rows, TOO_LONG, TOO_MANY, ion, ion_text, table, text};
use crate::format::{Input, peek};
use crate::{Column, Compression, Fault, json_cause, quoted};

#[derive(Clone, Debug)]
pub enum Syntax {
    DynamoDbJson,
    Ion,
    Csv(Csv),
}

#[derive(Clone, Debug)]
pub struct Csv {
    pub delimiter: u8,
    /// Without them, the first row is the header.
    pub headings: Option<Vec<String>>,
    /// The names of the table's key, which a header must have.
    pub key: Vec<String>,
    /// The only columns that are not strings.
    pub typed: Vec<Column>,
}

/// An item to put, and the condition on which to put it.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Put {
    pub item: Unchecked<Map>,
    pub condition_expression: Option<String>,
    pub expression_attribute_names: Option<Map<String>>,
    pub expression_attribute_values: Option<Map<Unchecked<Value>>>,
}

/// A put or what is wrong with the record, after the line that it starts on.
pub type Record = (u64, Result<Put, String>);

enum Reader<'a> {
    Json(Cursor<'a>),
    Ion(ion_text::Values<'a>),
    Csv(Box<table::Reader<'a>>),
}

pub struct Puts<'a> {
    reader: Reader<'a>,
    text_bytes: Rc<Cell<u64>>,
}

impl<'a> Puts<'a> {
    pub fn open(
        input: impl Read + 'a,
        syntax: Syntax,
        compression: Option<Compression>,
    ) -> Result<Self, Fault> {
        let (magic, input) = peek(Box::new(input), 4)?;
        let found = Compression::of_content(&magic);
        if found != compression {
            let name = |it| match it {
                Some(Compression::Gzip) => "GZIP",
                Some(Compression::Zstd) => "ZSTD",
                None => "NONE",
            };
            let (found, given) = (name(found), name(compression));
            return Err(format!("its compression is {found}, and the request says {given}").into());
        }
        let text_bytes = Rc::default();
        let input = Box::new(Counted(text(input, None)?, Rc::clone(&text_bytes)));
        let reader = match syntax {
            Syntax::DynamoDbJson => Reader::Json(Cursor::new(input)),
            Syntax::Ion => Reader::Ion(ion_text::Values::new(input)),
            Syntax::Csv(csv) => Reader::Csv(Box::new(table::Reader::exact(input, csv)?)),
        };
        Ok(Self { reader, text_bytes })
    }

    /// How much has been read so far, uncompressed.
    pub fn text_bytes(&self) -> u64 {
        self.text_bytes.get()
    }

    pub fn next_record(&mut self) -> Result<Option<Record>, Fault> {
        match &mut self.reader {
            Reader::Json(cursor) => next_of_json(cursor),
            Reader::Ion(values) => Ok(values.next_value()?.map(|(line, value)| {
                (line, value.and_then(|value| ion::record(&value)).and_then(from_ion))
            })),
            Reader::Csv(rows) => next_of_csv(rows),
        }
    }
}

fn next_of_json(cursor: &mut Cursor<'_>) -> Result<Option<Record>, Fault> {
    if cursor.peek()?.is_none() {
        return Ok(None);
    }
    let line = cursor.line;
    let length = match cursor.measure()? {
        Extent::Bytes(length) => length,
        Extent::TooLong => return Err(Fault::at(line, TOO_LONG)),
        Extent::Malformed(error) => return Err(Fault::at(line, super::json::malformed(&error))),
    };
    let put = from_json(&cursor.rest()[..length]);
    cursor.advance(length);
    Ok(Some((line, put)))
}

fn from_json(json: &[u8]) -> Result<Put, String> {
    if !json.starts_with(b"{") {
        return Err(r#"expected {"Item":{...}}"#.to_owned());
    }
    // One inside a string counts too, but no item has room for that many.
    let is_crowded = |mark| memchr::memchr_iter(mark, json).count() > ROW_VALUES_MAX;
    if json.len() > ROW_VALUES_MAX && (is_crowded(b',') || is_crowded(b'{')) {
        return Err(TOO_MANY.to_owned());
    }
    serde_json::from_slice(json).map_err(|error| json_cause(&error))
}

/// Goes by way of JSON, so that the values meet the same checks as a request's.
fn from_ion(record: Map) -> Result<Put, String> {
    let mut json = Vec::new();
    let mut object = ObjectWriter::new(&mut json);
    for (name, value) in record.iter() {
        match (name, value) {
            ("ExpressionAttributeNames", Value::Map(names)) => {
                let mut out = object.object(name);
                for (placeholder, value) in names.iter() {
                    let Value::String(text) = value else {
                        return Err(format!("{} is not a string", quoted(placeholder)));
                    };
                    out.value(placeholder, text);
                }
            }
            (_, Value::Map(entries)) => entries.write_json(object.member(name)),
            (_, Value::String(text)) => object.value(name, text),
            _ => return Err(format!("{} is neither a struct nor a string", quoted(name))),
        }
    }
    drop(object);
    from_json(&json)
}

fn next_of_csv(rows: &mut table::Reader<'_>) -> Result<Option<Record>, Fault> {
    while let Some(row) = rows.next_row()? {
        let item = match row.content {
            Content::Item(item) => {
                let names = item.names().try_for_each(check_attribute_name);
                names.map(|()| item).map_err(|error| error.message().to_owned())
            }
            Content::Bad(cause) => Err(cause),
            Content::Note(_) => continue,
        };
        let put = item.map(|item| Put { item: Unchecked(Ok(item)), ..Put::default() });
        return Ok(Some((row.line, put)));
    }
    Ok(None)
}

struct Counted<'a>(Input<'a>, Rc<Cell<u64>>);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|bytes| self.1.update(|sum| sum + *bytes as u64))
    }
}
