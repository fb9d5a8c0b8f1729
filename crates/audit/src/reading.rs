//! A sample reduced to the signals that the rules use, and sums of those signals over time.

use std::ops::{Index, IndexMut};

use gpuscope_model::field::CLOCK_FAULTS;
use gpuscope_model::{Device, Field, Millis, Sample};

/// One signal. Shares run from 0 to 1; a yes-or-no signal averages to the share of time that it held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// The driver's utilisation or, where there is none, engine activity.
    Util,
    /// Share of time in which kernels ran: engine activity, which spans the interval, before utilisation.
    Busy,
    /// Whether anything at all ran.
    Active,
    /// Whether a utilisation spot check found next to nothing running.
    Starved,
    Sm,
    Tensor,
    Dram,
    Fp64,
    MemUtil,
    Codec,
    MemMib,
    MemShare,
    Watts,
    /// Of the power limit.
    PowerShare,
    /// How far power moved since the reading before, where it moved.
    WattsStep,
    /// Mean power for the energy account: from the energy counter where there is one.
    Draw,
    Celsius,
    ClockMhz,
    /// Of the highest clock.
    ClockShare,
    /// Whether the driver slowed the clock for heat or a power fault.
    Fault,
    /// GB/s, both ways.
    Pcie,
    /// GB/s.
    PcieOut,
    /// GB/s, both ways.
    Nvlink,
    Lost,
}

const LANES: usize = Lane::Lost as usize + 1;

/// A value for each lane. NaN stands for missing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signals([f32; LANES]);

impl Signals {
    const MISSING: Signals = Signals([f32::NAN; LANES]);

    #[inline]
    pub fn get(&self, lane: Lane) -> Option<f32> {
        Some(self[lane]).filter(|value| !value.is_nan())
    }

    /// False where the signal is missing.
    pub fn at_least(&self, lane: Lane, least: f32) -> bool {
        self[lane] >= least
    }

    /// False where the signal is missing.
    pub fn below(&self, lane: Lane, limit: f32) -> bool {
        self[lane] < limit
    }

    pub fn has(&self, lane: Lane) -> bool {
        !self[lane].is_nan()
    }

    /// Whether at least this much memory is in use. Of a card of unknown size, 8 to 80 GB are allowed for.
    pub fn holds(&self, mib: f32) -> Option<bool> {
        match (self.get(Lane::MemMib), self.get(Lane::MemShare)) {
            (Some(used), _) => Some(used >= mib),
            (None, Some(share)) if share * 8192.0 >= mib => Some(true),
            (None, Some(share)) if share * 81_920.0 < mib => Some(false),
            _ => None,
        }
    }

    /// SM activity or, without it, a rough stand-in from what the SMs' work causes.
    pub fn work(&self) -> Option<f32> {
        self.get(Lane::Sm).or_else(|| {
            // Healthy training shows SM activity of about 1.5 to 3 times its tensor or DRAM activity.
            let traffic = self.get(Lane::Dram).or(self.get(Lane::MemUtil).map(|share| share * 0.7));
            let heat = if self.has(Lane::Dram) { f32::NAN } else { self[Lane::PowerShare] * 1.2 - 0.25 };
            let guess =
                (self[Lane::Tensor] * 1.7).max(traffic.map_or(f32::NAN, |share| share * 1.7)).max(heat);
            (!guess.is_nan()).then(|| guess.clamp(0.0, 1.0))
        })
    }
}

impl Index<Lane> for Signals {
    type Output = f32;

    #[inline]
    fn index(&self, lane: Lane) -> &f32 {
        &self.0[lane as usize]
    }
}

impl IndexMut<Lane> for Signals {
    #[inline]
    fn index_mut(&mut self, lane: Lane) -> &mut f32 {
        &mut self.0[lane as usize]
    }
}

/// Time-weighted sums. `f32` serves one cell; longer periods need `f64`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums<T> {
    total: [T; LANES],
    weight_ms: [T; LANES],
}

impl Sums<f32> {
    #[inline]
    pub fn add(&mut self, signals: &Signals, length: Millis) {
        let length = length as f32;
        for ((total, weight), value) in self.total.iter_mut().zip(&mut self.weight_ms).zip(signals.0) {
            *total += if value.is_nan() { 0.0 } else { value * length };
            *weight += if value.is_nan() { 0.0 } else { length };
        }
    }
}

impl<T: Copy + std::ops::AddAssign + Into<f64>> Sums<T> {
    pub fn merge<U: Copy + Into<T>>(&mut self, other: &Sums<U>) {
        for lane in 0..LANES {
            self.total[lane] += other.total[lane].into();
            self.weight_ms[lane] += other.weight_ms[lane].into();
        }
    }

    #[inline]
    pub fn mean(&self, lane: Lane) -> Option<f64> {
        let weight = self.weight_ms(lane);
        (weight > 0.0).then(|| self.total[lane as usize].into() / weight)
    }

    pub fn weight_ms(&self, lane: Lane) -> f64 {
        self.weight_ms[lane as usize].into()
    }

