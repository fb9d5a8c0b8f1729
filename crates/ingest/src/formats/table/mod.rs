//! Anything with a header and rows: `nvidia-smi --query-gpu`, both `dmon`s, long and wide exports, and
//! home-made CSV.
//!
//! `find` locates the header, `header` gives its names roles, `survey` looks at the first rows, and `layout`
//! puts these together. `rows` then reads each line. A line that is no row may be a date, or a new header.

mod find;
mod header;
mod layout;
mod rows;
mod split;
mod survey;

use gpuscope_model::text::count;
use memchr::{memchr, memchr_iter, memrchr};

use self::layout::Body;
use self::rows::{Rows, Shared};
use self::split::{Cells, first_line, records};
use super::sweeps::Sweeps;
use super::{Context, Format, Summary};
use crate::batch::Batch;
use crate::cell::clock::Clock;
use crate::input::LineParser;
use crate::{Refusal, refuse};

const MAX_HEADERS: usize = 1000;
/// How many rows before an unfinished last line show what a whole one looks like.
const TORN_CONTEXT: usize = 64;

#[derive(Clone)]
pub struct Parser<'a> {
    shared: Shared<'a>,
    /// Every header met so far, with its line.
    tables: Vec<(Vec<u8>, Rows)>,
    current: usize,
    /// Until the first header or row, odd lines are a title rather than damage.
    in_preamble: bool,
    after_header: bool,
}

impl<'a> Parser<'a> {
    pub fn new(head: &[u8], clock: Clock, context: Context<'a>) -> Result<Parser<'a>, Refusal> {
        let sweeps = Sweeps::new(&[], &clock, context.hints.interval);
        let mut shared =
            Shared { context, clock, sweeps, last_at: None, used_sweeps: false, used_context: false };
        let (layout, line) = find::first_layout(head, &shared)?;
        shared.clock.count = layout.count;
        if layout.time.is_none() {
            shared.sweeps = Sweeps::new(head, &shared.clock, context.hints.interval);
        }
        Ok(Parser {
            shared,
            tables: vec![(line, Rows::new(layout))],
            current: 0,
            in_preamble: true,
            after_header: false,
        })
    }

    /// Deals with a line that is no row. `text` starts with it.
    fn other_line(&mut self, text: &[u8], line: &[u8], out: &mut Batch) -> Result<(), Refusal> {
        if !line.iter().any(u8::is_ascii_alphanumeric) {
            return Ok(());
        }
        let constant = find::constant_part(&line[..first_line(line).1]);
        let after_header = std::mem::take(&mut self.after_header);
        let mut known = self.tables.iter().position(|(header, _)| header.eq_ignore_ascii_case(constant));
        if known.is_none()
            && self.shared.sweeps.has_dates
            && self.shared.sweeps.mark(line, &mut self.shared.clock)?
        {
            self.tables[self.current].1.start_sweep();
            return Ok(());
        }
        if known.is_none()
            && !self.in_preamble
            && let Some(layout) = find::later_layout(text, &self.shared)
        {
            if self.tables.len() >= MAX_HEADERS {
                return refuse(format!(
                    "the file has more than the limit of {MAX_HEADERS} different headers"
                ));
            }
            known = Some(self.tables.len());
            self.tables.push((constant.to_vec(), Rows::new(layout)));
        }
        if let Some(table) = known {
            self.shared.used_context |= self.current != table || self.in_preamble;
            (self.current, self.in_preamble, self.after_header) = (table, false, true);
            let rows = &mut self.tables[table].1;
            self.shared.clock.count = rows.layout.count;
            if rows.layout.time.is_none() {
                rows.start_sweep();
            }
            return Ok(());
        }
        let has_number = |text: &[u8]| text.iter().any(u8::is_ascii_digit);
        let mut last_words = line
            .rsplit(|byte| byte.is_ascii_whitespace() || b",;|".contains(byte))
            .filter(|word| !word.is_empty())
            .take(2);
        let is_units = after_header && (!last_words.any(has_number) || line.ends_with(b" ID"));
        if !self.in_preamble && !is_units && !constant.starts_with(b"#") {
            out.skip(line);
        }
        Ok(())
    }

    /// Whether a last line without a line feed ends in a cell that was cut short.
    fn is_torn(&self, block: &[u8], start: usize) -> bool {
        let layout = &self.tables[self.current].1.layout;
        let from = memchr::memrchr_iter(b'\n', &block[..start]).nth(TORN_CONTEXT).map_or(0, |feed| feed + 1);
        let last_cell = |(line, cells): (&'_ [u8], Cells)| {
            (cells.len(), cells.last().map(|cell| line[cell.clone()].trim_ascii().to_vec()))
        };
        let Some((width, Some(own))) = records(&block[start..], layout.separator).map(last_cell).next()
        else {
            return false;
        };
        let is_row = |(line, cells): &(&[u8], Cells)| {
            cells.len() >= layout.width && line.iter().any(u8::is_ascii_digit)
        };
        let before: Vec<_> =
            records(&block[from..start], layout.separator).filter(is_row).map(last_cell).collect();
        if before.len() < 3 {
            return false;
        }
        if before.iter().all(|(usual, _)| width < *usual) {
            return true;
        }
        let others: Vec<&[u8]> = before.iter().filter_map(|(_, cell)| cell.as_deref()).collect();
        let decimals = |cell: &[u8]| memrchr(b'.', cell).map(|point| cell.len() - point);
        let ending = |cell: &[u8]| cell.last().copied().filter(|last| !last.is_ascii_digit());
        let is_value = own.first().is_none_or(u8::is_ascii_digit);
        let lacks_unit =
            others.iter().all(|cell| ending(cell).is_some() && ending(cell) == ending(others[0]))
                && ending(&own) != ending(others[0]);
        let lacks_decimals = others.iter().all(|cell| decimals(cell) == decimals(others[0]))
            && decimals(&own) < decimals(others[0]);
        let is_prefix = others.iter().all(|cell| cell.len() > own.len())
            && others.iter().any(|cell| cell.starts_with(&own));
        is_value && (lacks_unit || lacks_decimals) || is_prefix
    }
}

impl LineParser for Parser<'_> {
    fn parse(&mut self, block: &[u8], out: &mut Batch) -> Result<(), Refusal> {
        let may_quote = memchr(b'"', block).is_some();
        let (mut start, mut cells) = (0, Cells::new());
        self.shared.used_context |= self.in_preamble;
        while start < block.len() {
            let text = &block[start..];
            let (end, length) = first_line(text);
            let rows = &mut self.tables[self.current].1;
            let length = rows.layout.separator.split(text, length, may_quote, &mut cells);
            let line = &text[..length];
            out.lines += 1;
            if end == text.len() && self.is_torn(block, start) {
                self.other_line(text, line, out)?;
            } else if line.first() != Some(&b'#')
                && self.tables[self.current].1.read(line, &mut cells, &mut self.shared, out)?
            {
                out.rows += 1;
                (self.in_preamble, self.after_header) = (false, false);
            } else {
                self.other_line(text, line, out)?;
            }
            if length > end {
                out.lines += memchr_iter(b'\n', line).count() as u64;
            }
            start += end.max(length) + 1;
        }
        Ok(())
    }

