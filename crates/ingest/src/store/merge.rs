//! Reads one device's chunks as one series of samples: in time order, and each instant once.
//!
//! Rows at the same instant become one sample; they are never summed. Rows close in time that bring
//! different fields, as when metrics are queried one after another, become one sample too.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use gpuscope_model::field::Kind;
use gpuscope_model::series::Visitor;
use gpuscope_model::text::count;
use gpuscope_model::time::MINUTE;
use gpuscope_model::{Field, FieldSet, Holder, Millis, Period, ReadError, Sample, Tenancy};

use super::Logs;
use super::chunk::Reader;
use super::rivals::{self, Run, Turns};
use crate::batch::MISSING;

/// The longest that one sweep over a device's metrics may take.
const SWEEP: Millis = 5 * MINUTE;

/// A place in one chunk.
struct Cursor {
    reader: Reader,
    /// Each slot's field, its factor, and the most that it can hold.
    slots: Vec<(Field, f64, f64)>,
    fields: FieldSet,
    shift: Millis,
    source: Run,
    holder: usize,
}

impl Cursor {
    #[inline]
    fn at(&self) -> Millis {
        self.reader.at + self.shift
    }

    #[inline]
    fn fill(&self, sample: &mut Sample) {
        for (&value, &(field, factor, most)) in self.reader.row.iter().zip(&self.slots) {
            if value != MISSING && value as f64 * factor <= most {
                sample.set(field, value as f64 * factor);
            }
        }
    }
}

/// One row's say on one field.
struct Claim {
    field: Field,
    value: f64,
    holder: usize,
    source: Run,
}

/// Gathers instants into samples and passes them on.
struct Sweep<'a, 'b> {
    holders: &'a [Holder],
    visit: &'a mut Visitor<'b>,
    sample: Sample,
    fields: FieldSet,
    present: Vec<usize>,
    source: Run,
    /// The holders of the last sample, which usually are the next one's too.
    last_present: Vec<usize>,
    tenancies: Vec<Tenancy>,
    ids: HashMap<Tenancy, usize>,
    turns: Option<Turns>,
    /// Pods on one known host may share its GPU, each with its own memory.
    has_host: bool,
    samples: u64,
    /// Instants with two clearly different amounts of memory in use, which one GPU cannot have for long.
    split_memory: u64,
}

impl Sweep<'_, '_> {
    /// Makes room for an instant that brings `fields`.
    #[inline]
    fn open(&mut self, at: Millis, fields: FieldSet, source: Run) {
        if self.fields.intersects(fields) || at - self.sample.at > SWEEP || self.present.is_empty() {
            self.flush();
            (self.sample.at, self.source) = (at, source);
        }
        self.fields = self.fields.union(fields);
    }

    #[inline]
    fn hold(&mut self, holder: usize) {
        if !self.present.contains(&holder) {
            self.present.push(holder);
        }
    }

    #[inline]
    fn flush(&mut self) {
        if self.sample.fields() != FieldSet::default() {
            if !self.present.iter().eq(&self.last_present) {
                self.change_tenancy();
            }
            if let Some(turns) = &mut self.turns {
                turns.add(self.source, &self.sample);
            }
            self.samples += 1;
            (self.visit)(&self.sample, &self.tenancies);
        }
        self.sample.clear();
        self.fields = FieldSet::default();
        self.present.clear();
    }

    fn change_tenancy(&mut self) {
        self.last_present.clone_from(&self.present);
        let tenancy = Tenancy::new(self.present.iter().map(|holder| self.holders[*holder].clone()).collect());
        self.sample.tenancy = *self.ids.entry(tenancy).or_insert_with_key(|tenancy| {
            self.tenancies.push(tenancy.clone());
            self.tenancies.len() - 1
        });
    }

