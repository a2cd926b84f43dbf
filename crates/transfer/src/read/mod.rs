//! Reads items from a stream, a row at a time. A bad row does not stop the rows after it.

mod cursor;
mod header;
mod ion;
mod ion_text;
mod json;
pub mod puts;
mod quoting;
mod table;
pub(crate) mod values;

use std::io::Read;

pub use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use statordb_model::Map;

use crate::format::{Input, decompress, peek};
use crate::{CellType, Column, Fault, Format};

/// A legal item of 400 KB can be 18 MB of JSON.
const ROW_BYTES_MAX: usize = 32 << 20;
const TOO_LONG: &str = "a row is longer than 32 MB; is a quote or a bracket left open?";
/// More than an item can hold. Each takes many times the memory of its text.
const ROW_VALUES_MAX: usize = 500_000;
const TOO_MANY: &str = "a row has more than 500,000 values";
const NOT_UTF8: &str = "the text is not UTF-8: save the file as UTF-8, or name its encoding, as in --encoding windows-1252";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The partition key's name, then any sort key's. They show where a header is, and whether
    /// JSON is typed.
    pub key: Vec<String>,
    /// The attributes that the table defines.
    pub defined: Vec<Column>,
    /// The attributes that the user listed. A CSV file must have them all.
    pub listed: Vec<Column>,
    /// For text with no byte-order mark. The default is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub decimal_mark: Option<char>,
}

impl Options {
    fn type_of(&self, name: &str) -> Option<CellType> {
        let columns = self.listed.iter().chain(&self.defined);
        columns.filter(|column| column.name == name).find_map(|column| column.kind)
    }
}

#[derive(Debug, PartialEq)]
pub enum Content {
    Item(Map),
    /// Why the row is not an item.
    Bad(String),
    /// Something was passed over, and the user should know.
    Note(String),
}

#[derive(Debug, PartialEq)]
pub struct Row {
    pub line: u64,
    pub content: Content,
}

impl Row {
    fn new(line: u64, item: Result<Map, String>) -> Self {
        Self { line, content: item.map_or_else(Content::Bad, Content::Item) }
    }
}

pub trait Rows {
    fn next_row(&mut self) -> Result<Option<Row>, Fault>;
}

/// Without a format, the first character decides.
pub fn open<'a>(
    input: impl Read + 'a,
    format: Option<Format>,
    options: &'a Options,
) -> Result<Box<dyn Rows + 'a>, Fault> {
    let (start, input) = peek(text(Box::new(input), options.encoding)?, 4096)?;
    if start.contains(&0) && start.iter().take(4).any(|byte| *byte == 0) {
        return Err(Fault::at(1, NOT_UTF8.replace("windows-1252", "utf-16le")));
    }
    let format = format.unwrap_or_else(|| match start.trim_ascii_start() {
        [b'{' | b'[', ..] | [] => Format::Json,
        start if start.starts_with(b"$ion_") => Format::Ion,
        _ => Format::Csv,
    });
    Ok(match format {
        Format::Csv => Box::new(table::Reader::new(input, options)?),
        Format::Ion => Box::new(ion::Reader::new(input)),
        _ => Box::new(json::Reader::new(input, options)),
    })
}

/// Bytes that should be UTF-8 pass unchanged, so that a parser refuses those that are not.
pub(crate) fn text<'a>(
    input: Input<'a>,
    encoding: Option<&'static Encoding>,
) -> Result<Input<'a>, Fault> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding.filter(|encoding| *encoding != encoding_rs::UTF_8));
    decoder.bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(decoder.build(decompress(input)?)))
}
