//! Reads one source's timestamps as instants.

use gpuscope_model::time::{DAY, HOUR, MINUTE, SECOND, VALID};
use gpuscope_model::{Millis, Unit};
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::date::{self, DateOrder, Unread, Written};
use super::number::{Decimal, leading_number, readings};
use super::{tidy, to_text};
use crate::batch::excerpt;
use crate::{Refusal, refuse};

/// Numbers from here on count from 1970; as seconds, this is in 1973.
const EPOCH_FROM: f64 = 1e8;
/// 1970-01-01 as a spreadsheet's serial day.
const SERIAL_1970: f64 = 25_569.0;
/// The length of `2026-01-05T09:30:`.
const TO_SECONDS: usize = 17;

/// What a column of small numbers counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    /// Nothing: the column holds instants, and a small number is damage.
    Nothing,
    Elapsed(Unit),
    SerialDays,
}

#[derive(Clone)]
pub struct Clock {
    zone: Option<TimeZone>,
    order: Option<DateOrder>,
    pub count: Count,
    /// The offset that the last time with a zone named. It serves times without one, in the same file.
    learned_minutes: Option<i32>,
    /// The last `YYYY-MM-DD HH:MM:`, what followed its seconds, and its instant.
    minute: Option<([u8; TO_SECONDS], Vec<u8>, Millis)>,
    /// The last time that could mean two instants: a time of day, or one in the hour that repeats in autumn.
    last_uncertain: Option<Millis>,
    pub assumed_utc: bool,
    pub undated: bool,
    /// Whether any reading depended on earlier ones, or changed the fields above.
    pub used_context: bool,
}

impl Clock {
    pub fn new(zone: Option<TimeZone>, order: Option<DateOrder>) -> Clock {
        Clock {
            zone,
            order,
            count: Count::Nothing,
            learned_minutes: None,
            minute: None,
            last_uncertain: None,
            assumed_utc: false,
            undated: false,
            used_context: false,
        }
    }

    /// `None` if the cell holds no time.
    #[inline]
    pub fn read(&mut self, cell: &[u8]) -> Result<Option<Millis>, Refusal> {
        let cell = cell.trim_ascii();
        if let Some((prefix, suffix, minute)) = &self.minute
            && let Some((start, rest)) = cell.split_first_chunk()
            && start == prefix
            && let Some((within, rest)) = seconds(rest)
            && rest.len() == suffix.len()
            && rest.iter().zip(suffix).all(|(a, b)| a == b)
        {
            return Ok(Some(minute + within));
        }
        match leading_number(cell) {
            Some((number, [])) if !is_compact(cell) => Ok(self.of_number(number)),
            _ => self.read_any(cell),
        }
    }

    pub fn of_number(&mut self, number: f64) -> Option<Millis> {
        let at = match (number, self.count) {
            (1e17.., _) => number / 1e6,
            (1e14.., _) => number / 1e3,
            (1e11.., _) => number,
            (_, Count::Elapsed(unit)) if number < EPOCH_FROM || unit != Unit::SECONDS => {
                self.mark_undated();
                number * unit.factor * 1e3
            }
            (EPOCH_FROM.., _) => number * 1e3,
            (1.0.., Count::SerialDays) => {
                let naive = jiff::Timestamp::from_millisecond(
                    ((number - SERIAL_1970) * DAY as f64).round() as Millis
                );
                return self.localise(TimeZone::UTC.to_datetime(naive.ok()?)).map(|(at, _)| at);
            }
            _ => return None,
        };
        Some((at + 0.5) as Millis).filter(|millis| at >= 0.0 && VALID.contains(*millis))
    }

    fn read_any(&mut self, cell: &[u8]) -> Result<Option<Millis>, Refusal> {
        let text = to_text(cell);
        let text = tidy(&text);
        if !is_compact(text.as_bytes())
            && let Some(number) = number(text)
        {
            // A spreadsheet shows long numbers as 1.77501E+09, and saves no more digits than it shows.
            if text.find(['e', 'E']).is_some_and(|digits| digits <= 7)
                && number >= EPOCH_FROM
                && text.contains("E+")
            {
                return refuse(format!(
                    "the time `{text}` has lost its last digits to a spreadsheet; use the original file"
                ));
            }
            return Ok(self.of_number(number));
        }
        let Some(written) = self.take_apart(text)? else { return Ok(None) };
        let Some((at, certain)) = self.instant(&written) else { return Ok(None) };
        if certain
            && let Some((prefix, rest)) = cell.split_first_chunk::<TO_SECONDS>()
            && (prefix[13], prefix[16]) == (b':', b':')
            && let Some((within, suffix)) = seconds(rest)
        {
            self.minute = Some((*prefix, suffix.to_vec(), at - within));
        }
        Ok(Some(at))
    }

