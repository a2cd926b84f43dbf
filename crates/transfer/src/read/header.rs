//! Finds a CSV file's header, and decides which attribute each column fills.
//!
//! The header is the first row that names the table's key. That one test passes over title rows
//! and tells the delimiter, with no guess from what the data looks like.

use std::collections::HashSet;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use super::{NOT_UTF8, Options};
use crate::{CellType, Column, quoted};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const TITLE_ROWS_MAX: usize = 50;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub terminator: u8,
}

impl Dialect {
    /// `start` is the start of the file. Without a header there, any dialect shows the first row.
    pub fn find(start: &[u8], options: &Options) -> Result<Self, String> {
        let terminator = terminator(start);
        let delimiters = options.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let found = delimiters.iter().filter_map(|&delimiter| {
            let dialect = Self { delimiter, terminator };
            let rows = dialect.builder().from_reader(start).into_byte_records().flatten();
            let mut rows = rows.take(TITLE_ROWS_MAX + 1).enumerate();
            let (position, header) = rows.find(|(_, row)| names_key(row, options))?;
            Some(((position, std::cmp::Reverse(header.len())), dialect))
        });
        found.min_by_key(|(rank, _)| *rank).map(|(_, dialect)| dialect).ok_or_else(|| {
            let first = start.trim_ascii_start().split(|byte| *byte == terminator).next();
            let Ok(first) = str::from_utf8(first.unwrap_or_default()) else {
                return NOT_UTF8.to_owned();
            };
            let key = Vec::from_iter(options.key.iter().map(|name| quoted(name))).join(" and ");
            format!(
                "no header row names the key, {key}; the file starts with {}",
                quoted(first.trim())
            )
        })
    }

    pub fn builder(self) -> ReaderBuilder {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true);
        builder.delimiter(self.delimiter).terminator(Terminator::Any(self.terminator));
        builder
    }
}

/// What ends the lines of a file that starts so.
pub(super) fn terminator(start: &[u8]) -> u8 {
    let first_break = memchr::memchr2(b'\r', b'\n', start).map(|at| &start[at..]);
    let is_bare_return = |rest: &[u8]| rest.starts_with(b"\r") && !rest.starts_with(b"\r\n");
    if first_break.is_some_and(is_bare_return) { b'\r' } else { b'\n' }
}

/// Checks the first row of a file whose headings are taken as they stand.
pub(super) fn check_exact(names: &[&str], key: &[String]) -> Result<(), String> {
    let mut seen = HashSet::new();
    for &name in names.iter().filter(|name| !name.is_empty()) {
        if name.trim() != name {
            return Err(format!("the heading {} starts or ends with a space", quoted(name)));
        } else if !seen.insert(name) {
            return Err(format!("two columns are named {}", quoted(name)));
        }
    }
    key.iter().find(|name| !seen.contains(name.as_str())).map_or(Ok(()), |name| {
        Err(format!(
            "the header, whose first cell is {}, lacks the key {}: check its spelling and the Delimiter, and remove any title row",
            quoted(names.first().unwrap_or(&"")),
            quoted(name)
        ))
    })
}

pub(super) fn names_key(row: &ByteRecord, options: &Options) -> bool {
    let name = |cell| loose(&Column::from_heading(&String::from_utf8_lossy(cell)).name);
    let names = Vec::from_iter(row.iter().map(name));
    options.key.iter().all(|key| names.contains(&loose(key)))
}

/// A name without the differences that retyping a heading brings.
fn loose(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "")
}

pub(super) struct Field {
    /// Empty for a column with no heading.
    pub name: String,
    pub kind: CellType,
    /// Only an export's own headings have a type, so only then is an apostrophe a guard.
    pub is_guarded: bool,
}

pub(super) fn fields(headings: &[&str], options: &Options) -> Result<Vec<Field>, String> {
    let mut columns = Vec::from_iter(headings.iter().map(|heading| Column::from_heading(heading)));
    respell(&mut columns, options)?;
    let mut seen = HashSet::new();
    let fields = columns.into_iter().map(|Column { name, kind: written }| {
        let listed = options.listed.iter().find(|column| column.name == name);
        let kind = listed.and_then(|column| column.kind).or(written).or(options.type_of(&name));
        if !name.is_empty() && !seen.insert((name.clone(), written)) {
            return Err(format!("two columns are named {}", quoted(&name)));
        }
        Ok(Field { name, kind: kind.unwrap_or(CellType::TEXT), is_guarded: written.is_some() })
    });
    fields.collect()
}

/// Gives each heading the spelling that the table or the user has for it.
fn respell(columns: &mut [Column], options: &Options) -> Result<(), String> {
    let named = options.listed.iter().chain(&options.defined).map(|column| &column.name);
    let known = Vec::from_iter(named.chain(&options.key));
    let mut respelt = None;
    for &name in &known {
        if columns.iter().any(|column| column.name == *name) {
            continue;
        }
        let mut alike = (columns.iter_mut())
            .filter(|column| !known.contains(&&column.name) && loose(&column.name) == loose(name));
        let is_listed = options.listed.iter().any(|column| column.name == *name);
        match (alike.next(), alike.next()) {
            (Some(_), Some(_)) => return Err(format!("two columns could be {}", quoted(name))),
            (Some(column), None) => {
                respelt = Some((std::mem::replace(&mut column.name, name.clone()), name));
            }
            _ if is_listed => return Err(format!("the header has no column {}", quoted(name))),
            _ => {}
        }
    }
    let unknown = columns.iter().find(|it| !it.name.is_empty() && !known.contains(&&it.name));
    match respelt.zip(unknown) {
        Some(((heading, name), other)) => Err(format!(
            "the header has {} for {}, so {} may be spelt differently too, and attribute names must match exactly: correct the header, or list every attribute with --columns",
            quoted(&heading),
            quoted(name),
            quoted(&other.name)
        )),
        None => Ok(()),
    }
}
