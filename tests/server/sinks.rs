//! Outputs that go to files and hubs.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::eventually;
use crate::{column, pick, with_hub};

#[test]
fn a_file_and_a_hub_get_each_row_once_whenever_the_server_is_killed() {
    let (mut server, mut random) = (with_hub(), fastrand::Rng::with_seed(1));
    server.ok("PUT /v1/hubs/copies", "");
    let query = "SELECT n INTO a FROM s SELECT n INTO b FROM s";
    let outputs = json!({ "a": "a.csv", "b": "hub://copies" });
    server.ok("PUT /v1/jobs/j", json!({ "query": query, "outputs": outputs }));
    for first in (0..4000).step_by(100) {
        server.ok("POST /v1/hubs/s/events?partition=0", column("n", first..first + 100));
        if first % 300 == 0 {
            thread::sleep(Duration::from_micros(random.u64(..30_000)));
            server.kill();
            server.start();
        }
    }
    let written = |at: usize| server.get("/v1/jobs/j")["outputs"][at]["sink"]["rows"].take();
    eventually(|| [written(0), written(1)], |rows| *rows == [4000, 4000]);
    let lines: String = (0..4000).map(|n| format!("{n}\n")).collect();
    assert_eq!(server.read("files/a.csv"), format!("n\n{lines}"));
    let copies = pick(&server.get("/v1/hubs/copies/events?limit=9000")["events"], "event");
    assert_eq!(pick(&copies, "n"), pick(&column("n", 0..4000), "n"));
}
