//! What the tests of sources share.

use std::io::Write;
use std::ops::Range;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::support::Server;

/// Runs the words of `line` with `input`, and gives the output.
#[track_caller]
pub fn pipe(line: &str, input: &str) -> String {
    let words: Vec<_> = line.split(' ').collect();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// An event on each line, with these values of `n`.
pub fn numbered(range: Range<i64>) -> String {
    range.map(|n| format!("{{\"n\": {n}}}\n")).collect()
}

/// Each `n` in the output `out` of the job `j`, sorted.
pub fn numbers(server: &Server) -> Vec<i64> {
    let mut all: Vec<_> = server.rows("j", "out").iter().flat_map(|it| it["n"].as_i64()).collect();
    all.sort_unstable();
    all
}

/// Waits until the job `j` has lost its source, checks that its watermark stays, and gives that.
#[track_caller]
pub fn stands_still(server: &Server) -> Value {
    let lost = server.status_when("j", |status| status["inputs"][0]["error"].is_string());
    assert!(lost["waiting_on"].as_str().unwrap().contains("time stands still"), "{lost}");
    // A job that keeps time shows a new watermark every second.
    let later = || {
        sleep(Duration::from_millis(1500));
        server.get("/v1/jobs/j")["watermark"].take()
    };
    let held = later();
    assert_eq!(later(), held);
    held
}
