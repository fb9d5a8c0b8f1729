//! How long a condition must last to count, given how long the device was observed.

use gpuscope_model::Millis;
use gpuscope_model::time::{MINUTE, SECOND};

use crate::Thresholds;

/// The configured durations, shortened for a log that is too brief to meet them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    /// Idle time between two spells of work. It shrinks least, since a checkpoint looks the same.
    pub idle_between: Millis,
    pub idle: Millis,
    pub hung: Millis,
    pub waste: Millis,
    pub grace: Millis,
}

impl Pace {
    pub fn new(limits: &Thresholds, observed: Millis) -> Pace {
        let scaled = |full: Millis, least: Millis| full.min((observed * 3 / 10).max(least));
        Pace {
            idle_between: scaled(limits.idle_after, 5 * MINUTE),
            idle: scaled(limits.idle_after, 30 * SECOND),
            hung: scaled(limits.hung_after, MINUTE),
            waste: scaled(limits.waste_after, 30 * SECOND),
            grace: limits.startup_grace.min(observed / 2),
        }
    }
}
