//! JSON: objects one after another, an array of them, or an object around such an array, which is
//! what `aws dynamodb scan` prints.

use statordb_model::Map;

use super::cursor::{Cursor, Extent};
use super::values::{self, Members};
use super::{NOT_UTF8, Options, Row, Rows, TOO_LONG};
use crate::format::Input;
use crate::{Fault, json_cause, quoted};

pub(super) struct Reader<'a> {
    cursor: Cursor<'a>,
    options: &'a Options,
    /// The brackets that the cursor is inside, outermost first.
    open: Vec<Open>,
}

struct Open {
    closer: u8,
    is_empty: bool,
    has_list: bool,
}

impl<'a> Reader<'a> {
    pub fn new(input: Input<'a>, options: &'a Options) -> Self {
        Self { cursor: Cursor::new(input), options, open: Vec::new() }
    }

    fn enter(&mut self, closer: u8) {
        self.cursor.advance(1);
        self.open.push(Open { closer, is_empty: true, has_list: false });
    }

    fn fault(&self, cause: impl Into<String>) -> Fault {
        Fault::at(self.cursor.line, cause)
    }

    /// The length of a value inside brackets, where there is no safe place to go on after a mistake.
    fn length(&mut self) -> Result<usize, Fault> {
        match self.cursor.measure()? {
            Extent::Bytes(length) => Ok(length),
            Extent::TooLong => Err(self.fault(TOO_LONG)),
            Extent::Malformed(error) => Err(Fault::at(self.line_of(&error), malformed(&error))),
        }
    }

    fn line_of(&self, error: &serde_json::Error) -> u64 {
        self.cursor.line + (error.line() as u64).saturating_sub(1)
    }

    /// Reads what is outside all brackets: a row, or the start of a list of rows.
    fn outermost(&mut self, first: u8) -> Result<Option<Row>, Fault> {
        if first == b'[' {
            self.enter(b']');
            return Ok(None);
        }
        match self.cursor.measure()? {
            Extent::Malformed(error) => return self.skip_malformed(&error).map(Some),
            Extent::TooLong if first != b'{' => return Err(self.fault(TOO_LONG)),
            Extent::TooLong => {}
            Extent::Bytes(length) => {
                let members = members(&self.cursor.rest()[..length]);
                if !members.as_ref().is_ok_and(|members| is_envelope(members, self.options)) {
                    let item = members.and_then(|members| item(members, self.options));
                    return Ok(Some(self.finish_row(length, item)));
                }
            }
        }
        self.enter(b'}');
        Ok(None)
    }

    fn finish_row(&mut self, length: usize, item: Result<Map, String>) -> Row {
        let row = Row::new(self.cursor.line, item);
        self.cursor.advance(length);
        row
    }

    /// Goes on at the next line that starts with a brace.
    fn skip_malformed(&mut self, error: &serde_json::Error) -> Result<Row, Fault> {
        let (first, found) = (self.cursor.line, self.line_of(error));
        let mut last = first;
        while self.cursor.seek(|byte| byte == b'\n')?.is_some() {
            self.cursor.advance(1);
            match self.cursor.seek(|byte| byte != b'\n' && byte != b'\r')? {
                Some(b'{') | None => break,
                Some(_) => last = self.cursor.line,
            }
        }
        let mut cause = malformed(error);
        if last > first {
            cause += &format!("; lines {first} to {last} are left out");
        }
        Ok(Row::new(found.min(last), Err(cause)))
    }

    /// Enters the member of an envelope that lists the rows, and passes over any other.
    fn member(&mut self) -> Result<(), Fault> {
        let length = self.length()?;
        self.cursor.advance(length);
        if !self.cursor.take(b':')? {
            return Err(self.fault("the JSON is malformed: expected `:`"));
        }
        if self.cursor.peek()? != Some(b'[') {
            let length = self.length()?;
            self.cursor.advance(length);
        } else if std::mem::replace(&mut self.open[0].has_list, true) {
            return Err(self.fault("the file has a second list, and only one can hold the items"));
        } else {
            self.enter(b']');
        }
        Ok(())
    }

    /// Reads one element or member of the innermost bracket, or closes it.
    fn inner(&mut self, depth: usize) -> Result<Option<Row>, Fault> {
        let Open { closer, is_empty, has_list } = self.open[depth];
        if self.cursor.take(closer)? {
            self.open.pop();
            return if closer == b'}' && !has_list { Err(self.fault(TOO_LONG)) } else { Ok(None) };
        }
        if !is_empty && !self.cursor.take(b',')? {
            let closer = char::from(closer);
            return Err(self.fault(format!("the JSON is malformed: expected `,` or `{closer}`")));
        }
        if self.cursor.peek()? == Some(closer) {
            return Err(self.fault("the JSON is malformed: trailing comma"));
        }
        self.open[depth].is_empty = false;
        if closer == b'}' {
            return self.member().map(|()| None);
        }
        let length = self.length()?;
        let item =
            members(&self.cursor.rest()[..length]).and_then(|members| item(members, self.options));
        Ok(Some(self.finish_row(length, item)))
    }
}

impl Rows for Reader<'_> {
    fn next_row(&mut self) -> Result<Option<Row>, Fault> {
        loop {
            let row = match (self.cursor.peek()?, self.open.len().checked_sub(1)) {
                (None, None) => return Ok(None),
                (None, Some(_)) => return Err(self.fault("the JSON is cut short")),
                (Some(first), None) => self.outermost(first)?,
                (Some(_), Some(depth)) => self.inner(depth)?,
            };
            if row.is_some() {
                return Ok(row);
            }
        }
    }
}

pub(super) fn malformed(error: &serde_json::Error) -> String {
    format!("the JSON is malformed: {}", json_cause(error))
}

fn members(json: &[u8]) -> Result<Members<'_>, String> {
    Members::parse(str::from_utf8(json).map_err(|_| NOT_UTF8)?)
}

fn key_of<'j>(members: &Members<'j>, options: &Options) -> Option<&'j str> {
    members.get(options.key.first()?)
}

/// An item has the partition key, so an object without it that holds a list is not one.
fn is_envelope(members: &Members<'_>, options: &Options) -> bool {
    let list = members.get("Items").or_else(|| members.sole().map(|(_, json)| json));
    key_of(members, options).is_none() && list.is_some_and(|json| json.starts_with('['))
}

/// A key is never a map, so an object in its place shows that the row is DynamoDB JSON.
fn item(mut members: Members<'_>, options: &Options) -> Result<Map, String> {
    for wrapper in ["PutRequest", "Item"] {
        if let Some((name, json)) = members.sole()
            && name == wrapper
            && let Ok(inner) = Members::parse(json)
            // A table's key may be named as a wrapper is.
            && (key_of(&members, options).is_none() || inner.get("Item").is_some())
        {
            members = inner;
        }
    }
    if let (None, Some(("DeleteRequest", _))) = (key_of(&members, options), members.sole()) {
        return Err("it is a DeleteRequest, and an import only puts items".to_owned());
    }
    let is_typed = key_of(&members, options).is_some_and(|json| json.starts_with('{'));
    members.into_map(|name, json| {
        let value = match options.type_of(name) {
            _ if is_typed => values::from_dynamodb_json(json),
            Some(kind) => values::from_plain_as(json, kind),
            None => values::from_plain(json),
        };
        value.map_err(|cause| format!("{}: {cause}", quoted(name)))
    })
}
