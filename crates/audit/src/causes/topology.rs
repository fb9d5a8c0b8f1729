//! `topology`: ranks on one NVLink host are busy at a low level, NVLink is silent, and PCIe carries heavy
//! traffic in both directions.
//!
//! Recoverable: `1 - SM activity / 0.6`, the level of an ordinary multi-GPU job.

use super::comm_wait::ORDINARY_SM;
use super::{Account, Case, Verdict};
use crate::reading::Lane;
use crate::{Cause, Confidence};

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let (signals, device) = (case.signals(), case.device());
    let neighbours = case.crew.per_host.get(device.host.as_str()).copied().unwrap_or(0);
    let work = signals.work()?;
    // Loading data fills PCIe in one direction only.
    let takes_pcie =
        signals.at_least(Lane::Pcie, 1.5) && !signals.below(Lane::PcieOut, signals[Lane::Pcie] * 0.2);
    // The heavier the detour, the less the level of work has to prove.
    let most_work = match signals[Lane::Pcie] {
        8.0.. if case.nvlink_works => ORDINARY_SM,
        4.0.. if signals.has(Lane::Sm) => 0.5,
        _ => case.limits.productive_sm,
    };
    let holds = device.hardware().is_some_and(|hardware| hardware.has_nvlink())
        && neighbours >= 2
        && signals.at_least(Lane::Busy, 0.7)
        && signals.below(Lane::Nvlink, (signals[Lane::Pcie] * 0.05).min(0.5))
        && takes_pcie
        && work < most_work
        && (case.nvlink_works || signals.has(Lane::Sm));
    if !holds {
        return None;
    }
    let evidence = format!(
        "{neighbours} of the job's GPUs share an NVLink host, yet their traffic took PCIe ({}).",
        case.readings(&[Lane::Nvlink, Lane::Pcie, Lane::Util, Lane::Sm])
    );
    let fix = "Unset `NCCL_P2P_DISABLE` and `NCCL_P2P_LEVEL`, and keep a host's ranks in one container. \
               `NCCL_DEBUG=INFO` should then say `via P2P`; if not, check `nvidia-smi nvlink -s`."
        .into();
    // The NVLink fields are stuck at 0 in some DCGM releases.
    let confidence = if case.nvlink_works { Confidence::High } else { Confidence::Low };
    let account = Account::new(confidence, evidence, fix, &[Lane::Util, Lane::Sm, Lane::Pcie, Lane::Nvlink]);
    Some(Verdict::new(Cause::Topology, 1.0 - work / ORDINARY_SM, account.doubted_without_sm(case)))
}
