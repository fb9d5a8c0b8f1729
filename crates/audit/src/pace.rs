//! How long a condition must last to count, given how long the device was observed.

use gpuscope_model::Millis;
use gpuscope_model::time::{MINUTE, SECOND};

use crate::Thresholds;

/// Utilisation is a spot check, so a few samples prove nothing however far apart they lie.
const LEAST_SAMPLES: Millis = 4;

/// The configured durations, shortened for a log that is too brief to meet them and lengthened for a sparse one.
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
    pub fn new(limits: &Thresholds, observed: Millis, samples: u64) -> Pace {
        let sparse = LEAST_SAMPLES * observed / samples.max(1) as Millis;
        let scaled = |full: Millis, least: Millis| full.min((observed * 3 / 10).max(least)).max(sparse);
        Pace {
            idle_between: scaled(limits.idle_after, 5 * MINUTE),
            idle: scaled(limits.idle_after, 30 * SECOND),
            hung: scaled(limits.hung_after, MINUTE),
            waste: scaled(limits.waste_after, 30 * SECOND),
            grace: limits.startup_grace.min(observed / 2),
        }
    }
}
