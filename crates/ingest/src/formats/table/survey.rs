//! What the first rows of a table show that its header does not: units, the decimal sign, what its times
//! count, and how many GPUs take turns in it.

use std::borrow::Cow;

use gpuscope_model::time::SECOND;
use gpuscope_model::{Millis, Unit};

use super::layout::{Layout, rejoin_time};
use super::split::{Separator, records};
use crate::cell::clock::{self, Clock, Count};
use crate::cell::date::{self, Unread};
use crate::cell::number::{Decimal, decimal_of, split_unit};
use crate::cell::{tidy, to_text};

const LINES: usize = 2000;
/// The most GPUs that are inferred without `--gpus`.
const MOST_GPUS: usize = 16;

/// How rows that name no GPU are dealt out among several.
#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    /// `None` where `date` lines end each sweep, however long it is.
    pub gpus: Option<usize>,
    /// A longer step in time starts a new sweep.
    pub pause: Option<Millis>,
    /// The turn of the first row; not 0 if the file starts within a sweep.
    pub first: usize,
}

pub struct Survey<'a> {
    rows: Vec<Vec<Cow<'a, str>>>,
    /// A row of units directly under the header.
    units: Vec<Option<Unit>>,
    /// How many rows stand between one other line (a header or a date) and the next.
    runs: Vec<usize>,
    pub least_width: usize,
}

impl<'a> Survey<'a> {
    pub fn has_wider_rows(below: &[u8], separator: Separator, width: usize) -> bool {
        let mut rows = records(below, separator).take(12).filter(|(line, _)| !line.contains(&b'#'));
        rows.any(|(line, cells)| {
            cells.len() > width && line[cells[0].start..cells[cells.len() - width].start].contains(&b':')
        }) || records(below, separator)
            .take(12)
            .any(|(_, cells)| cells.len() == width + 1 && cells[0].len() >= 10)
    }

    pub fn new(below: &'a [u8], separator: Separator, width: usize, time: Option<usize>) -> Survey<'a> {
        let mut survey = Survey { rows: Vec::new(), units: Vec::new(), runs: vec![0], least_width: width };
        let mut short_widths = Vec::new();
        for (line, mut cells) in
            records(below, separator).take(LINES).filter(|(line, _)| line.iter().any(u8::is_ascii_graphic))
        {
            if separator == Separator::Spaces {
                rejoin_time(&mut cells, width, time);
            }
            let row: Vec<Cow<str>> = cells.iter().map(|cell| to_text(&line[cell.clone()])).collect();
            let numbers =
                row.iter().filter(|cell| split_unit(tidy(cell)).is_some() || cell.contains("N/A")).count();
            let is_filled = row.len() >= width && row[width..].iter().all(|cell| tidy(cell).is_empty());
            if is_filled && numbers > 0 && date::parse(&to_text(line), None).ok().is_none_or(|_| width > 1) {
                survey.rows.push(row);
                *survey.runs.last_mut().unwrap_or(&mut 0) += 1;
            } else if is_filled && survey.rows.is_empty() && survey.units.is_empty() {
                survey.units = row
                    .iter()
                    .map(|cell| Unit::parse(tidy(cell).trim_matches(['[', ']', '(', ')'])))
                    .collect();
            } else if numbers > 0
                && row.len() > 1
                && row.len() < width
                && split_unit(tidy(&row[0])).is_none() == time.is_some()
            {
                short_widths.push(row.len());
            } else if survey.runs.last() != Some(&0) && line.iter().any(u8::is_ascii_alphanumeric) {
                survey.runs.push(0);
            }
        }
        survey.runs.retain(|run| *run > 0);
        // A few short rows are torn. Many are a writer's habit of leaving off empty cells.
        if short_widths.len() >= 5 {
            survey.least_width = short_widths.into_iter().min().unwrap_or(width);
        }
        survey
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| tidy(&row[column])).filter(|cell| !cell.is_empty())
    }

    pub fn unit(&self, column: usize) -> Option<Unit> {
        self.cells(column).find_map(|cell| split_unit(cell)?.1).or(*self.units.get(column).unwrap_or(&None))
    }

    pub fn decimal(&self, columns: impl Iterator<Item = usize>, separator: Separator) -> Decimal {
        let numbers: Vec<&str> = columns
            .flat_map(|column| self.cells(column))
            .filter_map(|cell| Some(split_unit(cell)?.0))
            .collect();
        let votes = |sign| numbers.iter().filter(|number| decimal_of(number) == sign).count();
        match (votes(Decimal::Point), votes(Decimal::Comma)) {
            (0, 0)
                if separator == Separator::Byte(b';')
                    || numbers.iter().any(|number| number.contains(',')) =>
            {
                Decimal::Unknown
            }
            (points, commas) if commas > points => Decimal::Comma,
            _ => Decimal::Point,
        }
    }

