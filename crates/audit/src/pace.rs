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
    /// The time in which spot checks that all find nothing bound activity to about 1%.
    pub spot_checks: Millis,
}

impl Pace {
    pub fn new(limits: &Thresholds, observed: Millis, samples: u64) -> Pace {
        let step = observed / samples.max(1) as Millis;
        let sparse = LEAST_SAMPLES * step;
        let usual = Thresholds::default();
        // A site that asks for more patience than usual gets it, however brief the log.
        let scaled = |of: fn(&Thresholds) -> Millis, least: Millis| match of(limits) {
            longer if longer > of(&usual) => longer.max(sparse),
            full => full.min((observed * 3 / 10).max(least)).max(sparse),
        };
        Pace {
            idle_between: scaled(|limits| limits.idle_after, 5 * MINUTE),
            idle: scaled(|limits| limits.idle_after, 30 * SECOND),
            hung: scaled(|limits| limits.hung_after, MINUTE),
            waste: scaled(|limits| limits.waste_after, 30 * SECOND),
            spot_checks: 300 * step,
            grace: limits.startup_grace.min(observed / 2),
        }
    }
}
