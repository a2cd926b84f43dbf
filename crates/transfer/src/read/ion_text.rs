//! Cuts Ion text into its outermost values, however they are spread over lines. A list around
//! them is passed over.
//!
//! The parser recurses without a limit of its own, so it is given only values whose depth is known.
//! Syntax that could hide a bracket from this count is left out (comments) or refused.

use std::io::{BufRead, BufReader, Read};

use ion_rs::Element;
use statordb_model::limits::NESTING_LEVELS_MAX;

use super::values::TOO_DEEP;
use super::{ROW_BYTES_MAX, ROW_VALUES_MAX, TOO_LONG, TOO_MANY};
use crate::Fault;
use crate::format::Input;

/// The wrapper, the item, and a set at the deepest level.
const BRACKETS_MAX: usize = NESTING_LEVELS_MAX + 2;
/// A line that starts so begins a value, even if the one before was left open.
const STARTS: [&[u8]; 2] = [b"$ion_1_0", b"{Item"];
const LEFT_OPEN: &str = "a quote or a bracket is left open";
/// The longest attribute name. The time to parse a number grows with the square of its length.
const WORD_BYTES_MAX: usize = 64 << 10;
const WORD_TOO_LONG: &str = "a number or a name is longer than 64 KB";

#[derive(Clone, Copy, Default, PartialEq)]
enum Within {
    #[default]
    Code,
    Quotes(u8),
    LongQuotes,
    Blob,
    Comment,
}

/// The part of a value that has been read.
#[derive(Default)]
struct Piece {
    text: Vec<u8>,
    within: Within,
    depth: usize,
    /// Counted by their commas and opening brackets.
    values: usize,
    word_bytes: usize,
    flaw: Option<&'static str>,
}

impl Piece {
    /// Takes the first token of what is left of a line, and gives its length.
    fn take(&mut self, rest: &[u8]) -> usize {
        use Within::{Blob, Code, Comment, LongQuotes, Quotes};
        let (length, within) = match (self.within, rest) {
            (Code, [b'/', b'/', ..]) => return self.pass_over(rest.len(), Code),
            (Code, [b'/', b'*', ..]) => return self.pass_over(2, Comment),
            (Comment, [b'*', b'/', ..]) => return self.pass_over(2, Code),
            (Comment, _) => return 1,
            (Code, [b'\'', b'\'', b'\'', ..]) => (3, LongQuotes),
            (LongQuotes, [b'\'', b'\'', b'\'', ..]) => (3, Code),
            (Quotes(_) | LongQuotes, [b'\\', _, ..]) => (2, self.within),
            (Code, [quote @ (b'"' | b'\''), ..]) => (1, Quotes(*quote)),
            (Quotes(open), [quote, ..]) if open == *quote => (1, Code),
            (Code, [b'{', b'{', ..]) => (2, Blob),
            (Blob, [b'}', b'}', ..]) => (2, Code),
            (within, _) => {
                self.note(rest[0]);
                (1, within)
            }
        };
        self.text.extend_from_slice(&rest[..length]);
        self.within = within;
        length
    }

    fn pass_over(&mut self, length: usize, within: Within) -> usize {
        self.text.push(b' ');
        self.within = within;
        length
    }

