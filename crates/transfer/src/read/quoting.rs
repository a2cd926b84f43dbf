//! Watches CSV on its way to the parser, which would drop a misplaced quote without a word, and
//! hold any number of cells at eight bytes each.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::ROW_VALUES_MAX;
use super::header::Dialect;
use crate::format::Input;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    CellStart,
    Bare,
    Quoted,
    /// After a quote that closes the cell, unless another follows.
    Closing,
    /// In white space after the closing quote.
    Closed,
}

pub(super) struct Watch<'a> {
    input: Input<'a>,
    dialect: Dialect,
    /// Whether a cell that has no quotes around it may hold one, as in `5" disk`.
    allows_bare_quotes: bool,
    place: Place,
    offset: u64,
    /// Of the row that is passing.
    delimiters: usize,
    has_stray: bool,
    /// The offset of the first stray quote in each row, since the parser reads ahead.
    strays: VecDeque<u64>,
}

impl<'a> Watch<'a> {
    pub fn new(input: Input<'a>, dialect: Dialect, allows_bare_quotes: bool) -> Self {
        Self {
            input,
            dialect,
            allows_bare_quotes,
            place: Place::CellStart,
            offset: 0,
            delimiters: 0,
            has_stray: false,
            strays: VecDeque::new(),
        }
    }

    /// The input ends early once this is so.
    pub fn has_too_many_cells(&self) -> bool {
        self.delimiters >= ROW_VALUES_MAX
    }

    /// Whether the row that ends at this offset has a stray quote. Rows must be asked for in order.
    pub fn take_stray(&mut self, end: u64) -> bool {
        self.strays.pop_front_if(|offset| *offset < end).is_some()
    }

    /// How many bytes at the start of `rest` change nothing.
    fn plain_length(&self, rest: &[u8]) -> usize {
        let Dialect { delimiter, terminator } = self.dialect;
        let found = match self.place {
            Place::Quoted => memchr::memchr(b'"', rest),
            Place::Bare => memchr::memchr3(b'"', delimiter, terminator, rest),
            _ => Some(0),
        };
        found.unwrap_or(rest.len())
    }

    fn after(&mut self, byte: u8, offset: u64) -> Place {
        use Place::{Bare, CellStart, Closed, Closing, Quoted};
        match (self.place, byte) {
            (Quoted, b'"') => Closing,
            (Quoted, _) | (CellStart | Closing, b'"') => Quoted,
            _ if byte == self.dialect.delimiter => {
                self.delimiters += 1;
                CellStart
            }
            _ if byte == self.dialect.terminator => {
                (self.delimiters, self.has_stray) = (0, false);
                CellStart
            }
            (Closing | Closed, b' ' | b'\t' | b'\r') => Closed,
            (CellStart | Bare, _) if byte != b'"' || self.allows_bare_quotes => Bare,
            _ => {
                if !std::mem::replace(&mut self.has_stray, true) {
                    self.strays.push_back(offset);
                }
                Bare
            }
        }
    }
}

impl Read for Watch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = if self.has_too_many_cells() { 0 } else { self.input.read(buffer)? };
        let mut at = 0;
        while !self.has_too_many_cells() {
            at += self.plain_length(&buffer[at..length]);
            let Some(&byte) = buffer[..length].get(at) else { break };
            self.place = self.after(byte, self.offset + at as u64);
            at += 1;
        }
        self.offset += at as u64;
        Ok(at)
    }
}
