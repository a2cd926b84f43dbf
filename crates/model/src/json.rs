//! Writes JSON straight into a buffer, so that stored items can be copied in as they are.

use serde::Serialize;

use crate::Item;

pub(crate) fn write_json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("JSON with string keys can be written to memory");
}

/// The same bytes as [`write_json`] gives, which tests one byte at a time.
pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    // With no early exit, this is compiled to vector instructions.
    let escapes = |any: bool, byte: u8| any | (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, escapes) {
        return write_json(out, text);
    }
    out.reserve(text.len() + 2);
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// An open JSON object, closed when dropped.
pub struct ObjectWriter<'a> {
    out: &'a mut Vec<u8>,
    empty: bool,
}

impl<'a> ObjectWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, empty: true }
    }

    /// The whole of an object whose members `fill` writes.
    pub fn to_vec(fill: impl FnOnce(&mut ObjectWriter<'_>)) -> Vec<u8> {
        let mut out = Vec::with_capacity(128);
        fill(&mut ObjectWriter::new(&mut out));
        out
    }

    /// Starts a member, and gives the buffer that its value must be appended to.
    pub fn member(&mut self, name: &str) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.empty) {
            self.out.push(b',');
        }
        write_string(self.out, name);
        self.out.push(b':');
        self.out
    }

    pub fn value(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        write_json(self.member(name), value);
    }

    /// A member whose value `write` appends, or no member if that returns false.
    pub fn member_if(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>) -> bool) {
        let (length, empty) = (self.out.len(), self.empty);
        if !write(self.member(name)) {
            self.out.truncate(length);
            self.empty = empty;
        }
    }

    /// A member, or none if there is no value.
    pub fn optional(&mut self, name: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.value(name, &value);
        }
    }

    /// A member whose value is JSON already.
    pub fn raw(&mut self, name: &str, json: &[u8]) {
        self.member(name).extend_from_slice(json);
    }

    /// A member holding the item, or no member.
    pub fn item(&mut self, name: &str, item: Option<&Item>) {
        if let Some(item) = item {
            self.raw(name, item.view().json());
        }
    }

    pub fn object(&mut self, name: &str) -> ObjectWriter<'_> {
        ObjectWriter::new(self.member(name))
    }

    pub fn array(&mut self, name: &str) -> ArrayWriter<'_> {
        ArrayWriter::new(self.member(name))
    }
}

impl Drop for ObjectWriter<'_> {
    fn drop(&mut self) {
        self.out.push(b'}');
    }
}

/// An open JSON array, closed when dropped.
pub struct ArrayWriter<'a> {
    out: &'a mut Vec<u8>,
    empty: bool,
}

impl<'a> ArrayWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(b'[');
        Self { out, empty: true }
    }

    /// Starts an element, and gives the buffer that it must be appended to.
    pub fn element(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.empty) {
            self.out.push(b',');
        }
        self.out
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) {
        write_json(self.element(), value);
    }

    pub fn object(&mut self) -> ObjectWriter<'_> {
        ObjectWriter::new(self.element())
    }
}

impl Drop for ArrayWriter<'_> {
    fn drop(&mut self) {
        self.out.push(b']');
    }
}
