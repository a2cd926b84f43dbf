//! Writes a changed copy of a list or map in canonical JSON, without decoding what stays.

use crate::encoded::{Pieces, split_entry};
use crate::json::write_string;
use crate::value::CONTAINER_BYTES;
use crate::{Extent, ValueRef, ValueType};

const LIST_START: &[u8] = br#"{"L":["#;
const LIST_END: &[u8] = b"]}";

/// Visits places in order. After each `seek`, append the place's new value, if it is to have one,
/// and call [`Self::close_place`].
pub struct Rewriter<'a> {
    rest: Pieces<'a>,
    /// The index of the first element of `rest`.
    position: usize,
    place_start: usize,
    end: &'static [u8],
}

impl<'a> Rewriter<'a> {
    /// Gives nothing unless `value` has the type that is wanted, which is a list or a map.
    pub fn open(value: ValueRef<'a>, wanted: ValueType, out: &mut Vec<u8>) -> Option<Self> {
        let (start, end): (&[u8], &[u8]) = match value.value_type().filter(|it| *it == wanted)? {
            ValueType::List => (LIST_START, LIST_END),
            ValueType::Map => (br#"{"M":{"#, b"}}"),
            _ => return None,
        };
        out.reserve(value.json().len());
        out.extend_from_slice(start);
        Some(Self { rest: value.pieces(wanted), position: 0, place_start: 0, end })
    }

    /// Gives the old element. Any index past the last element is a new place at the end.
    pub fn seek_element(&mut self, index: usize, out: &mut Vec<u8>) -> Option<ValueRef<'a>> {
        self.rest.by_ref().take(index - self.position).for_each(|piece| keep(piece, out));
        (self.position, self.place_start) = (index.saturating_add(1), out.len());
        self.rest.next().map(ValueRef::new)
    }

    /// Gives the entry's old value.
    pub fn seek_entry(&mut self, name: &str, out: &mut Vec<u8>) -> Option<ValueRef<'a>> {
        let (mut ahead, mut old) = (self.rest.clone(), None);
        while let Some(piece) = ahead.next()
            && let Some((other, value)) = split_entry(piece)
            && *other <= *name.as_bytes()
        {
            self.rest = ahead.clone();
            if *other == *name.as_bytes() {
                old = Some(value);
                break;
            }
            keep(piece, out);
        }
        self.place_start = out.len();
        write_string(out, name);
        out.push(b':');
        old
    }

    pub fn close_place(&self, has_value: bool, out: &mut Vec<u8>) {
        if has_value { out.push(b',') } else { out.truncate(self.place_start) }
    }

    pub fn finish(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.rest.json());
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(self.end);
    }
}

fn keep(piece: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(piece);
    out.push(b',');
}

/// Makes one list of the last two values in `out`, each given by its start and its extent. Gives
/// nothing unless both are lists.
pub fn join_lists(out: &mut Vec<u8>, parts: [(usize, Extent); 2]) -> Option<Extent> {
    let [(_, front), (middle, back)] = parts;
    parts.iter().all(|(start, _)| out[*start..].starts_with(LIST_START)).then_some(())?;
    let comma = (front.size > CONTAINER_BYTES && back.size > CONTAINER_BYTES).then_some(b',');
    out.splice(middle - LIST_END.len()..middle + LIST_START.len(), comma);
    let size = front.size + back.size - CONTAINER_BYTES;
    Some(Extent { size, levels: front.levels.max(back.levels) })
}
