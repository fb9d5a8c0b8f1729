//! Where a file cannot say something, the message names the flag, and the flag settles it.

use crate::log::{self, Row, SMI_HEADER, assert_is_the_history as check, smi_line, table};
use crate::run::{Folder, assert_says, audit, refusal};

fn values(row: &Row) -> String {
    format!("{} %, {} MiB, {}.00 W", row.util, row.mib, row.watts)
}
const VALUES: &str = "utilization.gpu [%], memory.used [MiB], power.draw [W]\n";

#[test]
fn columns() {
    assert_says(&refusal(table("", smi_line), &[]), &["log:", "no header", "--columns", "timestamp,?,name"]);
    assert_says(
        &refusal(table("", smi_line), &["--columns", "timestamp,utilization.gpu"]),
        &["2 names", "7 cells"],
    );
    let odd = table("when,card_no,a,b,c\n", |row| {
        format!("{},{},{},{},{}", row.at, row.gpu, row.util, row.mib, row.watts)
    });
    assert_says(&refusal(&odd, &[]), &["--columns"]);
    check(
        &audit(&odd, &["--columns", "when=time,card_no=gpu,a=gpu_util_pct,b=mem_used_mib,c=power_w"]),
        "csv",
    );
    check(&audit(&odd, &["--columns", "time,gpu,gpu_util_pct,mem_used_mib,power_w"]), "csv");
}

#[test]
fn a_unit_that_the_values_do_not_settle() {
    let text = table("time,gpu,gpu_util,gpu_mem_used\n", |row| {
        format!("{},{},{},{}", row.at, row.gpu, row.util, row.mib / 1024)
    });
    assert_says(&refusal(&text, &[]), &["gpu_mem_used", "--columns"]);
    assert_eq!(audit(&text, &["--columns", "gpu_mem_used=gpu_mem_used_gib"]).hours("idle_holding"), 0.5);
}

#[test]
fn interval_and_start() {
    let text = table(&format!("index, {VALUES}"), |row| format!("{}, {}", row.gpu, values(row)));
    assert_says(&refusal(&text, &[]), &["--interval"]);
    let undated = audit(&text, &["--interval", "30s"]);
    check(&undated, "nvidia-smi-csv");
    assert_eq!(undated.0["dated"], false);
    let dated = audit(&text, &["--interval", "30s", "--start", "2026-01-21T08:00:00Z"]);
    check(&dated, "nvidia-smi-csv");
    assert_eq!(dated.0["dated"], true);
    assert_says(
        &Folder::with("a", text).and("b", log::smi()).refusal(&["a", "b", "--interval", "30s"]),
        &["a:", "--start"],
    );
}

#[test]
fn timezone() {
    assert_says(&audit(log::smi(), &[]).remarks(), &["UTC", "--timezone"]);
    for (zone, start) in [("Europe/Berlin", "2026-01-21T07:00:00Z"), ("-05:00", "2026-01-21T13:00:00Z")] {
        assert_eq!(audit(log::smi(), &["--timezone", zone]).0["window"]["start"], start);
    }
}

#[test]
fn date_order() {
    let text = log::smi().replace("2026/01/21", "02/01/2026");
    assert_says(&refusal(&text, &[]), &["line 2", "02/01/2026", "--date-order"]);
    assert_eq!(audit(&text, &["--date-order", "dmy"]).0["window"]["start"], "2026-01-02T08:00:00Z");
    assert_eq!(audit(&text, &["--date-order", "mdy"]).0["window"]["start"], "2026-02-01T08:00:00Z");
    // A later date settles the earlier ones, however far down it stands.
    let settled = text.repeat(40) + &table("", smi_line).replace("2026/01/21", "13/01/2026");
    assert_eq!(audit(settled, &[]).0["window"]["start"], "2026-01-02T08:00:00Z");
}

