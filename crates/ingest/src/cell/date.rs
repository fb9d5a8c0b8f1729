//! Takes a written date and time apart. [`super::clock`] makes an instant of the parts.

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const FILLERS: [&str; 16] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
    "t",
    "at",
    "of",
    "st",
    "nd",
    "rd",
    "th",
    "timestamp",
    "datetime",
];
/// Abbreviations that mean one offset, in minutes, wherever they are in use.
const ZONES: [(&str, i32); 27] = [
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("wet", 0),
    ("west", 60),
    ("cet", 60),
    ("cest", 120),
    ("eet", 120),
    ("eest", 180),
    ("msk", 180),
    ("sgt", 480),
    ("hkt", 480),
    ("awst", 480),
    ("jst", 540),
    ("kst", 540),
    ("aest", 600),
    ("aedt", 660),
    ("nzst", 720),
    ("nzdt", 780),
    ("est", -300),
    ("edt", -240),
    ("cdt", -300),
    ("mst", -420),
    ("mdt", -360),
    ("pst", -480),
    ("pdt", -420),
    ("hst", -600),
];
/// A leap year, for dates that name none.
const NO_YEAR: i16 = 1972;

/// Whether `01/02/2026` is in February or in January.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl std::str::FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<DateOrder, &'static str> {
        match text.to_ascii_lowercase().as_str() {
            "dmy" => Ok(DateOrder::DayFirst),
            "mdy" => Ok(DateOrder::MonthFirst),
            _ => Err("write dmy or mdy"),
        }
    }
}

/// Reads an IANA name, an offset such as `+02:00` or `UTC+2`, an abbreviation, or `local`.
pub fn parse_zone(text: &str) -> Result<TimeZone, String> {
    let lower = text.to_ascii_lowercase();
    let minutes = ZONES.iter().find(|(name, _)| *name == lower).map(|(_, minutes)| *minutes);
    let written = || {
        offset(lower.trim_start_matches("utc").trim_start_matches("gmt")).filter(|(_, rest)| rest.is_empty())
    };
    let fixed = || Offset::from_seconds(minutes.or(written().map(|(minutes, _)| minutes))? * 60).ok();
    match lower.as_str() {
        "local" => TimeZone::try_system().ok(),
        _ => TimeZone::get(text).ok().or_else(|| fixed().map(TimeZone::fixed)),
    }
    .ok_or_else(|| format!("`{text}` is not a time zone; write it like Europe/Berlin, +02:00, UTC or local"))
}

/// `+02:00`, `-0500` or `+8` at the start of `text`, in minutes, and what follows.
fn offset(text: &str) -> Option<(i32, &str)> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let text = text.strip_prefix(['+', '-'])?;
    let (written, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != ':').unwrap_or(text.len()));
    let (hours, minutes) = written
        .split_once(':')
        .or(written.split_at_checked(2).filter(|_| written.len() == 4))
        .unwrap_or((written, "0"));
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    (hours <= 14 && minutes < 60).then_some((sign * (i32::from(hours) * 60 + i32::from(minutes)), rest))
}

#[derive(Debug, Default, PartialEq)]
pub struct Written {
    /// `None` for a bare time of day.
    pub date: Option<Date>,
    pub has_year: bool,
    pub time: Option<Time>,
    pub offset_minutes: Option<i32>,
}

#[derive(Debug, PartialEq)]
pub enum Unread {
    NoDate,
    /// It is a date either way round, and the order is not known.
    Ambiguous,
}

/// `H:MM[:SS[.fff]]`, wherever it stands: the text before it, its numbers, and the text after it.
fn time_of_day(text: &str) -> Option<(&str, [i32; 4], &str)> {
    let bytes = text.as_bytes();
    let digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let colon =
        (1..bytes.len()).find(|&at| bytes[at] == b':' && digit(at - 1) && digit(at + 1) && digit(at + 2))?;
    let start = colon - if colon >= 2 && digit(colon - 2) { 2 } else { 1 };
    let mut parts = [text[start..colon].parse().ok()?, text[colon + 1..colon + 3].parse().ok()?, 0, 0];
    let mut end = colon + 3;
    if bytes.get(end) == Some(&b':') && digit(end + 1) && digit(end + 2) {
        parts[2] = text[end + 1..end + 3].parse().ok()?;
        end += 3;
        if matches!(bytes.get(end), Some(b'.' | b',')) && digit(end + 1) {
            let digits = (end + 1..).take_while(|at| digit(*at)).count();
            parts[3] = format!("{:0<3}", &text[end + 1..end + 1 + digits.min(3)]).parse().ok()?;
            end += 1 + digits;
        }
    }
    (!digit(end) && (start == 0 || !digit(start - 1))).then(|| (&text[..start], parts, &text[end..]))
}