    pub fn means(&self) -> Signals {
        Signals(std::array::from_fn(|lane| (self.total[lane].into() / self.weight_ms[lane].into()) as f32))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub at: Millis,
    pub tenancy: usize,
    pub signals: Signals,
    /// Running totals; NaN where missing.
    pub joules: f64,
    pub slowed_seconds: f64,
}

/// Turns one device's samples into readings, in time order.
pub(crate) struct Reducer {
    is_mig: bool,
    total_mib: f32,
    limit_watts: f32,
    max_clock_mhz: f32,
    last_watts: f32,
    repeats: u32,
}

/// The Xid of a GPU that has fallen off the bus.
const XID_LOST: f32 = 79.0;

impl Reducer {
    pub fn new(device: &Device) -> Reducer {
        let known = |value: Option<u16>| value.map_or(f32::NAN, f32::from);
        let hardware = device.hardware();
        let total_gb = match &device.mig {
            Some(mig) => mig.profile.split(['.', '+']).find_map(|part| part.strip_suffix("gb")?.parse().ok()),
            None => hardware.map(|hardware| hardware.memory_gb),
        };
        Reducer {
            is_mig: device.mig.is_some(),
            total_mib: known(total_gb) * 1024.0,
            limit_watts: known(hardware.map(|hardware| hardware.tdp_watts)),
            max_clock_mhz: known(hardware.map(|hardware| hardware.max_clock_mhz)),
            last_watts: f32::NAN,
            repeats: 0,
        }
    }

    #[inline]
    pub fn reduce(&mut self, sample: &Sample) -> Reading {
        let get = |field| sample.get(field).map_or(f32::NAN, |value| value as f32);
        let or = |first: f32, second: f32| if first.is_nan() { second } else { first };
        let flag = |known: f32, holds: bool| if known.is_nan() { f32::NAN } else { f32::from(holds) };
        let both = |a: f32, b: f32| or(a + b, a.max(b) * 2.0) * 1e-9;
        let share = |field| if get(field) > 1.0 { 1.0 } else { get(field) };
        let remember = |kept: &mut f32, value: f32| *kept = if value > 0.0 { value } else { *kept };
        let mut out = Signals::MISSING;

        // MIG rows report utilisation as 0 whatever runs.
        let util = if self.is_mig && get(Field::GpuUtil) == 0.0 { f32::NAN } else { share(Field::GpuUtil) };
        // Profiling fields stick at 0 while another profiler holds the counters. Power then gives them away.
        let is_stuck = util >= 0.5
            && get(Field::Power) >= 0.5 * self.limit_watts
            && or(get(Field::GrActive), get(Field::SmActive)) == 0.0
            && !self.is_mig;
        let profiled = |field| if is_stuck { f32::NAN } else { share(field) };
        let (engine, sm) = (profiled(Field::GrActive), profiled(Field::SmActive));
        let codec = get(Field::EncUtil).max(get(Field::DecUtil));
        let active = util >= 0.03 || engine >= 0.01 || sm >= 0.01 || codec >= 0.03;
        out[Lane::Util] = or(util, engine);
        out[Lane::Busy] = or(engine, util);
        out[Lane::Active] = flag(or(out[Lane::Busy], sm), active);
        out[Lane::Starved] = flag(util, util < 0.1);
        out[Lane::Sm] = sm;
        out[Lane::Tensor] = profiled(Field::TensorActive);
        out[Lane::Dram] = profiled(Field::DramActive);
        out[Lane::Fp64] = profiled(Field::Fp64Active);
        out[Lane::Codec] = codec;

        let (used, free) = (get(Field::MemUsed), get(Field::MemFree));
        let reserved = or(get(Field::MemReserved), 0.0);
        remember(&mut self.total_mib, or(get(Field::MemTotal), used + free + reserved));
        let from_free = get(Field::MemTotal) - free - reserved;
        let used = or(used, or(get(Field::MemUsedShare) * self.total_mib, from_free));
        let filled = or(used / self.total_mib, get(Field::MemUsedShare));
        out[Lane::MemMib] = used;
        out[Lane::MemShare] = if filled > 1.0 { 1.0 } else { filled };

        let watts = get(Field::Power);
        self.repeats =
            if watts == self.last_watts || watts.is_nan() { self.repeats.saturating_add(1) } else { 0 };
        out[Lane::Draw] = watts;
        // An instance repeats the power and memory traffic of its whole GPU, which say nothing about it.
        if !self.is_mig {
            remember(&mut self.limit_watts, get(Field::PowerLimit));
            out[Lane::Watts] = watts;
            out[Lane::PowerShare] = watts / self.limit_watts;
            out[Lane::WattsStep] = if self.repeats == 0 { (watts - self.last_watts).abs() } else { f32::NAN };
            out[Lane::MemUtil] = get(Field::MemUtil);
        }
        self.last_watts = or(watts, self.last_watts);

        remember(&mut self.max_clock_mhz, get(Field::MaxSmClock));
        out[Lane::Celsius] = get(Field::Temperature);
        out[Lane::ClockMhz] = get(Field::SmClock);
        out[Lane::ClockShare] = out[Lane::ClockMhz] / self.max_clock_mhz;
        let reasons = get(Field::ClockReasons);
        out[Lane::Fault] = flag(reasons, u64::from(reasons as u32) & CLOCK_FAULTS != 0);
        out[Lane::Pcie] = both(get(Field::PcieTx), get(Field::PcieRx));
        out[Lane::PcieOut] = get(Field::PcieTx) * 1e-9;
        // Either NVLink field can be stuck at 0 while the other works.
        out[Lane::Nvlink] =
            both(get(Field::NvlinkTx), get(Field::NvlinkRx)).max(get(Field::NvlinkTotal) * 1e-9);

        // The Xid field keeps its value after a recovery, so it counts only while nothing else moves.
        let off_bus = get(Field::Xid) == XID_LOST && (!active || self.repeats >= 3);
        out[Lane::Lost] = f32::from(off_bus || get(Field::Lost) > 0.0);

        Reading {
            at: sample.at,
            tenancy: sample.tenancy,
            signals: out,
            joules: sample.get(Field::Energy).unwrap_or(f64::NAN),
            slowed_seconds: sample.get(Field::ThermalViolation).unwrap_or(f64::NAN),
        }
    }
}
