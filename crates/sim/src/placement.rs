//! Builds the cluster, and gives each run of each job its GPUs. Times count from the scenario's start.

use std::collections::HashMap;
use std::ops::Range;

use gpuscope_model::hardware::{self, Hardware};
use gpuscope_model::{Device, Millis, Period, text};

use crate::behaviour::Behaviour;
use crate::check::{self, shown};
use crate::names;
use crate::scenario::{Job, Scenario, ScenarioError};

#[derive(Debug)]
pub struct Cluster {
    pub hosts: Vec<Host>,
    pub devices: Vec<Device>,
    /// In the order of `devices`.
    pub gpus: Vec<Gpu>,
}

#[derive(Debug)]
pub struct Host {
    pub hardware: &'static Hardware,
    pub gpus: Range<usize>,
    /// In order and apart, like `Gpu::losses`.
    pub gaps: Vec<Period>,
}

#[derive(Debug, Default)]
pub struct Gpu {
    pub host: usize,
    /// In order and apart.
    pub bookings: Vec<Booking>,
    pub losses: Vec<Period>,
}

/// One GPU's place in one run of a job.
#[derive(Clone, Copy, Debug)]
pub struct Booking {
    pub period: Period,
    pub job: usize,
    pub repetition: usize,
    pub rank: usize,
}

pub fn place(scenario: &Scenario) -> Result<Cluster, ScenarioError> {
    check::scenario(scenario)?;
    let mut cluster = build(scenario);
    let mut by_name = HashMap::new();
    for (number, host) in cluster.hosts.iter().enumerate() {
        let name = &cluster.devices[host.gpus.start].host;
        if by_name.insert(name.clone(), number).is_some() {
            return Err(ScenarioError(format!("two nodes are named `{name}`")));
        }
    }
    add_outages(&mut cluster, scenario, &by_name).map_err(ScenarioError)?;
    book(&mut cluster, scenario, &by_name).map_err(ScenarioError)?;
    Ok(cluster)
}

fn build(scenario: &Scenario) -> Cluster {
    let mut machines = Vec::new();
    for nodes in &scenario.nodes {
        let hardware = hardware::identify(&nodes.model).expect("the check refuses unknown models");
        for number in 1..=nodes.count {
            let (host, model) = (names::host(&nodes.name, number), nodes.model.clone());
            machines.push((Device { host, model, ..Device::default() }, nodes.gpus, hardware));
        }
    }
    machines.sort_by_cached_key(|(device, ..)| device.sort_key());
    let mut cluster = Cluster { hosts: Vec::new(), devices: Vec::new(), gpus: Vec::new() };
    for (host, (device, gpus, hardware)) in machines.into_iter().enumerate() {
        let first = cluster.gpus.len();
        cluster.hosts.push(Host { hardware, gpus: first..first + gpus, gaps: Vec::new() });
        for index in 0..gpus {
            let uuid = names::uuid(&device.host, index);
            cluster.devices.push(Device { index: index.to_string(), uuid, ..device.clone() });
            cluster.gpus.push(Gpu { host, ..Gpu::default() });
        }
    }
    cluster
}

type HostsByName = HashMap<String, usize>;

fn find(name: &str, by_name: &HostsByName) -> Result<usize, String> {
    by_name.get(name).copied().ok_or_else(|| format!("there is no host `{}`", shown(name)))
}

/// The named hosts in order, or all if none is named.
fn find_all(names: &[String], by_name: &HostsByName) -> Result<Vec<usize>, String> {
    if names.is_empty() {
        return Ok((0..by_name.len()).collect());
    }
    let mut hosts = names.iter().map(|name| find(name, by_name)).collect::<Result<Vec<_>, _>>()?;
    hosts.sort_unstable();
    hosts.dedup();
    Ok(hosts)
}

fn clipped(start: Millis, duration: Option<Millis>, scenario: &Scenario) -> Period {
    Period::new(start, duration.map_or(scenario.duration, |length| scenario.duration.min(start + length)))
}

