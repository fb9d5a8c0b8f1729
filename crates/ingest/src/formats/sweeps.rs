//! Times for rows that have none: from `date` lines between them, and from `--interval`.

use foldhash::HashSet;
use gpuscope_model::Millis;

use crate::batch::Series;
use crate::cell::clock::Clock;
use crate::cell::lines;
use crate::{Refusal, refuse};

/// How many lines of a file's head are searched for a date.
const SEARCHED_LINES: usize = 3000;

/// A sweep is one reading of every series. A series that comes again starts the next.
#[derive(Clone)]
pub struct Sweeps {
    interval: Option<Millis>,
    pub has_dates: bool,
    last_date: Option<Millis>,
    since_date: Millis,
    seen: HashSet<Series>,
}

impl Sweeps {
    pub fn new(head: &[u8], clock: &Clock, interval: Option<Millis>) -> Sweeps {
        // An ambiguous date is a date; reading it later raises the question.
        let is_date =
            |line: &[u8]| !line.contains(&b'{') && !matches!(clock.clone().read_marker(line), Ok(None));
        let has_dates = lines(head).take(SEARCHED_LINES).any(is_date);
        Sweeps { interval, has_dates, last_date: None, since_date: 0, seen: HashSet::default() }
    }

    /// Takes note of the line if it is a date.
    pub fn mark(&mut self, line: &[u8], clock: &mut Clock) -> Result<bool, Refusal> {
        let Some(at) = clock.read_marker(line)? else { return Ok(false) };
        (self.last_date, self.since_date) = (Some(at), 0);
        self.seen.clear();
        Ok(true)
    }

    /// `None` for a row above the file's first date.
    pub fn time(&mut self, series: Series) -> Result<Option<Millis>, Refusal> {
        let Some(start) = (if self.has_dates { self.last_date } else { Some(0) }) else { return Ok(None) };
        if !self.seen.insert(series) {
            self.seen.clear();
            self.seen.insert(series);
            let Some(interval) = self.interval else {
                return refuse(
                    "the samples have no timestamps; give the time between them with --interval, as in --interval 1s",
                );
            };
            self.since_date += interval;
        }
        Ok(Some(start + self.since_date).filter(|at| gpuscope_model::time::VALID.contains(*at)))
    }
}
