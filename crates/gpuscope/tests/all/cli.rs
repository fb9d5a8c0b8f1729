//! Flags, the configuration file, exit statuses, and `demo`.

use std::process::Stdio;

use crate::log;
use crate::run::{Folder, Report, assert_near, assert_says, gzip};

fn folder() -> Folder {
    Folder::with("log.csv", log::smi())
}

#[test]
fn the_summary_leads_with_the_answer_and_fits_a_screen() {
    let text = folder().stdout(&["audit", "log.csv"]);
    assert!(text.starts_with("0.50 of 3.00 GPU-hours can be recovered"), "{text}");
    assert!(text.lines().count() <= 40 && !text.contains('\x1b'));
}

#[test]
fn no_color_is_honoured() {
    let folder = folder();
    let coloured = |command: &mut std::process::Command| {
        command.env("CLICOLOR_FORCE", "1").output().unwrap().stdout.contains(&0x1b)
    };
    assert!(coloured(&mut folder.command(&["audit", "log.csv"])));
    assert!(!coloured(folder.command(&["audit", "log.csv"]).env("NO_COLOR", "1")));
}

#[test]
fn standard_input_gzipped_too() {
    let folder = Folder::with("log.gz", gzip(log::smi().as_bytes()));
    for args in [&["audit", "--json"][..], &["audit", "--json", "-"]] {
        let output =
            folder.command(args).stdin(std::fs::File::open(folder.path("log.gz")).unwrap()).output().unwrap();
        log::assert_is_the_history(
            &Report(serde_json::from_slice(&output.stdout).unwrap()),
            "nvidia-smi-csv",
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = folder();
    for format in ["text", "json", "ledger", "html", "markdown"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder
            .command(&["audit", "log.csv", "--format", format])
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{format}");
    }
}

#[test]
fn the_extension_picks_the_format() {
    let folder = folder();
    folder.stdout(&[
        "audit", "log.csv", "-o", "r.HTML", "-o", "r.json", "-o", "r.csv", "-o", "r.md", "-o", "r.txt",
    ]);
    for (name, start) in [
        ("r.HTML", "<!doctype html"),
        ("r.json", "{"),
        ("r.csv", "start,end,host,gpu,"),
        ("r.md", "#"),
        ("r.txt", "0.50 of"),
    ] {
        assert!(
            std::fs::read_to_string(folder.path(name)).unwrap().to_lowercase().starts_with(start),
            "{name}"
        );
    }
}

#[test]
fn bad_usage_exits_2_and_leaves_the_input_alone() {
    let folder = folder();
    let mistakes: [&[&str]; 7] = [
        &["-o", "./log.csv"],
        &["-o", "report.pdf"],
        &["--price", "-1"],
        &["--timezone", "Mars/Olympus"],
        &["--interval", "0s"],
        &["--start", "2026-02-01", "--end", "2026-01-01"],
        &["--host", "a", "--host", "b"],
    ];
    for mistake in mistakes {
        assert_eq!(
            folder.run(&[&["audit", "log.csv"], mistake].concat()).status.code(),
            Some(2),
            "{mistake:?}"
        );
    }
    assert_eq!(std::fs::read_to_string(folder.path("log.csv")).unwrap(), log::smi());
}

#[test]
fn the_window_can_be_narrowed_and_widened() {
    let folder = folder();
    let narrow =
        folder.audit(&["log.csv", "--start", "2026-01-21T09:15:00+01:00", "--end", "2026-01-21T08:55:00Z"]);
    assert_near(narrow.number("/capacity_gpu_hours"), 2.0, 1e-9);
    assert_near(narrow.hours("idle_holding"), 25.0 / 60.0, 1e-9);
    let wide = folder.audit(&["log.csv", "--start", "2026-01-21T07:00:00Z"]);
    assert_eq!((wide.number("/capacity_gpu_hours"), wide.hours("no_data")), (6.0, 3.0));
    assert_eq!(folder.audit(&["log.csv", "--since", "30m"]).0["window"]["start"], "2026-01-21T08:30:00Z");
    assert_eq!(folder.audit(&["log.csv", "--since", "7d"]).number("/capacity_gpu_hours"), 3.0);
    assert_says(
        &folder.refusal(&["log.csv", "--start", "2027-01-01"]),
        &["the data runs from 2026-01-21T08:00:00Z"],
    );
}

#[test]
fn thresholds_and_exemptions() {
    let with = |config: &str| {
        folder().and("c.toml", config).audit(&["log.csv", "--host", "lab-1", "--config", "c.toml"])
    };
    assert_eq!(with("[audit.thresholds]\nloaded_mib = 50000").hours("idle_holding"), 0.0);
    assert_eq!(with("version = 1\n[audit]\nprice = 3").number("/recoverable_cost"), 1.5);
    let exempt =
        |host: &str| with(&format!("[[audit.exempt]]\nmatch = {{ host = '{host}' }}\nreason = 'teaching'"));
    let lab = exempt("lab-*");
    assert_eq!((lab.hours("idle_holding"), lab.number("/recoverable_gpu_hours")), (0.5, 0.0));
    assert_eq!(lab.finding("idle_holding")["exempt"], "teaching");
    assert_eq!(exempt("prod-*").number("/recoverable_gpu_hours"), 0.5);
    assert_says(&exempt("prod-*").remarks(), &["matches nothing"]);
}

#[test]
fn a_configured_duration_is_not_shortened() {
    let folder = folder().and("c.toml", "[audit.thresholds]\nidle_after = '2h'");
    assert_eq!(folder.audit(&["log.csv", "--config", "c.toml"]).waste(), 0.0);
}

#[test]
fn a_faulty_or_newer_configuration_is_refused() {
    for (config, reason) in [
        ("version = 2\n[future]\nkey = 1", "version 2"),
        ("[audit.thresholds]\nidel_after = '1h'", "idel_after"),
        ("[audit.thresholds]\nlight_sm = 25", "from 0 to 1"),
        ("[[audit.exempt]]\ncauses = ['idel']\nreason = 'x'", "not a cause of waste"),
    ] {
        assert_says(
            &folder().and("c.toml", config).refusal(&["log.csv", "--config", "c.toml"]),
            &["c.toml", reason],
        );
    }
}

#[test]
fn demo_audits_a_week_and_writes_its_report() {
    let folder = Folder::new();
    let report = Report(serde_json::from_str(&folder.stdout(&["demo", "--json"])).unwrap());
    assert_eq!((&report.0["simulated"], report.number("/capacity_gpu_hours")), (&true.into(), 64.0 * 168.0));
    assert_near(report.number("/ratios/sm_active"), 0.73, 0.01);
    assert!(report.number("/ratios/allocation") > 0.96);
    for cause in gpuscope_audit::Cause::ALL.iter().filter(|cause| cause.is_waste()) {
        assert!(report.hours(cause.name()) > 0.0, "{cause:?}");
    }
    assert_says(&std::fs::read_to_string(folder.path("gpuscope-demo.html")).unwrap(), &["SIMULATED"]);
}

#[test]
fn an_exported_simulation_audits_alike_and_stays_labelled() {
    let folder = Folder::with("s.toml", include_str!("../../../sim/scenarios/small.toml"));
    folder.stdout(&["demo", "--scenario", "s.toml", "--export", "s.csv"]);
    let direct =
        Report(serde_json::from_str(&folder.stdout(&["demo", "--scenario", "s.toml", "--json"])).unwrap());
    let read = folder.audit(&["s.csv"]);
    assert_eq!(read.0["simulated"], true);
    assert!(direct.waste() > 0.0);
    for cause in gpuscope_audit::Cause::ALL {
        assert_near(read.share(cause.name()), direct.share(cause.name()), 0.002);
    }
}
