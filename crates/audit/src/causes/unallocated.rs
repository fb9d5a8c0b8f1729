//! `unallocated`: no owner, less memory in use than a CUDA context takes, and nothing runs.
//!
//! Recoverable: nothing; the GPU is already free. It is still reported where the data names no owners,
//! because a reserved but unused GPU then looks the same.

use super::{Account, Case, Verdict};
use crate::reading::Lane;
use crate::{Cause, Confidence};

pub(super) fn verdict(case: &Case) -> Verdict {
    let evidence = format!(
        "nothing was loaded or running ({}). The data names no owners, so it counts as free.",
        case.readings(&[Lane::Util, Lane::MemMib, Lane::Watts])
    );
    let fix = "If a job was meant to use this GPU, check its `CUDA_VISIBLE_DEVICES` and `torchrun \
               --nproc-per-node`, or ask for fewer GPUs."
        .into();
    let account = Account::new(Confidence::High, evidence, fix, &[Lane::Util, Lane::MemMib]);
    Verdict::new(Cause::Unallocated, 0.0, account)
}
