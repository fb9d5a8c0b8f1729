//! The data behind the GPU-by-time map, which `assets/map.js` paints.
//!
//! The ledger goes in exactly if it fits. If not, time is cut into ever wider cells until it does, and a
//! cell that holds any waste stands for that waste, so that a short span never vanishes.

use std::collections::HashMap;
use std::io;

use gpuscope_audit::{Audit, Cause, Row};
use gpuscope_model::Millis;
use gpuscope_model::text::printable;
use serde::Serialize;

use crate::{json, spell};

/// Roughly what the spans and their owners' names may add to the page.
const BUDGET_BYTES: usize = 2_500_000;
const BYTES_PER_SPAN: usize = 13;
const CELL_COUNTS: [i64; 8] = [2048, 1024, 512, 256, 128, 64, 32, 16];

/// `assets/map.js` describes the same shape.
#[derive(Serialize)]
struct Map {
    start: Millis,
    length: Millis,
    dated: bool,
    /// Spans count time in this many milliseconds.
    tick: Millis,
    exact: bool,
    /// Name, meaning, and whether it is waste.
    causes: Vec<(&'static str, &'static str, bool)>,
    /// Owner, and job where it differs.
    holders: Vec<(String, String)>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Lane {
    name: String,
    host: String,
    model: String,
    /// Four numbers a span: its start less the previous span's end, its length, cause and holder.
    spans: Vec<i64>,
}

/// A stretch of ticks, and the row of the ledger that it stands for.
struct Span<'a> {
    start: i64,
    end: i64,
    row: &'a Row,
}

/// JSON that is safe inside a script element; `None` if there is nothing to map.
pub fn data(audit: &Audit) -> io::Result<Option<String>> {
    if audit.rows.is_empty() || audit.window.length() == 0 {
        return Ok(None);
    }
    let origin = audit.window.start;
    let edges = audit.rows.iter().flat_map(|row| [row.period.start - origin, row.period.end - origin]);
    let mut map = (audit.rows.len() * BYTES_PER_SPAN <= BUDGET_BYTES)
        .then(|| build(audit, edges.fold(0, common_divisor).max(1), true));
    for cells in CELL_COUNTS {
        if map.as_ref().is_some_and(|map| map.bytes() <= BUDGET_BYTES) {
            break;
        }
        map = Some(build(audit, (audit.window.length() + cells - 1) / cells, false));
    }
    Ok(Some(json::escape(&serde_json::to_string(&map)?, &['<', '>', '&'])))
}

impl Map {
    fn bytes(&self) -> usize {
        let spans: usize = self.lanes.iter().map(|lane| lane.spans.len() / 4).sum();
        let names: usize = self.holders.iter().map(|(owner, job)| owner.len() + job.len() + 8).sum();
        spans * BYTES_PER_SPAN + names
    }
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

fn build(audit: &Audit, tick: Millis, exact: bool) -> Map {
    let (start, length) = (audit.window.start, audit.window.length());
    let (mut holders, mut numbers) = (Vec::new(), HashMap::new());
    let mut lanes = Vec::new();
    for rows in audit.rows.chunk_by(|a, b| a.device == b.device) {
        let ticks = |at: Millis| (at - start) / tick;
        let whole =
            rows.iter().map(|row| Span { start: ticks(row.period.start), end: ticks(row.period.end), row });
        let (mut spans, mut previous_end) = (Vec::new(), 0);
        for Span { start, end, row } in if exact { whole.collect() } else { cells(audit, rows, tick) } {
            let holder = *numbers.entry((&*row.owner, &*row.job)).or_insert_with(|| {
                let job = if row.job == row.owner { "" } else { &row.job };
                holders.push((printable(&row.owner), printable(job)));
                holders.len() as i64 - 1
            });
            spans.extend([start - previous_end, end - start, row.cause as i64, holder]);
            previous_end = end;
        }
        let device = &audit.devices[rows[0].device].device;
        let (host, model) = (printable(&device.host), printable(&device.model));
        lanes.push(Lane { name: spell::device(device), host, model, spans });
    }
    let causes = Cause::ALL.iter().map(|cause| (cause.name(), cause.meaning(), cause.is_waste())).collect();
    Map { start, length, dated: audit.dated, tick, exact, causes, holders, lanes }
}

/// Gives each cell to its longest waste or, if it has none, to its longest row; then joins like cells.
fn cells<'a>(audit: &Audit, rows: &'a [Row], tick: Millis) -> Vec<Span<'a>> {
    let mut winners: Vec<Option<(Millis, &Row)>> = vec![None; (audit.window.length() / tick + 1) as usize];
    for row in rows {
        let Some(period) = row.period.overlap(audit.window) else { continue };
        let (start, end) = (period.start - audit.window.start, period.end - audit.window.start);
        for cell in start / tick..=(end - 1) / tick {
            let covered = end.min((cell + 1) * tick) - start.max(cell * tick);
            let claim = covered + if row.cause.is_waste() { tick } else { 0 };
            let winner = &mut winners[cell as usize];
            if winner.is_none_or(|(best, _)| claim > best) {
                *winner = Some((claim, row));
            }
        }
    }
    let mut spans: Vec<Span> = Vec::new();
    for (winner, cell) in winners.into_iter().zip(0..) {
        let Some((_, row)) = winner else { continue };
        match spans.last_mut() {
            Some(last) if last.end == cell && last.row.cause == row.cause && last.row.owner == row.owner => {
                last.end += 1;
            }
            _ => spans.push(Span { start: cell, end: cell + 1, row }),
        }
    }
    spans
}
