//! `allocated_idle`: an owner, less memory in use than a CUDA context takes, and nothing runs.
//!
//! Recoverable: all of it.

use gpuscope_model::Owner;

use super::{Account, Case, Verdict};
use crate::reading::Lane;
use crate::{Cause, Confidence};

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    if !case.is_owned() {
        return None;
    }
    let readings = case.readings(&[Lane::Util, Lane::MemMib, Lane::Watts]);
    let (request, limit) = match case.holders[0].owner {
        Some(Owner::Slurm(_)) => ("`--gpus`", "`--time`"),
        Some(Owner::Pod { .. }) => ("`nvidia.com/gpu`", "`activeDeadlineSeconds`"),
        _ => ("the GPU request", "`timeout 8h COMMAND`"),
    };
    let (evidence, fix) = match case.crew.working.len() {
        0 => (
            format!("it was allocated, but nothing was loaded or running ({readings})."),
            format!(
                "{}Leave {request} out of work that needs no GPU, and give sessions a time limit ({limit}).",
                case.how_to_release()
            ),
        ),
        used => (
            format!(
                "nothing was loaded ({readings}) while the job worked on {used} of its {} GPUs.",
                case.crew.size
            ),
            format!(
                "Lower {request} to what the job uses, or start one rank per GPU: `torchrun --nproc-per-node=gpu`."
            ),
        ),
    };
    let account = Account::new(Confidence::High, evidence, fix, &[Lane::Util, Lane::MemMib]);
    Some(Verdict::new(Cause::AllocatedIdle, 1.0, account))
}
