//! Places sources that have no dates on the time line.

use foldhash::HashMap;
use gpuscope_model::text::printable;
use gpuscope_model::{Millis, ReadError};

use super::{Origin, Stream};
use crate::Hints;

/// Sets each undated source's shift. Returns whether the result has real dates.
pub fn place_undated(origins: &mut [Origin], streams: &[Stream], hints: &Hints) -> Result<bool, ReadError> {
    let Some(undated) = origins.iter().find(|origin| !origin.is_dated) else { return Ok(true) };
    if hints.start.is_none() && origins.iter().any(|origin| origin.is_dated && origin.input.rows > 0) {
        return Err(ReadError(format!(
            "{}: it has no dates, and other inputs do; audit it alone, or say when it began with --start",
            printable(&undated.input.source)
        )));
    }
    let undated: Vec<&Stream> = streams
        .iter()
        .filter(|stream| !origins[stream.source].is_dated && !stream.chunks.is_empty())
        .collect();
    let earliest = undated.iter().map(|stream| stream.extent().start).min().unwrap_or(0);
    // Scrapes saved one to a file all begin at 0. One that repeats an earlier file's series follows it.
    let mut ends: HashMap<_, (usize, Millis)> = HashMap::default();
    for own in undated.chunk_by(|a, b| a.source == b.source) {
        let source = own[0].source;
        let keyed = || {
            own.iter().filter(|stream| !stream.subject.device.uuid.is_empty() && stream.extent().start == 0)
        };
        let key = |stream: &Stream| (stream.subject.device.uuid.clone(), stream.shape.clone());
        let shift = match (
            keyed().filter_map(|stream| ends.get(&key(stream))).max_by_key(|(_, end)| *end),
            hints.interval,
        ) {
            (None, _) => 0,
            (Some((_, end)), Some(interval)) => end + interval,
            (Some((other, _)), None) => {
                let name = |source: usize| printable(&origins[source].input.source);
                return Err(ReadError(format!(
                    "{} and {} hold the same GPUs and no timestamps; name the files in time order, and give the \
                     time between them with --interval",
                    name(*other),
                    name(source)
                )));
            }
        };
        ends.extend(keyed().map(|stream| (key(stream), (source, stream.extent().end + shift))));
        origins[source].shift = shift + hints.start.unwrap_or(0) - earliest;
    }
    Ok(hints.start.is_some())
}
