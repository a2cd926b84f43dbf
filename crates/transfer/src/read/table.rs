//! CSV, as spreadsheets save it. A cell is text unless its column was given a type.

use std::borrow::Cow;
use std::io::{self, Read, Take};

use csv::ByteRecord;
use statordb_model::{Map, Value, ValueType};

use super::header::{self, Dialect, Field};
use super::puts::Csv;
use super::quoting::Watch;
use super::{Content, NOT_UTF8, Options, ROW_BYTES_MAX, Row, Rows, TOO_LONG, TOO_MANY, values};
use crate::column::unguard;
use crate::format::{Input, peek};
use crate::{CellType, Fault, quoted};

const HEADER_BYTES_MAX: u64 = 1 << 20;
/// Follows the file as a row of its own. The parser accepts a quote that is never closed, and this
/// row turning up inside a cell is how that shows. UTF-8 never holds these bytes.
const END: &[u8] = b"\xff\xfe\xff";
const STRAY_QUOTE: &str =
    "a quote is out of place: put the whole cell in quotes, and double each quote inside it";

struct Records<'a> {
    csv: csv::Reader<Take<Watch<'a>>>,
    record: ByteRecord,
    line: u64,
    has_stray_quote: bool,
    /// Whether it is read for ImportTable, which is stricter about quotes and takes no flags.
    is_exact: bool,
}

impl<'a> Records<'a> {
    fn new(input: Input<'a>, dialect: Dialect, is_exact: bool) -> Self {
        let end = io::Cursor::new([dialect.terminator]).chain(END);
        let input = Watch::new(Box::new(input.chain(end)), dialect, !is_exact);
        let csv = dialect.builder().from_reader(input.take(0));
        Self { csv, record: ByteRecord::new(), line: 0, has_stray_quote: false, is_exact }
    }

    /// Moves to the next row that is not blank.
    fn advance(&mut self) -> Result<bool, Fault> {
        loop {
            self.csv.get_mut().set_limit(ROW_BYTES_MAX as u64);
            let found = self.csv.read_byte_record(&mut self.record).map_err(io::Error::from)?;
            let (bytes, end) = (self.record.as_slice(), self.csv.position().byte());
            let watch = self.csv.get_mut().get_mut();
            let has_too_many = watch.has_too_many_cells();
            self.has_stray_quote = watch.take_stray(end);
            if !found || bytes == END {
                return Ok(false);
            }
            // A record's own position is before the empty lines that precede it, so count back.
            let is_open = has_too_many || bytes.ends_with(END) || self.csv.get_ref().limit() == 0;
            let breaks = memchr::memchr_iter(b'\n', bytes).count() as u64 + u64::from(!is_open);
            self.line = self.csv.position().line().saturating_sub(breaks).max(self.line + 1);
            if bytes.ends_with(END) {
                return Err(Fault::at(self.line, "a quote is opened and never closed"));
            } else if is_open {
                return Err(Fault::at(self.line, if has_too_many { TOO_MANY } else { TOO_LONG }));
            } else if !bytes.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn cells(&self) -> Result<Vec<&str>, String> {
        if self.has_stray_quote {
            return Err(STRAY_QUOTE.to_owned());
        }
        let not_utf8 =
            if self.is_exact { "the text is not UTF-8: save the file as UTF-8" } else { NOT_UTF8 };
        let cells = self.record.iter().map(str::from_utf8).collect::<Result<Vec<_>, _>>();
        let mut cells = cells.map_err(|_| not_utf8)?;
        if let Some(last) = cells.last_mut() {
            *last = last.strip_suffix('\r').unwrap_or(last);
        }
        Ok(cells)
    }

    fn exact_header(&self, key: &[String]) -> Result<Vec<String>, String> {
        // Each row's item has a copy of the names.
        if self.record.as_slice().len() as u64 > HEADER_BYTES_MAX {
            return Err("the header is longer than 1 MB".to_owned());
        }
        let names = self.cells()?;
        header::check_exact(&names, key)?;
        Ok(names.into_iter().map(Into::into).collect())
    }
}

pub(super) struct Reader<'a> {
    records: Records<'a>,
    headings: Vec<String>,
    /// Up to the last that has a name.
    fields: Vec<Field>,
    /// Whether the file was typed with a space after each delimiter.
    is_padded: bool,
    /// Unknown in a file with semicolons, which spreadsheets write where a comma marks decimals.
    decimal_mark: Option<char>,
    title: Option<Row>,
    /// What to say if the latest row turns out to be the last.
    footer: Option<Row>,
}

impl<'a> Reader<'a> {
    pub fn new(input: Input<'a>, options: &Options) -> Result<Self, Fault> {
        let (start, input) = peek(input, HEADER_BYTES_MAX)?;
        let dialect = Dialect::find(&start, options).map_err(|cause| Fault::at(1, cause))?;
        let mut records = Records::new(input, dialect, false);
        let mut has_title = false;
        while records.advance()? && !header::names_key(&records.record, options) {
            has_title = true;
        }
        let line = records.line;
        let headings = records.cells().map_err(|cause| Fault::at(line, cause))?;
        let note = "this is the header, and the rows above it are left out";
        let fields = header::fields(&headings, options).map_err(|cause| Fault::at(line, cause))?;
        Ok(Self {
            fields: trimmed(fields),
            is_padded: headings.len() > 1 && headings[1..].iter().all(|it| it.starts_with(' ')),
            decimal_mark: options.decimal_mark.or((dialect.delimiter != b';').then_some('.')),
            title: has_title.then(|| Row { line, content: Content::Note(note.to_owned()) }),
            headings: headings.into_iter().map(str::to_owned).collect(),
            footer: None,
            records,
        })
    }

