//! One GPU's part in a job: a repeating step of computing and waiting, drawn from a behaviour.

use gpuscope_model::Period;
use gpuscope_model::time::{MINUTE, SECOND};

use crate::activity::{Activity, Condition, Fault, Slowdown};
use crate::behaviour::Behaviour;
use crate::noise::{Noise, Range};
use crate::scenario::Phase;

const GB: f64 = 1e9;

/// Where a GPU stands in its job.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub rank: usize,
    pub ranks: usize,
    pub nodes: usize,
    /// Whether NVLink joins it to another of the job's GPUs.
    pub nvlink: bool,
    /// Draws parameters, which all runs of a job share since they run the same code.
    pub job: Noise,
    /// Times the steps, which all ranks of a run take together.
    pub run: Noise,
}

/// The default is an empty GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    computing: Activity,
    waiting: Activity,
    /// The mean share of a step spent computing.
    duty: f64,
    step_ms: f64,
    /// How much single steps differ, from 0 to 1.
    jitter: f64,
    /// How far the intensity of the work moves over minutes.
    drift: f64,
    run: Noise,
    own: Noise,
    pub condition: Condition,
}

impl Seat {
    pub fn is_slow(&self, phase: &Phase) -> bool {
        let slow_rank = phase.with.slow_rank.unwrap_or(self.job.of("slow_rank").below(self.ranks));
        phase.behaviour == Behaviour::Straggler && self.rank == slow_rank
    }

    fn draw(&self, name: &str, range: Range) -> f64 {
        self.job.of(name).within(range)
    }

    /// A factor near 1 that sets this rank apart from its peers.
    fn spread(&self, name: &str, by: f64) -> f64 {
        1.0 + by * self.job.of(name).at(self.rank as i64).signed()
    }
}

impl Load {
    /// `held` is the job's share of memory in its previous phase. Returns the share in this one too.
    pub fn draw(phase: &Phase, seat: &Seat, held: Option<f64>) -> (Load, f64) {
        let (behaviour, with, ranges) = (phase.behaviour, &phase.with, phase.behaviour.ranges());
        if behaviour == Behaviour::AllocatedIdle {
            return (Load::default(), 0.0);
        }
        // A job that hangs or stalls keeps the memory that it had. Two behaviours are defined by theirs.
        let sized = matches!(behaviour, Behaviour::LightKernels | Behaviour::Oversized);
        let kept = held.filter(|held| *held > 0.0 && !sized);
        let memory = with.memory.or(kept).unwrap_or(seat.draw("memory", ranges.memory));
        let mut wait = with.wait.unwrap_or(seat.draw("wait", ranges.wait));
        if seat.is_slow(phase) {
            wait = wait.min(seat.draw("slow_wait", (0.01, 0.05)));
        } else if behaviour == Behaviour::Pipeline {
            // Stages are never cut quite evenly.
            wait = (wait * seat.spread("stage", 0.06)).min(1.0);
        }
        let drawn_step_ms = seat.job.of("step").log_within(ranges.step_s) * SECOND as f64;
        let (jitter, drift) = match behaviour {
            Behaviour::Hung | Behaviour::IdleHolding => (0.0, 0.0),
            Behaviour::QuietService => (1.0, 0.1),
            Behaviour::Decoding | Behaviour::LightKernels | Behaviour::Oversized => {
                (0.8, seat.draw("drift", (0.06, 0.2)))
            }
            Behaviour::DataStall => (0.6, 0.03),
            _ => (0.2, seat.draw("drift", (0.01, 0.04))),
        };
        let load = Load {
            computing: computing(phase, seat),
            waiting: waiting(behaviour, seat),
            duty: 1.0 - wait,
            step_ms: with.step.map_or(drawn_step_ms, |step| step as f64),
            jitter,
            drift,
            run: seat.run,
            own: seat.run.of("rank").at(seat.rank as i64),
            condition: Condition {
                memory: (memory * seat.spread("rank_memory", 0.012)).clamp(0.006, 0.995),
                slowdown: (behaviour == Behaviour::Throttled).then(|| slowdown(phase, seat)),
            },
        };
        (load, memory)
    }

