//! The small things that every format is made of: numbers, times, column names and labels.

pub mod clock;
pub mod date;
pub mod labels;
pub mod name;
pub mod number;

use std::borrow::Cow;

/// UTF-8 or, failing that, Windows-1252, which spreadsheets save.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0,
    }
}

/// Without the padding, invisible marks and text guards (`'12`, `="12"`) that editors and spreadsheets add.
pub fn tidy(text: &str) -> &str {
    let text =
        text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}'));
    let unguarded = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    unguarded
        .or_else(|| text.strip_prefix('\'').map(|rest| rest.strip_suffix('\'').unwrap_or(rest)))
        .unwrap_or(text)
}

/// The lines of a block, without their endings.
pub fn lines(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = block;
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        let line = (!rest.is_empty()).then(|| rest[..end].trim_ascii_end());
        rest = &rest[rest.len().min(end + 1)..];
        line
    })
}
