//! What can be told from the page's source. `browser-tests/` looks at it in a browser.

use gpuscope_audit::Cause;
use gpuscope_model::Period;
use gpuscope_model::time::{MINUTE, SECOND};
use gpuscope_report::Format;
use serde_json::{Value, json};

use crate::fixture::{self, cluster, render, row};

fn map_data(page: &str) -> Value {
    let (_, rest) = page.split_once("id=\"map-data\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn loads_nothing() {
    let page = render(&cluster(64), Format::Html);
    assert!(page.contains("default-src 'none'"));
    for reference in ["://", " src=", "url(", "@import"] {
        assert!(!page.contains(reference), "{reference}");
    }
}

#[test]
fn hostile_names_make_no_elements() {
    let page = render(&fixture::hostile(), Format::Html);
    assert!(!page.contains("<img"));
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(map_data(&page)["holders"][0][0].as_str().unwrap().starts_with("=</script><img"));
}

#[test]
fn every_cause_has_a_colour() {
    let page = render(&cluster(1), Format::Html);
    for cause in Cause::ALL {
        assert!(page.contains(&format!("--{}: #", cause.name())), "{}", cause.name());
    }
}

#[test]
fn the_waterfall_steps_down_to_productive_time() {
    let page = render(&cluster(1), Format::Html);
    let bars = page.split("<rect class=\"step\" ").skip(1).map(|rest| rest.split_once(" height").unwrap().0);
    let expected =
        [r#"x="0.00%" width="100.00%""#, r#"x="16.67%" width="83.33%""#, r#"x="0.00%" width="16.67%""#];
    assert_eq!(bars.collect::<Vec<_>>(), expected);
}

#[test]
fn a_small_ledger_is_mapped_exactly() {
    let data = map_data(&render(&cluster(1), Format::Html));
    assert_eq!((&data["exact"], &data["tick"]), (&json!(true), &json!(240 * MINUTE)));
    assert_eq!(data["lanes"][0]["spans"], json!([0, 1, 0, 0, 0, 5, Cause::Hung as usize, 0]));
}

#[test]
fn a_huge_ledger_stays_small_and_keeps_its_shortest_waste() {
    let mut rows = Vec::new();
    for (gpu, step) in (0..2000).flat_map(|gpu| (0..200).map(move |step| (gpu, step))) {
        let (start, end) = (step * 60 * MINUTE, (step + 1) * 60 * MINUTE);
        let cause = if step % 2 == 0 { Cause::Productive } else { Cause::Standby };
        let hung = if (gpu, step) == (1234, 77) { SECOND } else { 0 };
        rows.push(row(gpu, start, end - hung, "a", cause));
        rows.extend((hung > 0).then(|| row(gpu, end - hung, end, "a", Cause::Hung)));
    }
    let page = render(&fixture::from_rows(2000, Period::new(0, 200 * 60 * MINUTE), rows), Format::Html);
    assert!(page.len() < 3_000_000, "{}", page.len());
    let data = map_data(&page);
    let hangs =
        |lane: &Value| lane["spans"].as_array().unwrap().chunks(4).any(|span| span[2] == Cause::Hung as u8);
    assert_eq!(data["exact"], false);
    assert_eq!(data["lanes"].as_array().unwrap().iter().position(hangs), Some(1234));
}

#[test]
fn thousands_of_findings_are_cut_short_and_counted() {
    let page = render(&cluster(3600), Format::Html);
    assert_eq!(page.matches("<figure").count(), 200);
    assert!(page.contains("Not shown: 2,200 findings") && page.len() < 3_000_000);
}