    /// Weights arrive over PCIe, and hardly any kernel runs.
    pub fn loading(&self, seat: &Seat) -> Load {
        let pcie_rx_bytes_s = seat.draw("weights", (1.0, 8.0)) * GB;
        let copying = Activity { busy: 0.2, sm: 0.02, dram: 0.01, demand: 0.02, pcie_rx_bytes_s, ..idle() };
        self.interlude(copying, 0.3, 0.4)
    }

    /// Compilation, with a few first steps in between.
    pub fn warming_up(&self) -> Load {
        self.interlude(self.computing, 0.15, 0.85)
    }

    /// State leaves over PCIe. In some jobs one rank writes while the others spin at a barrier.
    pub fn saving(&self, seat: &Seat) -> Load {
        if seat.rank > 0 && seat.job.of("barrier").chance(0.5) {
            let spinning = Activity { busy: 1.0, sm: 0.01, demand: 0.02, ..idle() };
            return self.interlude(spinning, 1.0, 1.0);
        }
        let pcie_tx_bytes_s = seat.draw("saving", (1.0, 10.0)) * GB;
        self.interlude(Activity { busy: 0.1, dram: 0.005, demand: 0.02, pcie_tx_bytes_s, ..idle() }, 0.3, 1.0)
    }

    fn interlude(&self, computing: Activity, duty: f64, memory_factor: f64) -> Load {
        let condition = Condition { memory: self.condition.memory * memory_factor, slowdown: None };
        Load { computing, waiting: idle(), duty, step_ms: 9000.0, jitter: 0.9, condition, ..*self }
    }

    /// The mean over `window`, whose times count from the start of the scenario.
    pub fn activity(&self, window: Period) -> Activity {
        let mut mean = idle();
        if self.duty <= 0.0 {
            return self.waiting;
        }
        let share = self.computing_share(window);
        let slow = self.run.at(1).wander(window.end as f64 / (7 * MINUTE) as f64);
        let level = 1.0 + self.drift * (0.7 * slow + 0.25 * self.own.at(window.end).bell());
        mean.add(&self.computing, share * level);
        // Heavier or lighter kernels take the same share of time, and can fill no more than that.
        mean.busy = self.computing.busy * share;
        for part in [&mut mean.sm, &mut mean.tensor, &mut mean.dram, &mut mean.fp64] {
            *part = part.min(mean.busy);
        }
        mean.add(&self.waiting, 1.0 - share);
        mean
    }

    /// How much of `window` falls into the computing part of its steps.
    fn computing_share(&self, window: Period) -> f64 {
        // Steps speed up and slow down, or they would stay in lockstep with the sampling interval.
        let position = |at| {
            let steps = at as f64 / self.step_ms;
            steps + 3.0 + 3.0 * self.run.at(2).wander(steps / 16.0)
        };
        let (from, to) = (position(window.start), position(window.end));
        let (first, last) = (from as i64, to as i64);
        let swing = self.jitter * self.duty.min(1.0 - self.duty);
        let duty = |step| self.duty + swing * self.run.at(3).at(step).signed();
        let done_before = (from - first as f64).min(duty(first));
        let mut done = (to - last as f64).min(duty(last)) - done_before;
        if last > first {
            // The whole steps in between are summed in one draw, so a long window costs no more.
            let whole = (last - first - 1) as f64;
            done += duty(first) + whole * self.duty + whole.sqrt() * (duty(first + 1) - self.duty);
        }
        if to > from { (done / (to - from)).clamp(0.0, 1.0) } else { self.duty }
    }
}

fn idle() -> Activity {
    Activity::default()
}