    fn take_context_use(&mut self) -> bool {
        let used = std::mem::take(&mut self.shared.used_context)
            | std::mem::take(&mut self.shared.clock.used_context);
        used || self.shared.used_sweeps
    }
}

impl Format for Parser<'_> {
    fn summary(self) -> Summary {
        let Shared { clock, sweeps, used_sweeps, context, .. } = &self.shared;
        let first = &self.tables[0].1;
        let mut notes = Vec::from_iter(first.layout.note.clone().or(first.metrics.unused_note()));
        let turns = self.tables.iter().map(|(_, rows)| rows.most_turns).max().unwrap_or(0);
        let unsure = first.layout.rotation.is_some_and(|rotation| rotation.gpus.is_none()) && turns == 0;
        if context.hints.gpus.is_none() && (turns > 1 || unsure) {
            notes.push(format!(
                "no column names the GPU, so its rows were read as {}; --gpus sets another number.",
                if unsure { "those of one GPU".into() } else { format!("{} in turn", count(turns, "GPU")) }
            ));
        }
        Summary {
            format: first.layout.format,
            lacks_meaning: first.metrics.lacks_names() || matches!(first.layout.body, Body::Useless(_)),
            is_dated: !clock.undated && (sweeps.has_dates || !used_sweeps),
            assumed_utc: clock.assumed_utc,
            notes,
            why_empty: if let Body::Useless(why) = first.layout.body {
                Some(why.into())
            } else {
                first.metrics.why_empty()
            },
        }
    }
}
