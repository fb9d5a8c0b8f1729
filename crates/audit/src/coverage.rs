//! Decides how much time each reading stands for.
//!
//! A reading covers the time up to the next one. Where that is more than three sampling intervals away, it
//! covers one interval and the rest is unobserved. The interval is learned from the neighbouring readings,
//! so a log may change its rate.

use gpuscope_model::{Millis, Period};

use crate::reading::{Lane, Reading};

/// How many steps on each side tell the local interval.
const NEIGHBOURS: usize = 9;
const BATCH: usize = 256;
const MAX_WATTS: f64 = 5000.0;

pub(crate) struct Coverage {
    readings: Vec<Reading>,
    /// Those before this were passed on, and stay only as neighbours.
    next: usize,
    given_interval: Option<Millis>,
}

impl Coverage {
    pub fn new(given_interval: Option<Millis>) -> Coverage {
        Coverage { readings: Vec::with_capacity(BATCH), next: 0, given_interval }
    }

    #[inline]
    pub fn push(&mut self, reading: Reading, emit: &mut impl FnMut(&Reading, Period)) {
        self.readings.push(reading);
        if self.readings.len() == BATCH {
            self.pass_on(BATCH - NEIGHBOURS - 1, emit);
            self.readings.drain(..self.next - NEIGHBOURS);
            self.next = NEIGHBOURS;
        }
    }

    /// Returns the interval at the end, or `None` for a lone reading, which is then not passed on.
    pub fn finish(mut self, emit: &mut impl FnMut(&Reading, Period)) -> Option<Millis> {
        let last = self.readings.len().checked_sub(1)?;
        let interval = self.interval(last)?;
        self.pass_on(last, emit);
        let reading = &self.readings[last];
        emit(reading, Period::new(reading.at, reading.at + interval));
        Some(interval)
    }

    fn step(&self, from: usize) -> Millis {
        self.readings[from + 1].at - self.readings[from].at
    }

    fn pass_on(&mut self, until: usize, emit: &mut impl FnMut(&Reading, Period)) {
        for index in self.next..until {
            let step = self.step(index);
            // With three such steps just before it, the full estimate could not call this one a gap.
            let usual = self.given_interval.is_none()
                && index >= 3
                && (index - 3..index).all(|before| bridges(self.step(before), step));
            let interval = if usual { step } else { self.interval(index).unwrap_or(step) };
            let bridged = bridges(interval, step);
            if bridged {
                self.difference_counters(index, step);
            }
            let reading = &self.readings[index];
            emit(reading, Period::new(reading.at, reading.at + if bridged { step } else { interval }));
        }
        self.next = until;
    }

    fn difference_counters(&mut self, index: usize, step: Millis) {
        let (joules, slowed_seconds) =
            (self.readings[index + 1].joules, self.readings[index + 1].slowed_seconds);
        let reading = &mut self.readings[index];
        let per_second = 1000.0 / step as f64;
        // A counter that falls was reset. One that stands at 0 is not supported.
        let watts = (joules - reading.joules) * per_second;
        if (0.0..MAX_WATTS).contains(&watts) && joules > 0.0 {
            reading.signals[Lane::Draw] = watts as f32;
        }
        let slowed = (slowed_seconds - reading.slowed_seconds) * per_second;
        if slowed >= 0.0 {
            reading.signals[Lane::Fault] = reading.signals[Lane::Fault].max(slowed.min(2.0) as f32);
        }
    }

    /// The sampling interval around a reading. The upper third of the steps decides, not the median,
    /// because two or three scrapers of one GPU leave short steps between their own samples.
    fn interval(&self, index: usize) -> Option<Millis> {
        if self.given_interval.is_some() {
            return self.given_interval;
        }
        let steps = self.readings.len() - 1;
        let sorted = |range: std::ops::Range<usize>| {
            let mut lengths: Vec<Millis> = range.map(|from| self.step(from)).collect();
            lengths.sort_unstable();
            lengths
        };
        let side = |range| {
            let lengths = sorted(range);
            (lengths.len() >= 4).then(|| lengths[lengths.len() - lengths.len().div_ceil(3)])
        };
        let before = side(index.saturating_sub(NEIGHBOURS)..index);
        let after = side((index + 1).min(steps)..(index + 1 + NEIGHBOURS).min(steps));
        before.max(after).or_else(|| sorted(0..steps).get(steps.checked_sub(1)? / 2).copied())
    }
}

/// Whether a step is at most three intervals, with a little room for jitter.
#[inline]
fn bridges(interval: Millis, step: Millis) -> bool {
    step * 10 <= interval * 31
}

#[cfg(test)]
mod tests {
    use gpuscope_model::{Device, Sample};

    use super::*;
    use crate::reading::Reducer;

    fn covered(instants: impl IntoIterator<Item = Millis>) -> Millis {
        let (mut coverage, mut reducer, mut total) =
            (Coverage::new(None), Reducer::new(&Device::default()), 0);
        let mut emit = |_: &Reading, period: Period| total += period.length();
        for at in instants {
            let mut sample = Sample::default();
            sample.at = at;
            coverage.push(reducer.reduce(&sample), &mut emit);
        }
        coverage.finish(&mut emit);
        total
    }

    #[test]
    fn three_intervals_are_bridged_and_four_are_not() {
        let without = |missing: std::ops::Range<Millis>| {
            (0..1000).filter(move |n| !missing.contains(n)).map(|n| n * 30)
        };
        assert_eq!(covered(without(245..247)), 30_000);
        assert_eq!(covered(without(245..248)), 30_000 - 90);
    }

    #[test]
    fn a_change_of_rate_and_a_second_scraper_are_not_gaps() {
        assert_eq!(covered((0..500).chain((500..3500).step_by(30))), 3500);
        assert!(covered((0..100).flat_map(|n| [n * 30, n * 30 + 1])) >= 3000);
    }

    #[test]
    fn a_lone_reading_covers_nothing() {
        assert_eq!(covered([5]), 0);
    }
}
