//! `run` across processes: those that it starts itself, and those of a hosts file.

use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Folder, assert_has};

const SECRET: &str = "a-secret-made-up-for-tests";
const TOTALS: &str = "SELECT k, COUNT(*) AS n, AVG(v) AS mean FROM s TIMESTAMP BY t \
                      GROUP BY k, HoppingWindow(minute, 10, 5)";
const CHANGES: &str = "SELECT k, v - LAG(v) OVER (PARTITION BY k LIMIT DURATION(hour, 1)) AS rise \
                       FROM s TIMESTAMP BY t";
/// It takes longer than any test waits.
const ENDLESS: &str = "SELECT COUNT(*) AS n FROM s a TIMESTAMP BY t JOIN s b TIMESTAMP BY t \
                       ON DATEDIFF(day, a, b) BETWEEN -2 AND 2 AND a.v + b.v < 0 GROUP BY TumblingWindow(day, 1)";

/// Enough for several chunks, with a bad line now and then.
fn events(order: impl Iterator<Item = u32>) -> String {
    let line = |n: u32| match n % 9_001 {
        7 => "{\"k\": oops}\n".to_owned(),
        _ => {
            let t = format!("2024-05-01T{:02}:{:02}:{:02}Z", n / 3600, n / 60 % 60, n % 60);
            format!(
                "{{\"k\": \"clé {}\", \"v\": {}.1, \"t\": \"{t}\", \"pad\": \"{:80}\"}}\n",
                n % 37,
                n % 101,
                ""
            )
        }
    };
    order.map(line).collect()
}

fn folder(query: &str) -> Folder {
    Folder::with(&[("q.sql", query), ("s.jsonl", &events(0..20_000))])
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn the_bytes_are_those_of_one_process_however_the_input_is_ordered() {
    let folder = folder(&format!(
        "{} {}",
        TOTALS.replace(" FROM", " INTO a FROM"),
        CHANGES.replace(" FROM", " INTO b FROM")
    ));
    folder.write("back.jsonl", events((0..40_000).rev()));
    for input in ["s.jsonl", "back.jsonl"] {
        let [one, three] = [1, 3].map(|processes| {
            let line = format!(
                "run q.sql -i {input} -o a=a.csv -o b=b.jsonl --rejects r --processes {processes}"
            );
            let said = folder.run(&line, 3).err;
            assert_eq!(said.contains("3 processes sent each other"), processes == 3, "{said}");
            (
                ["a.csv", "b.jsonl", "r"].map(|name| folder.read(name)),
                said.split(" in 0.").next().unwrap().lines().next().map(String::from),
            )
        });
        assert!(one == three && one.0.iter().all(|text| !text.is_empty()));
    }
}

#[test]
fn each_process_can_write_its_own_rows() {
    let folder = folder(CHANGES);
    let all = folder.run("run q.sql -i s.jsonl", 3).out;
    assert_has(
        &folder.run("run q.sql -i s.jsonl -o part-{process}.jsonl --processes 2", 3).err,
        &["19,997 rows"],
    );
    let parts = ["part-0.jsonl", "part-1.jsonl"].map(|name| folder.read(name));
    assert!(parts.iter().all(|part| !part.is_empty()) && sorted(&parts.concat()) == sorted(&all));
}

#[test]
fn standard_input_and_a_limit_work_as_in_one_process() {
    let folder = folder(CHANGES);
    let [one, two] = [1, 2].map(|processes| {
        let mut command =
            folder.command(&format!("run q.sql -i - --limit 5000 --processes {processes}"));
        String::from_utf8(
            command.stdin(File::open(folder.path("s.jsonl")).unwrap()).output().unwrap().stdout,
        )
        .unwrap()
    });
    assert!(one == two && one.lines().count() == 5000);
}

#[track_caller]
fn soon(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting");
        sleep(Duration::from_millis(10));
    }
}

