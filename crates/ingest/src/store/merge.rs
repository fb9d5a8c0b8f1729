//! Reads one device's chunks together, in time order, and hands each instant's rows to a [`Sweep`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gpuscope_model::series::Visitor;
use gpuscope_model::text::count;
use gpuscope_model::{Field, FieldSet, Millis, Period, ReadError, Sample};

use super::Logs;
use super::chunk::Reader;
use super::rivals::{self, Run};
use super::sweep::{Claim, Sweep};
use crate::batch::MISSING;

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

    let mut sweep = Sweep::new(members, device, visit);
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

    if device.uuid.is_empty() && sweep.mixes_machines() {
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
