//! Notices when files without UUIDs are about different GPUs that merely share an index.
//!
//! Two hosts' logs rarely share an instant, so their samples are also compared where they take turns: one
//! GPU's readings differ less between neighbouring samples than between those of the same file.

use foldhash::HashMap;
use gpuscope_model::text::printable;
use gpuscope_model::time::{HOUR, MINUTE};
use gpuscope_model::{Device, Field, Millis, Period, ReadError, Sample};

use super::{Origin, Stream};

/// Each with the least mean difference that matters. The first three change slowly, and are trusted first.
const SIGNATURE: [(Field, f64); 5] = [
    (Field::MemTotal, 1.0),
    (Field::MemUsed, 64.0),
    (Field::Temperature, 4.0),
    (Field::GpuUtil, 0.15),
    (Field::Power, 20.0),
];
const SLOW: usize = 3;
const LEAST_TURNS: f64 = 3.0;

/// One run of a source through time: the source, and its pass.
pub type Run = (usize, u32);

/// Counts how often a stream starts over, as when the logs of two machines were joined into one file.
#[derive(Default)]
pub struct Passes {
    pub count: u32,
    /// From the first to the latest of the rows that have come in order, and their number.
    ordered: (Period, u64),
}

impl Passes {
    #[inline]
    pub fn starts_over(&mut self, at: Millis) -> bool {
        let (period, rows) = self.ordered;
        if rows > 0 && at >= period.end {
            self.ordered = (Period::new(period.start, at), rows + 1);
            return false;
        }
        self.ordered = (Period::new(at, at), 1);
        // Shuffled rows jump all the time, and a clock that is put back jumps only an hour.
        let jump = period.end - at;
        let starts_over =
            rows >= 12 && (jump > HOUR + MINUTE || jump * 5 >= period.length() * 4 && period.length() < HOUR);
        self.count += u32::from(starts_over);
        starts_over
    }
}

pub fn refusal(origins: &[Origin], mut sources: [usize; 2], device: &Device) -> ReadError {
    sources.sort_unstable();
    let [one, other] = sources.map(|source| printable(&origins[source].input.source));
    let gpu = printable(&device.name());
    ReadError(if sources[0] == sources[1] {
        format!(
            "{one}: it has different readings for {gpu} at the same time, as if it mixed machines. Name the column \
             that tells them apart with --columns NAME=host, or give each machine its own file and --host NAME=FILE"
        )
    } else {
        format!(
            "{one} and {other} disagree about {gpu} at the same time. If they come from different machines, name \
             those: --host NAME1={one} --host NAME2={other}"
        )
    })
}

/// Refuses two sources that give the GPU different models at the same time.
pub fn check_models<'a>(
    origins: &[Origin],
    streams: impl Iterator<Item = &'a Stream>,
    gpu: &Device,
) -> Result<(), ReadError> {
    let mut spans: Vec<(Period, usize, &Device)> = streams
        .filter(|stream| !stream.subject.device.model.is_empty())
        .map(|stream| {
            let (Period { start, end }, shift) = (stream.extent(), origins[stream.source].shift);
            (Period::new(start + shift, end + shift + 1), stream.source, &stream.subject.device)
        })
        .collect();
    spans.sort_by_key(|(period, source, _)| (*period, *source));
    // The table cuts long names short, so names that lead to the same hardware agree.
    let same = |a: &Device, b: &Device| {
        a.model == b.model
            || a.hardware().is_some() && a.hardware() == b.hardware()
            || a.model.contains("...")
            || b.model.contains("...")
    };
    match spans.windows(2).find(|pair| {
        pair[0].1 != pair[1].1 && pair[0].0.overlap(pair[1].0).is_some() && !same(pair[0].2, pair[1].2)
    }) {
        Some(pair) => Err(refusal(origins, [pair[0].1, pair[1].1], gpu)),
        None => Ok(()),
    }
}

#[derive(Default)]
pub struct Turns {
    previous: Option<Run>,
    last: HashMap<Run, [Option<f64>; SIGNATURE.len()]>,
    /// Sums of differences from the other file's sample and from the own, and their number.
    sums: [(f64, f64, f64); SIGNATURE.len()],
    pair: [usize; 2],
}

impl Turns {
    pub fn add(&mut self, source: Run, sample: &Sample) {
        let now = SIGNATURE.map(|(field, _)| sample.get(field));
        let own = self.last.insert(source, now);
        let other = self.previous.replace(source).filter(|previous| *previous != source);
        let Some((other, own)) = other.zip(own) else { return };
        self.pair = [other.0, source.0];
        for (index, sums) in self.sums.iter_mut().enumerate() {
            if let (Some(now), Some(theirs), Some(own)) = (now[index], self.last[&other][index], own[index]) {
                *sums = (sums.0 + (now - theirs).abs(), sums.1 + (now - own).abs(), sums.2 + 1.0);
            }
        }
    }

    /// A refusal if the sources differ, or a warning if they take turns and seem to agree.
    pub fn judge(&self, origins: &[Origin], device: &Device) -> Result<Option<String>, ReadError> {
        let compared = |index: &usize| self.sums[*index].2 >= LEAST_TURNS;
        let trusted = if compared(&1) { SLOW } else { SIGNATURE.len() };
        let differs = |index: usize| {
            let (across, within, turns) = self.sums[index];
            across > 2.0 * within + SIGNATURE[index].1 * turns
        };
        if (0..trusted).filter(compared).any(differs) {
            return Err(refusal(origins, self.pair, device));
        }
        let [one, other] = self.pair.map(|source| &origins[source].input.source);
        Ok((device.host.is_empty() && self.pair[0] != self.pair[1] && (0..SIGNATURE.len()).any(|index| compared(&index))).then(|| {
            format!(
                "{one} and {other} both cover {} at the same time, and were taken for one GPU. If they come from \
                 different machines, give --host NAME=FILE for each.",
                device.name()
            )
        }))
    }
}
