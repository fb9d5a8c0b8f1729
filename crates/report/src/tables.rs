//! The tables of jobs, owners, `--by` groups and GPUs, as cells that any format can lay out.

use gpuscope_audit::{Audit, Cause, DeviceSummary, Named, Tally};
use gpuscope_model::text::{memory, percent, printable};

use crate::spell::{self, MISSING, Scale, share};
use crate::summary;

pub struct Table<'a> {
    pub title: String,
    /// Headings of the columns that say whom a row is about.
    pub keys: Vec<String>,
    /// Headings of the columns of figures.
    pub figures: Vec<&'static str>,
    pub rows: Vec<Row<'a>>,
    /// What was left out, if anything.
    pub rest: Option<String>,
}

pub struct Row<'a> {
    pub keys: Vec<String>,
    pub figures: Vec<String>,
    pub tally: &'a Tally,
}

impl Row<'_> {
    /// The main cause, and words for it such as `hung 40%`.
    pub fn main_cause(&self) -> Option<(Cause, String)> {
        let (cause, hours) = spell::main_cause(self.tally)?;
        Some((cause, format!("{} {}", cause.name(), percent(share(hours, self.tally.gpu_hours)))))
    }
}

/// `None` where every job is one owner of the same name, so that the table would repeat [`owners`].
pub fn jobs(audit: &Audit, most: usize) -> Option<Table<'_>> {
    let same = audit.jobs.iter().map(|job| &job.name).eq(audit.owners.iter().map(|owner| &owner.name));
    if same { None } else { named(audit, "Jobs", "job", &audit.jobs, most) }
}

/// `None` where the data names nobody.
pub fn owners(audit: &Audit, most: usize) -> Option<Table<'_>> {
    named(audit, "Owners", "owner", &audit.owners, most)
}

pub fn grouping(audit: &Audit, most: usize) -> Option<Table<'_>> {
    let grouping = audit.grouping.as_ref().filter(|grouping| !grouping.rows.is_empty())?;
    let by: Vec<_> = grouping.by.iter().map(|key| printable(key)).collect();
    let rows = grouping.rows.iter().map(|(values, tally)| {
        (values.iter().map(|value| name_or(value, "(none)")).collect::<Vec<_>>(), tally)
    });
    Some(tallies(audit, format!("By {}", by.join(" and ")), by, "group", rows, most))
}

fn named<'a>(audit: &Audit, title: &str, noun: &str, all: &'a [Named], most: usize) -> Option<Table<'a>> {
    let rows = all.iter().map(|named| (vec![name_or(&named.name, "(no owner)")], &named.tally));
    let key = title.trim_end_matches('s').to_owned();
    let anyone = all.iter().any(|named| !named.name.is_empty());
    anyone.then(|| tallies(audit, title.into(), vec![key], noun, rows, most))
}

fn name_or(name: &str, otherwise: &str) -> String {
    if name.is_empty() { otherwise.into() } else { printable(name) }
}

fn tallies<'a>(
    audit: &Audit,
    title: String,
    keys: Vec<String>,
    noun: &str,
    mut all: impl ExactSizeIterator<Item = (Vec<String>, &'a Tally)>,
    most: usize,
) -> Table<'a> {
    let scale = Scale::new(audit);
    let metered = audit.total.energy_kwh.is_some();
    let mut figures = vec![scale.unit, "Recoverable"];
    figures.extend(scale.is_priced().then_some("Worth"));
    figures.extend(metered.then_some("Energy"));
    let row = |(keys, tally): (Vec<String>, &'a Tally)| {
        let mut figures = vec![scale.time(tally.gpu_hours), scale.time_if_any(tally.recoverable_gpu_hours)];
        figures.extend(scale.is_priced().then(|| scale.money_if_any(tally.recoverable_gpu_hours)));
        figures.extend(metered.then(|| tally.energy_kwh.map_or(MISSING.into(), spell::energy)));
        Row { keys, figures, tally }
    };
    let rows = all.by_ref().take(most).map(row).collect();
    let rest = summary::left_out(scale, noun, all.map(|(_, tally)| tally.recoverable_gpu_hours));
    Table { title, keys, figures, rows, rest }
}

/// Each GPU's means, since the mean of a fleet hides one idle GPU. `None` for more than `most` GPUs.
pub fn devices(audit: &Audit, most: usize) -> Option<Table<'_>> {
    type Reading = fn(&DeviceSummary) -> Option<String>;
    if audit.gpus > most || audit.devices.is_empty() {
        return None;
    }
    let readings: [(&str, Reading); 5] = [
        ("Util", |device| device.utilization.map(percent)),
        ("SM", |device| device.sm_active.map(percent)),
        ("Tensor", |device| device.tensor_active.map(percent)),
        ("Memory", |device| device.memory_used_mib.map(memory)),
        ("Power", |device| device.power_watts.map(|watts| format!("{watts:.0} W"))),
    ];
    let logged = |read: &Reading| audit.devices.iter().any(|device| read(device).is_some());
    let (figures, readings): (Vec<_>, Vec<_>) = readings.into_iter().filter(|(_, read)| logged(read)).unzip();
    let modelled = audit.devices.iter().any(|summary| !summary.device.model.is_empty());
    let rows = audit.devices.iter().map(|summary| {
        let mut keys = vec![spell::device(&summary.device)];
        keys.extend(modelled.then(|| printable(summary.device.model.trim_start_matches("NVIDIA "))));
        let figures = readings.iter().map(|read| read(summary).unwrap_or(MISSING.into())).collect();
        Row { keys, figures, tally: &summary.tally }
    });
    let keys = ["GPU", "Model"][..1 + usize::from(modelled)].iter().map(|&key| key.into()).collect();
    Some(Table { title: "GPUs".into(), keys, figures, rows: rows.collect(), rest: None })
}