    /// Sets each claimed field. Returns two sources, perhaps the same, whose rows should agree and do not.
    fn settle(&mut self, claims: &mut [Claim]) -> Option<[Run; 2]> {
        claims.sort_by(|a, b| a.field.cmp(&b.field).then(a.value.total_cmp(&b.value)));
        let mut dispute: Option<[Run; 2]> = None;
        for claims in claims.chunk_by(|a, b| a.field == b.field) {
            let (low, high) = (&claims[0], &claims[claims.len() - 1]);
            // Beside per-pod rows, the exporter gives one for the whole device, which names no pod.
            let whole = claims.iter().rfind(|claim| !self.holders[claim.holder].is_somebody());
            let by_pod =
                claims.iter().any(|claim| self.holders[claim.holder].owner != self.holders[low.holder].owner);
            let differs_clearly = high.value - low.value > (high.value * 0.1).max(256.0);
            self.split_memory += u64::from(
                low.field == Field::MemUsed
                    && differs_clearly
                    && !(by_pod && (whole.is_some() || self.has_host)),
            );
            let spec = low.field.spec();
            let value = match spec.kind {
                _ if high.value - low.value < spec.step => high.value,
                _ if by_pod => whole.unwrap_or(high).value,
                Kind::Gauge => {
                    // Tools round differently; only a real difference is a dispute.
                    if high.value - low.value > high.value * 0.01
                        && dispute.is_none_or(|[one, other]| one == other)
                    {
                        let from = |source| {
                            claims.iter().filter(move |claim| claim.source == source).map(|claim| claim.value)
                        };
                        let unmatched = |claim: &&Claim| !from(low.source).any(|value| value == claim.value);
                        dispute = Some([low.source, claims.iter().find(unmatched).unwrap_or(low).source]);
                    }
                    (claims.iter().map(|claim| claim.value / spec.step).sum::<f64>() / claims.len() as f64)
                        .round()
                        * spec.step
                }
                Kind::Code | Kind::Counter => high.value,
            };
            self.sample.set(low.field, value);
        }
        dispute
    }
}

