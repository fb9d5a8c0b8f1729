//! The field catalogue. Adding a field here teaches it to every importer and to `docs/fields.md`.

use crate::Unit;

/// How readings of a field combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A level; readings average.
    Gauge,
    /// A running total; only differences mean anything.
    Counter,
    /// A code or a bit mask.
    Code,
}

/// Everything that is known about one field.
#[derive(Debug)]
pub struct Spec {
    /// gpuscope's own name.
    pub name: &'static str,
    pub help: &'static str,
    /// The unit of values in a [`crate::Sample`].
    pub unit: Unit,
    pub kind: Kind,
    /// The smallest difference worth keeping.
    pub step: f64,
    /// Anything larger is a driver's "no value" sentinel, or garbage.
    pub max: f64,
    pub dcgm_id: Option<u16>,
    /// Metric names of every generation, the classic one first. `None`: the unit depends on the release.
    pub dcgm: &'static [(&'static str, Option<Unit>)],
    /// The column tag of `dcgmi dmon`, in the classic name's unit.
    pub dcgmi_tag: &'static str,
    /// `--query-gpu` names, the preferred one first, with their unit.
    pub smi: (&'static [&'static str], Unit),
    /// The column of `nvidia-smi dmon`, with its unit.
    pub smi_dmon: (&'static str, Unit),
    /// Home-made column names, as words in any order, without the unit and without "gpu".
    pub words: &'static [&'static str],
}

const PLAIN: Spec = Spec {
    name: "",
    help: "",
    unit: Unit::PLAIN,
    kind: Kind::Code,
    step: 1.0,
    max: 65_535.0,
    dcgm_id: None,
    dcgm: &[],
    dcgmi_tag: "",
    smi: (&[], Unit::PLAIN),
    smi_dmon: ("", Unit::PLAIN),
    words: &[],
};
const GAUGE: Spec = Spec { kind: Kind::Gauge, ..PLAIN };
const UTILISATION: Spec = Spec { unit: Unit::RATIO, step: 1e-4, max: 1.005, ..GAUGE };
// DCGM scales profiling fields badly on MIG instances: 1.29 has been seen.
const ACTIVITY: Spec = Spec { max: 1.5, ..UTILISATION };
const MEMORY: Spec = Spec { unit: Unit::MIB, max: 4e6, ..GAUGE };
const POWER: Spec = Spec { unit: Unit::WATTS, step: 0.01, max: 5000.0, ..GAUGE };
const CLOCK: Spec = Spec { unit: Unit::MEGAHERTZ, max: 10_000.0, ..GAUGE };
const TRAFFIC: Spec = Spec { unit: Unit::BYTES_PER_S, step: 1e4, max: 2e13, ..GAUGE };

const PERCENT: Option<Unit> = Some(Unit::PERCENT);
const RATIO: Option<Unit> = Some(Unit::RATIO);
const MIB: Option<Unit> = Some(Unit::MIB);
const BYTES: Option<Unit> = Some(Unit::BYTES);
const WATTS: Option<Unit> = Some(Unit::WATTS);
const MHZ: Option<Unit> = Some(Unit::MEGAHERTZ);
const CELSIUS: Option<Unit> = Some(Unit::CELSIUS);
const NS: Option<Unit> = Some(Unit::NANOSECONDS);
const BYTES_PER_S: Option<Unit> = Some(Unit::BYTES_PER_S);
const KILO_KIB_PER_S: Option<Unit> = Some(Unit::KILO_KIB_PER_S);
const CODE: Option<Unit> = Some(Unit::PLAIN);

macro_rules! catalogue {
    ($($field:ident($name:literal, $base:ident, $help:literal) { $($key:ident: $value:expr,)* })*) => {
        /// One quantity that a GPU reports.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Field { $(#[doc = $help] $field,)* }

        impl Field {
            pub const ALL: &[Field] = &[$(Field::$field),*];
        }

        static SPECS: [Spec; Field::COUNT] = [$(Spec { name: $name, help: $help, $($key: $value,)* ..$base }),*];
    };
}

