//! The same history gives the same ledger in every format.

use crate::log::{self, METRICS, MODEL, Row, assert_is_the_history as check, table};
use crate::run::{Folder, assert_says, audit, gzip, refusal};

const ISO: &str = "%Y-%m-%dT%H:%M:%SZ";

#[test]
fn nvidia_smi_query_with_and_without_header_and_units() {
    check(&audit(log::smi(), &[]), "nvidia-smi-csv");
    check(&audit(gzip(log::smi().as_bytes()), &[]), "nvidia-smi-csv");
    let bare = |row: &Row| log::smi_line(row).replace(" %", "").replace(" MiB", "").replace(" W", "");
    check(&audit(table(log::SMI_HEADER, bare), &[]), "nvidia-smi-csv");
    let columns = "timestamp,index,name,utilization.gpu,memory.used,memory.total,power.draw";
    check(&audit(table("", bare), &["--columns", columns]), "nvidia-smi-csv");
}

#[test]
fn nvidia_smi_dmon() {
    let values = |row: &Row| format!("{:5} {:6} {:6}      - {:6}", row.gpu, row.watts, row.util, row.mib);
    let plain = table("# gpu    pwr     sm    enc     fb\n# Idx      W      %      %     MB\n", values);
    check(&audit(&plain, &["--interval", "30s"]), "nvidia-smi-dmon");
    let header = "#Date       Time        gpu    pwr     sm    enc     fb\n#YYYYMMDD   HH:MM:SS    Idx      W      %      %     MB\n";
    check(
        &audit(table(header, |row| row.time(" %Y%m%d   %H:%M:%S ") + &values(row)), &[]),
        "nvidia-smi-dmon",
    );
    let header = "#Time        gpu    pwr     sm    enc     fb\n";
    check(&audit(table(header, |row| row.time(" %H:%M:%S ") + &values(row)), &[]), "nvidia-smi-dmon");
}

#[test]
fn dcgmi_dmon_plain_and_stamped_by_ts() {
    let values =
        |row: &Row| format!("GPU {}     {}.000    {}    {}    N/A", row.gpu, row.watts, row.util, row.mib);
    let header = "#Entity   POWER   GPUTL   FBUSD   SMACT\nID         W\n";
    check(&audit(table(header, values), &["--interval", "30s"]), "dcgmi-dmon");
    let header: String = header.lines().map(|line| format!("2026-01-21 07:59:59 {line}\n")).collect();
    check(&audit(table(&header, |row| row.time("%Y-%m-%d %H:%M:%S ") + &values(row)), &[]), "dcgmi-dmon");
}

#[test]
fn the_default_table_in_a_loop() {
    let text = table("", |row| {
        let top = row
            .time("%a %b %e %H:%M:%S %Y\n+------+\n| NVIDIA-SMI 565.57.01   Driver Version: 565.57.01 |\n");
        format!(
            "{}|   {}  {MODEL}          On  |   00000000:1D:00.0 Off |       0 |\n\
             | N/A   31C    P0     {}W /  700W |   {}MiB /  81559MiB |    {}%      Default |\n\
             |                    |          |     Disabled |\n+------+",
            if row.gpu == 0 { &top } else { "" },
            row.gpu,
            row.watts,
            row.mib,
            row.util
        )
    });
    check(&audit(text, &[]), "nvidia-smi-table");
}

#[test]
fn exposition_and_openmetrics() {
    check(&audit(log::exposition(Row::labels, |row| row.at), &[]), "openmetrics");
    check(&audit(log::exposition(Row::labels, |row| row.at * 1000), &[]), "prometheus-text");
    let newest = log::exposition(Row::labels, |row| row.at)
        .replace("GPU_UTIL", "GPU_UTIL_RATIO")
        .replace("POWER_USAGE", "BOARD_POWER_WATTS")
        .replace("Hostname", "hostname");
    check(&audit(newest, &[]), "openmetrics");
    check(
        &audit(log::exposition(Row::labels, |row| row.at).replace("DCGM_FI_DEV_", "dcgm_fi_dev_"), &[]),
        "openmetrics",
    );
}

