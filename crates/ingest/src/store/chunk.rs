//! The encoding of rows: each number as its difference from the row before, in as few bytes as it needs.
//!
//! Chunks live only as long as the process, so the encoding carries no version.

use gpuscope_model::{Millis, Period};

use super::shelf::{Place, Shelf};
use crate::Refusal;
use crate::batch::MISSING;

/// Rows in time order.
#[derive(Clone, Copy)]
pub struct Chunk {
    /// From the first row's time to the last's.
    pub extent: Period,
    pub place: Place,
}

pub struct Writer {
    bytes: Vec<u8>,
    last_at: Millis,
    last: Vec<i64>,
    extent: Period,
    is_sorted: bool,
}

/// Small differences of either sign become small numbers. 0 is kept for a missing value.
#[inline]
fn put(bytes: &mut Vec<u8>, difference: i64) {
    let mut code = ((difference << 1) ^ (difference >> 63)) as u64 + 1;
    while code >= 0x80 {
        bytes.push(code as u8 | 0x80);
        code >>= 7;
    }
    bytes.push(code as u8);
}

#[inline]
fn take(bytes: &[u8], at: &mut usize) -> Option<i64> {
    let (mut code, mut shift) = (0_u64, 0);
    loop {
        let byte = bytes[*at];
        *at += 1;
        code |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return code.checked_sub(1).map(|code| (code >> 1) as i64 ^ -((code & 1) as i64));
        }
        shift += 7;
    }
}

impl Writer {
    pub fn new(width: usize) -> Writer {
        let extent = Period::new(Millis::MAX, Millis::MIN);
        Writer { bytes: Vec::new(), last_at: 0, last: vec![0; width], extent, is_sorted: true }
    }

    pub fn width(&self) -> usize {
        self.last.len()
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Returns the bytes that the row took.
    #[inline]
    pub fn push(&mut self, at: Millis, row: &[i64]) -> usize {
        let before = self.bytes.len();
        put(&mut self.bytes, at - self.last_at);
        self.is_sorted &= at >= self.last_at;
        self.last_at = at;
        self.extent = Period::new(self.extent.start.min(at), self.extent.end.max(at));
        for (&value, last) in row.iter().zip(&mut self.last) {
            if value == MISSING {
                self.bytes.push(0);
            } else {
                put(&mut self.bytes, value - *last);
                *last = value;
            }
        }
        self.bytes.len() - before
    }

    pub fn seal(&mut self, shelf: &mut Shelf) -> Result<Option<Chunk>, Refusal> {
        if self.bytes.is_empty() {
            return Ok(None);
        }
        let mut full = std::mem::replace(self, Writer::new(self.width()));
        if !full.is_sorted {
            let mut reader = Reader::new(std::mem::take(&mut full.bytes), self.width());
            let mut rows: Vec<_> =
                std::iter::from_fn(|| reader.advance().then(|| (reader.at, reader.row.clone()))).collect();
            rows.sort();
            full = Writer::new(self.width());
            for (at, row) in rows {
                full.push(at, &row);
            }
        }
        Ok(Some(Chunk { extent: full.extent, place: shelf.put(&full.bytes)? }))
    }
}

pub struct Reader {
    bytes: Vec<u8>,
    next: usize,
    last: Vec<i64>,
    pub at: Millis,
    pub row: Vec<i64>,
}

impl Reader {
    pub fn new(bytes: Vec<u8>, width: usize) -> Reader {
        Reader { bytes, next: 0, last: vec![0; width], at: 0, row: vec![MISSING; width] }
    }

    /// Whether the next row has this row's time. A difference of 0 is the one byte 1.
    #[inline]
    pub fn next_is_simultaneous(&self) -> bool {
        self.bytes.get(self.next) == Some(&1)
    }

    /// Moves to the next row, if there is one.
    #[inline]
    pub fn advance(&mut self) -> bool {
        if self.next == self.bytes.len() {
            return false;
        }
        self.at += take(&self.bytes, &mut self.next).unwrap_or(0);
        for (value, last) in self.row.iter_mut().zip(&mut self.last) {
            *value = take(&self.bytes, &mut self.next).map_or(MISSING, |difference| {
                *last += difference;
                *last
            });
        }
        true
    }
}
