//! Prometheus exposition and OpenMetrics text: `NAME{LABELS} VALUE [TIME]`.
//!
//! The first counts time in milliseconds and the second in seconds; the size of the number tells which.

use gpuscope_model::Unit;
use memchr::{memchr, memmem, memrchr};

use super::metrics::{Cache, Metrics, gpu_subject};
use super::sweeps::Sweeps;
use super::{Context, Format, Summary};
use crate::Refusal;
use crate::batch::Batch;
use crate::cell::clock::{self, Clock, Count};
use crate::cell::labels::{self, Labels};
use crate::cell::{lines, to_text};
use crate::input::LineParser;

const SEARCHED_LINES: usize = 200;

struct Line<'a> {
    name: &'a [u8],
    /// From after the opening brace to the closing one, inclusive.
    labels: &'a [u8],
    value: &'a [u8],
    time: Option<&'a [u8]>,
}

fn take_apart(line: &[u8]) -> Option<Line<'_>> {
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':');
    let (name, labels, rest) = match memchr(b'{', line) {
        Some(open) => {
            let close = open + memrchr(b'}', &line[open..])?;
            (line[..open].trim_ascii_end(), &line[open + 1..=close], &line[close + 1..])
        }
        None => {
            let (name, rest) = line.split_at(line.iter().take_while(is_name).count());
            (name, &line[..0], rest.strip_prefix(b" ")?)
        }
    };
    let mut words = rest.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let (value, time) = (words.next()?, words.next());
    let is_number =
        matches!(value[0], b'0'..=b'9' | b'+' | b'-' | b'.') || value.eq_ignore_ascii_case(b"nan");
    let is_sound = is_number && words.next().is_none() && name.last().is_none_or(|last| is_name(&last));
    is_sound.then_some(Line { name, labels, value, time })
}

#[derive(Clone)]
enum Whose {
    Gpu(u32, Option<String>),
    NoGpu,
    Unreadable,
}

#[derive(Clone)]
pub struct Parser<'a> {
    context: Context<'a>,
    clock: Clock,
    metrics: Metrics,
    subjects: Cache<Whose>,
    /// The digits before the point in the first timestamp, if the samples have any.
    time_digits: Option<usize>,
    sweeps: Sweeps,
    is_openmetrics: bool,
}

fn whole_digits(time: &[u8]) -> usize {
    time.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

impl<'a> Parser<'a> {
    pub fn detect(head: &[u8], clock: &Clock, context: Context<'a>) -> Option<Parser<'a>> {
        let early =
            || lines(head).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).take(SEARCHED_LINES);
        let declared = early().any(|line| line.starts_with(b"# TYPE ") || line.starts_with(b"# HELP "));
        let is_plain_name =
            |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(byte));
        let samples = || {
            early()
                .filter(|line| line[0] != b'#')
                .filter_map(take_apart)
                .filter(|line| is_plain_name(line.name))
        };
        let first = samples()
            .find(|line| line.labels.contains(&b'='))
            .or_else(|| samples().next().filter(|_| declared))?;
        let mut clock = clock.clone();
        if first.time.and_then(|time| clock::number(&to_text(time))).is_some_and(|time| time < 1e8) {
            clock.count = Count::Elapsed(Unit::SECONDS);
        }
        let time_digits = first.time.map(whole_digits);
        Some(Parser {
            context,
            metrics: Metrics::default(),
            subjects: Cache::default(),
            time_digits,
            sweeps: Sweeps::new(
                if time_digits.is_some() { &[] } else { head },
                &clock,
                context.hints.interval,
            ),
            clock,
            is_openmetrics: time_digits.is_some_and(|digits| digits <= 10),
        })
    }

    /// Whether the line was a sample.
    fn sample(&mut self, line: &[u8], may_be_torn: bool, out: &mut Batch) -> Result<bool, Refusal> {
        let Some(sample) = take_apart(line) else { return Ok(false) };
        let context = &self.context;
        if !sample.name.is_empty() && self.metrics.get(sample.name, context).is_none() {
            return Ok(true);
        }
        let identify = || {
            let mut labels = Labels::new();
            match labels::parse_set(sample.labels, &mut labels, context) {
                Some((name, length)) if length == sample.labels.len() => gpu_subject(&labels, false, context)
                    .map_or(Whose::NoGpu, |subject| Whose::Gpu(subject, name)),
                _ => Whose::Unreadable,
            }
        };
        let (subject, inner_name) = match self.subjects.get(sample.labels, identify) {
            Whose::Gpu(subject, name) => (*subject, name.as_deref().unwrap_or_default()),
            Whose::NoGpu => {
                self.metrics.saw_no_gpu = true;
                return Ok(false);
            }
            // An exemplar after the value has braces of its own.
            Whose::Unreadable => {
                return memmem::rfind(line, b" # {")
                    .map_or(Ok(false), |at| self.sample(&line[..at], false, out));
            }
        };
        let name = if sample.name.is_empty() { inner_name.as_bytes() } else { sample.name };
        let Some(metric) = self.metrics.get(name, context) else { return Ok(true) };
        let at = match (sample.time, self.time_digits) {
            (Some(time), Some(digits)) if may_be_torn && whole_digits(time) < digits => None,
            (Some(time), Some(_)) => self.clock.read(time)?,
            (None, None) => self.sweeps.time(metric.series(subject))?,
            _ => None,
        };
        Ok(at.map(|at| metric.push(subject, at, sample.value, out)).is_some())
    }
}

impl LineParser for Parser<'_> {
    fn parse(&mut self, block: &[u8], out: &mut Batch) -> Result<(), Refusal> {
        let mut all = lines(block).map(<[u8]>::trim_ascii_start).peekable();
        while let Some(line) = all.next() {
            out.lines += 1;
            let is_comment = line.first().is_none_or(|first| *first == b'#');
            if !is_comment && self.sample(line, all.peek().is_none() && !block.ends_with(b"\n"), out)? {
                out.rows += 1;
            } else if self.sweeps.has_dates && self.sweeps.mark(line, &mut self.clock)? {
            } else if !is_comment && line.iter().any(u8::is_ascii_digit) {
                out.skip(line);
            }
        }
        Ok(())
    }

    fn take_context_use(&mut self) -> bool {
        std::mem::take(&mut self.clock.used_context) || self.time_digits.is_none()
    }
}

impl Format for Parser<'_> {
    fn summary(self) -> Summary {
        Summary {
            format: if self.is_openmetrics { "openmetrics" } else { "prometheus-text" },
            is_dated: !self.clock.undated && (self.time_digits.is_some() || self.sweeps.has_dates),
            assumed_utc: self.clock.assumed_utc,
            notes: Vec::from_iter(self.metrics.unused_note()),
            lacks_meaning: self.metrics.lacks_names(),
            why_empty: self.metrics.why_empty(),
        }
    }
}
