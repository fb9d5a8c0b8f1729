//! What a GPU physically does during a window of time. Workloads produce it and sensors read it.

use serde::Deserialize;

/// Means over one window. Shares run from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    /// The share of time in which any kernel ran.
    pub busy: f64,
    pub sm: f64,
    pub tensor: f64,
    pub dram: f64,
    pub fp64: f64,
    /// The power that the work would draw at full clock, from 0 (idle) to 1 (the limit) and beyond.
    pub demand: f64,
    pub pcie_tx_bytes_s: f64,
    pub pcie_rx_bytes_s: f64,
    /// In each direction.
    pub nvlink_bytes_s: f64,
}

impl Activity {
    /// Adds `other`, which went on for `share` of the window.
    #[inline]
    pub fn add(&mut self, other: &Activity, share: f64) {
        self.busy += other.busy * share;
        self.sm += other.sm * share;
        self.tensor += other.tensor * share;
        self.dram += other.dram * share;
        self.fp64 += other.fp64 * share;
        self.demand += other.demand * share;
        self.pcie_tx_bytes_s += other.pcie_tx_bytes_s * share;
        self.pcie_rx_bytes_s += other.pcie_rx_bytes_s * share;
        self.nvlink_bytes_s += other.nvlink_bytes_s * share;
    }
}

/// What holds at an instant, and is not averaged.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Condition {
    /// The share of memory held. Above 0, a process has a context on the GPU.
    pub memory: f64,
    pub slowdown: Option<Slowdown>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slowdown {
    pub fault: Fault,
    /// The share of the highest clock that is left.
    pub clock: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Thermal,
    PowerBrake,
}
