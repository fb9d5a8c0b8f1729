use gpuscope_audit::{Audit, Cause};
use gpuscope_model::{MigInstance, Period};
use gpuscope_report::Format;

use crate::fixture::{self, START, render, row};

fn records(audit: &Audit) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(render(audit, Format::Ledger).as_bytes()).records().map(Result::unwrap).collect()
}

#[test]
fn has_the_columns_of_the_contract() {
    let mut audit = fixture::cluster(1);
    audit.devices[0].device.mig = Some(MigInstance { id: "9".into(), profile: "1g.10gb".into() });
    audit.rows[1].share = 1.0 / 7.0;
    assert_eq!(
        render(&audit, Format::Ledger),
        "start,end,host,gpu,uuid,mig_instance,share,owner,job,cause,gpu_hours,recoverable_gpu_hours\n\
         2026-03-02T00:00:00Z,2026-03-02T04:00:00Z,node-0,0,GPU-0000,9,1,\
         team-0/train-0-worker,team-0/train-0,productive,4,0\n\
         2026-03-02T04:00:00Z,2026-03-03T00:00:00Z,node-0,0,GPU-0000,9,0.1428571429,\
         team-0/train-0-worker,team-0/train-0,hung,20,10\n"
    );
}

#[test]
fn spans_of_100_ms_add_up() {
    let rows = (0..36_000).map(|n| row(0, START + n * 100, START + (n + 1) * 100, "", Cause::Productive));
    let records = records(&fixture::from_rows(1, Period::new(START, START + 3_600_000), rows.collect()));
    assert_eq!((&records[0][0], &records[0][1]), ("2026-03-02T00:00:00Z", "2026-03-02T00:00:00.100Z"));
    let hours: f64 = records.iter().map(|record| record[10].parse::<f64>().unwrap()).sum();
    assert!((hours - 1.0).abs() < 1e-6, "{hours}");
}

#[test]
fn no_cell_is_a_formula() {
    let record = &records(&fixture::hostile())[0];
    for column in [2, 3, 4, 5, 7, 8] {
        assert!(record[column].starts_with("'=</script>") && record[column].ends_with("e,\""), "{column}");
    }
    for owner in ["+1", "-1", "@a", "\t=1", "\r=1"] {
        let rows = vec![row(0, 0, 1000, owner, Cause::Productive)];
        assert!(
            records(&fixture::from_rows(1, Period::new(0, 1000), rows))[0][7].starts_with('\''),
            "{owner}"
        );
    }
}

#[test]
fn an_instant_has_only_the_header() {
    assert_eq!(render(&fixture::instant(), Format::Ledger).lines().count(), 1);
}