#[test]
fn scrapes_saved_in_a_loop() {
    let scrape = |row: &Row| {
        METRICS
            .iter()
            .zip(row.values())
            .map(|(name, value)| format!("{name}{{{}}} {value}\n", row.labels()))
            .collect::<String>()
    };
    check(&audit(table("", scrape), &["--interval", "30s"]), "prometheus-text");
    let dated = |row: &Row| if row.gpu == 0 { row.time("# %a %b %e %H:%M:%S UTC %Y\n") } else { String::new() } + &scrape(row);
    check(&audit(table("", dated), &[]), "prometheus-text");

    let names: Vec<String> = (0..log::SWEEPS).map(|sweep| format!("{sweep:03}.prom")).collect();
    let rows = log::rows();
    let files = names.iter().zip(rows.chunks(3));
    let folder = files.fold(Folder::new(), |folder, (name, rows)| {
        folder.and(name, rows.iter().map(scrape).collect::<String>())
    });
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    assert_says(&folder.refusal(&names), &["000.prom", "--interval"]);
    check(&folder.audit(&[&names[..], &["--interval", "30s"]].concat()), "prometheus-text");
}

#[test]
fn prometheus_json_one_file_per_metric_or_all_in_one() {
    let folder = (0..4).fold(Folder::new(), |folder, column| {
        folder.and(&format!("{column}.json"), log::matrix(column).to_string())
    });
    check(&folder.audit(&["0.json", "1.json", "2.json", "3.json"]), "prometheus-json");
    let inner: String =
        (0..4).map(|column| format!("{:#}\n", log::matrix(column)["data"]["result"])).collect();
    check(&audit(format!("```json\n{inner}```\n"), &[]), "prometheus-json");
}

