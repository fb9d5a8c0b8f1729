//! Reads the rows under one header.

use foldhash::HashMap;
use gpuscope_model::{Field, Millis, Unit};

use super::layout::{Body, Group, Layout, rejoin_time};
use super::split::{Cells, Separator, unescape};
use crate::Refusal;
use crate::batch::{Batch, MISSING, Measure, Series};
use crate::cell::clock::Clock;
use crate::cell::labels::{self, Labels};
use crate::cell::number::Cell;
use crate::formats::Context;
use crate::formats::metrics::{Cache, Metrics, gpu_subject};
use crate::formats::sweeps::Sweeps;

/// What all of a file's headers share.
#[derive(Clone)]
pub struct Shared<'a> {
    pub context: Context<'a>,
    pub clock: Clock,
    pub sweeps: Sweeps,
    /// The time of the last row, for a script that stamps only the first row of each sweep.
    pub last_at: Option<Millis>,
    pub used_sweeps: bool,
    pub used_context: bool,
}

/// What a row's labels come to: a subject for each group of columns, and perhaps the metric's name.
type Whose = (Vec<Option<u32>>, Option<String>);

#[derive(Clone)]
pub struct Rows {
    pub layout: Layout,
    pub metrics: Metrics,
    subjects: Cache<Whose>,
    /// For rows that name no GPU: the next turn and the last time, for each host and metric.
    turns: HashMap<Vec<u8>, (usize, Option<Millis>)>,
    pub most_turns: usize,
    key: Vec<u8>,
    values: Vec<i64>,
}

impl Rows {
    pub fn new(layout: Layout) -> Rows {
        let (metrics, subjects) = (Metrics::in_table(layout.decimal), Cache::default());
        Rows {
            layout,
            metrics,
            subjects,
            turns: HashMap::default(),
            most_turns: 0,
            key: Vec::new(),
            values: Vec::new(),
        }
    }

    /// The next row is the first GPU's.
    pub fn start_sweep(&mut self) {
        self.turns.values_mut().for_each(|(turn, _)| *turn = 0);
    }

    /// Makes the cells as many as the columns, if the row allows it.
    fn fit(&self, line: &[u8], cells: &mut Cells, shared: &mut Shared) -> Result<bool, Refusal> {
        let Layout { width, least_width, time, separator, .. } = self.layout;
        while cells.len() > width
            && cells.last().is_some_and(|cell| line[cell.clone()].trim_ascii().is_empty())
        {
            cells.pop();
        }
        if separator == Separator::Spaces {
            rejoin_time(cells, width, time);
        }
        // `echo "$(date), $(nvidia-smi ...)"` stamps only the first GPU's line.
        let names_gpu_first = self.layout.labels.first().is_some_and(|(column, _)| *column == 1)
            || self.layout.rotation.is_some();
        if cells.len() + 1 == width && time == Some(0) && names_gpu_first && width > 2 {
            let first = &line[cells[0].clone()];
            if first.len() < 8 || !first[0].is_ascii_digit() && shared.clock.read(first)?.is_none() {
                cells.insert(0, 0..0);
            }
        }
        if (least_width.max(2)..width).contains(&cells.len()) {
            cells.resize(width, 0..0);
        }
        Ok(cells.len() == width)
    }

