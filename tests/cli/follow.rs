//! `run --follow`, and `--from` and `--to` over files.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use crate::{Folder, Printed, assert_has, utf16};

const COUNT: &str =
    "SELECT COUNT(*) AS n INTO counts FROM s TIMESTAMP BY t GROUP BY TumblingWindow(minute, 1)";

fn event(minute: u32) -> String {
    format!("{{\"t\":\"2020-01-01T00:{minute:02}:01Z\"}}\n")
}

/// A run that is going on. Its temporary folder is in `tmp`.
struct Running<'a> {
    folder: &'a Folder,
    child: Child,
    out: Option<BufReader<ChildStdout>>,
}

impl Running<'_> {
    fn start<'a>(folder: &'a Folder, line: &str) -> Running<'a> {
        fs::create_dir_all(folder.path("tmp")).unwrap();
        let mut command = folder.command(&format!("run --follow {line}"));
        let mut child =
            command.env("TMPDIR", folder.path("tmp")).stdin(Stdio::piped()).spawn().unwrap();
        Running { folder, out: child.stdout.take().map(BufReader::new), child }
    }

    fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn expect(&mut self, rows: &[&str]) {
        for row in rows {
            assert_eq!(self.out.as_mut().unwrap().lines().next().unwrap().unwrap(), *row);
        }
    }

    #[track_caller]
    fn interrupt(self, status: i32) -> Printed {
        Command::new("kill").args(["-INT", &self.child.id().to_string()]).status().unwrap();
        self.end(status)
    }

    /// Closes its input, and checks that it ends with `status` and leaves nothing behind.
    #[track_caller]
    fn end(mut self, status: i32) -> Printed {
        drop(self.child.stdin.take());
        let (mut out, mut err) = (String::new(), String::new());
        self.out.iter_mut().for_each(|rest| _ = rest.read_to_string(&mut out).unwrap());
        self.child.stderr.take().unwrap().read_to_string(&mut err).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{out}\n{err}");
        assert_eq!(fs::read_dir(self.folder.path("tmp")).unwrap().count(), 0);
        Printed { out, err }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
    }
}

