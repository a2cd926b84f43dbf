//! The stored form of an item: its wire JSON, behind a header and a directory of its attributes.
//!
//! | bytes | content (integers are little-endian) |
//! |---|---|
//! | 1 | format, which is 1 |
//! | 1 | flags: bit 0 marks a tombstone |
//! | 4 | billed size |
//! | 8 + 4 | version: clock and origin |
//! | 4 | number of attributes |
//! | 4 each | where each attribute's `"name":value` starts in the JSON, in name order |
//! | rest | the canonical JSON object |
//!
//! A plain read copies the JSON. Anything else finds the attributes it names by binary search.
//! The store adds a checksum of key and value to every row.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;

use bytes::Bytes;

use crate::encoded::split_entry;
use crate::json::write_string;
use crate::{Encoded, Error, Map, Result, Timestamp, ValueRef, Version};

const FORMAT: u8 = 1;
const TOMBSTONE: u8 = 1;
const SIZE: Range<usize> = 2..6;
const CLOCK: Range<usize> = 6..14;
const ORIGIN: Range<usize> = 14..18;
const COUNT: Range<usize> = 18..22;
const HEADER_BYTES: usize = COUNT.end;
/// Two quotes, a colon and a comma go with each attribute.
const PUNCTUATION_BYTES: usize = 4;

/// An item in its stored form. Clones share the bytes.
#[derive(Clone, Debug)]
pub struct Item(Bytes);

impl Item {
    pub fn new(attributes: &Map) -> Self {
        let size = attributes.size();
        let mut item = ItemBuilder::new(attributes.len(), size + 16 * attributes.len());
        for (name, value) in attributes.iter() {
            value.write_json(item.next_value(name));
        }
        item.finish(size)
    }

    /// What stands in the place of a deleted item: its key attributes, which no read shows.
    pub fn tombstone(key: &Map) -> Self {
        let mut bytes = Vec::from(Self::new(key).0);
        bytes[1] |= TOMBSTONE;
        Self(bytes.into())
    }

    pub fn view(&self) -> ItemRef<'_> {
        ItemRef::parse(&self.0).expect("an item is made only from bytes that parse")
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    pub fn size(&self) -> usize {
        self.view().size()
    }

    /// The same item at another version. Copies only if the bytes are shared.
    pub fn with_version(self, version: Version) -> Self {
        let mut bytes = Vec::from(self.0);
        bytes[CLOCK].copy_from_slice(&version.clock.0.to_le_bytes());
        bytes[ORIGIN].copy_from_slice(&version.origin.to_le_bytes());
        Self(bytes.into())
    }
}

/// A stored item, read in place.
#[derive(Clone, Copy, Debug)]
pub struct ItemRef<'a> {
    stored: &'a [u8],
    header: &'a [u8; HEADER_BYTES],
    directory: &'a [[u8; 4]],
    json: &'a [u8],
}

impl<'a> ItemRef<'a> {
    pub fn parse(stored: &'a [u8]) -> Result<Self> {
        let parse = || {
            let (header, rest) =
                stored.split_first_chunk().filter(|(header, _)| header[0] == FORMAT)?;
            let count = u32::from_le_bytes(field(header, COUNT)) as usize;
            let (directory, json) = rest.split_at_checked(count.checked_mul(4)?)?;
            Some(Self { stored, header, directory: directory.as_chunks().0, json })
        };
        parse().ok_or_else(|| Error::damaged("item"))
    }

    /// The item that a read should see in a row: none if the row is absent or a tombstone.
    pub fn live(row: Option<&'a [u8]>) -> Result<Option<Self>> {
        Ok(row.map(Self::parse).transpose()?.filter(|item| !item.is_tombstone()))
    }

    pub fn is_tombstone(self) -> bool {
        self.header[1] & TOMBSTONE != 0
    }

    pub fn to_item(self) -> Item {
        Item(Bytes::copy_from_slice(self.stored))
    }

    /// The bytes that DynamoDB bills for the item.
    pub fn size(self) -> usize {
        u32::from_le_bytes(field(self.header, SIZE)) as usize
    }

    pub fn version(self) -> Version {
        Version {
            clock: Timestamp(u64::from_le_bytes(field(self.header, CLOCK))),
            origin: u32::from_le_bytes(field(self.header, ORIGIN)),
        }
    }

