//! `comm_wait`: a rank of a multi-GPU job always has a kernel running, few SMs work, and its links carry
//! heavy traffic.
//!
//! Recoverable: half of `1 - SM activity / 0.6`. Some communication cannot be hidden, and only a trace
//! shows how much.

use super::{Account, Case, Verdict};
use crate::reading::Lane;
use crate::{Cause, Confidence};

/// The SM activity of an ordinary, healthy multi-GPU job.
pub(super) const ORDINARY_SM: f32 = 0.6;

/// Collectives between hosts cross PCIe on their way to the network card.
pub(super) fn has_heavy_traffic(case: &Case) -> bool {
    case.has_peers()
        && (case.signals().at_least(Lane::Nvlink, 2.0) || case.signals().at_least(Lane::Pcie, 2.0))
}

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let sm = case.signals().get(Lane::Sm)?;
    if !case.signals().at_least(Lane::Busy, case.limits.stall_busy) || !has_heavy_traffic(case) {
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