fn append(folder: &Folder, name: &str, text: &str) {
    let mut file = fs::File::options().append(true).open(folder.path(name)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

#[test]
fn a_pipe_gives_results_as_they_come_then_corrections_and_at_its_end_the_rest() {
    let folder = Folder::with(&[("count.sql", COUNT)]);
    let mut run = Running::start(&folder, "count.sql -i -");
    run.send(&(event(0) + &event(10)));
    run.expect(&[r#"{"_diff":1,"n":1}"#]);
    run.send(&event(0));
    run.expect(&[r#"{"_diff":-1,"n":1}"#, r#"{"_diff":1,"n":2}"#]);
    let ended = run.end(0);
    assert_eq!(ended.out, "{\"_diff\":1,\"n\":1}\n");
    assert_has(&ended.err, &["read 3 events", "4 rows to counts"]);
}

#[test]
fn a_job_files_settings_apply_and_final_rows_match_a_file_run() {
    let job =
        "query_file = 'count.sql'\noutputs.counts = 'n.csv?emit=final'\ntime.revise_for = '5m'";
    let events = [0, 1, 0, 3, 2, 3, 20].map(event).concat();
    let folder =
        Folder::with(&[("job/count.sql", COUNT), ("job/job.toml", job), ("s.json", &events)]);
    folder.run("run job/job.toml -i s.json", 0);
    fs::rename(folder.path("job/n.csv"), folder.path("expected.csv")).unwrap();

    let mut run = Running::start(&folder, "job/job.toml -i -");
    run.send(&events);
    let started = Instant::now();
    while fs::read_to_string(folder.path("job/n.csv")).map_or(0, |rows| rows.lines().count()) < 5 {
        assert!(started.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(20));
    }
    run.send(&event(1));
    assert_has(&run.end(3).err, &["standard input:8: ", "revise_for = 5m"]);
    assert_eq!(folder.read("job/n.csv"), folder.read("expected.csv"));
}

#[test]
fn a_file_is_followed_through_partial_lines_rotation_and_truncation() {
    let first = "{\"n\":1,\"PartitionId\":\"mine\"}\n{\"n\":";
    let folder = Folder::with(&[("all.sql", "SELECT * FROM s"), ("s.log", first)]);
    let mut run = Running::start(&folder, "all.sql -i s.log");
    run.expect(&[r#"{"n":1,"PartitionId":"mine"}"#]);
    append(&folder, "s.log", "2}\n");
    run.expect(&[r#"{"n":2}"#]);

    fs::rename(folder.path("s.log"), folder.path("s.old")).unwrap();
    append(&folder, "s.old", "{\"n\":3}\n");
    folder.write("s.log", "{\"n\":4}\n");
    run.expect(&[r#"{"n":3}"#, r#"{"n":4}"#]);
    folder.write("s.log", "{\"n\":5}\n{\"n\":6}\n");
    run.expect(&[r#"{"n":5}"#, r#"{"n":6}"#]);
    assert_eq!(run.interrupt(0).out, "");
}

#[test]
fn a_folders_new_files_are_each_read_once_and_their_rejects_are_placed() {
    let query = "SELECT CAST(s.n AS bigint) AS n, r.name FROM s JOIN r ON s.id = r.id";
    let folder = Folder::with(&[("q.sql", query), ("r.csv", "id,name\na,Ann\n")]);
    fs::create_dir(folder.path("in")).unwrap();
    let mut run = Running::start(&folder, "q.sql -i s=in -r r=r.csv --rejects bad.jsonl");
    folder.write("in/a.csv", "id,n\na,1\n");
    run.expect(&[r#"{"n":1,"name":"Ann"}"#]);
    fs::rename(folder.path("in/a.csv"), folder.path("in/c.csv")).unwrap();
    folder.write("in/a.png", [0; 99]);
    append(&folder, "in/a.png", "\n\n");
    folder.write("in/b.csv", utf16("n;id\n2;a\n"));
    run.expect(&[r#"{"n":2,"name":"Ann"}"#]);
    append(&folder, "in/c.csv", "a,1,extra\n\na,many\na,3\n");
    run.expect(&[r#"{"n":3,"name":"Ann"}"#]);

    let ended = run.interrupt(3);
    assert_has(&ended.err, &["in/a.png: this is binary", "in/c.csv:3: ", "in/c.csv:5: ", "'many'"]);
    assert_has(&folder.read("bad.jsonl"), &[r#""line":3,"event":"a,1,extra""#, r#""line":5"#]);
}

#[test]
fn outputs_share_standard_output_until_its_reader_goes() {
    let query = "WITH twice AS (SELECT n * 2 AS m FROM s) SELECT m INTO a FROM twice SELECT n INTO b FROM s";
    let folder = Folder::with(&[("two.sql", query), ("s.json", "{\"n\":1}\n")]);
    let mut run = Running::start(&folder, "two.sql -i -");
    run.send("{\"n\":1}");
    assert_has(&run.end(0).out, &[r#"{"_output":"a","m":2}"#, r#"{"_output":"b","n":1}"#]);

    let mut run = Running::start(&folder, "two.sql -i s.json --step twice");
    assert_has(
        &run.out.take().unwrap().lines().next().unwrap().unwrap(),
        &["_timestamp", "\"m\":2"],
    );
    append(&folder, "s.json", "{\"n\":2}\n");
    run.end(0);
}

#[test]
fn what_cannot_be_followed_is_refused_with_the_cause() {
    let folder = Folder::with(&[("count.sql", COUNT), ("in/s.json", &event(0))]);
    for (line, status, cause) in [
        ("-i in -o n.csv", 2, "?emit=changes"),
        ("-i in -o in/n.csv?emit=first", 1, "would become part of the input"),
        ("-i in -o in/s.json/n.csv?emit=first", 1, "n.csv"),
        ("-i missing.json", 1, "missing.json"),
        ("-i hub://s", 2, "pipes, files and brokers"),
        ("-i in -o hub://n", 2, "only a job on a server"),
        ("-i in --from 2020-01-01", 2, "cannot be used with"),
    ] {
        assert_has(
            &Running::start(&folder, &format!("count.sql {line}")).end(status).err,
            &[cause],
        );
    }
}

#[test]
fn a_range_has_whole_windows_from_its_start_up_to_its_end() {
    let events = [0, 1, 1, 2, 2, 2, 3].map(event).concat();
    let folder = Folder::with(&[("count.sql", COUNT), ("s.json", &events)]);
    let rows = |range: &str, status| {
        folder.run(&format!("run count.sql -i s.json -o -?format=csv {range}"), status)
    };
    let (from, to) = ("--from 2020-01-01T00:02:00Z", "--to 2020-01-01T00:04:00Z");
    assert_eq!(rows(&format!("{from} {to}"), 0).out, "n\n2\n3\n");
    assert_eq!(rows(&format!("{from} --limit 1"), 0).out, "n\n2\n");
    assert_has(&rows(to, 0).err, &["3 rows"]);
    assert_has(&rows(&format!("{from} --to 2020-01-01"), 2).err, &["must be before"]);
    assert_has(&folder.run(&format!("run job://a {from}"), 2).err, &["--from and --to"]);
}
