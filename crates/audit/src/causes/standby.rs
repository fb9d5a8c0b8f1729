//! `standby`: memory is held, and work comes in occasional bursts or ebbs and flows as requests do.
//!
//! Recoverable: nothing; readiness is what the service is paid for.

use super::{Case, Verdict, oversized};
use crate::Cause;
use crate::reading::Lane;

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let (signals, limit) = (case.signals(), case.limits.standby_busy);
    let busy = case.busy().or(signals.get(Lane::Sm))?;
    let drifts = case.follows_demand();
    // Ranks that work a little in every interval, in step and without drift, are starved rather than waiting.
    let in_step = case.crew.size > 1 && signals.at_least(Lane::Active, 0.9) && !drifts && busy > limit / 2.0;
    // A trickle of work that never stops and needs little memory is not waiting for anything either.
    let is_small = signals.at_least(Lane::Active, 0.97)
        && !drifts
        && busy > limit / 2.0
        && case.is_owned()
        && oversized::plan(case).is_some_and(|plan| plan.per_gpu >= 4);
    let quiet = busy < limit && (!(in_step || is_small) || case.looks_like_decoding());
    let serves = busy < 3.0 * limit && (drifts || case.looks_like_decoding());
    let holds = signals.holds(0.0).is_some() || case.is_owned();
    (holds && (quiet || serves) && !signals.at_least(Lane::Codec, 0.2))
        .then(|| Verdict::plain(Cause::Standby))
}
