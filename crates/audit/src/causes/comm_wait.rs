//! `comm_wait`: a rank of a multi-GPU job always has a kernel running, few SMs work, and its links carry
//! heavy traffic.
//!
//! At middling SM activity a healthy pipeline looks much the same. There the links must be so full that
//! collectives take much of the time, or the job itself must have run far better with far less traffic.
//!
//! Recoverable: half of `1 - SM activity / 0.6`. Some communication cannot be hidden, and only a trace
//! shows how much.

use super::{Account, Case, Verdict, productive};
use crate::reading::{Lane, Signals};
use crate::{Cause, Confidence};

/// The SM activity of an ordinary, healthy multi-GPU job.
pub(super) const ORDINARY_SM: f32 = 0.6;

/// Collectives between hosts cross PCIe on their way to the network card.
pub(super) fn has_heavy_traffic(case: &Case) -> bool {
    let signals = case.signals();
    let takes_pcie =
        |least| signals.at_least(Lane::Pcie, least) && !signals.below(Lane::PcieOut, least * 0.2);
    // A healthy job overlaps up to 20 GB/s with its kernels. Less counts only if those are not light themselves.
    let is_light = signals.below(Lane::Tensor, 0.05) && signals.below(Lane::Dram, 0.13) && !case.ran_better();
    let (nvlink, pcie) = if is_light { (20.0, 4.0) } else { (2.0, 2.0) };
    case.has_peers() && (signals.at_least(Lane::Nvlink, nvlink) || takes_pcie(pcie))
}

/// GB/s on all links.
fn traffic(signals: &Signals) -> f32 {
    signals.get(Lane::Nvlink).unwrap_or(0.0) + signals.get(Lane::Pcie).unwrap_or(0.0)
}

fn is_clear_at_middling_activity(case: &Case, sm: f32) -> bool {
    let signals = case.signals();
    let peak = case
        .device()
        .hardware()
        .map(|hardware| f32::from(hardware.nvlink_gb_per_s))
        .filter(|peak| *peak > 0.0);
    let links_are_full = peak.is_some_and(|peak| signals.at_least(Lane::Nvlink, peak * 0.3))
        || signals.at_least(Lane::Pcie, 20.0);
    let ran_better = case.ran_better() && traffic(signals) >= 2.0 * traffic(&case.best_of_tenure.signals);
    sm < ORDINARY_SM
        && signals.at_least(Lane::Busy, 0.9)
        && (links_are_full && !signals.at_least(Lane::Dram, 0.3) || ran_better)
}

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let sm = case.signals().get(Lane::Sm)?;
    if !case.signals().at_least(Lane::Busy, case.limits.stall_busy) || !has_heavy_traffic(case) {
        return None;
    }
    if productive::judge(case).is_some() && !is_clear_at_middling_activity(case, sm) {
        return None;
    }
    let evidence = format!(
        "kernels always ran, but on few SMs, while the links were busy ({}).",
        case.readings(&[Lane::Util, Lane::Sm, Lane::Nvlink, Lane::Pcie])
    );
    let mut fix =
        "Communicate less often: a larger batch per GPU, or gradient accumulation under `no_sync()`. \
                   Send gradients as bf16 (`bf16_compress_hook`)."
            .to_owned();
    if case.crew.per_host.len() > 1 {
        fix += " Across hosts, `NCCL_DEBUG=INFO` should say `NET/IB`, not `NET/Socket`.";
    }
    let account =
        Account::new(Confidence::Medium, evidence, fix, &[Lane::Util, Lane::Sm, Lane::Nvlink, Lane::Pcie]);
    Some(Verdict::new(Cause::CommWait, (1.0 - sm / ORDINARY_SM) / 2.0, account))
}