/// A run of three processes that is under way, and the two that it has started.
fn under_way(folder: &Folder) -> (Child, Vec<Pid>) {
    let parent = folder.command("run q.sql -i s.jsonl -o out.csv --processes 3").spawn().unwrap();
    soon(|| folder.names().iter().any(|name| name.starts_with(".freshet")));
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", parent.id())).unwrap();
    let children =
        children.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap());
    (parent, children.collect())
}

fn has_ended(pid: &Pid) -> bool {
    let state = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()));
    state.is_err() || state.is_ok_and(|state| state.contains(") Z "))
}

#[test]
fn a_process_that_dies_or_hangs_ends_the_run_by_name_and_leaves_nothing() {
    for (signal, cause) in [(Signal::KILL, "connection closed"), (Signal::STOP, "silent for 5 s")] {
        let folder = folder(ENDLESS);
        let (parent, children) = under_way(&folder);
        kill_process(children[1], signal).unwrap();
        let ended = parent.wait_with_output().unwrap();
        assert_has(
            &String::from_utf8(ended.stderr).unwrap(),
            &["lost process 2 (127.0.0.1:", cause],
        );
        assert_eq!(
            (ended.status.code(), folder.names()),
            (Some(1), vec!["q.sql".into(), "s.jsonl".into()])
        );
        assert!(children.iter().all(has_ended));
    }
}