catalogue! {
    GpuUtil("gpu_util", UTILISATION, "Share of the last second in which any kernel ran") {
        dcgm_id: Some(203),
        // The `_RATIO` name holds percent in DCGM 4.6 and 0-1 from 4.7.
        dcgm: &[("DCGM_FI_DEV_GPU_UTIL", PERCENT), ("DCGM_FI_DEV_GPU_UTIL_RATIO", None),
            ("dcgm_gpu_utilization", PERCENT)],
        dcgmi_tag: "GPUTL",
        smi: (&["utilization.gpu"], Unit::PERCENT),
        smi_dmon: ("sm", Unit::PERCENT),
        words: &["util", "load", "usage", "busy", "duty cycle"],
    }
    MemUtil("mem_util", UTILISATION, "Share of time spent reading or writing memory; not how full it is") {
        dcgm_id: Some(204),
        dcgm: &[("DCGM_FI_DEV_MEM_COPY_UTIL", PERCENT), ("DCGM_FI_DEV_MEMORY_UTIL_RATIO", None),
            ("dcgm_mem_copy_utilization", PERCENT)],
        dcgmi_tag: "MCUTL",
        smi: (&["utilization.memory"], Unit::PERCENT),
        smi_dmon: ("mem", Unit::PERCENT),
        words: &["mem util", "mem copy util"],
    }
    EncUtil("enc_util", UTILISATION, "Video encoder utilisation") {
        dcgm_id: Some(206),
        dcgm: &[("DCGM_FI_DEV_ENC_UTIL", PERCENT), ("DCGM_FI_DEV_ENC_UTIL_RATIO", None),
            ("dcgm_enc_utilization", PERCENT)],
        dcgmi_tag: "ECUTL",
        smi: (&["utilization.encoder"], Unit::PERCENT),
        smi_dmon: ("enc", Unit::PERCENT),
        words: &["enc util", "encoder util"],
    }
    DecUtil("dec_util", UTILISATION, "Video decoder utilisation") {
        dcgm_id: Some(207),
        dcgm: &[("DCGM_FI_DEV_DEC_UTIL", PERCENT), ("DCGM_FI_DEV_DEC_UTIL_RATIO", None),
            ("dcgm_dec_utilization", PERCENT)],
        dcgmi_tag: "DCUTL",
        smi: (&["utilization.decoder"], Unit::PERCENT),
        smi_dmon: ("dec", Unit::PERCENT),
        words: &["dec util", "decoder util"],
    }
    GrActive("gr_active", ACTIVITY, "Share of the whole interval in which the compute engine was busy") {
        dcgm_id: Some(1001),
        dcgm: &[("DCGM_FI_PROF_GR_ENGINE_ACTIVE", RATIO), ("DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", RATIO)],
        dcgmi_tag: "GRACT",
        words: &["gr active", "gr engine active", "graphics engine active"],
    }
    SmActive("sm_active", ACTIVITY, "Share of SMs that had work, averaged over time") {
        dcgm_id: Some(1002),
        dcgm: &[("DCGM_FI_PROF_SM_ACTIVE", RATIO), ("DCGM_FI_PROF_SM_UTIL_RATIO", RATIO)],
        dcgmi_tag: "SMACT",
        words: &["sm active"],
    }
    TensorActive("tensor_active", ACTIVITY, "Share of cycles in which the tensor cores worked") {
        dcgm_id: Some(1004),
        dcgm: &[("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", RATIO), ("DCGM_FI_PROF_TENSOR_UTIL_RATIO", RATIO)],
        dcgmi_tag: "TENSO",
        words: &["tensor active", "pipe tensor active", "tensor core active", "tensor util"],
    }
    DramActive("dram_active", ACTIVITY, "Share of cycles in which the memory interface moved data") {
        dcgm_id: Some(1005),
        dcgm: &[("DCGM_FI_PROF_DRAM_ACTIVE", RATIO), ("DCGM_FI_PROF_DRAM_UTIL_RATIO", RATIO)],
        dcgmi_tag: "DRAMA",
        words: &["dram active", "dram util"],
    }
    Fp64Active("fp64_active", ACTIVITY, "Share of cycles in which the FP64 pipe worked") {
        dcgm_id: Some(1006),
        dcgm: &[("DCGM_FI_PROF_PIPE_FP64_ACTIVE", RATIO), ("DCGM_FI_PROF_FP64_UTIL_RATIO", RATIO)],
        dcgmi_tag: "FP64A",
        words: &["fp64 active", "pipe fp64 active"],
    }
    MemUsed("mem_used", MEMORY, "Memory in use") {
        dcgm_id: Some(252),
        dcgm: &[("DCGM_FI_DEV_FB_USED", MIB), ("DCGM_FI_DEV_FB_USED_BYTES", BYTES), ("dcgm_fb_used", MIB)],
        dcgmi_tag: "FBUSD",
        smi: (&["memory.used"], Unit::MIB),
        smi_dmon: ("fb", Unit::MIB),
        words: &["mem used", "mem usage", "mem"],
    }
    MemFree("mem_free", MEMORY, "Memory free") {
        dcgm_id: Some(251),
        dcgm: &[("DCGM_FI_DEV_FB_FREE", MIB), ("DCGM_FI_DEV_FB_FREE_BYTES", BYTES), ("dcgm_fb_free", MIB)],
        dcgmi_tag: "FBFRE",
        smi: (&["memory.free"], Unit::MIB),
        words: &["mem free"],
    }
    MemReserved("mem_reserved", MEMORY, "Memory that the driver keeps") {
        dcgm_id: Some(253),
        dcgm: &[("DCGM_FI_DEV_FB_RESERVED", MIB), ("DCGM_FI_DEV_FB_RESERVED_BYTES", BYTES)],
        dcgmi_tag: "FBRSV",
        smi: (&["memory.reserved"], Unit::MIB),
    }
    MemTotal("mem_total", MEMORY, "Memory installed") {
        dcgm_id: Some(250),
        dcgm: &[("DCGM_FI_DEV_FB_TOTAL", MIB), ("DCGM_FI_DEV_FB_CAPACITY_BYTES", BYTES)],
        dcgmi_tag: "FBTTL",
        smi: (&["memory.total"], Unit::MIB),
        words: &["mem total", "mem capacity"],
    }
    MemUsedShare("mem_used_share", UTILISATION, "Share of memory in use") {
        dcgm_id: Some(254),
        dcgm: &[("DCGM_FI_DEV_FB_USED_PERCENT", RATIO), ("DCGM_FI_DEV_FB_USED_RATIO", RATIO)],
        dcgmi_tag: "FBUSP",
        words: &["mem used share", "mem used", "mem usage", "mem"],
    }
    Power("power", POWER, "Power drawn by the board") {
        dcgm_id: Some(155),
        dcgm: &[("DCGM_FI_DEV_POWER_USAGE", WATTS), ("DCGM_FI_DEV_BOARD_POWER_WATTS", WATTS),
            ("dcgm_power_usage", WATTS)],
        dcgmi_tag: "POWER",
        smi: (&["power.draw", "power.draw.average", "power.draw.instant"], Unit::WATTS),
        smi_dmon: ("pwr", Unit::WATTS),
        words: &["power", "power draw", "power usage", "power consumption"],
    }
    PowerLimit("power_limit", POWER, "The power limit in force") {
        dcgm_id: Some(164),
        dcgm: &[("DCGM_FI_DEV_ENFORCED_POWER_LIMIT", WATTS), ("DCGM_FI_DEV_POWER_MGMT_LIMIT", WATTS),
            ("DCGM_FI_DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS", WATTS),
            ("DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS", WATTS)],
        dcgmi_tag: "EPLMT",
        smi: (&["enforced.power.limit", "power.limit"], Unit::WATTS),
        words: &["power limit", "power cap"],
    }
    Energy("energy", PLAIN, "Energy used since the driver loaded") {
        unit: Unit::JOULES,
        kind: Kind::Counter,
        step: 0.1,
        max: 1e12,
        dcgm_id: Some(156),
        dcgm: &[("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", Some(Unit::MILLIJOULES)),
            ("DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", Some(Unit::JOULES)),
            ("dcgm_total_energy_consumption", Some(Unit::MILLIJOULES))],
        dcgmi_tag: "TOTEC",
        words: &["energy", "energy total", "energy total consumption"],
    }
    Temperature("temperature", GAUGE, "Temperature of the GPU die") {
        unit: Unit::CELSIUS,
        step: 0.5,
        max: 200.0,
        dcgm_id: Some(150),
        dcgm: &[("DCGM_FI_DEV_GPU_TEMP", CELSIUS), ("DCGM_FI_DEV_GPU_TEMP_CELSIUS", CELSIUS),
            ("dcgm_gpu_temp", CELSIUS)],
        dcgmi_tag: "TMPTR",
        smi: (&["temperature.gpu"], Unit::CELSIUS),
        smi_dmon: ("gtemp", Unit::CELSIUS),
        words: &["temp"],
    }
    SmClock("sm_clock", CLOCK, "SM clock") {
        dcgm_id: Some(100),
        dcgm: &[("DCGM_FI_DEV_SM_CLOCK", MHZ), ("DCGM_FI_DEV_SM_CLOCK_HERTZ", Some(Unit::HERTZ)),
            ("dcgm_sm_clock", MHZ)],
        dcgmi_tag: "SMCLK",
        smi: (&["clocks.current.sm", "clocks.sm", "clocks.current.graphics", "clocks.gr"], Unit::MEGAHERTZ),
        smi_dmon: ("pclk", Unit::MEGAHERTZ),
        words: &["sm clock", "graphics clock", "clock"],
    }
    MaxSmClock("max_sm_clock", CLOCK, "Highest SM clock of the device") {
        dcgm_id: Some(113),
        dcgm: &[("DCGM_FI_DEV_MAX_SM_CLOCK", MHZ)],
        dcgmi_tag: "SMMAX",
        smi: (&["clocks.max.sm", "clocks.max.graphics", "clocks.max.gr"], Unit::MEGAHERTZ),
        words: &["max sm clock"],
    }
    ClockReasons("clock_reasons", PLAIN, "Why the clock is held down, as a bit mask") {
        dcgm_id: Some(112),
        dcgm: &[("DCGM_FI_DEV_CLOCKS_EVENT_REASONS", CODE), ("DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", CODE)],
        dcgmi_tag: "DVCCTR",
        smi: (&["clocks_event_reasons.active", "clocks_throttle_reasons.active"], Unit::PLAIN),
        words: &["clock reasons", "throttle reasons", "clock throttle reasons", "clock event reasons"],
    }
    ThermalViolation("thermal_violation", PLAIN, "Time spent slowed by heat since the driver loaded") {
        unit: Unit::SECONDS,
        kind: Kind::Counter,
        step: 1e-3,
        max: 1e9,
        dcgm_id: Some(241),
        dcgm: &[("DCGM_FI_DEV_THERMAL_VIOLATION", NS), ("dcgm_thermal_violation", NS)],
        dcgmi_tag: "TVIOL",
        smi: (&["clocks_event_reasons_counters.sw_thermal_slowdown"], Unit::MICROSECONDS),
        words: &["thermal violation"],
    }
    PcieTx("pcie_tx", TRAFFIC, "Bytes sent over PCIe") {
        dcgm_id: Some(1009),
        dcgm: &[("DCGM_FI_PROF_PCIE_TX_BYTES", BYTES_PER_S)],
        dcgmi_tag: "PCITX",
        smi_dmon: ("txpci", Unit::MB_PER_S),
        words: &["pcie tx"],
    }
    PcieRx("pcie_rx", TRAFFIC, "Bytes received over PCIe") {
        dcgm_id: Some(1010),
        dcgm: &[("DCGM_FI_PROF_PCIE_RX_BYTES", BYTES_PER_S)],
        dcgmi_tag: "PCIRX",
        smi_dmon: ("rxpci", Unit::MB_PER_S),
        words: &["pcie rx"],
    }
    NvlinkTx("nvlink_tx", TRAFFIC, "Bytes sent over all NVLinks") {
        dcgm_id: Some(1011),
        dcgm: &[("DCGM_FI_PROF_NVLINK_TX_BYTES", BYTES_PER_S)],
        dcgmi_tag: "NVLTX",
        words: &["nvlink tx"],
    }
    NvlinkRx("nvlink_rx", TRAFFIC, "Bytes received over all NVLinks") {
        dcgm_id: Some(1012),
        dcgm: &[("DCGM_FI_PROF_NVLINK_RX_BYTES", BYTES_PER_S)],
        dcgmi_tag: "NVLRX",
        words: &["nvlink rx"],
    }
    NvlinkTotal("nvlink_total", TRAFFIC, "NVLink bytes both ways; a rate, though DCGM types it as a counter") {
        dcgm_id: Some(449),
        dcgm: &[("DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL", KILO_KIB_PER_S),
            ("DCGM_FI_DEV_NVLINK_THROUGHPUT_TOTAL", KILO_KIB_PER_S),
            ("DCGM_FI_DEV_NVLINK_THROUGHPUT_BYTES_PER_SECOND", BYTES_PER_S),
            ("dcgm_nvlink_bandwidth_total", KILO_KIB_PER_S)],
        dcgmi_tag: "NBWLT",
        words: &["nvlink total", "nvlink"],
    }
    Xid("xid", PLAIN, "The latest Xid error code; it stays until the exporter restarts") {
        dcgm_id: Some(230),
        dcgm: &[("DCGM_FI_DEV_XID_ERRORS", CODE), ("DCGM_FI_DEV_XID_ERROR", CODE), ("dcgm_xid_errors", CODE)],
        dcgmi_tag: "XIDER",
        words: &["xid", "xid errors"],
    }
    Lost("lost", PLAIN, "1 where the driver answered `GPU is lost`, `GPU requires reset` or `Unknown Error`") {}
}

