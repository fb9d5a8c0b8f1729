//! Splits a line into cells.

use std::ops::Range;

use memchr::{memchr, memchr_iter};

use crate::input::MAX_QUOTED_LINES;

pub type Cells = Vec<Range<usize>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Byte(u8),
    /// Two or more spaces, as `column -t` leaves them.
    Gap,
    Spaces,
}

impl Separator {
    pub const ALL: [Separator; 6] = [
        Separator::Byte(b','),
        Separator::Byte(b';'),
        Separator::Byte(b'\t'),
        Separator::Byte(b'|'),
        Separator::Spaces,
        Separator::Gap,
    ];

    /// Splits the record at the start of `text`, whose first line is `line_length` long. Returns the record's
    /// length, which is more only if a quoted cell holds line breaks. Quotes are left off the cells.
    #[inline]
    pub fn split(self, text: &[u8], line_length: usize, may_quote: bool, cells: &mut Cells) -> usize {
        cells.clear();
        let line = &text[..line_length];
        match self {
            Separator::Byte(byte) => {
                if may_quote
                    && memchr(b'"', line).is_some()
                    && let Some(length) = split_quoted(text, byte, cells)
                {
                    return length;
                }
                cells.clear();
                split_plain(line, byte, cells);
            }
            Separator::Gap | Separator::Spaces => {
                let mut start = 0;
                for run in line.chunk_by(|a, b| a.is_ascii_whitespace() == b.is_ascii_whitespace()) {
                    match cells.last_mut() {
                        _ if run[0].is_ascii_whitespace() => {}
                        Some(last) if self == Separator::Gap && line[last.end..start] == *b" " => {
                            last.end = start + run.len()
                        }
                        _ => cells.push(start..start + run.len()),
                    }
                    start += run.len();
                }
            }
        }
        line_length
    }
}

/// Eight bytes at a time: cells are too short for a vector search to pay for starting.
#[inline]
fn split_plain(line: &[u8], separator: u8, cells: &mut Cells) {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    let mut start = 0;
    let mut scan = |word: [u8; 8], at: usize, unseen: u64| {
        let differences = u64::from_le_bytes(word) ^ u64::from_le_bytes([separator; 8]);
        // The top bit of exactly those bytes that are 0.
        let mut found = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS) & unseen;
        while found != 0 {
            let end = at + found.trailing_zeros() as usize / 8;
            cells.push(std::mem::replace(&mut start, end + 1)..end);
            found &= found - 1;
        }
    };
    let (words, tail) = line.as_chunks::<8>();
    words.iter().enumerate().for_each(|(index, word)| scan(*word, index * 8, u64::MAX));
    match line.last_chunk() {
        Some(word) => scan(*word, line.len() - 8, !(u64::MAX >> (8 * tail.len()))),
        None => scan(std::array::from_fn(|at| *tail.get(at).unwrap_or(&0)), 0, u64::MAX),
    }
    cells.push(start..line.len());
}

/// `None` if a quote is never closed, or is followed by more text; the quotes are then ordinary characters.
fn split_quoted(text: &[u8], separator: u8, cells: &mut Cells) -> Option<usize> {
    let mut at = 0;
    let skip =
        |at: usize, bytes: &[u8]| at + text[at..].iter().take_while(|byte| bytes.contains(byte)).count();
    loop {
        let start = skip(at, b" ");
        if text.get(start) == Some(&b'"') {
            let mut close = start + 1;
            loop {
                close += memchr(b'"', &text[close..])?;
                if text.get(close + 1) != Some(&b'"') {
                    break;
                }
                close += 2;
            }
            (memchr_iter(b'\n', &text[start..close]).nth(MAX_QUOTED_LINES).is_none()).then_some(())?;
            cells.push(start + 1..close);
            at = skip(close + 1, b" \r");
        } else {
            let end = at + memchr::memchr2(separator, b'\n', &text[at..]).unwrap_or(text.len() - at);
            cells.push(at..at + text[at..end].trim_ascii_end().len());
            at = end;
        }
        match text.get(at) {
            None | Some(b'\n') => return Some(at),
            Some(byte) if *byte == separator => at += 1,
            Some(_) => return None,
        }
    }
}

/// The length of the line at the start of `text`, with any carriage returns, and without them.
#[inline]
pub fn first_line(text: &[u8]) -> (usize, usize) {
    let end = memchr(b'\n', text).unwrap_or(text.len());
    (end, end - text[..end].iter().rev().take_while(|byte| **byte == b'\r').count())
}

/// Every record of `text`: where it starts, and its cells.
pub fn records(text: &[u8], separator: Separator) -> impl Iterator<Item = (&[u8], Cells)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (end, length) = first_line(rest);
        let (record, mut cells) = ((!rest.is_empty()).then_some(rest)?, Cells::new());
        let length = separator.split(record, length, true, &mut cells);
        rest = &rest[rest.len().min(end.max(length) + 1)..];
        Some((&record[..length], cells))
    })
}

/// A cell with its doubled quotes undone.
pub fn unescape(cell: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(cell.len());
    for run in cell.chunk_by(|a, b| a == b) {
        plain.extend(if run[0] == b'"' && run.len().is_multiple_of(2) { &run[..run.len() / 2] } else { run });
    }
    plain
}
