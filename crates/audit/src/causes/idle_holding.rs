//! `idle_holding`: memory is held and nothing runs.
//!
//! Recoverable: all of it.

use super::{Account, Case, Verdict};
use crate::reading::Lane;
use crate::{Cause, Confidence};

/// A desktop, or an old driver that counts its own reserve, holds up to this much with no job behind it.
const OWNERLESS_MIB: f32 = 1024.0;

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let least =
        if case.is_owned() { case.limits.loaded_mib } else { case.limits.loaded_mib.max(OWNERLESS_MIB) };
    if case.signals().holds(least) != Some(true) {
        return None;
    }
    let mut evidence = format!(
        "nothing ran ({})",
        case.readings(&[Lane::MemMib, Lane::MemShare, Lane::Util, Lane::Sm, Lane::Watts])
    );
    let fix = match case.crew.working.len() {
        0 => format!(
            "{}Stop idle notebooks with \
             `--MappingKernelManager.cull_idle_timeout=3600`; scale unused services to zero.",
            case.how_to_release()
        ),
        used => {
            evidence += &format!(" while the job worked on {used} of its {} GPUs", case.crew.size);
            "Give this GPU a rank (`torchrun --nproc-per-node=gpu`), or ask for fewer GPUs.".into()
        }
    };
    let account = Account::new(Confidence::High, evidence + ".", fix, &[Lane::Util, Lane::Sm, Lane::MemMib]);
    Some(Verdict::new(Cause::IdleHolding, 1.0, account))
}
