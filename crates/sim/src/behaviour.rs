//! The things that a job can do, and the ranges from which their parameters are drawn.

use gpuscope_model::Millis;
use serde::Deserialize;

use crate::activity::Fault;
use crate::noise::Range;
use crate::scenario::some_duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Behaviour {
    #[default]
    Training,
    Decoding,
    Fp64,
    Pipeline,
    #[serde(alias = "standby")]
    QuietService,
    AllocatedIdle,
    IdleHolding,
    Hung,
    DataStall,
    CommWait,
    Topology,
    Straggler,
    LightKernels,
    Oversized,
    Throttled,
}

/// Values that a scenario fixes. The rest is drawn.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    pub sm: Option<f64>,
    pub tensor: Option<f64>,
    pub dram: Option<f64>,
    pub fp64: Option<f64>,
    pub busy: Option<f64>,
    pub wait: Option<f64>,
    #[serde(default, deserialize_with = "some_duration")]
    pub step: Option<Millis>,
    pub memory: Option<f64>,
    pub clock: Option<f64>,
    pub fault: Option<Fault>,
    pub slow_rank: Option<usize>,
}

/// A step is computing followed by waiting. `sm`, `tensor`, `dram` and `fp64` hold while a kernel runs.
#[derive(Clone, Copy, Debug)]
pub struct Ranges {
    pub sm: Range,
    pub tensor: Range,
    pub dram: Range,
    pub fp64: Range,
    /// The share of computing time in which a kernel runs; the rest is gaps between launches.
    pub busy: Range,
    /// The share of each step spent waiting.
    pub wait: Range,
    pub step_s: Range,
    /// The share of the GPU's memory that is held.
    pub memory: Range,
}

const NONE: Range = (0.0, 0.0);
const TRAINING: Ranges = Ranges {
    sm: (0.72, 0.96),
    tensor: (0.2, 0.68),
    dram: (0.25, 0.55),
    fp64: NONE,
    busy: (0.86, 1.0),
    wait: (0.01, 0.12),
    step_s: (0.2, 12.0),
    memory: (0.15, 0.96),
};
const LARGE: Ranges = Ranges { busy: (0.97, 1.0), memory: (0.5, 0.96), ..TRAINING };
const IDLE: Ranges = Ranges { sm: NONE, tensor: NONE, dram: NONE, busy: NONE, wait: NONE, ..TRAINING };
const DECODING: Ranges = Ranges {
    sm: (0.5, 0.85),
    tensor: (0.03, 0.2),
    dram: (0.5, 0.82),
    busy: (0.85, 0.99),
    wait: (0.0, 0.1),
    step_s: (2.0, 30.0),
    memory: (0.85, 0.95),
    ..TRAINING
};

impl Behaviour {
    pub fn ranges(self) -> Ranges {
        match self {
            Self::Training => TRAINING,
            Self::Decoding => DECODING,
            Self::Fp64 => Ranges { tensor: NONE, dram: (0.15, 0.65), fp64: (0.25, 0.8), ..TRAINING },
            Self::Pipeline => Ranges { sm: (0.8, 0.9), tensor: (0.45, 0.7), wait: (0.44, 0.54), ..LARGE },
            Self::QuietService => {
                Ranges { wait: (0.93, 0.99), step_s: (40.0, 400.0), memory: (0.25, 0.92), ..DECODING }
            }
            Self::AllocatedIdle => Ranges { memory: NONE, ..IDLE },
            Self::IdleHolding => Ranges { memory: (0.02, 0.96), ..IDLE },
            Self::Hung => Ranges { sm: (0.01, 0.4), busy: (1.0, 1.0), ..IDLE },
            Self::DataStall => {
                Ranges { wait: (0.42, 0.88), step_s: (0.5, 40.0), memory: (0.3, 0.96), ..TRAINING }
            }
            Self::CommWait | Self::Topology => Ranges { wait: (0.6, 0.88), ..LARGE },
            Self::Straggler => Ranges { wait: (0.3, 0.7), ..LARGE },
            Self::LightKernels => Ranges {
                sm: (0.06, 0.25),
                tensor: (0.0, 0.04),
                dram: (0.01, 0.1),
                wait: (0.0, 0.05),
                memory: (0.55, 0.92),
                ..TRAINING
            },
            Self::Oversized => Ranges {
                sm: (0.08, 0.25),
                tensor: (0.0, 0.06),
                dram: (0.02, 0.12),
                busy: (0.25, 0.95),
                step_s: (0.05, 1.0),
                memory: (0.02, 0.2),
                ..TRAINING
            },
            Self::Throttled => LARGE,
        }
    }

    /// The cause that this plants, by its name in the ledger.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Training | Self::Decoding | Self::Fp64 | Self::Pipeline => "productive",
            Self::QuietService => "standby",
            Self::AllocatedIdle => "allocated_idle",
            Self::IdleHolding => "idle_holding",
            Self::Hung => "hung",
            Self::DataStall => "data_stall",
            Self::CommWait => "comm_wait",
            Self::Topology => "topology",
            Self::Straggler => "straggler",
            Self::LightKernels => "light_kernels",
            Self::Oversized => "oversized",
            Self::Throttled => "throttled",
        }
    }

    pub fn is_service(self) -> bool {
        matches!(self, Self::Decoding | Self::QuietService)
    }

    pub fn needs_peers(self) -> bool {
        matches!(self, Self::Pipeline | Self::CommWait | Self::Topology | Self::Straggler)
    }

    /// Whether ranks wait for each other, in a kernel, and not for their host or for requests.
    pub fn waits_in_collective(self) -> bool {
        self.needs_peers() || matches!(self, Self::Training | Self::Fp64 | Self::Throttled)
    }

    /// Whether work gets done that a checkpoint could save.
    pub fn progresses(self) -> bool {
        !self.is_service() && !matches!(self, Self::AllocatedIdle | Self::IdleHolding | Self::Hung)
    }
}

#[cfg(test)]
mod tests {
    use super::Behaviour::*;

    #[test]
    fn the_reference_page_gives_the_ranges_in_use() {
        let page = include_str!("../../../docs/scenarios.md");
        let healthy = [Training, Decoding, Fp64, Pipeline, QuietService];
        let idle = [AllocatedIdle, IdleHolding, Hung];
        let slow = [DataStall, CommWait, Topology, Straggler, LightKernels, Oversized, Throttled];
        for behaviour in [&healthy[..], &idle, &slow].concat() {
            let all = behaviour.ranges();
            let cells = [all.sm, all.tensor, all.dram, all.busy, all.wait, all.step_s, all.memory]
                .map(|(low, high)| if low == high { format!("{low}") } else { format!("{low}-{high}") });
            let row = format!("| `{}` | {} |", behaviour.cause(), cells.join(" | "));
            assert!(page.contains(&row), "docs/scenarios.md lacks, for {behaviour:?}: {row}");
        }
    }
}