pub fn parse(text: &str, order: Option<DateOrder>) -> Result<Written, Unread> {
    if text.len() > 120 {
        return Err(Unread::NoDate);
    }
    let text = text.to_ascii_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
    let (before, mut clock, after) =
        time_of_day(&text).map_or((&*text, None, ""), |(b, parts, a)| (b, Some(parts), a));
    // What stands in brackets after the time only names the zone again.
    let after = after.split(['(', '[']).next().unwrap_or_default();
    let signed = after.find(['+', '-']).filter(|at| !after[..*at].contains(|c: char| c.is_ascii_digit()));
    let (mut offset_minutes, after) = match signed.and_then(|at| Some((at, offset(&after[at..])?))) {
        Some((at, (minutes, rest))) => (Some(minutes), format!("{} {rest}", &after[..at])),
        None => (None, after.to_owned()),
    };

    let (mut numbers, mut month, mut afternoon) = (Vec::new(), None, None);
    let rest = format!("{before} {after}");
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    for token in
        rest.as_bytes().chunk_by(|a, b| kind(a) == kind(b)).filter(|token| token[0].is_ascii_alphanumeric())
    {
        let token = std::str::from_utf8(token).map_err(|_| Unread::NoDate)?;
        let shortens = |word: &&str| *word == token || token.len() >= 3 && word.starts_with(token);
        if token.as_bytes()[0].is_ascii_digit() {
            // Compact forms: 20260105, 093000 and both together.
            let widths: &[usize] = match (token.len(), numbers.len()) {
                (8, 0) => &[4, 2, 2],
                (12, 0) => &[4, 2, 2, 2, 2],
                (14, 0) => &[4, 2, 2, 2, 2, 2],
                (6, 3) => &[2, 2, 2],
                (length, _) => &[length],
            };
            let mut rest = token;
            for width in widths {
                numbers.push(&rest[..*width]);
                rest = &rest[*width..];
            }
        } else if let Some(index) = MONTHS.iter().position(shortens) {
            month = Some(index as i8 + 1);
        } else if let Some((_, minutes)) = ZONES.iter().find(|(name, _)| *name == token) {
            offset_minutes = offset_minutes.or(Some(*minutes));
        } else if token == "am" || token == "pm" {
            afternoon = Some(token == "pm");
        } else if token.len() <= 4 && token.ends_with('t') && after.contains(token) {
            // An abbreviation with several meanings, such as CST, tells no offset.
        } else if !FILLERS.iter().any(shortens) {
            return Err(Unread::NoDate);
        }
    }
    if clock.is_none() && month.is_none() && matches!(numbers.len(), 5 | 6) && numbers[0].len() == 4 {
        let part = |at: usize| numbers.get(at).unwrap_or(&"0").parse().map_err(|_| Unread::NoDate);
        clock = Some([part(3)?, part(4)?, part(5)?, 0]);
        numbers.truncate(3);
    }
    let time = clock.map(|[hour, minute, second, milli]| {
        let hour = afternoon.filter(|_| hour <= 12).map_or(hour, |pm| hour % 12 + if pm { 12 } else { 0 });
        Time::new(hour as i8, minute as i8, second.min(59 + i32::from(second > 60)) as i8, milli * 1_000_000)
    });
    let time = time.transpose().map_err(|_| Unread::NoDate)?;
    if numbers.is_empty() && month.is_none() {
        return time.map(|_| Written { time, offset_minutes, ..Written::default() }).ok_or(Unread::NoDate);
    }
    let order = order.or(rest
        .trim_start()
        .split(' ')
        .next()
        .filter(|date| date.matches('.').count() >= 2)
        .map(|_| DateOrder::DayFirst));
    let has_year = numbers.len() + usize::from(month.is_some()) == 3;
    Ok(Written { date: Some(date(&numbers, month, order)?), has_year, time, offset_minutes })
}

fn date(numbers: &[&str], month: Option<i8>, order: Option<DateOrder>) -> Result<Date, Unread> {
    let year = |text: &str| match text.len() {
        4 => text.parse::<i16>().ok(),
        2 => text.parse::<i16>().ok().map(|year| 2000 + year),
        _ => None,
    };
    let small = |text: &str| text.parse::<i8>().ok();
    let make = |year: Option<i16>, month: Option<i8>, day: &str| Date::new(year?, month?, small(day)?).ok();
    match (numbers, month) {
        ([day], Some(_)) => make(Some(NO_YEAR), month, day),
        ([first, day], Some(_)) if first.len() == 4 => make(year(first), month, day),
        ([day, last], Some(_)) => make(year(last), month, day),
        ([first, month, day], None) if first.len() == 4 => make(year(first), small(month), day),
        ([first, second, last], None) => {
            match (make(year(last), small(second), first), make(year(last), small(first), second), order) {
                (day_first, _, Some(DateOrder::DayFirst)) => day_first,
                (_, month_first, Some(DateOrder::MonthFirst)) => month_first,
                (Some(one), Some(other), None) if one != other => return Err(Unread::Ambiguous),
                (one, other, None) => one.or(other),
            }
        }
        _ => None,
    }
    .ok_or(Unread::NoDate)
}

/// Looks for dates like `1/2/2026`. `None` if there is none; `Some(None)` if none of them shows the order.
pub fn sniff_order(text: &[u8]) -> Option<Option<DateOrder>> {
    let mut found = None;
    for word in text.split(|byte| !byte.is_ascii_alphanumeric() && !b"/-".contains(byte)) {
        if !(6..=10).contains(&word.len()) || !word[0].is_ascii_digit() {
            continue;
        }
        let parts: Vec<&[u8]> = word.split(|byte| b"/-".contains(byte)).collect();
        let number = |part: &[u8]| std::str::from_utf8(part).ok()?.parse::<u16>().ok();
        if let [first, second, year] = parts[..]
            && first.len() <= 2
            && matches!(year.len(), 2 | 4)
            && let (Some(first @ 1..=31), Some(second @ 1..=31), Some(_)) =
                (number(first), number(second), number(year))
        {
            match (first > 12, second > 12) {
                (true, false) => return Some(Some(DateOrder::DayFirst)),
                (false, true) => return Some(Some(DateOrder::MonthFirst)),
                (false, false) => found = Some(None),
                (true, true) => {}
            }
        }
    }
    found
}