    /// Whether the line was a row.
    #[inline]
    pub fn read(
        &mut self,
        line: &[u8],
        cells: &mut Cells,
        shared: &mut Shared,
        out: &mut Batch,
    ) -> Result<bool, Refusal> {
        if cells.len() != self.layout.width && !self.fit(line, cells, shared)? {
            return Ok(false);
        }
        let cell = |column: usize| &line[cells[column].clone()];
        if self.layout.entity.is_some_and(|entity| !cell(entity).eq_ignore_ascii_case(b"GPU")) {
            return Ok(false);
        }
        let mut at = None;
        if let Some(time) = self.layout.time {
            at = match self.layout.date {
                Some(date) => {
                    shared.clock.read(&[cell(date).trim_ascii(), b" ", cell(time).trim_ascii()].concat())?
                }
                None => shared.clock.read(cell(time))?,
            };
            if at.is_none() && cell(time).trim_ascii().is_empty() {
                shared.used_context = true;
                at = shared.last_at;
            }
            if at.is_none() {
                return Ok(false);
            }
        }

        let (mut lost, mut odd) = (false, false);
        self.values.clear();
        if let Body::Wide(groups) = &self.layout.body {
            for group in groups {
                for (column, reader) in &group.columns {
                    self.values.push(match reader.read_in(line, &cells[*column]) {
                        Cell::Value(steps) => steps,
                        Cell::Missing => MISSING,
                        _ => {
                            odd = true;
                            MISSING
                        }
                    });
                }
                self.values.extend(group.reasons.first().map(|_| clock_reasons(group, cell)));
            }
            if odd {
                let Some(is_lost) = examine(groups, cell, out) else { return Ok(false) };
                lost = is_lost;
            }
            // Without a time to vouch for it, a line of empty cells is only padding.
            let is_blank = || {
                groups
                    .iter()
                    .flat_map(|group| &group.columns)
                    .all(|(column, _)| cell(*column).trim_ascii().is_empty())
            };
            if self.layout.time.is_none_or(|time| cell(time).is_empty()) && is_blank() {
                return Ok(false);
            }
        }
        shared.last_at = at.or(shared.last_at);

        self.key.clear();
        let embedded = self.layout.metric_column().filter(|metric| cell(*metric).contains(&b'{'));
        for column in self.layout.labels.iter().map(|(column, _)| *column).chain(embedded) {
            self.key.extend_from_slice(cell(column));
            self.key.push(0);
        }
        let turn = self.layout.rotation.map(|_| self.take_turn(at, &cell, shared));
        self.key.extend(turn.map(usize::to_le_bytes).iter().flatten());
        let (layout, context) = (&self.layout, &shared.context);
        let (subjects, inner_name) = self.subjects.get(&self.key, || identify(layout, cell, turn, context));

        shared.used_sweeps |= at.is_none();
        let mut time = |series: Series| if at.is_some() { Ok(at) } else { shared.sweeps.time(series) };
        match &layout.body {
            Body::Wide(groups) => {
                let mut values = self.values.as_slice();
                let mut any = false;
                for (group, subject) in groups.iter().zip(subjects) {
                    let (own, rest) = values.split_at(group.columns.len() + group.reasons.len().min(1));
                    values = rest;
                    let Some(series) = subject.map(|subject| Series { subject, shape: group.shape }) else {
                        continue;
                    };
                    let Some(at) = time(series)? else { continue };
                    any = true;
                    out.push(series, at, own);
                    if lost && groups.len() == 1 {
                        // The GPU's other fields are declared too, so that this is a sample of its own.
                        let mut slots = Vec::clone(&context.registry.shapes.get(group.shape));
                        slots.push(Measure::new(Field::Lost, Some(Unit::PLAIN), "").slot);
                        out.push(
                            Series { shape: context.registry.shapes.id(slots), ..series },
                            at,
                            &[own, &[1]].concat(),
                        );
                    }
                }
                Ok(any)
            }
            Body::Long { metric, value } => {
                let name = inner_name.as_deref().map(str::as_bytes);
                let name = metric.filter(|_| embedded.is_none()).map(cell).or(name).unwrap_or_default();
                let Some(metric) = self.metrics.get(name, context) else {
                    // A metric that the audit has no use for is still a row; a header is not.
                    let (value, is_named) =
                        (cell(*value).trim_ascii(), name.iter().any(u8::is_ascii_alphabetic));
                    return Ok(value.iter().any(u8::is_ascii_digit) || is_named && value.len() < 4);
                };
                let Some(subject) = subjects[0] else {
                    self.metrics.saw_no_gpu = true;
                    return Ok(false);
                };
                Ok(time(metric.series(subject))?
                    .map(|at| metric.push(subject, at, cell(*value), out))
                    .is_some())
            }
            Body::Useless(_) => Ok(false),
        }
    }

