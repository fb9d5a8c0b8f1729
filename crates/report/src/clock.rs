//! Instants as reports spell them: dates in UTC, or offsets where the input had no dates.

use std::fmt::Write;

use gpuscope_audit::Audit;
use gpuscope_model::time::{DAY, HOUR, MINUTE, SECOND, timestamp};
use gpuscope_model::{Millis, Period};

/// Appends RFC 3339 in UTC, with milliseconds only where there are any.
pub fn push_rfc3339(text: &mut String, at: Millis) {
    let digits = if at % SECOND == 0 { 0 } else { 3 };
    // Writing to a string cannot fail.
    let _ = write!(text, "{:.digits$}", timestamp(at));
}

pub fn rfc3339(at: Millis) -> String {
    let mut text = String::new();
    push_rfc3339(&mut text, at);
    text
}

#[derive(Clone, Copy)]
pub struct Clock {
    dated: bool,
    origin: Millis,
}

/// A mark on a time axis.
pub struct Tick {
    /// From 0 at the axis's start to 1 at its end.
    pub position: f64,
    pub label: String,
}

impl Clock {
    pub fn new(audit: &Audit) -> Clock {
        Clock { dated: audit.dated, origin: audit.window.start }
    }

    /// `2026-03-02 14:00 to 18:30 UTC`, or `+0:40 to +5:12`.
    pub fn period(self, period: Period) -> String {
        if !self.dated {
            return format!("{} to {}", self.offset(period.start), self.offset(period.end));
        }
        let time = if period.length() < HOUR { "%H:%M:%S" } else { "%H:%M" };
        let dated = |at| format!("{} {}", date(at, "%Y-%m-%d"), date(at, time));
        if period.length() == 0 {
            return format!("{} UTC", dated(period.start));
        }
        let same_day = period.start.div_euclid(DAY) == period.end.div_euclid(DAY);
        let end = if same_day { date(period.end, time) } else { dated(period.end) };
        format!("{} to {end} UTC", dated(period.start))
    }

    /// At most `most` marks at round times, none so near an end that its label would stick out.
    pub fn ticks(self, period: Period, most: i64) -> Vec<Tick> {
        let sixtieths = |unit| [1, 2, 5, 10, 15, 30].map(|count| count * unit);
        let step = (sixtieths(SECOND).into_iter().chain(sixtieths(MINUTE)))
            .chain([1, 2, 3, 6, 12].map(|hours| hours * HOUR))
            .chain([1, 2, 4, 7, 14].map(|days| days * DAY))
            .find(|step| step * most >= period.length())
            .unwrap_or((period.length() / most / DAY + 1) * DAY);
        let zero = if self.dated { 0 } else { self.origin };
        let first = period.start + (zero - period.start).rem_euclid(step);
        let label = |at: Millis| match step {
            _ if !self.dated => self.offset(at),
            // On a short axis, `00:05` could be read as five seconds.
            _ if step < 10 * MINUTE => date(at, "%H:%M:%S"),
            _ if at % DAY == 0 => date(at, "%b %-d"),
            _ => date(at, "%H:%M"),
        };
        (0..=most)
            .map(|count| first + count * step)
            .map(|at| Tick {
                position: (at - period.start) as f64 / period.length() as f64,
                label: label(at),
            })
            .filter(|tick| (0.03..0.97).contains(&tick.position))
            .collect()
    }

    fn offset(self, at: Millis) -> String {
        match ((at - self.origin).max(0) + SECOND / 2) / SECOND {
            seconds @ ..3600 => format!("+{}:{:02}", seconds / 60, seconds % 60),
            seconds => format!("+{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
        }
    }
}

fn date(at: Millis, format: &str) -> String {
    timestamp(at).strftime(format).to_string()
}
