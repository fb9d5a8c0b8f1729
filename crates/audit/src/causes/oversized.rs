//! `oversized`: peak memory and peak work both fit a MIG instance or, on a model without MIG, a part of a
//! shared GPU. Instances cannot talk to each other, so a multi-GPU job is told to use fewer GPUs instead.
//!
//! Recoverable: `1 - 1 / workloads per GPU`.

use gpuscope_model::text::{count, memory, percent};

use super::{Account, Case, Verdict, comm_wait};
use crate::reading::Lane;
use crate::{Cause, Confidence, Plan};

/// Room left over peak memory. An instance also has a few percent less than its name says.
const MEMORY_MARGIN: f32 = 1.12;
/// How full a shared GPU's SMs may get.
const SHARED_LOAD: f32 = 0.8;
const MOST_SHARERS: f32 = 4.0;

fn is_rank(case: &Case) -> bool {
    case.is_named_rank() || case.signals().at_least(Lane::Nvlink, 1.0)
}

pub(super) fn plan(case: &Case) -> Option<Plan> {
    let (signals, device) = (case.signals(), case.device());
    // A rank that waits for its peers looks small too, unless its links are seen to be quiet.
    let links_seen = signals.has(Lane::Nvlink) || signals.has(Lane::Pcie);
    let may_be_waiting = is_rank(case) && (!links_seen || comm_wait::has_heavy_traffic(case));
    if device.mig.is_some() || case.holders.len() > 1 || may_be_waiting {
        return None;
    }
    let needed_mib = case.phase.session_peak_mib? * MEMORY_MARGIN;
    let work = case.phase.texture.high_work?.max(case.best_of_tenure.signals.work().unwrap_or(0.0));
    let (mig_profile, per_gpu) = match device.hardware().and_then(|hardware| hardware.mig) {
        Some(mig) => {
            let profile = mig.profiles.iter().find(|profile| {
                needed_mib <= f32::from(profile.memory_gb) * 1024.0
                    && work <= f32::from(profile.slices) / f32::from(mig.compute_slices)
            })?;
            ((!case.is_named_rank()).then(|| profile.name()), profile.per_gpu)
        }
        None => {
            let total_mib = signals.get(Lane::MemMib)? / signals.get(Lane::MemShare)?;
            (None, (total_mib / needed_mib).min(SHARED_LOAD / work).min(MOST_SHARERS) as u8)
        }
    };
    (per_gpu >= 2).then(|| Plan { mig_profile, per_gpu, gpus_freed: 1.0 - 1.0 / f64::from(per_gpu) })
}

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let signals = case.signals();
    let plan = plan(case)?;
    let may_be_computing = !signals.has(Lane::Dram)
        && signals.at_least(Lane::Busy, 0.95)
        && !signals.below(Lane::PowerShare, 0.3);
    // A guessed level of work supports only a fit with room to spare.
    if !signals.has(Lane::Sm) && (plan.per_gpu < 3 || !signals.has(Lane::Busy) || may_be_computing) {
        return None;
    }
    let evidence = format!(
        "memory peaked at {}{} and the work was small ({}); {} times that fits on one GPU.",
        memory(case.phase.session_peak_mib?.into()),
        signals
            .get(Lane::MemShare)
            .map(|share| format!(" ({} of the GPU)", percent(share.into())))
            .unwrap_or_default(),
        case.readings(&[Lane::Util, Lane::Sm, Lane::Dram, Lane::Watts]),
        plan.per_gpu
    );
    let fix = match &plan.mig_profile {
        _ if case.is_named_rank() => {
            let gpus = case.crew.size.div_ceil(plan.per_gpu.into()).max(1);
            format!(
                "Run it on {}: ask for that many, and set `--nproc-per-node={gpus}` or `--tensor-parallel-size {gpus}`.",
                count(gpus, "GPU")
            )
        }
        Some(profile) => format!(
            "Run it on a {profile} MIG instance: on a drained GPU, `{smi} -mig 1`, then `nvidia-smi mig -cgi \
             {profile} -C`; on Kubernetes, request `nvidia.com/mig-{profile}: 1`.",
            smi = case.smi()
        ),
        None => format!(
            "Share the GPU between {0} such jobs: MPS (`nvidia-cuda-mps-control -d`), or `replicas: {0}` under \
             `sharing.timeSlicing` in the device plugin.",
            plan.per_gpu
        ),
    };
    let account = Account::new(Confidence::High, evidence, fix, &[Lane::Util, Lane::Sm, Lane::MemShare])
        .doubted_without_sm(case);
    Some(Verdict::new(Cause::Oversized, plan.gpus_freed as f32, Account { plan: Some(plan), ..account }))
}