    /// A line that is nothing but a date and time, as `date` prints between the outputs of a loop.
    pub fn read_marker(&mut self, line: &[u8]) -> Result<Option<Millis>, Refusal> {
        let text = to_text(line);
        let text = text.trim_matches(|c: char| !c.is_alphanumeric());
        if let Some(number) = number(text) {
            return Ok(Some(number)
                .filter(|number| (1e9..4e9).contains(number))
                .and_then(|number| self.of_number(number)));
        }
        let Some(written) = self.take_apart(text)?.filter(|written| written.time.is_some()) else {
            return Ok(None);
        };
        self.used_context = true;
        self.learned_minutes = written.offset_minutes.or(self.learned_minutes);
        Ok(self.instant(&written).map(|(at, _)| at))
    }

    fn take_apart(&self, text: &str) -> Result<Option<Written>, Refusal> {
        match date::parse(text, self.order) {
            Err(Unread::Ambiguous) => refuse(format!(
                "`{}` could have the day or the month first; say which with --date-order dmy or --date-order mdy",
                excerpt(text.as_bytes())
            )),
            written => Ok(written.ok()),
        }
    }

    /// The instant, and whether the same text always means it.
    fn instant(&mut self, written: &Written) -> Option<(Millis, bool)> {
        let utc = |civil: DateTime| Some(TimeZone::UTC.to_timestamp(civil).ok()?.as_millisecond());
        let time = written.time.unwrap_or_default();
        let (at, certain) = match (written.date, written.offset_minutes) {
            (None, _) => {
                // A time of day that jumps far back has passed midnight.
                let of_day = utc(jiff::civil::date(1970, 1, 1).to_datetime(time))?;
                let days = self
                    .last_uncertain
                    .map_or(0, |last| (last - of_day + DAY / 2).div_euclid(DAY).max(last / DAY));
                self.last_uncertain = Some(of_day + days * DAY);
                (self.undated, self.used_context) = (true, true);
                (of_day + days * DAY, false)
            }
            (Some(date), _) if !written.has_year => {
                self.mark_undated();
                (utc(date.to_datetime(time))?, true)
            }
            (Some(date), Some(minutes)) => {
                (utc(date.to_datetime(time))? - Millis::from(minutes) * MINUTE, true)
            }
            (Some(date), None) => self.localise(date.to_datetime(time))?,
        };
        VALID.contains(at).then_some((at, certain))
    }

    fn mark_undated(&mut self) {
        self.used_context |= !std::mem::replace(&mut self.undated, true);
    }

    fn localise(&mut self, civil: DateTime) -> Option<(Millis, bool)> {
        let as_utc = TimeZone::UTC.to_timestamp(civil).ok()?.as_millisecond();
        let shifted = |offset: jiff::tz::Offset| as_utc - Millis::from(offset.seconds()) * SECOND;
        let (at, certain) = match (self.learned_minutes, &self.zone) {
            (Some(minutes), _) => (as_utc - Millis::from(minutes) * MINUTE, false),
            (None, None) => {
                self.used_context |= !std::mem::replace(&mut self.assumed_utc, true);
                (as_utc, true)
            }
            (None, Some(zone)) => match zone.to_ambiguous_timestamp(civil).offset() {
                AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                    (shifted(offset), true)
                }
                AmbiguousOffset::Fold { before, after } => {
                    // The hour is on its second pass once the times have jumped back.
                    let (early, late) = (shifted(before), shifted(after));
                    let again =
                        self.last_uncertain.is_some_and(|last| (MINUTE..2 * HOUR).contains(&(last - early)));
                    self.last_uncertain = Some(if again { late } else { early });
                    self.used_context = true;
                    (if again { late } else { early }, false)
                }
            },
        };
        VALID.contains(at).then_some((at, certain))
    }
}

