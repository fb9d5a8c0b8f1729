//! Amounts and names, spelled alike in every format that people read.

use gpuscope_audit::{Audit, Cause, Plan, Price, Tally};
use gpuscope_model::Device;
use gpuscope_model::text::{amount, grouped, percent, printable};

/// Stands for a value that the data cannot give.
pub const MISSING: &str = "–";

/// The unit of GPU time for one report, and its price.
#[derive(Clone, Copy)]
pub struct Scale<'a> {
    pub unit: &'static str,
    per_hour: f64,
    price: Option<&'a Price>,
}

impl<'a> Scale<'a> {
    /// Nobody reads `0.004 GPU-hours` at a glance, so short logs count in minutes or seconds.
    pub fn new(audit: &'a Audit) -> Scale<'a> {
        let (unit, per_hour) = match audit.total.gpu_hours * 60.0 {
            ..1.0 => ("GPU-seconds", 3600.0),
            ..60.0 => ("GPU-minutes", 60.0),
            _ => ("GPU-hours", 1.0),
        };
        Scale { unit, per_hour, price: audit.price.as_ref() }
    }

    pub fn is_priced(self) -> bool {
        self.price.is_some()
    }

    /// `41.2`
    pub fn time(self, gpu_hours: f64) -> String {
        amount(gpu_hours * self.per_hour)
    }

    /// Empty for nothing, so that the figures that matter stand out in a column.
    pub fn time_if_any(self, gpu_hours: f64) -> String {
        if gpu_hours > 0.0 { self.time(gpu_hours) } else { String::new() }
    }

    /// `41.2 GPU-hours`
    pub fn time_with_unit(self, gpu_hours: f64) -> String {
        format!("{} {}", self.time(gpu_hours), self.unit)
    }

    /// `$1,030` or `12.50 EUR`; `None` without a price.
    pub fn money(self, gpu_hours: f64) -> Option<String> {
        let price = self.price?;
        let (less, number) = match gpu_hours * price.per_gpu_hour {
            ..=0.0 => ("", "0".into()),
            ..0.005 => ("<", "0.01".into()),
            value @ ..99.995 => ("", format!("{value:.2}")),
            value => ("", grouped(value.round() as u64)),
        };
        let currency = printable(&price.currency);
        Some(match currency.ends_with(char::is_alphabetic) {
            true => format!("{less}{number} {currency}"),
            false => format!("{less}{currency}{number}"),
        })
    }

    pub fn money_if_any(self, gpu_hours: f64) -> String {
        self.money(gpu_hours).filter(|_| gpu_hours > 0.0).unwrap_or_default()
    }
}

pub fn ratio(value: Option<f64>) -> String {
    value.map_or(MISSING.into(), percent)
}

/// `part / whole`, and nothing of nothing is 0.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}

/// `412 Wh`, `41.2 kWh`, `5.31 MWh`
pub fn energy(kwh: f64) -> String {
    match kwh {
        ..1.0 => format!("{} Wh", amount(kwh * 1e3)),
        ..1e4 => format!("{} kWh", amount(kwh)),
        _ => format!("{} MWh", amount(kwh / 1e3)),
    }
}

/// `node-3 GPU 5`, or `node-3 GPU 5 MIG 2 (3g.40gb)`.
pub fn device(device: &Device) -> String {
    printable(&match &device.mig {
        None => device.name(),
        Some(mig) if mig.profile.is_empty() => format!("{} MIG {}", device.name(), mig.id),
        Some(mig) => format!("{} MIG {} ({})", device.name(), mig.id, mig.profile),
    })
}

pub fn plan(plan: &Plan) -> String {
    let how = match &plan.mig_profile {
        Some(profile) => format!("MIG {}", printable(profile)),
        None => "MPS or time-slicing".into(),
    };
    format!("{how}, {} to a GPU; frees {:.1} GPUs", plan.per_gpu, plan.gpus_freed)
}

/// The cause with the most recoverable time or, if there is none, with the most time; and its hours.
pub fn main_cause(tally: &Tally) -> Option<(Cause, f64)> {
    let cause = largest(&tally.recoverable_by_cause).or_else(|| largest(&tally.by_cause))?;
    Some((cause, tally.by_cause[cause as usize]))
}

pub fn largest(hours: &[f64; Cause::COUNT]) -> Option<Cause> {
    let of = |cause: &Cause| hours[*cause as usize];
    Cause::ALL.iter().copied().filter(|cause| of(cause) > 0.0).max_by(|a, b| of(a).total_cmp(&of(b)))
}

/// A stretch of a sentence.
pub struct Piece {
    /// Whether it stood between backticks. No piece of code holds one.
    pub code: bool,
    pub text: String,
}

/// Splits a sentence at its backticks. One without a partner stays in the text.
pub fn pieces(sentence: &str) -> Vec<Piece> {
    let sentence = printable(sentence);
    let mut pieces = Vec::new();
    let mut rest = sentence.as_str();
    while let Some((plain, tail)) = rest.split_once('`')
        && let Some((code, tail)) = tail.split_once('`')
    {
        pieces.extend([Piece { code: false, text: plain.into() }, Piece { code: true, text: code.into() }]);
        rest = tail;
    }
    pieces.push(Piece { code: false, text: rest.into() });
    pieces.retain(|piece| !piece.text.is_empty());
    pieces
}