    /// Reads as AWS does: each heading is an attribute's name, and each other row is an item.
    pub fn exact(input: Input<'a>, csv: Csv) -> Result<Self, Fault> {
        let (start, input) = peek(input, HEADER_BYTES_MAX)?;
        let dialect = Dialect { delimiter: csv.delimiter, terminator: header::terminator(&start) };
        let mut records = Records::new(input, dialect, true);
        let names = match csv.headings {
            Some(names) => names,
            None if records.advance()? => {
                records.exact_header(&csv.key).map_err(|cause| Fault::at(records.line, cause))?
            }
            None => Vec::new(),
        };
        let field = |name: String| {
            let kind = csv.typed.iter().find(|key| key.name == name).and_then(|key| key.kind);
            Field { name, kind: kind.unwrap_or(CellType::TEXT), is_guarded: false }
        };
        Ok(Self {
            records,
            headings: Vec::new(),
            fields: trimmed(names.into_iter().map(field).collect()),
            is_padded: false,
            decimal_mark: Some('.'),
            title: None,
            footer: None,
        })
    }

    fn item(&self, cells: &[&str]) -> Result<Map, String> {
        let named = self.fields.len();
        if cells.len() < named {
            return Err(format!("the header has {named} cells, and the row has {}", cells.len()));
        }
        let mut entries = Vec::with_capacity(named);
        for (position, &cell) in cells.iter().enumerate() {
            let cell = if self.is_padded { cell.trim() } else { cell };
            match self.fields.get(position).filter(|field| !field.name.is_empty()) {
                Some(field) if field.kind == CellType::TEXT && cell.is_empty() => {}
                Some(field) if field.kind == CellType::TEXT || !cell.trim().is_empty() => {
                    let value = self.value(cell, field);
                    let value =
                        value.map_err(|cause| format!("{}: {cause}", quoted(&field.name)))?;
                    entries.push((field.name.clone(), value));
                }
                _ if cell.trim().is_empty() => {}
                _ => {
                    return Err(format!(
                        "cell {}, {}, has no heading; a cell that holds the delimiter needs quotes",
                        position + 1,
                        quoted(cell)
                    ));
                }
            }
        }
        values::distinct(entries)
    }

    fn value(&self, cell: &str, field: &Field) -> Result<Value, String> {
        if self.is_padded && cell.starts_with('"') {
            return Err("remove the space between the delimiter and the quote".to_owned());
        }
        let cell = if field.is_guarded { unguard(cell) } else { cell };
        if field.kind == CellType::Plain(ValueType::Number) {
            return values::from_text(&with_point(cell.trim(), self.decimal_mark)?, field.kind);
        }
        values::from_text(cell, field.kind)
    }
}

fn trimmed(mut fields: Vec<Field>) -> Vec<Field> {
    fields.truncate(fields.iter().rposition(|field| !field.name.is_empty()).map_or(0, |at| at + 1));
    fields
}

/// Refuses a mark that could separate thousands, where a wrong reading is out by a factor of 1,000.
fn with_point(number: &str, mark: Option<char>) -> Result<Cow<'_, str>, String> {
    let Some(at) = number.find(['.', ',']) else { return Ok(number.into()) };
    let (whole, found, fraction) = (&number[..at], &number[at..=at], &number[at + 1..]);
    let whole = whole.trim_start_matches(['-', '+']);
    let could_be_thousands =
        fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    let is_decimal = mark.map_or(!could_be_thousands, |mark| found.starts_with(mark));
    if !is_decimal || fraction.contains(['.', ',']) {
        return Err(format!(
            "{} could have a separator of thousands: remove it, or say which mark is for decimals with --decimal-mark",
            quoted(number)
        ));
    }
    Ok(if found == "," { number.replace(',', ".").into() } else { number.into() })
}

fn is_totals(record: &ByteRecord) -> bool {
    let first =
        record.iter().map(<[u8]>::trim_ascii).find(|cell| !cell.is_empty()).unwrap_or_default();
    let label = first.strip_suffix(b":").unwrap_or(first);
    ["total", "totals", "grand total", "sum"]
        .iter()
        .any(|word| label.eq_ignore_ascii_case(word.as_bytes()))
}

impl Rows for Reader<'_> {
    fn next_row(&mut self) -> Result<Option<Row>, Fault> {
        if self.title.is_some() {
            return Ok(self.title.take());
        } else if !self.records.advance()? {
            return Ok(self.footer.take());
        }
        let line = self.records.line;
        let note = "this looks like a row of totals, and is read as an item like any other";
        self.footer = is_totals(&self.records.record)
            .then(|| Row { line, content: Content::Note(note.to_owned()) });
        Ok(Some(match self.records.cells() {
            Ok(cells) if cells == self.headings => {
                Row { line, content: Content::Note("the header is repeated, and left out".into()) }
            }
            cells => Row::new(line, cells.and_then(|cells| self.item(&cells))),
        }))
    }
}