/// `202601050930` or `20260105093000`. As epoch numbers these would lie in 1976 and 2612.
fn is_compact(cell: &[u8]) -> bool {
    matches!(cell.len(), 12 | 14) && cell.starts_with(b"20") && cell.iter().all(u8::is_ascii_digit)
}

/// A time written as one number, with either decimal sign.
pub fn number(text: &str) -> Option<f64> {
    let dotted_date = text.matches('.').count() == 2 && !text.contains(',');
    readings(text, Decimal::Point, false)[0].filter(|_| !dotted_date)
}

/// `SS` or `SS.fff` as milliseconds, and what follows.
#[inline]
fn seconds(text: &[u8]) -> Option<(Millis, &[u8])> {
    let [tens @ b'0'..=b'5', ones @ b'0'..=b'9', rest @ ..] = text else { return None };
    let mut millis = Millis::from((tens - b'0') * 10 + (ones - b'0')) * SECOND;
    let [b'.' | b',', rest @ ..] = rest else { return Some((millis, rest)) };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    for (digit, worth) in rest[..digits].iter().zip([100, 10, 1]) {
        millis += Millis::from(digit - b'0') * worth;
    }
    Some((millis, &rest[digits..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: Millis = 1_768_999_530_000; // 2026-01-21T12:45:30Z

    fn read(clock: &mut Clock, text: &str) -> Option<Millis> {
        clock.read(text.as_bytes()).unwrap()
    }

    #[test]
    fn every_spelling_of_one_instant() {
        for text in [
            "2026/01/21 12:45:30.000",
            "2026-01-21T12:45:30Z",
            "2026-01-21T14:45:30+02:00",
            "2026-01-21 07:45:30,000 -0500",
            "2026-01-21_12-45-30",
            "20260121T124530Z",
            "20260121124530",
            "20260121 12:45:30",
            "21.01.2026 12:45:30",
            "1/21/26 12:45:30 PM",
            "21/01/2026, 12:45:30",
            "Wed Jan 21 07:45:30 AM EST 2026",
            "Wed Jan 21 2026 13:45:30 GMT+0100 (Central European Standard Time)",
            "January 21st, 2026 at 12:45:30 p.m.",
            "21-Jan-2026 12:45:30",
            "2026年1月21日 12:45:30",
            "1768999530",
            "1768999530,000",
            "1.76899953e9",
            "1768999530000",
            "1768999530000000000",
        ] {
            let mut clock = Clock::new(None, None);
            assert_eq!([read(&mut clock, text), read(&mut clock, text)], [Some(NOON); 2], "{text}");
        }
    }

    #[test]
    fn twelve_digits_are_a_date_to_the_minute() {
        assert_eq!(read(&mut Clock::new(None, None), "202601211245"), Some(NOON - 30 * SECOND));
    }

    #[test]
    fn what_is_no_time() {
        for text in [
            "",
            "total",
            "2026/01/2x",
            "2026-13-45 00:00:00",
            "2026-01-21 25:00:00",
            "17:35.5",
            "42",
            "1e300",
        ] {
            assert_eq!(read(&mut Clock::new(None, None), text), None, "{text}");
        }
        assert!(Clock::new(None, None).read(b"01/02/2026 10:00").is_err());
    }

    #[test]
    fn the_repeated_hour_and_midnight_run_on() {
        let mut berlin = Clock::new(date::parse_zone("Europe/Berlin").ok(), None);
        let times = ["02:10:00", "02:50:00", "02:10:00", "02:50:00", "03:10:00"];
        let instants = times.map(|time| read(&mut berlin, &format!("2026/10/25 {time}")).unwrap());
        assert_eq!(instants.map(|at| (at - instants[0]) / MINUTE), [0, 40, 60, 100, 120]);

        let mut clock = Clock::new(None, None);
        let instants = ["23:59:59", "00:00:01", "13:00:00"].map(|time| read(&mut clock, time).unwrap());
        assert_eq!(instants, [DAY - SECOND, DAY + SECOND, DAY + 13 * HOUR]);
    }
}