    fn take_turn<'l>(
        &mut self,
        at: Option<Millis>,
        cell: &impl Fn(usize) -> &'l [u8],
        shared: &mut Shared,
    ) -> usize {
        let Some(rotation) = self.layout.rotation.filter(|rotation| rotation.gpus != Some(1)) else {
            return 0;
        };
        let Some(gpus) = rotation
            .gpus
            .or((shared.sweeps.has_dates && shared.context.hints.interval.is_none()).then_some(16))
        else {
            return 0;
        };
        shared.used_context = true;
        let among =
            self.layout.place_columns().flat_map(|column| cell(column).iter().chain(&[0])).copied().collect();
        let (next, last) = self.turns.entry(among).or_insert((rotation.first, None));
        let paused =
            rotation.pause.zip(at.zip(*last)).is_some_and(|(pause, (at, last))| (at - last).abs() > pause);
        let turn = if paused { 0 } else { *next % gpus };
        (*next, *last) = (turn + 1, at);
        self.most_turns = self.most_turns.max(turn + 1);
        turn
    }
}

fn clock_reasons<'l>(group: &Group, cell: impl Fn(usize) -> &'l [u8]) -> i64 {
    let bits = group.reasons.iter().filter_map(|(column, bit)| {
        match &cell(*column).trim_ascii().to_ascii_lowercase()[..] {
            b"active" | b"1" | b"true" => Some(1 << bit),
            b"not active" | b"0" | b"false" => Some(0),
            _ => None,
        }
    });
    bits.reduce(|all, bit| all | bit).unwrap_or(MISSING)
}

/// For a row with cells that are no readings: whether its GPU is lost, or `None` if it is no row at all.
fn examine<'l>(groups: &[Group], cell: impl Fn(usize) -> &'l [u8], out: &mut Batch) -> Option<bool> {
    let columns = groups.iter().flat_map(|group| &group.columns);
    let cells: Vec<(&[u8], Cell)> =
        columns.map(|(column, reader)| (cell(*column), reader.read(cell(*column)))).collect();
    let count = |test: fn(&Cell) -> bool| cells.iter().filter(|(_, read)| test(read)).count();
    let (values, texts) = (count(|read| matches!(read, Cell::Value(_))), count(|read| *read == Cell::Text));
    if texts > values {
        return None;
    }
    for (text, _) in cells.iter().filter(|(_, read)| matches!(read, Cell::Text | Cell::Impossible)) {
        out.bad_cells.record(out.lines, text);
    }
    Some(
        count(|read| *read == Cell::Lost) > 0 && values * 2 <= cells.len()
            || count(|read| *read == Cell::Error) > values,
    )
}

fn identify<'l>(
    layout: &Layout,
    cell: impl Fn(usize) -> &'l [u8],
    turn: Option<usize>,
    context: &Context,
) -> Whose {
    let (mut labels, mut metric) = (Labels::new(), None);
    let sets = layout.labels.iter().filter(|(_, key)| key.is_none()).map(|(column, _)| *column);
    for column in sets.chain(layout.metric_column().filter(|metric| cell(*metric).contains(&b'{'))) {
        let text = unescape(cell(column));
        let (name, set) = text
            .iter()
            .position(|byte| *byte == b'{')
            .map_or((&text[..0], &text[..]), |open| (&text[..open], &text[open + 1..]));
        let inner = labels::parse_set(set, &mut labels, context).and_then(|(inner, _)| inner);
        metric = inner.or(metric).or_else(|| Some(crate::cell::to_text(name).trim().to_owned()));
    }
    for (column, key) in layout.labels.iter().filter_map(|(column, key)| Some((*column, key.as_ref()?))) {
        labels::insert(&mut labels, key, &unescape(cell(column)));
    }
    labels.extend(turn.map(|turn| ("gpu".to_owned(), turn.to_string())));
    let subject = |own: &Labels| {
        let all = labels.iter().chain(own).map(|(key, value)| (key.clone(), value.clone())).collect();
        gpu_subject(&all, layout.job_names_workload, context)
    };
    match &layout.body {
        Body::Wide(groups) => (groups.iter().map(|group| subject(&group.labels)).collect(), None),
        _ => (vec![subject(&Labels::new())], metric),
    }
}