/// The bits of [`Field::ClockReasons`] from bit 0, as nvidia-smi names their columns.
pub const CLOCK_REASONS: [&str; 8] = [
    "gpu_idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "sync_boost",
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
];

/// The reasons that mean heat or a power fault. The power cap (0x04) is normal at full load.
pub const CLOCK_FAULTS: u64 = 0x08 | 0x20 | 0x40 | 0x80;

impl Field {
    pub const COUNT: usize = Field::ALL.len();

    #[inline]
    pub fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }

    /// The field and unit behind a DCGM metric name of any generation, in any letter case.
    pub fn from_dcgm(name: &str) -> Option<(Field, Option<Unit>)> {
        Field::ALL.iter().find_map(|&field| {
            let (_, unit) = field.spec().dcgm.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
            Some((field, *unit))
        })
    }

    /// The field behind a `dcgmi dmon` column tag.
    pub fn from_dcgmi_tag(tag: &str) -> Option<(Field, Option<Unit>)> {
        let field = Field::ALL.iter().find(|field| field.spec().dcgmi_tag.eq_ignore_ascii_case(tag))?;
        Some((*field, field.spec().dcgm.first()?.1))
    }
}

/// A set of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldSet(u64);

const _: () = assert!(Field::COUNT <= u64::BITS as usize);

