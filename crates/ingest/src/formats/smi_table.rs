//! The table that plain `nvidia-smi` prints, once or appended in a loop. Each GPU has two lines that matter:
//!
//! ```text
//! |   0  NVIDIA H100 80GB HBM3          On  |   00000000:18:00.0 Off |                    0 |
//! | N/A   31C    P0             71W /  700W |       1MiB /  81559MiB |      0%      Default |
//! ```

use gpuscope_model::{Field, Unit};

use super::metrics::gpu_subject;
use super::sweeps::Sweeps;
use super::{Context, Format, Summary};
use crate::Refusal;
use crate::batch::{Batch, MISSING, Measure, Series};
use crate::cell::clock::Clock;
use crate::cell::labels::{self, Labels};
use crate::cell::number::{Cell, Decimal, NumberReader};
use crate::cell::{lines, to_text};
use crate::input::LineParser;

const FIELDS: [(Field, Unit); 7] = [
    (Field::Temperature, Unit::CELSIUS),
    (Field::Power, Unit::WATTS),
    (Field::PowerLimit, Unit::WATTS),
    (Field::MemUsed, Unit::MIB),
    (Field::MemTotal, Unit::MIB),
    (Field::GpuUtil, Unit::PERCENT),
    (Field::Lost, Unit::PLAIN),
];

pub fn detect(head: &[u8]) -> bool {
    let has = |line: &[u8], phrase: &[u8]| memchr::memmem::find(line, phrase).is_some();
    lines(head).take(200).any(|line| has(line, b"| NVIDIA-SMI ") || has(line, b"Pwr:Usage/Cap"))
}

#[derive(Clone)]
pub struct Parser<'a> {
    context: Context<'a>,
    clock: Clock,
    sweeps: Sweeps,
    readers: [NumberReader; FIELDS.len()],
    shape: u32,
    /// The GPU whose first line came last, and that line.
    pending: Option<(u32, Vec<u8>)>,
}

impl<'a> Parser<'a> {
    pub fn new(head: &[u8], clock: Clock, context: Context<'a>) -> Parser<'a> {
        let readers = FIELDS
            .map(|(field, unit)| NumberReader::new(Measure::new(field, Some(unit), ""), Decimal::Point));
        let shape =
            context.registry.shapes.id(readers.iter().map(|reader| reader.measure.slot.clone()).collect());
        Parser {
            context,
            sweeps: Sweeps::new(head, &clock, context.hints.interval),
            clock,
            readers,
            shape,
            pending: None,
        }
    }

    fn identity(&self, name: &str, bus: &str) -> Option<u32> {
        let words: Vec<&str> = name.split_whitespace().collect();
        let [index, model @ .., "On" | "Off" | "WDDM" | "TCC" | "MCDM" | "N/A" | "ERR!"] = &words[..] else {
            return None;
        };
        (index.parse::<u16>().is_ok() && bus.contains(':')).then_some(())?;
        let mut labels = Labels::new();
        labels::insert(&mut labels, "gpu", index.as_bytes());
        labels::insert(&mut labels, "name", model.join(" ").as_bytes());
        gpu_subject(&labels, false, &self.context)
    }

    fn readings(&self, [state, memory, util]: [&str; 3]) -> Option<[i64; FIELDS.len()]> {
        let state: Vec<&str> = state.split_whitespace().collect();
        let [_fan, temperature, .., power, "/", limit] = state[..] else { return None };
        let (used, total) = memory.split_once(" / ").unwrap_or_default();
        let util = util.split_whitespace().next()?;
        let lost = if util == "ERR!" { "1" } else { "" };
        let cells = [temperature, power, limit, used.trim(), total.trim(), util, lost];
        Some(std::array::from_fn(|index| match self.readers[index].read(cells[index].as_bytes()) {
            Cell::Value(steps) => steps,
            _ => MISSING,
        }))
    }
}

impl LineParser for Parser<'_> {
    fn parse(&mut self, block: &[u8], out: &mut Batch) -> Result<(), Refusal> {
        for line in lines(block).map(<[u8]>::trim_ascii_start) {
            out.lines += 1;
            if line.is_empty() {
                continue;
            }
            let text = to_text(line);
            let cells = match text.split('|').collect::<Vec<_>>()[..] {
                [_, first, second, third, ""] => Some([first, second, third]),
                _ => None,
            };
            if let Some((subject, first_line)) = self.pending.take() {
                let series = Series { subject, shape: self.shape };
                if let Some(values) = cells.and_then(|cells| self.readings(cells))
                    && let Some(at) = self.sweeps.time(series)?
                {
                    out.push(series, at, &values);
                    out.rows += 1;
                    continue;
                }
                out.skip(&first_line);
            }
            match cells {
                Some([name, bus, _]) => {
                    self.pending = self.identity(name, bus).map(|subject| (subject, line.to_vec()))
                }
                None if self.sweeps.has_dates && !matches!(line[0], b'|' | b'+') => {
                    self.sweeps.mark(line, &mut self.clock)?;
                }
                None => {}
            }
        }
        Ok(())
    }

    fn take_context_use(&mut self) -> bool {
        true
    }
}

impl Format for Parser<'_> {
    fn summary(self) -> Summary {
        Summary {
            format: "nvidia-smi-table",
            is_dated: self.sweeps.has_dates && !self.clock.undated,
            assumed_utc: self.clock.assumed_utc,
            notes: Vec::new(),
            why_empty: None,
            lacks_meaning: false,
        }
    }
}
