//! The GPUs that work in step with a given one, so that ranks can be compared with each other.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gpuscope_model::time::MINUTE;
use gpuscope_model::{Device, Millis, Period};

use crate::jobs::Jobs;
use crate::reading::Lane;
use crate::segment::{Shape, quantile};
use crate::track::{Phase, Track};

/// Without owners, GPUs of one host are taken for one job if they load and unload this close together.
const TOGETHER: Millis = 2 * MINUTE;

/// A job's GPUs at one instant.
#[derive(Default)]
pub(crate) struct Crew<'a> {
    /// Whether an owner or label says that they are one job; otherwise it is inferred.
    pub is_named: bool,
    /// Those that run something, with their device, the busiest first.
    pub working: Vec<(usize, &'a Phase)>,
    pub per_host: HashMap<&'a str, usize>,
    pub size: usize,
    /// When the last of them finished starting up.
    pub started: Option<Millis>,
    pub median_clock_mhz: Option<f32>,
    /// The working one with the lowest clock.
    pub slowest: Option<(usize, &'a Phase)>,
}

pub(crate) struct Crews<'a> {
    devices: &'a [Device],
    tracks: &'a [Track],
    /// For each team, whether it is named, and each device's time in it.
    teams: Vec<(bool, Vec<(usize, Period)>)>,
    /// For each device and phase.
    team_of: Vec<Vec<Option<usize>>>,
    seen: HashMap<(usize, Millis), Arc<Crew<'a>>>,
}

/// One program's stay on a device that no job claims.
struct Session {
    device: usize,
    phases: std::ops::Range<usize>,
    period: Period,
    peak_mib: f32,
}

impl<'a> Crews<'a> {
    pub fn new(devices: &'a [Device], tracks: &'a [Track], jobs: &Jobs) -> Crews<'a> {
        let team_of = tracks.iter().map(|track| vec![None; track.phases.len()]).collect();
        let mut crews = Crews { devices, tracks, teams: Vec::new(), team_of, seen: HashMap::new() };
        let mut named: HashMap<Arc<str>, usize> = HashMap::new();
        let mut unclaimed: BTreeMap<(&str, Arc<str>), Vec<Session>> = BTreeMap::new();
        // MIG instances cannot talk to each other, and a shared GPU's readings belong to no one job.
        for (device, track) in tracks.iter().enumerate().filter(|(device, _)| devices[*device].mig.is_none())
        {
            for tenure in track.tenures() {
                let first = &track.phases[tenure.start];
                let [holder] = track.tenancies[first.tenancy].holders() else { continue };
                let job = jobs.of(holder);
                if let Some(key) = &job.ranks {
                    let team = *named.entry(key.clone()).or_insert_with(|| crews.add_team(true));
                    crews.enrol(team, device, tenure, first.tenure);
                    continue;
                }
                for (phases, period) in crate::segment::runs(tenure, |index| track.phases[index].session) {
                    let phase = &track.phases[phases.start];
                    if !matches!(phase.shape, Shape::Empty | Shape::Lost) {
                        let session = Session {
                            device,
                            phases,
                            period,
                            peak_mib: phase.session_peak_mib.unwrap_or(0.0),
                        };
                        unclaimed
                            .entry((&devices[device].host, job.owner.clone()))
                            .or_default()
                            .push(session);
                    }
                }
            }
        }
        for sessions in unclaimed.into_values() {
            crews.infer_teams(sessions);
        }
        crews
    }

    fn add_team(&mut self, is_named: bool) -> usize {
        self.teams.push((is_named, Vec::new()));
        self.teams.len() - 1
    }

    fn enrol(&mut self, team: usize, device: usize, phases: std::ops::Range<usize>, period: Period) {
        self.teams[team].1.push((device, period));
        self.team_of[device][phases].fill(Some(team));
    }

    fn infer_teams(&mut self, mut sessions: Vec<Session>) {
        /// More GPUs than any host has; it bounds the search where logs name no hosts.
        const MOST_OPEN: usize = 64;
        sessions.sort_by_key(|session| (session.period, session.device));
        let mut founders: Vec<(Period, f32, usize)> = Vec::new();
        for session in sessions {
            let recent = founders.iter().rev().take(MOST_OPEN);
            let team = recent
                .take_while(|(period, ..)| session.period.start - period.start <= TOGETHER)
                .find(|(period, peak_mib, _)| {
                    (period.end - session.period.end).abs() <= TOGETHER
                        && period.overlap(session.period).is_some()
                        && (peak_mib - session.peak_mib).abs() <= 0.2 * peak_mib.max(session.peak_mib)
                })
                .map(|(.., team)| *team);
            let team = team.unwrap_or_else(|| {
                founders.push((session.period, session.peak_mib, self.teams.len()));
                self.add_team(false)
            });
            self.enrol(team, session.device, session.phases, session.period);
        }
    }

    /// The crew around the middle of a phase.
    pub fn around(&mut self, device: usize, phase: usize) -> Arc<Crew<'a>> {
        let Some(team) = self.team_of[device][phase] else {
            return Arc::new(Crew { size: 1, ..Crew::default() });
        };
        let period = self.tracks[device].phases[phase].period;
        // Rounded, so that ranks whose phases nearly coincide share one answer.
        let grid = 1 << (period.length() / 4).max(1).ilog2();
        let at = (period.start + period.length() / 2).div_euclid(grid) * grid;
        let (devices, tracks, (is_named, members)) = (self.devices, self.tracks, &self.teams[team]);
        let gather = || {
            let mut crew = Crew { is_named: *is_named, ..Crew::default() };
            for &(member, _) in members.iter().filter(|(_, stay)| stay.contains(at)) {
                crew.size += 1;
                *crew.per_host.entry(&devices[member].host).or_default() += 1;
                let phase = tracks[member].phase_at(at);
                let loaded = phase.filter(|phase| phase.started > phase.session.start);
                crew.started = crew.started.max(loaded.map(|phase| phase.started));
                let phase = phase.filter(|phase| phase.shape == Shape::Work);
                crew.working.extend(phase.map(|phase| (member, phase)));
            }
            let work = |phase: &Phase| phase.signals.work().unwrap_or(0.0);
            crew.working.sort_by(|a, b| work(b.1).total_cmp(&work(a.1)));
            let mut clocks: Vec<f32> =
                crew.working.iter().filter_map(|(_, p)| p.signals.get(Lane::ClockMhz)).collect();
            crew.median_clock_mhz = quantile(&mut clocks, 0.6);
            let clock = |phase: &Phase| phase.signals.get(Lane::ClockMhz).unwrap_or(f32::MAX);
            crew.slowest = crew.working.iter().copied().min_by(|a, b| clock(a.1).total_cmp(&clock(b.1)));
            Arc::new(crew)
        };
        self.seen.entry((team, at)).or_insert_with(gather).clone()
    }
}