fn computing(phase: &Phase, seat: &Seat) -> Activity {
    let (with, ranges) = (&phase.with, phase.behaviour.ranges());
    let busy = with.busy.unwrap_or(seat.draw("busy", ranges.busy));
    let sm = with.sm.unwrap_or(seat.draw("sm", ranges.sm));
    if phase.behaviour == Behaviour::Hung {
        // A spinning warp counts as active, but moves no data and switches few transistors.
        return Activity {
            busy,
            sm: sm * busy,
            demand: seat.draw("spin", (0.01, 0.04)) + 0.1 * sm,
            ..idle()
        };
    }
    let scale = busy * seat.spread("rank_level", 0.015);
    // A pipe works only in an SM that is active.
    let tensor = with.tensor.unwrap_or(seat.draw("tensor", ranges.tensor)).min(sm) * scale;
    let fp64 = with.fp64.unwrap_or(seat.draw("fp64", ranges.fp64)).min(sm) * scale;
    let dram = with.dram.unwrap_or(seat.draw("dram", ranges.dram)) * scale;
    let sm = sm * scale;
    // The weights fit H100 training runs. The same activity draws more or less with the values computed.
    let demand = (0.45 * sm + 0.75 * tensor + 0.55 * dram + 0.5 * fp64) * seat.draw("appetite", (0.85, 1.2));
    let input_bytes_s = seat.job.of("input").log_within((0.02, 1.5)) * GB * busy;
    let mut activity = Activity { busy, sm, tensor, dram, fp64, demand, ..idle() };
    activity.pcie_rx_bytes_s = input_bytes_s;
    activity.pcie_tx_bytes_s = 0.2 * input_bytes_s;
    if seat.nvlink && phase.behaviour != Behaviour::Topology {
        // Communication that overlaps with computing costs no time.
        activity.nvlink_bytes_s = seat.job.of("overlap").log_within((1.0, 30.0)) * GB * sm;
    }
    activity
}

fn waiting(behaviour: Behaviour, seat: &Seat) -> Activity {
    if seat.ranks < 2 || !behaviour.waits_in_collective() {
        return idle();
    }
    // Waiting for a late peer or stage spins in the same kernel as a transfer, but moves little.
    let (sm, flow) = match behaviour {
        Behaviour::Pipeline => ((0.02, 0.06), 0.05),
        Behaviour::Straggler => ((0.06, 0.24), 0.08),
        _ => ((0.06, 0.24), 1.0),
    };
    let nvlink = seat.nvlink && behaviour != Behaviour::Topology;
    let nvlink_gb_s = if nvlink { seat.job.of("nvlink").log_within((20.0, 160.0)) } else { 0.0 };
    // Network cards sit on PCIe, so traffic between nodes shows there.
    let pcie_gb_s = if !nvlink || seat.nodes > 1 { seat.draw("pcie", (4.0, 22.0)) } else { 0.0 };
    let dram = flow * (nvlink_gb_s + pcie_gb_s) / 1500.0;
    Activity {
        busy: 1.0,
        sm: seat.draw("channels", sm),
        dram,
        demand: seat.draw("spin", (0.03, 0.08)) + 0.6 * dram,
        pcie_tx_bytes_s: flow * pcie_gb_s * GB,
        pcie_rx_bytes_s: flow * pcie_gb_s * GB,
        nvlink_bytes_s: flow * nvlink_gb_s * GB,
        ..idle()
    }
}

fn slowdown(phase: &Phase, seat: &Seat) -> Slowdown {
    let drawn = if seat.job.of("fault").chance(0.7) { Fault::Thermal } else { Fault::PowerBrake };
    let fault = phase.with.fault.unwrap_or(drawn);
    let range = if fault == Fault::Thermal { (0.4, 0.8) } else { (0.25, 0.5) };
    Slowdown { fault, clock: phase.with.clock.unwrap_or(seat.draw("clock", range)) }
}