pub fn read(
    logs: &Logs,
    device: usize,
    period: Period,
    visit: &mut Visitor<'_>,
) -> Result<Vec<String>, ReadError> {
    let (members, device) = (&logs.members[device], &logs.devices[device]);
    let mut waiting = Vec::new();
    for &(stream, holder) in &members.streams {
        let shift = logs.origins[logs.streams[stream].source].shift;
        let wanted = |extent: Period| extent.end + shift >= period.start && extent.start + shift < period.end;
        let chunks = logs.streams[stream].chunks.iter().filter(|chunk| wanted(chunk.extent));
        waiting.extend(chunks.map(|chunk| (chunk.extent.start + shift, stream, holder, chunk)));
    }
    waiting.sort_by_key(|(start, ..)| Reverse(*start));

    let mut sweep = Sweep {
        holders: &members.holders,
        visit,
        sample: Sample::default(),
        fields: FieldSet::default(),
        present: Vec::new(),
        source: Run::default(),
        last_present: Vec::new(),
        tenancies: Vec::new(),
        ids: HashMap::default(),
        turns: members.is_presumed.then(Turns::default),
        has_host: !device.host.is_empty(),
        samples: 0,
        split_memory: 0,
    };
    // A chunk is opened only when time reaches it, and its cursor's place is used again afterwards.
    let (mut cursors, mut free): (Vec<Cursor>, Vec<usize>) = (Vec::new(), Vec::new());
    let mut queue: BinaryHeap<Reverse<(Millis, usize)>> = BinaryHeap::new();
    let (mut due, mut claims, mut disputes) = (Vec::new(), Vec::new(), 0);
    loop {
        let next = |queue: &BinaryHeap<Reverse<(Millis, usize)>>| {
            queue.peek().map_or(Millis::MAX, |first| first.0.0)
        };
        while let Some((start, index, holder, chunk)) = waiting.pop_if(|(start, ..)| *start <= next(&queue)) {
            let stream = &logs.streams[index];
            let bytes = logs.shelf.get(chunk.place).map_err(|refusal| ReadError(refusal.to_string()))?;
            let slots = stream.shape.iter().zip(&logs.factors[index]);
            let mut cursor = Cursor {
                reader: Reader::new(bytes, stream.shape.len()),
                slots: slots
                    .map(|(slot, factor)| (slot.field, *factor, slot.field.spec().max * 1.000_001))
                    .collect(),
                fields: stream.shape.iter().map(|slot| slot.field).collect(),
                shift: logs.origins[stream.source].shift,
                source: (stream.source, chunk.pass),
                holder,
            };
            cursor.reader.advance();
            let place = free.pop().unwrap_or(cursors.len());
            if place == cursors.len() {
                cursors.push(cursor);
            } else {
                cursors[place] = cursor;
            }
            queue.push(Reverse((start, place)));
        }
        let at = next(&queue);
        if at >= period.end {
            break;
        }
        due.clear();
        while next(&queue) == at {
            due.extend(queue.pop().map(|first| first.0.1));
        }

        // The usual case: one chunk has the time to itself until another's next row.
        if let [only] = due[..] {
            let until =
                next(&queue).min(waiting.last().map_or(period.end, |(start, ..)| *start)).min(period.end);
            let cursor = &mut cursors[only];
            let mut more = true;
            while more && cursor.at() < until && !cursor.reader.next_is_simultaneous() {
                if cursor.at() >= period.start {
                    sweep.open(cursor.at(), cursor.fields, cursor.source);
                    sweep.hold(cursor.holder);
                    cursor.fill(&mut sweep.sample);
                }
                more = cursor.reader.advance();
            }
            if !more || cursor.at() > at {
                if more {
                    queue.push(Reverse((cursor.at(), only)))
                } else {
                    free.push(only)
                }
                continue;
            }
        }

        let (fields, mut overlaps) =
            due.iter().fold((FieldSet::default(), false), |(all, overlaps), index| {
                (all.union(cursors[*index].fields), overlaps || all.intersects(cursors[*index].fields))
            });
        overlaps |= due.iter().any(|index| cursors[*index].reader.next_is_simultaneous());
        let wanted = at >= period.start;
        if wanted {
            sweep.open(at, fields, due.iter().map(|index| cursors[*index].source).min().unwrap_or_default());
        }
        for &index in &due {
            let cursor = &mut cursors[index];
            let mut more = true;
            while more && cursor.at() == at {
                if wanted && overlaps {
                    let mut own = Sample::default();
                    cursor.fill(&mut own);
                    let claim = |field| {
                        Some(Claim {
                            field,
                            value: own.get(field)?,
                            holder: cursor.holder,
                            source: cursor.source,
                        })
                    };
                    claims.extend(own.fields().iter().filter_map(claim));
                } else if wanted {
                    cursor.fill(&mut sweep.sample);
                }
                more = cursor.reader.advance();
            }
            if wanted {
                sweep.hold(cursor.holder);
            }
            if more { queue.push(Reverse((cursor.at(), index))) } else { free.push(index) }
        }
        match sweep.settle(&mut claims) {
            Some([one, other]) if one != other && members.is_presumed => {
                return Err(rivals::refusal(&logs.origins, [one.0, other.0], device));
            }
            Some(_) => disputes += 1,
            None => {}
        }
        claims.clear();
    }
    sweep.flush();

    if device.uuid.is_empty() && sweep.split_memory >= 3 && sweep.split_memory * 4 > sweep.samples {
        let source = logs.streams[members.streams[0].0].source;
        return Err(rivals::refusal(&logs.origins, [source; 2], device));
    }
    let mut warnings =
        Vec::from_iter(sweep.turns.map(|turns| turns.judge(&logs.origins, device)).transpose()?.flatten());
    if disputes > 0 {
        warnings.push(format!(
            "{} has different readings at the same time ({}), which were averaged. If the clocks went back, give \
             --timezone; if one file mixes machines, name their column with --columns NAME=host.",
            device.name(),
            count(disputes, "instant")
        ));
    }
    Ok(warnings)
}
