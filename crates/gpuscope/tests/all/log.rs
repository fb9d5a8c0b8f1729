//! One small history, written out in each tool's format.
//!
//! For an hour, GPU 0 trains, GPU 1 trains and then holds its memory idly, and GPU 2 is free.

use std::fmt::Write;

/// 2026-01-21T08:00:00Z
pub const START: i64 = 1_768_982_400;
pub const STEP: i64 = 30;
pub const SWEEPS: i64 = 120;
pub const MODEL: &str = "NVIDIA H100 80GB HBM3";
pub const METRICS: [&str; 4] =
    ["DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_FB_USED", "DCGM_FI_DEV_FB_TOTAL", "DCGM_FI_DEV_POWER_USAGE"];

#[derive(Clone, Copy)]
pub struct Row {
    pub at: i64,
    pub gpu: i64,
    pub util: i64,
    pub mib: i64,
    pub watts: i64,
}

impl Row {
    pub fn time(&self, format: &str) -> String {
        jiff::Timestamp::from_second(self.at).unwrap().strftime(format).to_string()
    }

    /// In the order of [`METRICS`].
    pub fn values(&self) -> [i64; 4] {
        [self.util, self.mib, 81_559, self.watts]
    }

    pub fn labels(&self) -> String {
        format!(r#"gpu="{0}",UUID="GPU-{0}a",modelName="{MODEL}",Hostname="node-1""#, self.gpu)
    }
}

pub fn rows() -> Vec<Row> {
    let row = |sweep: i64, gpu: i64| {
        let (util, mib, watts) = match gpu {
            2 => (0, 1, 71),
            1 if sweep >= SWEEPS / 2 => (0, 40_213, 121),
            _ => (100 - (sweep * 7 + gpu) % 9, 40_213, 610 + sweep * 13 % 40),
        };
        Row { at: START + sweep * STEP, gpu, util, mib, watts }
    };
    (0..SWEEPS).flat_map(|sweep| (0..3).map(move |gpu| row(sweep, gpu))).collect()
}

/// A header, and a line for each row.
pub fn table(header: &str, line: impl Fn(&Row) -> String) -> String {
    rows().iter().fold(header.to_owned(), |text, row| text + &line(row) + "\n")
}

pub const SMI_HEADER: &str =
    "timestamp, index, name, utilization.gpu [%], memory.used [MiB], memory.total [MiB], power.draw [W]\n";

pub fn smi_line(row: &Row) -> String {
    let Row { gpu, util, mib, watts, .. } = row;
    format!(
        "{}, {gpu}, {MODEL}, {util} %, {mib} MiB, 81559 MiB, {watts}.00 W",
        row.time("%Y/%m/%d %H:%M:%S.000")
    )
}

pub fn smi() -> String {
    table(SMI_HEADER, smi_line)
}

/// Each metric's series one after another, as OpenMetrics demands.
pub fn exposition(labels: impl Fn(&Row) -> String, time: impl Fn(&Row) -> i64) -> String {
    let mut by_gpu = rows();
    by_gpu.sort_by_key(|row| row.gpu);
    let mut text = String::new();
    for (column, metric) in METRICS.iter().enumerate() {
        writeln!(text, "# TYPE {metric} gauge").unwrap();
        for row in &by_gpu {
            writeln!(text, "{metric}{{{}}} {} {}", labels(row), row.values()[column], time(row)).unwrap();
        }
    }
    text + "# EOF\n"
}

/// The answer to a range query for one of [`METRICS`].
pub fn matrix(column: usize) -> serde_json::Value {
    let series = |gpu: i64| {
        let own = rows().into_iter().filter(|row| row.gpu == gpu);
        serde_json::json!({
            "metric": {"__name__": METRICS[column], "gpu": gpu.to_string(), "UUID": format!("GPU-{gpu}a"),
                       "modelName": MODEL, "hostname": "node-1", "job": "gpu-metrics"},
            "values": own.map(|row| (row.at, row.values()[column].to_string())).collect::<Vec<_>>(),
        })
    };
    serde_json::json!({"status": "success", "data": {"resultType": "matrix", "result": [series(0), series(1), series(2)]}})
}

/// Checks a report against what this history holds.
#[track_caller]
pub fn assert_is_the_history(report: &crate::run::Report, format: &str) {
    use crate::run::assert_near;
    let rows = rows();
    let mean = |value: fn(&Row) -> i64| rows.iter().map(value).sum::<i64>() as f64 / rows.len() as f64;
    assert_eq!(report.0["inputs"][0]["format"], format);
    assert_eq!(report.0["inputs"][0]["skipped_rows"], 0, "{}", report.remarks());
    assert_eq!(report.0["gpus"], 3);
    assert_eq!(
        ["productive", "idle_holding", "unallocated"].map(|cause| report.hours(cause)),
        [1.5, 0.5, 1.0]
    );
    assert_near(report.number("/ratios/utilization"), mean(|row| row.util) / 100.0, 1e-6);
    assert_near(report.number("/energy_kwh"), mean(|row| row.watts) * 3.0 / 1000.0, 1e-6);
    assert_near(report.number("/devices/0/means/memory_used_mib"), 40_213.0, 1.0);
    if report.0["dated"] == true {
        assert_eq!(report.finding("idle_holding")["start"], "2026-01-21T08:30:00Z");
    }
}
