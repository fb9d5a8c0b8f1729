//! `straggler`: most ranks of a job are busy at a low level, waiting in a collective, while one or a few
//! keep computing or are themselves slowed. The slow rank looks busiest; the waste is its peers'.
//!
//! Recoverable: `1 - own SM activity / the slow rank's`, since at best the job runs at its peers' pace.

use gpuscope_model::text::percent;

use super::{Account, Case, Verdict, throttled};
use crate::reading::Lane;
use crate::track::Phase;
use crate::{Cause, Confidence};

/// A rank above this level of work is not waiting much.
const MOST_WORK: f32 = 0.72;
const FULL_LOAD: f32 = 0.66;

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let (signals, ranks) = (case.signals(), &case.crew.working);
    let work = signals.work().filter(|work| *work < MOST_WORK || !signals.has(Lane::Sm))?;
    // Tasks that merely share an allocation or a name exchange nothing, and replicas of a service wait for nobody.
    let has_neighbours = case.crew.per_host.get(case.device().host.as_str()).is_some_and(|ranks| *ranks > 1);
    let may_use_nvlink =
        has_neighbours && case.device().hardware().is_none_or(|hardware| hardware.has_nvlink());
    let nvlink_is_quiet = if may_use_nvlink {
        signals.below(Lane::Nvlink, 0.05) && case.nvlink_works
    } else {
        !signals.at_least(Lane::Nvlink, 0.05)
    };
    let silent = signals.below(Lane::Pcie, 0.05) && nvlink_is_quiet || case.looks_like_decoding();
    let least_ranks = if case.crew.is_named { 2 } else { 4 };
    if ranks.len() < least_ranks
        || !signals.at_least(Lane::Busy, 0.75)
        || silent
        || !signals.has(Lane::Tensor) && !signals.has(Lane::Sm)
    {
        return None;
    }
    let level = |phase: &Phase| phase.signals.work().unwrap_or(0.0);
    let usual = level(ranks[ranks.len() / 2].1);
    // Without SM activity the levels are guesses, so the lead must be clearer.
    let gap = case.limits.straggler_gap * if signals.has(Lane::Sm) { 1.0 } else { 1.25 };
    // A leader at full load is no stage of a pipeline, so less of a lead will do, and least among many ranks.
    let gap = match ranks.len() {
        _ if level(ranks[0].1) < FULL_LOAD => gap,
        ..4 => gap * 0.8,
        _ => gap * 0.6,
    };
    let few = (ranks.len() / 4).max(1);
    let others = |(device, _): &&(usize, &Phase)| *device != case.device;
    let leads = |(_, phase): &&(usize, &Phase)| level(phase) >= usual.max(work) + gap;
    // Stages of a pipeline differ too, but they spread out instead of leaving a gap behind the first few.
    let stands_out = level(ranks[0].1) - level(ranks[few].1) >= gap * 0.75;
    let slowed = |(_, phase): &&(usize, &Phase)| {
        let its = &phase.signals;
        (throttled::is_slowed(its, case.limits) || its.below(Lane::ClockMhz, signals[Lane::ClockMhz] * 0.7))
            && its.at_least(Lane::Busy, 0.75)
            && level(phase) >= work * 1.08 + 0.02
    };
    let hot = ranks.iter().take(few).chain(&case.crew.slowest).filter(others).find(slowed);
    let &(culprit, slow) =
        hot.or_else(|| ranks.first().filter(others).filter(leads).filter(|_| stands_out))?;
    let alike =
        case.phase.session_peak_mib.zip(slow.session_peak_mib).is_none_or(|(own, its)| own > its * 0.65);
    if !alike {
        return None;
    }

    let name = case.devices[culprit].name();
    let evidence = format!(
        "it waited ({}) while {name} kept {} of its SMs at work{}; the job's {} GPUs move at that pace.",
        case.readings(&[Lane::Util, Lane::Sm, Lane::Tensor]),
        if signals.has(Lane::Sm) { percent(level(slow).into()) } else { "far more".into() },
        if hot.is_some() { " at a throttled clock" } else { "" },
        ranks.len()
    );
    let fix = match hot {
        Some(_) => {
            format!("Move the job off {name}, and mend its cooling or power: see its `throttled` finding.")
        }
        None => format!(
            "Profile the rank on {name} against a peer. Even out its work (`group_by_length=True`, equal pipeline \
             stages, no extra duties on one rank); if the lag stays with the GPU, run `dcgmi diag -r 3` there."
        ),
    };
    let confidence =
        if ranks.len() >= 4 && case.crew.is_named { Confidence::High } else { Confidence::Medium };
    let account = Account::new(confidence, evidence, fix, &[Lane::Sm, Lane::Tensor, Lane::Util])
        .doubted_without_sm(case);
    Some(Verdict::new(
        Cause::Straggler,
        1.0 - work / level(slow),
        Account { culprit: Some(culprit), ..account },
    ))
}
