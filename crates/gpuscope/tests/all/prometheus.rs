//! What a real Prometheus answers, saved to a file, audits to the history that was put into it.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::log::{self, Row, START};
use crate::run::Folder;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs prometheus, promtool and curl"]
fn range_and_instant_queries() {
    let folder = Folder::with("history.om", log::exposition(Row::labels, |row| row.at)).and("empty.yml", "");
    let command = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(folder.path(""));
        command
    };
    let backfill = command("promtool")
        .args(["tsdb", "create-blocks-from", "openmetrics", "history.om", "data"])
        .output()
        .unwrap();
    assert!(backfill.status.success(), "{backfill:?}");
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags = ["--config.file=empty.yml", "--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"];
    let _server = Server(
        command("prometheus")
            .args(flags)
            .arg(format!("--web.listen-address={address}"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let get = |path: &str, file: &str, parameters: &[&str]| {
        let mut curl = command("curl");
        curl.args(["-sfG", "--noproxy", "*", "-o", file, &format!("http://{address}{path}")]);
        curl.args(parameters.iter().flat_map(|parameter| ["--data-urlencode", parameter]))
            .status()
            .unwrap()
            .success()
    };
    let is_ready = || {
        std::thread::sleep(Duration::from_millis(100));
        get("/-/ready", "ready", &[])
    };
    assert!((0..600).any(|_| is_ready()), "Prometheus did not start");

    let all = r#"query={__name__=~"DCGM_FI_.+"}"#;
    let last = START + (log::SWEEPS - 1) * log::STEP;
    assert!(get(
        "/api/v1/query_range",
        "range.json",
        &[all, &format!("start={START}"), &format!("end={last}"), "step=30"]
    ));
    log::assert_is_the_history(&folder.audit(&["range.json"]), "prometheus-json");
    assert!(get("/api/v1/query", "raw.json", &[&format!("{all}[2h]"), &format!("time={last}")]));
    assert_eq!(folder.ledger(&["raw.json", "range.json"]), folder.ledger(&["history.om"]));

    assert!(get("/api/v1/query", "now.json", &[all, &format!("time={last}")]));
    let now = folder.audit(&["now.json"]);
    assert_eq!(
        [now.number("/gpus"), now.number("/capacity_gpu_hours"), now.number("/devices/1/means/power_watts")],
        [3.0, 0.0, 121.0]
    );
}
