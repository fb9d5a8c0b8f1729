//! Whose the hours are: labels of every generation, jobs, MIG instances and shared GPUs.

use crate::log::{self, Row, exposition};
use crate::run::{Folder, Report, assert_near, assert_says, audit};

fn labelled(extra: impl Fn(&Row) -> String) -> String {
    exposition(|row| format!("{},{}", row.labels(), extra(row)), |row| row.at)
}

fn owners(extra: &str) -> Vec<String> {
    audit(labelled(|_| extra.into()), &[]).names("owners", "owner").into_iter().map(String::from).collect()
}

#[test]
fn every_way_of_naming_an_owner() {
    let exporter =
        r#"namespace="gpu-operator",pod="nvidia-dcgm-exporter-x2kqp",container="nvidia-dcgm-exporter""#;
    assert_eq!(owners(r#"namespace="ml",pod="train",container="main""#), ["ml/train"]);
    assert_eq!(owners(r#"pod_namespace="ml",pod_name="train""#), ["ml/train"]);
    assert_eq!(owners(&format!(r#"{exporter},exported_namespace="ml",exported_pod="train""#)), ["ml/train"]);
    assert_eq!(owners(r#"hpc_job="4711""#), ["slurm:4711"]);
    assert_eq!(owners(r#"user="ana""#), ["user:ana"]);
    for nobody in
        [exporter, r#"user="idle""#, r#"namespace="",pod="""#, r#"job="gpus",instance="node-1:9400""#]
    {
        assert_eq!(owners(nobody), [""], "{nobody}");
    }
}

#[test]
fn an_exporter_with_an_unusual_name_is_known_from_the_busy_gpus() {
    let workload =
        |row: &Row| if row.gpu == 0 { r#",exported_namespace="ml",exported_pod="train""# } else { "" };
    let report = audit(labelled(|row| format!(r#"namespace="ops",pod="telemetry-1"{}"#, workload(row))), &[]);
    assert_eq!(report.names("owners", "owner"), ["", "ml/train"]);
    assert_eq!((report.hours("unallocated"), report.hours("allocated_idle")), (1.0, 0.0));
}

#[test]
fn duplicate_scrapes_are_never_summed() {
    let scrape = |job: &'static str, late: i64| {
        exposition(move |row| format!("{},job=\"{job}\"", row.labels()), move |row| row.at + late)
    };
    log::assert_is_the_history(&audit(scrape("a", 0) + &scrape("b", 0), &[]), "openmetrics");
    let offset = audit(scrape("a", 0) + &scrape("b", 2), &[]);
    assert_near(offset.hours("idle_holding"), 0.5, 0.01);
    assert_eq!((offset.number("/gpus"), offset.hours("no_data")), (3.0, 0.0));
}

#[test]
fn pods_form_jobs_only_where_their_names_and_stays_say_so() {
    let jobs = |pods: [&'static str; 3]| {
        let report =
            audit(labelled(|row| format!(r#"namespace="ml",pod="{}""#, pods[row.gpu as usize])), &[]);
        report.names("jobs", "job").join(" ")
    };
    assert_eq!(jobs(["llm-master-0", "llm-worker-0", "llm-worker-1"]), "ml/llm");
    assert_eq!(jobs(["llm-0", "llm-1", "other"]), "ml/llm ml/other");
    assert_eq!(
        jobs(["notebook-17", "notebook-4", "notebook-52"]),
        "ml/notebook-17 ml/notebook-4 ml/notebook-52"
    );
}

#[test]
fn a_shared_gpu_is_split_between_its_owners() {
    let pod = |name: &'static str| labelled(move |_| format!(r#"namespace="ml",pod="{name}""#));
    let folder = Folder::with("log", pod("ana") + &pod("ben"));
    let report = folder.audit(&["log"]);
    assert_eq!([0, 1].map(|owner| report.number(&format!("/owners/{owner}/gpu_hours"))), [1.5, 1.5]);
    assert_says(&folder.ledger(&["log"]), &[",0.5,ml/ana,ml/ana,idle_holding,0.25,0.25"]);
}

#[test]
fn mig_instances_have_their_share_and_the_rest_is_free() {
    let instance = |id: u8, profile: &str, pod: &str, activity: f64| {
        let labels = format!(
            r#"gpu="0",UUID="GPU-a",modelName="NVIDIA A100-SXM4-80GB",GPU_I_ID="{id}",GPU_I_PROFILE="{profile}",namespace="ml",pod="{pod}""#
        );
        let sweep = |at: i64| {
            let values = [
                ("PROF_GR_ENGINE_ACTIVE", activity),
                ("PROF_DRAM_ACTIVE", activity / 2.0),
                ("DEV_FB_USED", 9000.0),
                ("DEV_GPU_UTIL", 0.0),
                ("DEV_POWER_USAGE", 210.0),
            ];
            values.map(|(name, value)| format!("DCGM_FI_{name}{{{labels}}} {value} {at}\n")).concat()
        };
        (0..120).map(|step| sweep(log::START + step * 30)).collect::<String>()
    };
    let report = audit(instance(1, "3g.40gb", "busy", 0.9) + &instance(5, "2g.20gb", "idle", 0.0), &[]);
    assert_eq!((report.number("/gpus"), report.number("/capacity_gpu_hours")), (1.0, 1.0));
    for (cause, sevenths) in [("productive", 3.0), ("idle_holding", 2.0), ("unallocated", 2.0)] {
        assert_near(report.hours(cause), sevenths / 7.0, 1e-9);
    }
    // Each row repeats the whole board's power.
    assert_near(report.number("/energy_kwh"), 0.21, 1e-6);
}

fn groups(report: &Report) -> String {
    report.0["groups"].to_string()
}

#[test]
fn hours_group_by_any_label_and_have_a_price() {
    let text =
        labelled(|row| format!(r#"namespace="n{0}",pod="p",label_cost_centre="c{1}""#, row.gpu, row.gpu / 2));
    let report = audit(&text, &["--by", "cost-centre,model", "--price", "4"]);
    assert_says(&groups(&report), &["\"c0\"", "\"c1\"", log::MODEL]);
    assert_eq!((report.number("/recoverable_gpu_hours"), report.number("/recoverable_cost")), (1.5, 6.0));
    assert_says(&groups(&audit(&text, &["--by", "namespace"])), &["\"n0\"", "\"n1\"", "\"n2\""]);
    assert_says(&audit(&text, &["--by", "colour"]).remarks(), &["--by colour", "no such label"]);
}

#[test]
fn a_hostile_name_stays_text() {
    let pod =
        |row: &Row| format!("namespace=\"=cmd\",pod=\"{}a'; rm -rf ~ `id` <script>\\nx\u{9b}2J\"", row.gpu);
    let folder = Folder::with("log", labelled(pod));
    let fix = folder.audit(&["log"]).finding("idle_holding")["fix"].as_str().unwrap().to_owned();
    let command = shlex::split(fix.split('`').nth(1).unwrap()).unwrap();
    assert_eq!(
        (command.len(), &command[..5]),
        (6, &["kubectl", "-n", "=cmd", "delete", "pod"].map(String::from)[..])
    );
    assert!(!folder.stdout(&["audit", "log"]).contains('\u{9b}'));
    assert!(!folder.stdout(&["audit", "log", "--format", "html"]).contains("`id` <script>"));
    assert!(!folder.ledger(&["log"]).contains(",\"=cmd"));
}
