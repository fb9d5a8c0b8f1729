//! `overhead`: start-up, checkpoints and anything else that would be waste if it lasted, but did not.
//!
//! Recoverable: nothing.

use std::ops::Range;

use gpuscope_model::Millis;

use super::{Case, Verdict, idle, low_unknown};
use crate::reading::Lane;
use crate::segment::{Shape, runs};
use crate::track::Track;
use crate::{Cause, Group};

pub(crate) fn verdict() -> Verdict {
    Verdict::plain(Cause::Overhead)
}

/// The end of the wait, if a rank that loaded early begins its phase while its peers still start up.
pub(super) fn wait_for_peers(case: &Case) -> Option<Millis> {
    let phase = case.phase;
    let waits = |started: &Millis| {
        phase.period.contains(*started) && started - phase.session.start <= case.limits.startup_grace
    };
    case.crew.started.filter(waits).filter(|_| phase.shape != Shape::Empty)
}

/// Where noise cuts one condition in two, the brief odd phase between the halves takes their verdict.
fn bridge_noise(track: &Track, tenure: Range<usize>, verdicts: &mut [Verdict]) {
    let (phases, pace) = (&track.phases, track.pace);
    for index in tenure.start + 1..tenure.end.saturating_sub(1) {
        let (before, after) = (verdicts[index - 1].cause, verdicts[index + 1].cause);
        let odd = matches!(verdicts[index].cause.group(), Group::Waste | Group::Unknown)
            || verdicts[index].cause == Cause::Standby;
        let all_work = phases[index - 1..=index + 1].iter().all(|phase| phase.shape == Shape::Work);
        let outweighed =
            phases[index].observed < pace.waste.min(phases[index - 1].observed + phases[index + 1].observed);
        if before == after
            && before.is_waste()
            && verdicts[index].cause != before
            && odd
            && all_work
            && outweighed
        {
            verdicts[index] = verdicts[index - 1].clone();
        }
    }
}

/// A program that keeps crashing as it starts makes many brief phases, and one long time without work.
fn crash_loops(track: &Track, tenure: Range<usize>) -> Vec<Range<usize>> {
    let (phases, pace) = (&track.phases, track.pace);
    let works = |index: usize| phases[index].shape == Shape::Work && phases[index].observed >= pace.waste / 3;
    let lasting = |streak: &Range<usize>| {
        phases[streak.clone()].iter().map(|phase| phase.observed).sum::<Millis>()
            >= 3 * pace.grace.max(pace.idle)
    };
    runs(tenure, works)
        .into_iter()
        .filter(|(streak, works)| !works && streak.len() >= 6 && lasting(streak))
        .map(|(streak, _)| streak)
        .collect()
}

/// Withdraws the accusations, among one tenure's verdicts, that did not last long enough.
pub(crate) fn excuse_brief(track: &Track, tenure: Range<usize>, verdicts: &mut [Verdict]) {
    let (phases, pace) = (&track.phases, track.pace);
    bridge_noise(track, tenure.clone(), verdicts);
    let fruitless = crash_loops(track, tenure.clone());
    let is_fruitless = |index: usize| {
        fruitless
            .get(fruitless.partition_point(|streak| streak.end <= index))
            .is_some_and(|streak| streak.contains(&index))
    };
    let began_in_view = tenure.start > 0;
    let ever_worked =
        tenure.clone().any(|index| matches!(verdicts[index].cause, Cause::Productive | Cause::Standby));
    let all = runs(tenure.clone(), |index| verdicts[index].cause);
    let alone = all.len() == 1;
    for (run, cause) in all {
        let first = &phases[run.start];
        // Waiting for an image or a compiler, at the start of a tenure or of a program, is start-up.
        let began = if first.shape == Shape::Empty { first.tenure.start } else { first.session.start };
        let is_prelude = run.end < tenure.end && phases[run.end - 1].period.end - began <= pace.grace;
        let lasted: Millis = phases[run.clone()].iter().map(|phase| phase.observed).sum();
        let least = match cause {
            Cause::AllocatedIdle | Cause::IdleHolding if is_fruitless(run.start) => continue,
            Cause::Hung => pace.hung,
            Cause::AllocatedIdle if run.start > tenure.start && run.end < tenure.end => pace.idle_between,
            Cause::AllocatedIdle | Cause::IdleHolding | Cause::Idle => pace.idle,
            Cause::LowUnknown if !first.signals.has(Lane::Active) => continue,
            _ if cause.is_waste() || cause == Cause::LowUnknown => pace.waste,
            Cause::Standby if ever_worked && !alone => pace.waste,
            _ => continue,
        };
        // Cells blur each end of a run, so one of just the required length may measure a little less.
        if lasted >= least * 9 / 10 && !is_prelude {
            continue;
        }
        for index in run {
            if ever_worked || began_in_view || !alone {
                verdicts[index] = verdict();
            } else if cause.is_waste() {
                verdicts[index] =
                    if first.shape == Shape::Work { low_unknown::too_brief() } else { idle::too_brief() };
            }
        }
    }
}
