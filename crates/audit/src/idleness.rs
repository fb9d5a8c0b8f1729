//! Tells lasting idleness from pauses in work, and from a service's waits between requests.

use std::ops::Range;

use gpuscope_model::Millis;

use crate::cells::Glance;
use crate::reading::Lane;
use crate::segment::{Segmenter, join, length, quantile, runs};

/// Cells, and whether they are lastingly idle.
type Part = (Range<usize>, bool);

/// Whether no spot check found anything, and the interval's mean next to nothing.
fn is_faint(glance: &Glance) -> bool {
    let signals = &glance.signals;
    let spotted = signals.at_least(Lane::Util, 0.03) || signals.below(Lane::Starved, 1.0);
    signals.has(Lane::Active) && glance.busy() < 0.05 && !spotted && !signals.at_least(Lane::Codec, 0.03)
}

fn mean_busy<'a>(glances: impl Iterator<Item = &'a Glance>) -> f32 {
    let (sum, count) = glances.fold((0.0, 0.0), |(sum, count), glance| (sum + glance.busy(), count + 1.0));
    sum / count
}

/// Whether the counters never quite rest. Requests, however short, have exact zeros between them.
fn has_noise_floor(glances: &[Glance]) -> bool {
    let faint = || glances.iter().filter(|glance| is_faint(glance));
    faint().filter(|glance| glance.busy() > 0.0005).count() * 3 > faint().count()
        && mean_busy(faint()) < 0.008
}

pub(crate) fn split(segmenter: &Segmenter, cells: Range<usize>) -> Vec<Part> {
    let Segmenter { glances, pace, .. } = *segmenter;
    let is_noisy = has_noise_floor(&glances[cells.clone()]);
    let rests = |index: usize| glances[index].is_idle() || is_noisy && is_faint(&glances[index]);
    let mut parts = runs(cells.clone(), rests);
    for (run, idle) in &mut parts {
        let between = run.start > cells.start && run.end < cells.end;
        let least = if between { pace.idle_between } else { pace.idle };
        *idle &= *run == cells || length(&glances[run.clone()]) >= least;
    }
    join(&mut parts);
    // Without memory readings, nothing shows that a service stayed loaded.
    if glances[cells].iter().any(|glance| glance.signals.holds(0.0).is_some()) {
        keep_waits_between_requests(segmenter, &mut parts, &rests);
        join(&mut parts);
    }
    parts
}

/// Where bursts of work follow one another, the quiet between them belongs to the work.
fn keep_waits_between_requests(segmenter: &Segmenter, parts: &mut [Part], rests: &dyn Fn(usize) -> bool) {
    let Segmenter { glances, limits, pace } = *segmenter;
    let is_profiled = |glance: &Glance| glance.signals.has(Lane::Dram) || glance.signals.has(Lane::Sm);
    let profiled = parts.iter().any(|(run, _)| is_profiled(&glances[run.start]));
    // Sparse spot checks miss most short requests: fewer hits prove a service, and longer silences prove nothing.
    let (mut longest_wait, least_bursts) = match pace.spot_checks.min(4 * limits.standby_gap) {
        unproven if !profiled && unproven > limits.standby_gap => (unproven, 2),
        _ => (limits.standby_gap, 3),
    };
    // Requests come at random, so among many waits a few are several times the usual one.
    let waits = parts.iter().filter(|(_, idle)| *idle).map(|(run, _)| length(&glances[run.clone()]) as f32);
    let mut waits: Vec<f32> = waits.collect();
    let usual = quantile(&mut waits, 0.5).map(|wait| wait as Millis);
    if let Some(usual) = usual.filter(|usual| waits.len() >= 4 && *usual <= longest_wait) {
        longest_wait = longest_wait.max((4 * usual).min(3 * limits.standby_gap));
    }

    let is_light = |glances: &[Glance]| mean_busy(glances.iter()) < limits.standby_busy * 1.5;
    // How many bursts a part holds; `None` if it ends a chain of them.
    let bursts = |(run, idle): &Part| {
        let own = &glances[run.clone()];
        if *idle {
            return (length(own) <= longest_wait).then_some(0);
        }
        let spells = runs(run.clone(), rests).into_iter().filter(|(_, rests)| !rests);
        let spells: Vec<Millis> = spells.map(|(spell, _)| length(&glances[spell])).collect();
        let has_rests = profiled && spells.iter().sum::<Millis>() * 5 < length(own) * 4;
        let are_short =
            spells.iter().all(|spell| *spell < 2 * pace.waste) && (has_rests || length(own) < 2 * pace.waste);
        (are_short || is_light(own)).then_some(spells.len())
    };
    let counts: Vec<Option<usize>> = parts.iter().map(bursts).collect();
    for (chain, _) in runs(0..parts.len(), |index| counts[index].is_some()) {
        let is_service = counts[chain.clone()].iter().flatten().sum::<usize>() >= least_bursts;
        // One long silence after brisk work is the end of that work, not a wait.
        let (first, first_is_idle) = parts[chain.start].clone();
        let ended = waits.len() == 1 && chain.len() == 2 && !first_is_idle && !is_light(&glances[first]);
        if is_service && !ended {
            parts[chain].iter_mut().for_each(|(_, idle)| *idle = false);
        }
    }
}
