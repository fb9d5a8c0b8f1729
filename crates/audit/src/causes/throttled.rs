//! `throttled`: busy while the driver holds the clock down for heat or a power fault. The power cap at
//! full load is normal and never counts.
//!
//! Without clock reasons, a hot GPU with a low clock and power to spare is taken to be throttled, and so is
//! a busy one whose clock lies far below its peers' or its own at other times.
//!
//! Recoverable: `1 - clock / usual clock`, where the usual clock is the peers', its own at other times,
//! or 90% of the highest.

use gpuscope_model::text::percent;

use super::{Account, Case, Verdict};
use crate::reading::{Lane, Signals};
use crate::{Cause, Confidence, Thresholds};

/// A loaded GPU at its power cap runs at about this share of its highest clock.
const USUAL_CLOCK: f32 = 0.9;

/// Whether the signals alone show it, with no peer to compare with.
pub(super) fn is_slowed(signals: &Signals, limits: &Thresholds) -> bool {
    if signals.at_least(Lane::Fault, 0.25) {
        return !signals.at_least(Lane::ClockShare, 0.97);
    }
    !signals.has(Lane::Fault)
        && signals.at_least(Lane::Celsius, limits.hot_celsius)
        && signals.below(Lane::ClockShare, 0.82)
        && !signals.at_least(Lane::PowerShare, 0.95)
}

pub(super) fn judge(case: &Case) -> Option<Verdict> {
    let signals = case.signals();
    let clock = signals[Lane::ClockMhz];
    let of_peers = case.crew.median_clock_mhz.filter(|peers| *peers > clock * 1.05);
    let of_itself = case.device_clock_mhz.filter(|earlier| clock < earlier * 0.6);
    let lags = !signals.has(Lane::Fault)
        && !signals.at_least(Lane::PowerShare, 0.8)
        && (case.crew.is_named && of_peers.is_some_and(|peers| clock < peers * 0.7)
            || of_itself.is_some() && signals.at_least(Lane::Busy, 0.9));
    if !signals.at_least(Lane::Busy, 0.6) || !(is_slowed(signals, case.limits) || lags) {
        return None;
    }
    let usual = of_peers.or(of_itself).unwrap_or(clock / signals[Lane::ClockShare] * USUAL_CLOCK);
    let mut evidence = match signals.get(Lane::Fault) {
        Some(share) => {
            format!("the driver slowed it for heat or power {} of the time", percent(share.min(1.0).into()))
        }
        None => "it was busy at a low clock, below its power limit".into(),
    };
    if usual > clock {
        evidence += &format!("; it ran at {clock:.0} MHz against a usual {usual:.0}");
    }
    evidence += &format!(" ({}).", case.readings(&[Lane::Util, Lane::Celsius, Lane::Watts]));
    let fix = format!(
        "`{} -q -d PERFORMANCE,TEMPERATURE` gives the reason. {}",
        case.smi(),
        if signals.below(Lane::Celsius, case.limits.hot_celsius - 5.0) {
            "It is not hot, so check the power supplies and their feeds."
        } else {
            "Check the fans, airflow and heat sink, and drain the node until they are mended."
        }
    );
    // With no clock logged, assume the mildest step that the driver takes.
    let recoverable = if usual.is_nan() { 0.1 * signals[Lane::Fault].min(1.0) } else { 1.0 - clock / usual };
    let (confidence, missing_field) = match signals.has(Lane::Fault) {
        true => (Confidence::High, None),
        false => (Confidence::Medium, Some("DCGM_FI_DEV_CLOCKS_EVENT_REASONS")),
    };
    let account = Account::new(confidence, evidence, fix, &[Lane::ClockMhz, Lane::Celsius]);
    Some(Verdict::new(Cause::Throttled, recoverable, Account { missing_field, ..account }))
}
