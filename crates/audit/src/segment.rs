//! Cuts one tenure of a device into stretches in which one thing goes on.
//!
//! First by what is plain: lost, nothing loaded, starting. [`crate::idleness`] then finds the idle stretches.
//! What remains is work, which [`crate::shifts`] cuts where its level changes.

use std::ops::Range;

use gpuscope_model::Millis;

use crate::cells::Glance;
use crate::pace::Pace;
use crate::reading::Lane;
use crate::{Thresholds, idleness, shifts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Lost,
    /// Nothing is loaded and nothing runs.
    Empty,
    /// Memory fills, and the work has not begun.
    Starting,
    /// Nothing runs; memory is held, or was not logged.
    Idle,
    Work,
}

#[derive(Clone, Debug)]
pub(crate) struct Stretch {
    pub cells: Range<usize>,
    pub shape: Shape,
    /// The cells from the loading of a program to the release of its memory.
    pub session: Range<usize>,
}

pub(crate) fn length(glances: &[Glance]) -> Millis {
    glances.iter().map(|glance| glance.length).sum()
}

pub(crate) fn quantile(values: &mut [f32], share: f32) -> Option<f32> {
    let last = values.len().checked_sub(1)?;
    Some(*values.select_nth_unstable_by((last as f32 * share).round() as usize, f32::total_cmp).1)
}

/// The runs of `cells` on which `key` stays the same.
pub(crate) fn runs<K: PartialEq>(cells: Range<usize>, key: impl Fn(usize) -> K) -> Vec<(Range<usize>, K)> {
    let mut found: Vec<(Range<usize>, K)> = Vec::new();
    for index in cells {
        let value = key(index);
        match found.last_mut() {
            Some((run, same)) if *same == value => run.end = index + 1,
            _ => found.push((index..index + 1, value)),
        }
    }
    found
}

pub(crate) struct Segmenter<'a> {
    pub glances: &'a [Glance],
    pub limits: &'a Thresholds,
    pub pace: Pace,
}

impl Segmenter<'_> {
    pub fn cut(&self, tenure: Range<usize>) -> Vec<Stretch> {
        let plain = |index: usize| match &self.glances[index].signals {
            signals if signals.at_least(Lane::Lost, 0.5) => Shape::Lost,
            signals if signals[Lane::Active] > 0.0 => Shape::Work,
            signals if signals.holds(self.limits.loaded_mib) == Some(false) => Shape::Empty,
            _ => Shape::Work,
        };
        let mut sessions = runs(tenure, plain);
        // A blip with nothing loaded is a desktop, or the tail of the last job in an interval's mean.
        for (run, shape) in sessions.iter_mut().filter(|(_, shape)| *shape == Shape::Work) {
            let glances = &self.glances[run.clone()];
            let unloaded =
                glances.iter().all(|glance| glance.signals.holds(self.limits.loaded_mib) == Some(false));
            let slight = run.len() == 1 || glances.iter().all(|glance| glance.busy() < 0.5);
            if unloaded && slight && length(glances) < self.pace.waste / 3 {
                *shape = Shape::Empty;
            }
        }
        join(&mut sessions);
        let mut stretches = Vec::new();
        for (session, shape) in sessions {
            let mut add = |cells: Range<usize>, shape| {
                if !cells.is_empty() {
                    stretches.push(Stretch { cells, shape, session: session.clone() });
                }
            };
            if shape != Shape::Work {
                add(session.clone(), shape);
                continue;
            }
            let started = session.start + self.startup_cells(&self.glances[session.clone()]);
            add(session.start..started, Shape::Starting);
            for (cells, idle) in idleness::split(self, started..session.end) {
                if idle {
                    add(cells, Shape::Idle);
                } else {
                    for part in shifts::split(&self.glances[cells.clone()], self.pace) {
                        add(cells.start + part.start..cells.start + part.end, Shape::Work);
                    }
                }
            }
        }
        stretches
    }

    /// How many cells pass until the work begins or, where none follows, until the memory has filled.
    fn startup_cells(&self, session: &[Glance]) -> usize {
        let within = |limit: Millis| {
            let starts = session
                .iter()
                .scan(0, |passed, glance| Some(std::mem::replace(passed, *passed + glance.length)));
            starts.take_while(|start| *start < limit).count()
        };
        let (grace, outlook) = (&session[..within(self.pace.grace)], &session[..within(2 * self.pace.grace)]);
        let memory = |glance: &Glance| glance.signals.get(Lane::MemMib).unwrap_or(0.0);
        let mut levels: Vec<f32> = outlook.iter().map(memory).collect();
        let full = quantile(&mut levels, 0.6).unwrap_or(0.0);
        let mut levels: Vec<f32> = outlook.iter().map(Glance::busy).collect();
        let working = quantile(&mut levels, 0.85).unwrap_or(0.0);
        let begun = |glance: &Glance| glance.busy() >= working * 0.6 && memory(glance) >= full * 0.5;
        let work = if working >= self.limits.standby_busy { grace.iter().position(begun) } else { None };
        work.or_else(|| grace.iter().position(|glance| memory(glance) >= full * 0.95)).unwrap_or(0)
    }
}

pub(crate) fn join<K: PartialEq>(parts: &mut Vec<(Range<usize>, K)>) {
    parts.dedup_by(|next, kept| {
        let same = next.1 == kept.1;
        if same {
            kept.0.end = next.0.end;
        }
        same
    });
}
