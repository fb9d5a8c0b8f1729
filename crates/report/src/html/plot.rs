//! A finding's evidence as SVG paths, in a box that the page stretches to fit.

use gpuscope_audit::Plot;
use gpuscope_model::text::printable;

use crate::clock::{Clock, Tick};
use crate::spell::share;

/// Whole coordinates in a box of this size are finer than a pixel, and short to write.
pub const WIDTH: f64 = 1000.0;
pub const HEIGHT: f64 = 200.0;

pub struct Drawing {
    /// The left axis, and perhaps a right one.
    pub axes: Vec<Axis>,
    pub curves: Vec<Curve>,
    /// A path that covers the times when the cause held.
    pub marked: String,
    pub ticks: Vec<Tick>,
}

pub struct Axis {
    unit: &'static str,
    top: f64,
}

impl Axis {
    /// For the top, the middle and the bottom.
    pub fn labels(&self) -> [String; 3] {
        let space = if self.unit == "%" { "" } else { " " };
        [format!("{}{space}{}", self.top, self.unit), (self.top / 2.0).to_string(), "0".into()]
    }
}

pub struct Curve {
    pub label: String,
    pub unit: &'static str,
    pub path: String,
}

pub fn draw(plot: &Plot, clock: Clock) -> Option<Drawing> {
    let (mut axes, mut curves) = (Vec::<Axis>::new(), Vec::new());
    let mut lines: Vec<_> =
        plot.lines.iter().filter(|line| line.values.iter().any(Option::is_some)).collect();
    lines.sort_by_key(|line| line.unit != "%");
    for line in &lines {
        let alike = lines.iter().filter(|other| other.unit == line.unit);
        let most = alike.flat_map(|other| other.values.iter().flatten()).copied().fold(0.0, f32::max);
        let top = if line.unit == "%" { 100.0 } else { round_up(most.into()) };
        if axes.iter().all(|axis| axis.unit != line.unit) {
            axes.push(Axis { unit: line.unit, top });
        }
        curves.push(Curve { label: printable(&line.label), unit: line.unit, path: path(&line.values, top) });
    }
    let ticks = clock.ticks(plot.period, 5);
    (!curves.is_empty()).then(|| Drawing { axes, curves, marked: marked(plot), ticks })
}

/// The next round number whose half is round too, with some room above the value.
fn round_up(value: f64) -> f64 {
    let value = (value * 1.02).max(1.0);
    let power = 10f64.powi(value.log10() as i32);
    let tops = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].map(|step| step * power);
    tops.into_iter().find(|top| *top >= value).unwrap_or(10.0 * power)
}

/// A line that breaks where nothing was observed.
fn path(values: &[Option<f32>], top: f64) -> String {
    let mut path = String::new();
    let mut drawing = false;
    for (at, value) in values.iter().enumerate() {
        if let Some(value) = value {
            let x = ((at as f64 + 0.5) / values.len() as f64 * WIDTH).round();
            let y = ((1.0 - share((*value).into(), top)) * HEIGHT).round();
            // Repeating the first point makes a lone reading show as a dot.
            path += &if drawing { format!(" {x} {y}") } else { format!("M{x} {y} {x} {y}") };
        }
        drawing = value.is_some();
    }
    path
}

/// Periods that touch once drawn are merged, which bounds the path however many there are.
fn marked(plot: &Plot) -> String {
    let x = |at| share((at - plot.period.start) as f64, plot.period.length() as f64) * WIDTH;
    let mut periods = plot.marked.clone();
    periods.sort();
    let mut bands: Vec<(f64, f64)> = Vec::new();
    for period in periods {
        let (left, right) = (x(period.start).floor(), x(period.end).ceil());
        match bands.last_mut() {
            Some((_, end)) if left <= *end => *end = end.max(right),
            _ => bands.push((left, right)),
        }
    }
    bands.iter().map(|(left, right)| format!("M{left} 0H{right}V{HEIGHT}H{left}z")).collect()
}