    fn note(&mut self, byte: u8) {
        if self.within == Within::Code {
            self.measure(byte);
        }
        match (self.within, byte) {
            (Within::Code, b'{' | b'[') => {
                self.depth += 1;
                self.flaw = self.flaw.or((self.depth > BRACKETS_MAX).then_some(TOO_DEEP));
            }
            (Within::Code, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (Within::Code, b'(') => self.flaw = Some("DynamoDB has no type for an Ion sexp"),
            (Within::Blob, b'"' | b'\'') => {
                self.flaw = Some("DynamoDB has no type for an Ion clob")
            }
            (Within::Blob, b'{' | b'[' | b'(' | b'*') => self.flaw = Some("a blob is not Base64"),
            _ => {}
        }
    }

    fn measure(&mut self, byte: u8) {
        let is_in_word = byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
        self.word_bytes = if is_in_word { self.word_bytes + 1 } else { 0 };
        self.values += usize::from(matches!(byte, b',' | b'{' | b'['));
        if self.values > ROW_VALUES_MAX {
            self.flaw = self.flaw.or(Some(TOO_MANY));
        } else if self.word_bytes > WORD_BYTES_MAX {
            self.flaw = self.flaw.or(Some(WORD_TOO_LONG));
        }
    }

    fn is_closed(&self) -> bool {
        self.depth == 0 && self.within == Within::Code
    }

    /// Absent if there was only white space or a version marker.
    fn parse(self) -> Result<Option<Element>, String> {
        if let Some(flaw) = self.flaw.or((!self.is_closed()).then_some(LEFT_OPEN)) {
            return Err(flaw.to_owned());
        }
        // Binary Ion starts with bytes that UTF-8 never holds.
        let text = str::from_utf8(&self.text).map_err(|_| "it is not Ion text")?;
        if text.trim_ascii().is_empty() {
            return Ok(None);
        }
        let first_two = Element::iter(text).and_then(|elements| elements.take(2).collect());
        let elements: Vec<Element> = first_two.map_err(|error| {
            format!("it is not Ion text: {}", error.to_string().lines().next().unwrap_or_default())
        })?;
        match elements.len() {
            0 | 1 => Ok(elements.into_iter().next()),
            _ => Err("expected one {Item:{...}}".to_owned()),
        }
    }
}

/// A value or what is wrong with it, after the line that it starts on.
pub(super) type Found = (u64, Result<Element, String>);

pub(super) struct Values<'a> {
    input: BufReader<Input<'a>>,
    /// The current line, and how much of it has been taken.
    text: Vec<u8>,
    at: usize,
    line: u64,
    is_in_list: bool,
}

impl<'a> Values<'a> {
    pub fn new(input: Input<'a>) -> Self {
        Self { input: BufReader::new(input), text: Vec::new(), at: 0, line: 0, is_in_list: false }
    }

    pub fn next_value(&mut self) -> Result<Option<Found>, Fault> {
        while self.has_more()? {
            let line = self.line;
            if let Some(value) = self.piece()?.parse().transpose() {
                return Ok(Some((line, value)));
            }
        }
        if self.is_in_list { Err(Fault::at(self.line, "the list is cut short")) } else { Ok(None) }
    }

    /// Moves to the next line once the current one is used up.
    fn has_more(&mut self) -> Result<bool, Fault> {
        if self.at == self.text.len() {
            self.text.clear();
            self.at = 0;
            let mut input = self.input.by_ref().take(ROW_BYTES_MAX as u64);
            match input.read_until(b'\n', &mut self.text)? {
                0 => return Ok(false),
                ROW_BYTES_MAX => return Err(Fault::at(self.line + 1, TOO_LONG)),
                _ => self.line += 1,
            }
        }
        Ok(true)
    }

    /// Reads to the end of a value, or of a line outside all values.
    fn piece(&mut self) -> Result<Piece, Fault> {
        let (mut piece, first_line) = (Piece::default(), self.line);
        loop {
            while let rest @ [first, ..] = &self.text[self.at..] {
                if piece.is_closed() && *first == if self.is_in_list { b']' } else { b'[' } {
                    self.is_in_list = !self.is_in_list;
                    self.at += 1;
                } else if piece.is_closed() && self.is_in_list && *first == b',' {
                    self.at += 1;
                } else {
                    let depth = piece.depth;
                    self.at += piece.take(rest);
                    if depth > 0 && piece.depth == 0 {
                        return Ok(piece);
                    }
                }
            }
            if piece.text.len() >= ROW_BYTES_MAX {
                return Err(Fault::at(first_line, TOO_LONG));
            }
            let is_free_text = matches!(piece.within, Within::LongQuotes | Within::Comment);
            if piece.is_closed()
                || !self.has_more()?
                || (!is_free_text && STARTS.iter().any(|start| self.text.starts_with(start)))
            {
                return Ok(piece);
            }
        }
    }
}