#[test]
fn prometheus_json_that_cannot_be_audited_says_why() {
    let whole = log::matrix(0).to_string();
    assert_says(&refusal(&whole[..whole.len() / 2], &[]), &["stops early"]);
    assert_says(
        &refusal(r#"{"status":"error","error":"exceeded maximum resolution"}"#, &[]),
        &["maximum resolution"],
    );
    assert_says(
        &refusal(r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#, &[]),
        &["no series"],
    );
    assert_says(&refusal("[{\"data\":".repeat(5000), &[]), &["recursion limit"]);
    let averaged = whole.replace("\"gpu\"", "\"a\"").replace("UUID", "b");
    assert_says(&refusal(averaged, &[]), &["no `gpu` or `UUID` label"]);
    let nameless = whole.replace("__name__", "a");
    assert_says(&refusal(&nameless, &[]), &["--columns"]);
    assert_eq!(audit(&nameless, &["--columns", METRICS[0]]).hours("productive"), 1.5);
}

#[test]
fn long_exports() {
    let lines = |row: &Row, line: &dyn Fn(&str, i64) -> String| {
        METRICS.iter().zip(row.values()).map(|(name, value)| line(name, value)).collect::<Vec<_>>().join("\n")
    };
    let columns = table("timestamp,metric_name,gpu_id,Hostname,value\n", |row| {
        lines(row, &|name, value| format!("{},{name},{},node-1,{value}", row.time(ISO), row.gpu))
    });
    check(&audit(columns, &[]), "long-csv");
    let packed = table("time,metric,value\n", |row| {
        lines(row, &|name, value| {
            format!("{},\"{name}{{{}}}\",{value}", row.at, row.labels().replace('"', "\"\""))
        })
    });
    check(&audit(packed, &[]), "long-csv");
}

/// A column for each of these metrics and each GPU.
fn by_series(columns: &[usize], name: impl Fn(usize, &Row) -> String) -> String {
    let rows = log::rows();
    let cells = |sweep: &[Row], cell: &dyn Fn(usize, &Row) -> String| {
        sweep
            .iter()
            .flat_map(|row| columns.iter().map(move |column| cell(*column, row)))
            .collect::<Vec<_>>()
            .join(",")
    };
    let line = |sweep: &[Row]| {
        format!("{},{}\n", sweep[0].at * 1000, cells(sweep, &|column, row| row.values()[column].to_string()))
    };
    format!("Time,{}\n{}", cells(&rows[..3], &name), rows.chunks(3).map(line).collect::<String>())
}

#[test]
fn wide_exports() {
    let header = format!("timestamp,Hostname,gpu,{}\n", METRICS.join(","));
    let by_gpu = table(&header, |row| {
        format!("{},node-1,{},{},{},81559,{}", row.time(ISO), row.gpu, row.util, row.mib, row.watts)
    });
    check(&audit(by_gpu, &[]), "wide-csv");
    let grafana = |column: usize, row: &Row| {
        format!("\"{}{{{}}}\"", METRICS[column], row.labels().replace('"', "\"\""))
    };
    check(&audit(by_series(&[0, 1, 2, 3], grafana), &[]), "wide-csv");
    let own = |column: usize, row: &Row| {
        format!("gpu{}_{}", row.gpu, ["util", "mem_used_mb", "", "power_w"][column])
    };
    check(&audit(by_series(&[0, 1, 3], own), &[]), "wide-csv");

    let legends = by_series(&[0], |_, row| format!("node-1 GPU {}", row.gpu));
    assert_says(&refusal(&legends, &[]), &["--columns"]);
    assert_eq!(
        audit(&legends, &["--columns", METRICS[0]]).names("devices", "id"),
        ["node-1:0", "node-1:1", "node-1:2"]
    );
}

#[test]
fn home_made_names_and_units() {
    let with = |header: &str, util: f64, memory: f64, power: f64| {
        let line = |row: &Row| {
            format!(
                "{}.0,{},{},{},{}",
                row.at,
                row.gpu,
                row.util as f64 * util,
                row.mib as f64 * memory,
                row.watts as f64 * power
            )
        };
        check(&audit(table(&format!("{header}\n"), line), &[]), "csv");
    };
    with("timestamp,gpu_index,gpu_util_pct,mem_used_mib,power_W", 1.0, 1.0, 1.0);
    with("Unix Time,GPU,GPU Utilization (%),VRAM Used (GiB),Power Draw (kW)", 1.0, 1.0 / 1024.0, 1e-3);
    with("ts,device,gpuUtil,memoryUsed,power", 1.0, 1.0, 1.0);
    with("time,gpu_id,utilization,memory_used,power_usage", 0.01, 1_048_576.0, 1000.0);
}

#[test]
fn a_hosts_memory_is_not_taken_for_the_gpus() {
    let text = table("time,gpu,gpu_util,cpu_percent,memory_percent\n", |row| {
        format!("{},{},{},12,55", row.at, row.gpu, row.util)
    });
    let report = audit(text, &[]);
    assert_eq!((report.hours("idle"), report.waste()), (1.5, 0.0));
}

#[test]
fn a_column_that_names_the_gpu_beats_one_that_does_not() {
    let line = |row: &Row| format!("{},{},{},41.5,512,{},{}", row.at, row.gpu, row.util, row.mib, row.watts);
    check(
        &audit(table("time,gpu,gpu_util,memory_used_gb,memory_total_gb,vram_used_mb,power_w\n", line), &[]),
        "csv",
    );
}

#[test]
fn grafana_panels_one_to_a_file_with_numbers_in_host_names() {
    let panel = |column| by_series(&[column], |_, row| format!("gpu01 GPU {}", row.gpu));
    let folder = Folder::with("u.csv", panel(0)).and("m.csv", panel(1)).and("p.csv", panel(3));
    let report = folder.audit(&[
        "u.csv",
        "m.csv",
        "p.csv",
        "--columns",
        "u.csv=gpu_util,m.csv=mem_used_mib,p.csv=power_w",
    ]);
    check(&report, "wide-csv");
    assert_eq!(report.names("devices", "id"), ["gpu01:0", "gpu01:1", "gpu01:2"]);
}

#[test]
fn weights_and_biases() {
    let name = |column: usize, row: &Row| {
        format!("system.gpu.{}.{}", row.gpu, ["gpu", "", "", "powerWatts"][column])
    };
    let report = audit(by_series(&[0, 3], name), &[]);
    assert_eq!((report.hours("productive"), report.hours("idle")), (1.5, 1.5));
}

#[test]
fn one_useless_file_among_several_is_a_note() {
    let clocks = log::matrix(0).to_string().replace(METRICS[0], "DCGM_FI_DEV_MEM_CLOCK");
    let folder =
        Folder::with("clocks.json", clocks).and("log.csv", log::smi()).and("new.csv", log::SMI_HEADER);
    let report = folder.audit(&["log.csv", "clocks.json", "new.csv"]);
    check(&report, "nvidia-smi-csv");
    assert_says(&report.remarks(), &["DCGM_FI_DEV_MEM_CLOCK", "no rows"]);
}

#[test]
fn tables_that_would_be_misread_are_refused() {
    assert_says(&refusal(by_series(&[0], |_, _| "gpu_util".into()), &[]), &["the same name"]);
    let pdsh: String = log::smi().lines().map(|line| format!("node1: {line}\n")).collect();
    assert_says(&refusal(pdsh, &[]), &["pdsh"]);
}
