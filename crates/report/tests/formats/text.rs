use gpuscope_audit::{Audit, Cause, Grouping};
use gpuscope_model::Period;
use gpuscope_model::time::HOUR;
use gpuscope_report::Format;
use unicode_width::UnicodeWidthStr;

use crate::fixture::{self, cluster, row};

/// The report without its colours.
fn screen(audit: &Audit, width: usize, all: bool) -> String {
    let report = fixture::render_with(audit, Format::Text, width, all);
    let mut parts = report.split("\x1b[");
    let first = parts.next().unwrap();
    std::iter::once(first).chain(parts.map(|part| part.split_once('m').unwrap().1)).collect()
}

/// An hour of one GPU for each owner and cause.
fn hour_each(spans: &[(&str, Cause)]) -> String {
    let rows = spans.iter().enumerate().map(|(gpu, &(owner, cause))| row(gpu, 0, HOUR, owner, cause));
    screen(&fixture::from_rows(spans.len(), Period::new(0, HOUR), rows.collect()), 120, false)
}

#[test]
fn fits_one_screen() {
    for audit in
        [cluster(1), cluster(8), cluster(64), cluster(2000), fixture::short_undated(), fixture::instant()]
    {
        for width in [60, 80, 100, 200] {
            let screen = screen(&audit, width, false);
            assert!(screen.lines().count() <= if width < 80 { 40 } else { 36 }, "{screen}");
            assert!(screen.lines().all(|line| line.width() <= width), "{screen}");
            assert!(
                audit.findings.is_empty() || screen.contains("instead."),
                "the fix is cut short:\n{screen}"
            );
        }
    }
}

#[test]
fn a_command_is_never_broken_across_lines() {
    for width in 40..100 {
        assert!(screen(&cluster(1), width, false).contains("`py-spy dump --pid PID`"), "{width}");
    }
}

#[test]
fn long_and_wide_names_stay_within_the_width() {
    let rows = vec![row(0, 0, HOUR, &"訓練-".repeat(60), Cause::Hung)];
    let screen = screen(&fixture::from_rows(1, Period::new(0, HOUR), rows), 60, true);
    assert!(screen.contains('…') && screen.lines().all(|line| line.width() <= 60), "{screen}");
}

#[test]
fn the_headline_says_who_holds_the_hours() {
    let jobs = hour_each(&["a", "a", "a", "b", "b", "c", "c", "d", "e", "f"].map(|job| (job, Cause::Hung)));
    assert!(
        jobs.starts_with("5.00 of 10.0 GPU-hours can be recovered; three jobs hold 70% of them\n"),
        "{jobs}"
    );
    let nobody = hour_each(&[("", Cause::DataStall)]);
    assert!(nobody.starts_with("0.50 of 1.00 GPU-hours can be recovered; the cause is data_stall\n"));
}

#[test]
fn finding_nothing_is_not_called_healthy_when_the_data_says_little() {
    assert!(hour_each(&[("a", Cause::Productive)]).starts_with("None of 1.00 GPU-hours needs recovering"));
    let blind = hour_each(&[("a", Cause::Productive), ("a", Cause::LowUnknown)]);
    assert!(blind.starts_with("None of 2.00 GPU-hours can be shown to be recoverable"), "{blind}");
    assert!(blind.contains("cannot explain 50% of the time; `DCGM_FI_PROF_SM_ACTIVE` would settle it"));
}

#[test]
fn a_short_log_counts_in_minutes() {
    let screen = screen(&fixture::short_undated(), 100, false);
    assert!(screen.starts_with("2.00 of 5.00 GPU-minutes can be recovered"), "{screen}");
    assert!(screen.contains("1 GPU for 5 min (0.083 GPU-hours)"), "{screen}");
}

#[test]
fn up_to_eight_gpus_each_get_a_line() {
    let lines =
        |audit, all| screen(&audit, 100, all).lines().filter(|line| line.starts_with("node-")).count();
    assert_eq!([lines(cluster(8), false), lines(cluster(9), false), lines(cluster(9), true)], [8, 0, 9]);
}

#[test]
fn all_lists_every_finding_and_owner() {
    let audit = cluster(64);
    let screen = screen(&audit, 100, true);
    assert_eq!(screen.matches("Fix: ").count(), audit.findings.len());
    assert!(audit.owners.iter().all(|owner| screen.contains(&owner.name)));
}

#[test]
fn the_by_table_comes_last() {
    let mut audit = cluster(1);
    let rows = vec![(vec![String::new()], audit.total.clone())];
    audit.grouping = Some(Grouping { by: vec!["queue".into()], rows });
    let table = "queue   GPU-hours  Recoverable   Worth    Energy  Main cause\n\
                 (none)       24.0         10.0  $25.00  9.60 kWh  hung 83%\n";
    assert!(screen(&audit, 100, false).ends_with(table));
}
