//! A simulation as a wide CSV file, with dcgm-exporter's names and units.

use std::io::{self, BufWriter, Write};

use gpuscope_model::time::timestamp;
use gpuscope_model::{Device, Field, Holder, Owner};

use crate::Simulation;
use crate::simulation::{Sampler, tick_at};

const LABELS: [&str; 3] = ["user", "queue", "image"];

impl Simulation {
    /// Writes one row per GPU and instant, in time order. A missing reading is an empty cell.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let mut fields = self.scenario.fields.set();
        if !self.scenario.losses.is_empty() {
            fields.insert(Field::Xid);
        }
        writeln!(out, "# simulated by gpuscope")?;
        write!(out, "timestamp,Hostname,gpu,UUID,modelName,namespace,pod,hpc_job,{}", LABELS.join(","))?;
        let mut columns = Vec::new();
        for field in fields.iter() {
            let Some((name, unit)) = field.spec().dcgm.first() else { continue };
            write!(out, ",{name}")?;
            columns.push((field, unit.map_or(1.0, |unit| unit.factor)));
        }
        writeln!(out)?;

        let devices = &self.cluster.devices;
        let mut samplers: Vec<_> = (0..devices.len()).map(|device| Sampler::new(self, device)).collect();
        for tick in 0..tick_at(&self.scenario, self.scenario.duration) {
            let time = timestamp(self.scenario.first_instant() + tick * self.scenario.interval).to_string();
            for (device, sampler) in devices.iter().zip(&mut samplers) {
                let Some((sample, tenancies)) = sampler.step() else { continue };
                out.write_all(time.as_bytes())?;
                write_identity(&mut out, device, &tenancies[sample.tenancy].holders()[0])?;
                for &(field, factor) in &columns {
                    out.write_all(b",")?;
                    if let Some(value) = sample.get(field) {
                        write_number(&mut out, value / factor)?;
                    }
                }
                out.write_all(b"\n")?;
            }
        }
        out.flush()
    }
}

fn write_identity(out: &mut impl Write, device: &Device, holder: &Holder) -> io::Result<()> {
    let owner = match &holder.owner {
        Some(Owner::Pod { namespace, name }) => [namespace.as_str(), name, ""],
        Some(Owner::Slurm(id)) => ["", "", id],
        Some(Owner::User(_)) | None => [""; 3],
    };
    let gpu = [&device.host, &device.index, &device.uuid, &device.model].map(String::as_str);
    let labels = LABELS.map(|label| holder.labels.get(label).map_or("", String::as_str));
    for cell in gpu.into_iter().chain(owner).chain(labels) {
        if cell.contains([',', '"']) {
            write!(out, ",\"{}\"", cell.replace('"', "\"\""))?;
        } else {
            write!(out, ",{cell}")?;
        }
    }
    Ok(())
}

/// Rounds away what the change of unit left in the last digits. Large values are whole in DCGM.
fn write_number(out: &mut impl Write, value: f64) -> io::Result<()> {
    let millionths = (value * 1e6).round();
    if value >= 1e4 || millionths % 1e6 == 0.0 {
        write!(out, "{}", value.round() as u64)
    } else {
        write!(out, "{}", millionths / 1e6)
    }
}
