//! Gives every phase of every device its verdict.

use gpuscope_model::Device;

use crate::Thresholds;
use crate::causes::{self, Case, Verdict, overhead};
use crate::crew::Crews;
use crate::jobs::Jobs;
use crate::reading::Lane;
use crate::segment::Shape;
use crate::track::Track;

/// One verdict per device and phase.
pub(crate) fn verdicts(
    devices: &[Device],
    tracks: &[Track],
    jobs: &Jobs,
    limits: &Thresholds,
) -> Vec<Vec<Verdict>> {
    let mut crews = Crews::new(devices, tracks, jobs);
    let nvlink_works =
        tracks.iter().flat_map(|track| &track.phases).any(|phase| phase.signals.at_least(Lane::Nvlink, 0.1));
    let judge_device = |(device, track): (usize, &Track)| {
        let device_watts =
            track.phases.iter().filter_map(|phase| phase.signals.get(Lane::Watts)).reduce(f32::max);
        let mut verdicts = Vec::with_capacity(track.phases.len());
        for tenure in track.tenures() {
            let owned = track.tenancies[track.phases[tenure.start].tenancy].is_owned();
            // Without an owner, each program that is loaded may be somebody else's.
            let stays =
                crate::segment::runs(tenure.clone(), |index| (!owned).then(|| track.phases[index].session));
            for (stay, _) in stays {
                let lasting = track.phases[stay.clone()].iter().filter(|phase| phase.shape == Shape::Work);
                let tenure_work = lasting.filter_map(|phase| phase.signals.work()).fold(0.0, f32::max);
                for index in stay {
                    let phase = &track.phases[index];
                    verdicts.push(causes::judge(&Case {
                        devices,
                        device,
                        phase,
                        holders: track.tenancies[phase.tenancy].holders(),
                        crew: &crews.around(device, index),
                        limits,
                        tenure_work,
                        device_watts,
                        nvlink_works,
                    }));
                }
            }
            overhead::excuse_brief(track, tenure, &mut verdicts);
        }
        verdicts
    };
    tracks.iter().enumerate().map(judge_device).collect()
}