    /// The item as a reply holds it. Equal items have equal JSON.
    pub fn json(self) -> &'a [u8] {
        self.json
    }

    pub fn len(self) -> usize {
        self.directory.len()
    }

    pub fn is_empty(self) -> bool {
        self.directory.is_empty()
    }

    /// The `"name":value` of an attribute, which ends just before a comma or the closing brace.
    fn entry(self, position: usize) -> Option<&'a [u8]> {
        let offset = |position| {
            self.directory.get(position).map(|bytes: &[u8; 4]| u32::from_le_bytes(*bytes) as usize)
        };
        self.json.get(
            offset(position)?..offset(position + 1).unwrap_or(self.json.len()).checked_sub(1)?,
        )
    }

    pub fn get(self, name: &str) -> Option<ValueRef<'a>> {
        let mut candidates = 0..self.len();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            let (found, value) = split_entry(self.entry(middle)?)?;
            match (*found).cmp(name.as_bytes()) {
                Ordering::Equal => return Some(value),
                Ordering::Less => candidates.start = middle + 1,
                Ordering::Greater => candidates.end = middle,
            }
        }
        None
    }

    /// Every attribute, in name order.
    pub fn attributes(self) -> impl Iterator<Item = (Cow<'a, [u8]>, ValueRef<'a>)> {
        (0..self.len()).filter_map(move |position| split_entry(self.entry(position)?))
    }

    /// Decodes those of the named attributes that the item has.
    pub fn decode_only<'n>(self, names: impl IntoIterator<Item = &'n str>) -> Result<Map> {
        let present = names.into_iter().filter_map(|name| Some((name, self.get(name)?)));
        present.map(|(name, value)| Ok((name.to_owned(), value.decode()?))).collect()
    }

    pub fn decode(self) -> Result<Map> {
        self.attributes()
            .map(|(name, value)| Ok((String::from_utf8_lossy(&name).into_owned(), value.decode()?)))
            .collect()
    }

    /// The item without the attribute `name`, which it holds, and whose value has `value_size`.
    pub fn without(self, name: &str, value_size: usize) -> Item {
        self.edited(&[(name, None)], self.size().saturating_sub(name.len() + value_size))
    }

    /// The item with the attribute `name`, which it lacks.
    pub fn with(self, name: &str, value: &Encoded) -> Item {
        self.edited(&[(name, Some(value.view()))], self.size() + name.len() + value.value().size())
    }

    /// The item with some attributes, given in name order, set or removed, which makes its billed
    /// size `size`. All others are copied without being decoded.
    pub fn edited(self, changes: &[(&str, Option<ValueRef<'_>>)], size: usize) -> Item {
        let (mut count, mut json_bytes) = (self.len(), self.json.len());
        for (name, new) in changes {
            let old = self.get(name);
            let bytes = |value: ValueRef<'_>| name.len() + value.json().len() + PUNCTUATION_BYTES;
            count = (count + usize::from(new.is_some())).saturating_sub(usize::from(old.is_some()));
            json_bytes = (json_bytes + new.map_or(0, bytes)).saturating_sub(old.map_or(0, bytes));
        }
        let mut item = ItemBuilder::new(count, json_bytes);
        let mut changes = changes.iter().peekable();
        for entry in (0..self.len()).filter_map(|position| self.entry(position)) {
            let Some((name, _)) = split_entry(entry) else { continue };
            let mut is_kept = true;
            while let Some((other, new)) = changes.next_if(|(other, _)| other.as_bytes() <= &*name)
            {
                is_kept = other.as_bytes() != &*name;
                item.push_encoded(other, *new);
            }
            if is_kept {
                item.next_entry().extend_from_slice(entry);
            }
        }
        changes.for_each(|(name, new)| item.push_encoded(name, *new));
        item.finish(size)
    }
}

fn field<const BYTES: usize>(header: &[u8; HEADER_BYTES], range: Range<usize>) -> [u8; BYTES] {
    header[range].try_into().expect("each field's range has the width of its integer")
}

/// Takes attributes in name order.
struct ItemBuilder {
    bytes: Vec<u8>,
    json_start: usize,
    count: usize,
}

impl ItemBuilder {
    fn new(attributes: usize, json_bytes_hint: usize) -> Self {
        let json_start = HEADER_BYTES + 4 * attributes;
        let mut bytes = Vec::with_capacity(json_start + json_bytes_hint + 64);
        bytes.resize(json_start, 0);
        bytes.push(b'{');
        Self { bytes, json_start, count: 0 }
    }

    fn next_entry(&mut self) -> &mut Vec<u8> {
        if self.count > 0 {
            self.bytes.push(b',');
        }
        let slot = HEADER_BYTES + 4 * self.count;
        let offset = (self.bytes.len() - self.json_start) as u32;
        self.bytes[slot..slot + 4].copy_from_slice(&offset.to_le_bytes());
        self.count += 1;
        &mut self.bytes
    }

    fn next_value(&mut self, name: &str) -> &mut Vec<u8> {
        let out = self.next_entry();
        write_string(out, name);
        out.push(b':');
        out
    }

    fn push_encoded(&mut self, name: &str, value: Option<ValueRef<'_>>) {
        if let Some(value) = value {
            self.next_value(name).extend_from_slice(value.json());
        }
    }

    fn finish(mut self, size: usize) -> Item {
        assert_eq!(
            HEADER_BYTES + 4 * self.count,
            self.json_start,
            "the directory has a slot for each attribute"
        );
        self.bytes.push(b'}');
        self.bytes[0] = FORMAT;
        self.bytes[SIZE].copy_from_slice(&u32::try_from(size).unwrap_or(u32::MAX).to_le_bytes());
        self.bytes[COUNT].copy_from_slice(&(self.count as u32).to_le_bytes());
        Item(self.bytes.into())
    }
}
