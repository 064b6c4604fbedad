//! `run`, `check`, `explain` and `generate`.

use std::io::Read;
use std::process::{Child, Command, Stdio};

use crate::{Folder, assert_has, utf16, windows};

const EVENTS: &str = r#"{"t": "2031-03-09T07:00:01Z", "id": "a", "n": 1}
{"t": "2031-03-09T07:00:02Z", "id": "b", "n": 2}
"#;
const TWO_OUTPUTS: &str = "WITH big AS (SELECT n FROM events TIMESTAMP BY t WHERE n > 1)
SELECT n INTO numbers FROM big
SELECT id INTO ids FROM events";

fn folder() -> Folder {
    Folder::with(&[
        ("events.jsonl", EVENTS),
        ("one.sql", "SELECT n FROM events"),
        ("two.sql", TWO_OUTPUTS),
        ("join.sql", "SELECT s.town FROM events e JOIN sites s ON e.id = s.id"),
        ("sites.csv", "id,town\na,Leeds\n"),
    ])
}

#[test]
fn results_go_to_standard_output_and_nothing_else_does() {
    let printed = folder().run("run one.sql --input events.jsonl --reference spare=absent.csv", 0);
    assert_eq!(printed.out, "{\"n\":1}\n{\"n\":2}\n");
    assert_has(&printed.err, &["does not use the reference `spare`", "2 events", "2 rows"]);
    let both = folder().run("run two.sql --input EVENTS=events.jsonl", 0);
    assert_has(&both.out, &[r#"{"_output":"numbers","n":2}"#, r#"{"_output":"ids","id":"b"}"#]);
}

#[test]
fn an_equals_sign_in_a_url_is_not_an_alias() {
    let folder = folder();
    folder.write("events.txt", "n\n7\n");
    assert_eq!(folder.run("run one.sql -i events.txt?format=csv -o -?format=csv", 0).out, "n\n7\n");
}

#[test]
fn bad_usage_exits_with_2_and_says_what_to_do() {
    let folder = folder();
    folder.write("typo.sql", "SELECT ROUDN(n, 1) FROM events");
    folder.write("typo.toml", "query = 'SELECT 1'\ninptus = { a = 'postgres://me:hunter2@db' }");
    for (line, advice) in [
        ("run one.sql", "--input events=FILE"),
        ("run join.sql -i events.jsonl -r sites", "--reference sites=FILE"),
        ("run join.sql -i events.jsonl -r sites.csv", "sites=sites.csv"),
        ("run two.sql -i events.jsonl -o out.csv", "--output numbers=FILE"),
        ("run one.sql -i events=a.json -i Events=b.json", "bound twice"),
        ("run one.sql -i amqp://broker/topic", "amqp:// is not supported"),
        ("run one.sql -i events.jsonl --workers 0", "--workers"),
        ("run one.sql -i events.jsonl --workers 100000", "--workers"),
        ("run absent.sql", "absent.sql"),
        ("run .", "asaproj.json"),
        ("check typo.sql", "typo.sql:1:8"),
        ("check typo.sql", "^^^^^"),
        ("check typo.toml", "typo.toml:2:1: unknown field `inptus`"),
        ("generate sensors --rate 0", "rate"),
    ] {
        let printed = folder.run(line, 2);
        assert_has(&printed.err, &[advice]);
        assert!(printed.out.is_empty() && !printed.err.contains("hunter2"), "{line}");
    }
}

#[test]
fn events_set_aside_give_status_3_and_the_other_results() {
    let folder = folder();
    folder.write("bad.jsonl", "{\"n\": 1}\n{\"n\": oops}\n{\"n\": 3}\n");
    let printed = folder.run("run one.sql -i bad.jsonl", 3);
    assert_eq!(printed.out, "{\"n\":1}\n{\"n\":3}\n");
    assert_has(&printed.err, &["bad.jsonl:2", "--rejects FILE"]);
    folder.run("run one.sql -i bad.jsonl --rejects rejects.jsonl", 3);
    assert_has(&folder.read("rejects.jsonl"), &["\"line\":2", "oops"]);
}

#[test]
fn a_failed_run_leaves_every_file_as_it_was() {
    let folder = folder();
    folder.write("out.csv", "earlier results");
    folder
        .write("dates.jsonl", "{\"t\":\"1/2/2031 1:00:00 PM\"}\n{\"t\":\"13/2/2031 1:00:00 PM\"}");
    let before = folder.names();
    let outputs = "-o numbers=out.csv -o ids=new/ids.csv";
    assert_has(&folder.run(&format!("run two.sql -i absent.jsonl {outputs}"), 1).err, &["absent"]);
    assert_has(&folder.run(&format!("run two.sql -i dates.jsonl {outputs}"), 1).err, &["?dates="]);
    assert_eq!((folder.names(), folder.read("out.csv")), (before, "earlier results".into()));
}

#[test]
fn no_output_replaces_a_file_that_the_run_reads() {
    let folder = folder();
    folder.write("job.toml", "query_file = 'one.sql'\ninputs.events = 'events.jsonl'");
    folder.write("f.js", "function main(x) { return x }");
    for (file, status) in [("one.sql", 2), ("job.toml", 2), ("f.js", 2), ("events.jsonl", 1)] {
        let before = folder.read(file);
        for option in ["--output", "--rejects"] {
            folder.run(&format!("run job.toml --function f=f.js {option} ./{file}"), status);
            assert_eq!(folder.read(file), before);
        }
    }
}

#[test]
fn a_job_file_is_relative_to_itself_and_options_override_it() {
    let folder = folder();
    folder.write("jobs/q.sql", utf16("SELECT udf.twice(n) AS Doubled\nFROM events -- °"));
    let job = r#"query_file = "q.sql"
        compat = "1.0"
        inputs.Events = "../events.jsonl"
        outputs.output = "out.csv"
        functions.twice = { source = "function main(x) { return x * 2 }", returns = "bigint" }"#;
    folder.write("jobs/job.toml", windows(job));
    folder.run("run jobs/job.toml", 0);
    assert_eq!(folder.read("jobs/out.csv"), "doubled\n2\n4\n");
    folder.write("other.js", windows("function main(x) {\n return 'no. ' + x }"));
    let printed = folder.run("run jobs/job.toml --compat 1.2 --function TWICE=other.js -o -", 0);
    assert_eq!(printed.out, "{\"Doubled\":\"no. 1\"}\n{\"Doubled\":\"no. 2\"}\n");
}

#[test]
fn a_step_is_printed_and_leaves_the_jobs_outputs_alone() {
    let folder = folder();
    folder.write("job.toml", "query_file = 'two.sql'\noutputs.big = 'kept.csv'");
    let printed = folder.run("run job.toml -i events.jsonl --step big", 0);
    assert_eq!(printed.out, "{\"_timestamp\":\"2031-03-09T07:00:02.0000000Z\",\"n\":2}\n");
    assert!(!folder.path("kept.csv").exists());
    assert_eq!(folder.run("run one.sql -i events.jsonl --limit 1", 0).out, "{\"n\":1}\n");
}

#[test]
fn check_and_explain_need_no_data_and_analyze_writes_none() {
    let folder = folder();
    assert_has(&folder.run("check join.sql --reference sites", 0).out, &["events, sites"]);
    folder.run("check join.sql", 2);
    assert_has(&folder.run("explain join.sql -r sites --format dot", 0).out, &["digraph"]);
    let line = "explain two.sql -i events.jsonl -o ids=ids.csv --format json";
    let [plain, analyzed] =
        ["", "--analyze"].map(|more| folder.run(&format!("{line} {more}"), 0).out);
    serde_json::from_str::<serde_json::Value>(&analyzed).unwrap();
    assert!(analyzed.contains("\"rows\": 2") && !plain.contains("\"rows\": 2"), "{analyzed}");
    assert!(!folder.path("ids.csv").exists());
}

#[test]
fn a_shuffled_file_gives_the_same_bytes_on_any_number_of_workers() {
    let folder = Folder::with(&[(
        "q.sql",
        "SELECT dspl, System.Timestamp() AS t, AVG(temp) AS mean INTO means
         FROM sensors TIMESTAMP BY time GROUP BY dspl, HoppingWindow(second, 60, 20)
         SELECT a.dspl, a.time INTO silent FROM sensors a TIMESTAMP BY time
         LEFT JOIN sensors b TIMESTAMP BY time
         ON a.dspl = b.dspl AND DATEDIFF(ms, a, b) BETWEEN 1 AND 5000 WHERE b.dspl IS NULL",
    )]);
    let events = folder.run("generate sensors --count 40000 --devices 100", 0).out;
    let mut lines: Vec<&str> = events.lines().collect();
    fastrand::Rng::with_seed(1).shuffle(&mut lines);
    folder.write("ordered.jsonl", &events);
    folder.write("shuffled.jsonl", lines.join("\n"));
    let run = |file: &str, workers| {
        folder.run(&format!("run q.sql -i {file} --workers {workers}"), 0).out
    };
    let first = run("shuffled.jsonl", 1);
    assert!(events.len() > 2_000_000 && first.lines().count() > 2000);
    assert!(first == run("shuffled.jsonl", 2) && first == run("shuffled.jsonl", 4));
    // Rows of one instant come in the order of their events in the file.
    let sorted = |text: &str| {
        let mut rows: Vec<String> = text.lines().map(String::from).collect();
        rows.sort();
        rows
    };
    assert!(sorted(&first) == sorted(&run("ordered.jsonl", 2)));
}

#[test]
fn a_reader_that_goes_away_is_no_failure() {
    let folder = folder();
    for line in
        ["generate sensors --count 1000000000", "run one.sql -i events.jsonl", "explain one.sql"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(line);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{line}");
    }
}

fn terminate(mut child: Child) {
    let signal = format!("kill -TERM {}", child.id());
    assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    let mut message = String::new();
    child.stderr.take().unwrap().read_to_string(&mut message).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1), "{message}");
    assert_has(&message, &["stopped"]);
}

#[test]
fn a_signal_stops_a_command_and_leaves_no_file() {
    let folder = folder();
    folder.write(
        "long.sql",
        "SELECT a.temp FROM s a JOIN s b ON DATEDIFF(second, a, b) = 0 AND a.temp + b.temp < 0",
    );
    folder.run("generate sensors --count 50000 --output s.jsonl", 0);
    let before = folder.names();
    for line in
        ["generate sensors --count 1000000000 -o out.csv", "run long.sql -i s.jsonl -o out.csv"]
    {
        let mut child = folder.command(line).spawn().unwrap();
        while folder.names() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        terminate(child);
        assert_eq!(folder.names(), before, "{line}");
    }
}

#[test]
fn a_signal_stops_a_run_that_waits_for_input() {
    let folder = folder();
    let before = folder.names();
    let mut child =
        folder.command("run one.sql -i - -o out.csv").stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the run is reading by the time this returns.
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), EVENTS.repeat(20_000).as_bytes())
        .unwrap();
    terminate(child);
    assert_eq!(folder.names(), before);
}