#[test]
fn hosts_that_disagree_are_refused_until_named() {
    let other = |late: i64| {
        table(SMI_HEADER, |row| smi_line(&Row { at: row.at + late, util: 0, mib: 1, watts: 70, ..*row }))
    };
    for late in [0, 7] {
        let folder = Folder::with("a.csv", log::smi()).and("b.csv", other(late));
        assert_says(&folder.refusal(&["a.csv", "b.csv"]), &["a.csv and b.csv", "--host"]);
        let report = folder.audit(&["--host", "one=a.csv", "--host", "two=b.csv", "a.csv"]);
        assert_eq!(report.names("devices", "id"), ["one:0", "one:1", "one:2", "two:0", "two:1", "two:2"]);
    }
}

#[test]
fn rows_that_name_no_gpu() {
    let stamped = table(&format!("timestamp, {VALUES}"), |row| {
        format!("{}, {}", row.time("%Y/%m/%d %H:%M:%S"), values(row))
    });
    let report = audit(stamped, &[]);
    check(&report, "nvidia-smi-csv");
    assert_says(&report.remarks(), &["3 GPUs in turn", "--gpus"]);

    let top = |row: &Row, text: String| if row.gpu == 0 { text } else { String::new() };
    check(
        &audit(
            table("", |row| top(row, row.time("%a %b %e %H:%M:%S UTC %Y\n") + VALUES) + &values(row)),
            &[],
        ),
        "nvidia-smi-csv",
    );
    check(
        &audit(table("", |row| top(row, VALUES.into()) + &values(row)), &["--interval", "30s"]),
        "nvidia-smi-csv",
    );

    assert_says(&audit(table(VALUES, values), &["--interval", "30s"]).remarks(), &["one GPU", "--gpus"]);
    check(&audit(table(VALUES, values), &["--interval", "30s", "--gpus", "3"]), "nvidia-smi-csv");
}

#[test]
fn a_script_that_stamps_only_the_first_gpu() {
    let line = |row: &Row| {
        let stamp = if row.gpu == 0 { row.time("%Y-%m-%d %H:%M:%S, ") } else { String::new() };
        format!("{stamp}{}, {}", row.gpu, values(row))
    };
    check(&audit(table(&format!("timestamp, index, {VALUES}"), line), &[]), "nvidia-smi-csv");
}

#[test]
fn a_single_instant_has_ratios_and_no_duration() {
    let text: String = log::smi().lines().take(4).map(|line| format!("{line}\n")).collect();
    let report = audit(&text, &[]);
    assert_eq!((report.number("/capacity_gpu_hours"), report.list("causes").len()), (0.0, 0));
    crate::run::assert_near(report.number("/ratios/allocation"), 2.0 / 3.0, 1e-9);
    crate::run::assert_near(report.number("/ratios/utilization"), 1.99 / 3.0, 1e-6);
    assert_says(&Folder::with("log", text).stdout(&["audit", "log"]), &["no duration"]);
}

#[test]
fn one_file_that_mixes_machines_is_refused() {
    let idle =
        |row: &Row, late: i64| smi_line(&Row { at: row.at + late, util: 0, mib: 1, watts: 70, ..*row });
    assert_says(
        &refusal(log::smi() + &table(SMI_HEADER, |row| idle(row, 17)), &[]),
        &["mixed machines", "--host"],
    );
    let mixed =
        table(&format!("rack, {SMI_HEADER}"), |row| format!("a, {}\nb, {}", smi_line(row), idle(row, 0)));
    assert_says(&refusal(&mixed, &[]), &["mixed machines", "--columns NAME=host"]);
    assert_eq!(audit(&mixed, &["--columns", "rack=host"]).number("/gpus"), 6.0);
    check(&audit(log::smi().repeat(2), &[]), "nvidia-smi-csv");
}

#[test]
fn a_rename_that_matches_nothing_is_noted() {
    assert_says(
        &audit(log::smi(), &["--columns", "gpu_utl=gpu_util"]).remarks(),
        &["no input has a column or metric `gpu_utl`"],
    );
}