#[test]
fn slow_functions_do_not_keep_a_stopped_run_from_removing_its_drafts() {
    let folder = folder("SELECT udf.slow(v) AS v FROM s");
    folder.write("f.js", "function main(v) { for (var i = 0; i < 1e6; i++); return v; }");
    let line = "run q.sql -i s.jsonl --function slow=f.js -o {process}.csv --processes 2";
    let parent = folder.command(line).spawn().unwrap();
    soon(|| folder.names().len() == 5);
    kill_process(Pid::from_child(&parent), Signal::INT).unwrap();
    let said = String::from_utf8(parent.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(said, "error: the run was stopped, and wrote nothing\n");
    assert_eq!(folder.names(), ["f.js", "q.sql", "s.jsonl"]);
}

#[test]
fn no_process_outlives_its_parent() {
    let folder = folder(ENDLESS);
    let (mut parent, children) = under_way(&folder);
    parent.kill().and_then(|()| parent.wait()).unwrap();
    soon(|| children.len() == 2 && children.iter().all(has_ended));
}

/// Lists so many free ports in `hosts`.
fn list_hosts(folder: &Folder, processes: usize) -> Vec<String> {
    let ports: Vec<_> = (0..processes).map(|_| TcpListener::bind("127.0.0.2:0").unwrap()).collect();
    let hosts: Vec<_> = ports.iter().map(|port| port.local_addr().unwrap().to_string()).collect();
    folder
        .write("hosts", crate::windows(&format!("# The machines\n\n{}\n", hosts.join(" # one\n"))));
    hosts
}

fn listed(folder: &Folder, process: usize, line: &str) -> Command {
    let mut command =
        folder.command(&format!("run {line} -o out.csv --hosts hosts --process {process}"));
    command.env("FRESHET_CLUSTER_SECRET", SECRET);
    command
}

/// Runs all at once, checks how each ends, and gives what each said.
#[track_caller]
fn together<const N: usize>(commands: [Command; N], status: i32) -> [String; N] {
    commands.map(|mut command| command.spawn().unwrap()).map(|child| {
        let ended = child.wait_with_output().unwrap();
        let said = String::from_utf8(ended.stderr).unwrap();
        assert_eq!(ended.status.code(), Some(status), "{said}");
        said
    })
}

#[test]
fn unequal_machines_work_together_whoever_else_calls() {
    let folder = folder(TOTALS);
    let hosts = list_hosts(&folder, 3);
    let first = listed(&folder, 0, "q.sql -i s.jsonl --workers 4").spawn().unwrap();
    soon(|| TcpStream::connect(&hosts[0]).is_ok());
    let mut strays: Vec<_> = (0..200).map(|_| TcpStream::connect(&hosts[0]).unwrap()).collect();
    drop(strays[199].write_all(&b"GET / HTTP/1.1\r\n".repeat(100)));
    folder.write("copy.jsonl", folder.read("s.jsonl"));
    together(
        [
            listed(&folder, 2, "q.sql -i copy.jsonl --workers 2"),
            listed(&folder, 1, "q.sql -i s.jsonl --workers 3"),
        ],
        3,
    );
    assert_eq!(first.wait_with_output().unwrap().status.code(), Some(3));
    folder.run("run q.sql -i s.jsonl -o alone.csv", 3);
    assert_eq!(folder.read("out.csv"), folder.read("alone.csv"));
}

#[test]
fn a_peer_that_differs_or_is_missing_is_named_by_all() {
    let folder = folder(TOTALS);
    folder.write("other.sql", CHANGES);
    folder.write("other.jsonl", folder.read("s.jsonl").replace("T04:01:01Z", "T04:01:02Z"));
    let hosts = list_hosts(&folder, 2);
    let (second, first) =
        (format!("process 1 ({})", hosts[1]), || listed(&folder, 0, "q.sql -i s.jsonl"));
    for (line, what) in
        [("other.sql -i s.jsonl", "query"), ("q.sql -i other.jsonl", "copy of the input `s`")]
    {
        for said in together([first(), listed(&folder, 1, line)], 1) {
            assert_has(&said, &[&format!("{second} has another {what} than process 0")]);
        }
    }

    // Another process copies it, so that no thread of this one holds it open for writing.
    let copy = format!("cp {} other && echo >> other", env!("CARGO_BIN_EXE_freshet"));
    assert!(
        Command::new("sh")
            .args(["-c", &copy])
            .current_dir(folder.path(""))
            .status()
            .unwrap()
            .success()
    );
    let (same, mut other) =
        (listed(&folder, 1, "q.sql -i s.jsonl"), Command::new(folder.path("other")));
    other.args(same.get_args()).env("FRESHET_CLUSTER_SECRET", SECRET).current_dir(folder.path(""));
    other.stderr(std::process::Stdio::piped());
    assert_has(&together([first(), other], 1)[0], &[&format!("{second} is the build 0.")]);

    let mut stranger = listed(&folder, 1, "q.sql -i s.jsonl");
    stranger.env("FRESHET_CLUSTER_SECRET", "not-the-secret-of-the-others");
    let mut patient = first().spawn().unwrap();
    assert_has(&together([stranger], 1)[0], &["process 0", "another FRESHET_CLUSTER_SECRET"]);
    patient.kill().and_then(|()| patient.wait()).unwrap();

    let alone = together([listed(&folder, 0, "q.sql -i s.jsonl --wait 1s")], 1);
    assert_has(&alone[0], &[&format!("{second} did not connect within 1 s")]);
    assert!(!folder.path("out.csv").exists());
}

#[test]
fn a_bad_hosts_file_or_a_weak_secret_is_refused() {
    let folder = Folder::with(&[("q.sql", TOTALS), ("s.jsonl", "")]);
    for (hosts, process, words) in [
        ("127.0.0.1:1\n127.0.0.1", 0, "hosts: line 2: give one host and port"),
        ("127.0.0.1:1\n127.0.0.1:1", 0, "listed twice"),
        ("127.0.0.1:1", 1, "processes 0 to 0, and no 1"),
        ("127.0.0.1:1", 0, "at least 16 characters"),
    ] {
        folder.write("hosts", hosts);
        let mut command = listed(&folder, process, "q.sql -i s.jsonl");
        command.env("FRESHET_CLUSTER_SECRET", "hunter2");
        assert_has(&together([command], 2)[0], &[words]);
    }
}