impl FieldSet {
    #[inline]
    pub fn contains(self, field: Field) -> bool {
        self.0 & (1 << field as u32) != 0
    }

    #[inline]
    pub fn insert(&mut self, field: Field) {
        self.0 |= 1 << field as u32;
    }

    #[inline]
    pub fn union(self, other: FieldSet) -> FieldSet {
        FieldSet(self.0 | other.0)
    }

    #[inline]
    pub fn intersects(self, other: FieldSet) -> bool {
        self.0 & other.0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Field> {
        Field::ALL.iter().copied().filter(move |field| self.contains(*field))
    }
}

impl FromIterator<Field> for FieldSet {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> FieldSet {
        FieldSet(fields.into_iter().fold(0, |bits, field| bits | 1 << field as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_leads_back_to_its_field_in_a_unit_that_converts() {
        for &field in Field::ALL {
            let spec = field.spec();
            assert_eq!(spec.unit.factor, 1.0, "{}", spec.name);
            for &(name, unit) in spec.dcgm {
                assert_eq!(Field::from_dcgm(&name.to_lowercase()), Some((field, unit)));
                assert!(unit.is_none_or(|unit| unit.dimension == spec.unit.dimension), "{name}");
            }
            assert!(spec.smi.0.is_empty() || spec.smi.1.dimension == spec.unit.dimension, "{}", spec.name);
        }
    }
}
