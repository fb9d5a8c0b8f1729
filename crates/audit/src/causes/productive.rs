//! `productive`: any one sign of real work is enough, since memory-bound, FP64 and video work each leave
//! most other signals low. With utilisation alone, a busy GPU gets the benefit of the doubt.
//!
//! Recoverable: nothing.

use super::{Case, Verdict};
use crate::Cause;
use crate::reading::Lane;

const SIGNS: [(Lane, f32); 4] =
    [(Lane::Dram, 0.3), (Lane::Tensor, 0.25), (Lane::Fp64, 0.2), (Lane::Codec, 0.2)];
/// Weaker signs, for when SM activity is not there to contradict them.
const SIGNS_WITHOUT_SM: [(Lane, f32); 4] =
    [(Lane::Dram, 0.22), (Lane::Tensor, 0.16), (Lane::MemUtil, 0.3), (Lane::PowerShare, 0.52)];

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let signals = case.signals();
    let any = |signs: &[(Lane, f32)]| signs.iter().any(|(lane, least)| signals.at_least(*lane, *least));
    let works = any(&SIGNS)
        || match signals.get(Lane::Sm) {
            // The lighter stages of a pipeline that works well are no waste of their own.
            Some(sm) => {
                let middle = case
                    .crew
                    .working
                    .get(case.crew.working.len().saturating_sub(1) / 2)
                    .filter(|_| case.crew.is_named);
                let job_works = middle
                    .is_some_and(|(_, phase)| phase.signals.at_least(Lane::Sm, case.limits.productive_sm));
                sm >= case.limits.productive_sm || job_works && sm >= case.limits.light_sm
            }
            None => {
                let unopposed = !signals.has(Lane::PowerShare) && !signals.has(Lane::Dram);
                any(&SIGNS_WITHOUT_SM)
                    || unopposed
                        && signals.at_least(Lane::Busy, case.limits.stall_busy)
                        && !signals.below(Lane::MemUtil, 0.03)
            }
        };
    works.then(|| Verdict::plain(Cause::Productive))
}