    /// Whether the column just numbers the rows, as a data frame's index does.
    pub fn counts_rows(&self, column: usize) -> bool {
        let numbers: Vec<Option<u64>> = self.cells(column).map(|cell| cell.parse().ok()).collect();
        numbers.len() > 4 * MOST_GPUS && numbers.windows(2).all(|pair| pair[0].is_some() && pair[0] < pair[1])
    }

    pub fn holds_instants(&self, column: usize) -> bool {
        self.cells(column).next().is_none_or(|cell| clock::number(cell).is_none_or(|number| number >= 1e8))
    }

    pub fn holds_times_of_day(&self, column: usize) -> bool {
        self.cells(column)
            .next()
            .is_none_or(|cell| date::parse(cell, None).is_ok_and(|written| written.date.is_none()))
    }

    pub fn holds_dates(&self, column: usize) -> bool {
        let is_stamp = |cell| {
            date::parse(cell, None).map_or_else(
                |why| why == Unread::Ambiguous,
                |written| written.has_year && written.time.is_some(),
            )
        };
        self.cells(column).take(20).filter(|cell| is_stamp(cell)).count() * 2 > self.rows.len().min(20)
    }

    pub fn has_host_prefixes(&self) -> bool {
        self.cells(0)
            .next()
            .and_then(|cell| cell.split_once(": "))
            .is_some_and(|(host, _)| !host.contains(' '))
    }

    pub fn differ(&self, one: usize, other: usize) -> bool {
        one != other && self.rows.iter().any(|row| row[one] != row[other])
    }

    pub fn holds_label_sets(&self, column: usize) -> bool {
        self.cells(column).any(|cell| cell.contains('{'))
    }

    pub fn count(&self, column: usize, unit: Option<Unit>) -> Count {
        let numbers: Vec<f64> = self.cells(column).filter_map(clock::number).collect();
        let Some(&middle) = numbers.get(numbers.len() / 2).filter(|_| numbers.len() * 2 > self.rows.len())
        else {
            return Count::Nothing;
        };
        // As days these are the years 2000 to 2064; as seconds, such small steps would be under 50 ms.
        let is_serial = (36_526.0..60_000.0).contains(&middle)
            && numbers.windows(2).all(|pair| (pair[1] - pair[0]).abs() < 0.05);
        match unit {
            _ if middle >= 1e9 => Count::Nothing,
            None if is_serial => Count::SerialDays,
            _ => Count::Elapsed(unit.unwrap_or(Unit::SECONDS)),
        }
    }

    pub fn rotation(&self, layout: &Layout, clock: &Clock, given: Option<usize>) -> Rotation {
        let Some(time) = layout.time else {
            // A script that repeats the header prints it once per sweep.
            let whole = &self.runs[..self.runs.len().saturating_sub(1)];
            let sweep =
                whole.first().filter(|first| **first <= MOST_GPUS && whole.iter().all(|run| run == *first));
            return Rotation { gpus: given.or(sweep.copied()), pause: None, first: 0 };
        };
        let mut clock = clock.clone();
        clock.count = layout.count;
        let stamp =
            |row: &Vec<Cow<str>>| format!("{} {}", layout.date.map_or("", |date| &row[date]), row[time]);
        let fixed = |row: &Vec<Cow<str>>| {
            layout.place_columns().map(|column| row[column].to_string()).collect::<Vec<_>>()
        };
        let alike = self.rows.iter().filter(|row| fixed(row) == fixed(&self.rows[0]));
        let times: Vec<Millis> = alike.filter_map(|row| clock.read(stamp(row).as_bytes()).ok()?).collect();
        let inferred = sweeps_in(&times);
        match given {
            Some(gpus) if inferred.gpus != given => Rotation { gpus: Some(gpus), pause: None, first: 0 },
            _ => inferred,
        }
    }
}

/// nvidia-smi stamps the GPUs of one sweep milliseconds apart, and then pauses.
fn sweeps_in(times: &[Millis]) -> Rotation {
    let single = Rotation { gpus: Some(1), pause: None, first: 0 };
    let mut steps: Vec<Millis> = times.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    steps.sort_unstable();
    let Some(&longest) = steps.last() else { return single };
    if times.len() <= MOST_GPUS && longest < 50 {
        return Rotation { gpus: Some(times.len()), ..single };
    }
    // At least one step in MOST_GPUS is a pause, so this one is, unless it is an outage.
    let pause = (steps[steps.len() - 1 - steps.len() / (2 * MOST_GPUS)] / 3).min(2 * SECOND);
    let runs: Vec<usize> = times.chunk_by(|a, b| (b - a).abs() <= pause).map(<[_]>::len).collect();
    let share = |gpus: &usize| runs.iter().filter(|run| *run == gpus).count();
    match (2..=MOST_GPUS).max_by_key(share) {
        Some(gpus) if share(&gpus) * 3 >= runs.len() * 2 && (runs.len() > 2 || share(&gpus) == 2) => {
            Rotation { gpus: Some(gpus), pause: Some(pause), first: gpus.saturating_sub(runs[0]) }
        }
        _ => single,
    }
}
