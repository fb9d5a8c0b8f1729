//! Every format, on audits built in `fixture`.

mod fixture;
mod html;
mod json;
mod ledger;
mod markdown;
mod text;

use std::io::{self, ErrorKind, Write};

use fixture::{cluster, render};
use gpuscope_report::{Format, Options};

const FORMATS: [Format; 5] = [Format::Text, Format::Json, Format::Ledger, Format::Html, Format::Markdown];
const FOR_PEOPLE: [Format; 3] = [Format::Text, Format::Html, Format::Markdown];

#[test]
fn extensions_pick_formats() {
    let picked = ["txt", "JSON", "csv", "Htm", "markdown"].map(Format::from_extension);
    assert_eq!(picked, FORMATS.map(Some));
    assert_eq!(Format::from_extension("pdf"), None);
}

#[test]
fn a_closed_pipe_keeps_its_kind() {
    struct Closed;
    impl Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    // The small ledger fails as it is flushed, the large one in the middle of a row.
    for audit in [cluster(1), cluster(800)] {
        for format in FORMATS {
            let outcome =
                gpuscope_report::write(&audit, format, &Options { width: 100, all: false }, &mut Closed);
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::BrokenPipe, "{format:?}");
        }
    }
}

#[test]
fn only_simulated_data_is_labelled() {
    let mut audit = cluster(8);
    for simulated in [false, true] {
        audit.simulated = simulated;
        for format in FOR_PEOPLE {
            assert_eq!(render(&audit, format).contains("SIMULATED"), simulated, "{format:?}");
        }
    }
}

#[test]
fn no_format_lets_outside_text_reach_the_terminal() {
    for format in FORMATS {
        let report = fixture::render_with(&fixture::hostile(), format, 120, true);
        assert!(!report.contains("\x1b[2J"), "{format:?}");
        assert!(!report.contains(['\x07', '\u{9b}', '\u{202e}', '\r']), "{format:?}");
        assert!(report.contains("img src"), "{format:?} lost the name");
    }
}

#[test]
fn undated_input_shows_offsets() {
    for format in FOR_PEOPLE {
        let report = fixture::render_with(&fixture::short_undated(), format, 100, true);
        assert!(report.contains("+1:00 to +5:00"), "{format:?}");
        assert!(!report.contains("1970-") && !report.contains("Jan 1"), "{format:?}");
    }
}

#[test]
fn an_instant_has_ratios_and_no_duration() {
    for format in FOR_PEOPLE {
        let report = render(&fixture::instant(), format);
        assert!(report.contains("has no duration") && report.contains("73%"), "{format:?}");
        assert!(report.contains("node-0 GPU 3") && !report.contains("NaN"), "{format:?}");
    }
}

#[test]
fn warnings_are_in_documents_but_not_in_text() {
    for format in [Format::Text, Format::Json, Format::Html, Format::Markdown] {
        let report = render(&cluster(8), format);
        let wanted = format != Format::Text;
        assert_eq!(report.contains("differ by 40 points"), wanted, "{format:?}");
        assert_eq!(report.contains("Assumed UTC"), wanted, "{format:?}");
    }
}