fn add_outages(cluster: &mut Cluster, scenario: &Scenario, by_name: &HostsByName) -> Result<(), String> {
    for gap in &scenario.gaps {
        for host in find_all(&gap.hosts, by_name).map_err(|error| format!("[[gap]]: {error}"))? {
            cluster.hosts[host].gaps.push(clipped(gap.start, Some(gap.duration), scenario));
        }
    }
    for loss in &scenario.losses {
        let host = find(&loss.host, by_name).map_err(|error| format!("[[lost]]: {error}"))?;
        let Some(gpu) = cluster.hosts[host].gpus.clone().nth(loss.gpu) else {
            return Err(format!("[[lost]]: `{}` has no GPU {}; they count from 0", loss.host, loss.gpu));
        };
        cluster.gpus[gpu].losses.push(clipped(loss.start, loss.duration, scenario));
    }
    cluster.hosts.iter_mut().for_each(|host| merge(&mut host.gaps));
    cluster.gpus.iter_mut().for_each(|gpu| merge(&mut gpu.losses));
    Ok(())
}

fn merge(periods: &mut Vec<Period>) {
    periods.sort_unstable();
    periods.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            *kept = kept.hull(*next);
        }
        touches
    });
}

/// Whether one of `periods`, which are in order and apart, contains `at`.
pub fn covers(periods: &[Period], at: Millis) -> bool {
    periods.get(periods.partition_point(|period| period.end <= at)).is_some_and(|period| period.start <= at)
}

fn book(cluster: &mut Cluster, scenario: &Scenario, by_name: &HostsByName) -> Result<(), String> {
    let mut runs = Vec::new();
    for (number, job) in scenario.jobs.iter().enumerate() {
        let starts =
            (0..job.repeat as i64).map(|run| job.start + run * (job.duration.unwrap_or(0) + job.pause));
        for (repetition, start) in starts.take_while(|start| *start < scenario.duration).enumerate() {
            runs.push(Booking {
                period: clipped(start, job.duration, scenario),
                job: number,
                repetition,
                rank: 0,
            });
        }
    }
    // Of runs that start together, those that name their hosts choose first.
    runs.sort_by_key(|run| (run.period.start, scenario.jobs[run.job].hosts.is_empty()));
    let mut free_at = vec![0; cluster.gpus.len()];
    for run in runs {
        let job = &scenario.jobs[run.job];
        let gpus = find_all(&job.hosts, by_name)
            .and_then(|hosts| choose(cluster, job, &hosts, run.period.start, &free_at))
            .map_err(|error| format!("job `{}`: {error}", job.name))?;
        for (rank, gpu) in gpus.into_iter().enumerate() {
            free_at[gpu] = run.period.end;
            cluster.gpus[gpu].bookings.push(Booking { rank, ..run });
        }
    }
    Ok(())
}

/// The first free GPUs on the first of `hosts` that have enough.
fn choose(
    cluster: &Cluster,
    job: &Job,
    hosts: &[usize],
    at: Millis,
    free_at: &[Millis],
) -> Result<Vec<usize>, String> {
    let each = job.gpus / job.nodes;
    let needs_nvlink = job.phases().any(|phase| phase.behaviour == Behaviour::Topology);
    if needs_nvlink && each < 2 {
        return Err("`topology` needs at least 2 GPUs on each node".into());
    }
    let is_free = |gpu: &usize| free_at[*gpu] <= at && !covers(&cluster.gpus[*gpu].losses, at);
    let mut chosen = Vec::new();
    for host in hosts.iter().map(|host| &cluster.hosts[*host]) {
        if (host.hardware.has_nvlink() || !needs_nvlink) && host.gpus.clone().filter(is_free).count() >= each
        {
            chosen.extend(host.gpus.clone().filter(is_free).take(each));
            if chosen.len() == job.gpus {
                return Ok(chosen);
            }
        }
    }
    Err(format!(
        "{} it needs {} with {} free{}, and finds {}; change `gpus`, `nodes`, `hosts` or `start`",
        if at == 0 { "at the start".into() } else { format!("after {}", text::duration(at)) },
        text::count(job.nodes, "node"),
        text::count(each, "GPU"),
        if needs_nvlink { " and NVLink" } else { "" },
        chosen.len() / each,
    ))
}
