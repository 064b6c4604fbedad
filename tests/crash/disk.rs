//! A torn tail, damage, and a full disk.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use crate::jobs::Job;
use crate::ledger::Subscriber;
use crate::load::{Load, stored};
use crate::support::Server;
use crate::verdict;

const HUB_LOG: &str = "hubs/notes/0/00000000000000000000.log";
const JOURNAL: &str = "jobs/copy/journal/log/00000000000000000000.log";
const WORDS: [&str; 3] = ["first", "second", "third"];

fn send(server: &Server, word: &str) -> Value {
    let (request, body) = ("POST /v1/hubs/notes/events", json!({"word": word}).to_string());
    server.try_call(request, &[("idempotency-key", word)], body).unwrap().json()
}

fn rows(words: &[&str]) -> Value {
    words.iter().map(|word| json!({"word": word})).collect()
}

/// A server that was killed after two jobs had copied each of `WORDS` in a commit of its own.
fn killed() -> Server {
    let mut server = Server::new();
    server.ok("PUT /v1/hubs/notes", json!({"partitions": 1}));
    let jobs = ["copy", "other"];
    for job in jobs {
        server.ok(
            &format!("PUT /v1/jobs/{job}"),
            json!({"query": "SELECT word INTO out FROM notes"}),
        );
    }
    for count in 1..=WORDS.len() {
        send(&server, WORDS[count - 1]);
        jobs.iter().for_each(|job| server.await_rows(job, "out", rows(&WORDS[..count])));
    }
    server.kill();
    server
}

/// Changes a stored file, given where in it `word` is, and returns what it then holds.
fn edit(server: &Server, file: &str, word: &str, change: impl Fn(&mut Vec<u8>, usize)) -> Vec<u8> {
    let path = server.path("data").join(file);
    let mut bytes = fs::read(&path).unwrap();
    let place = memchr::memmem::find(&bytes, word.as_bytes()).unwrap();
    change(&mut bytes, place);
    fs::write(path, &bytes).unwrap();
    bytes
}

fn flip(bytes: &mut [u8], place: usize) {
    bytes[place] ^= 1;
}

#[test]
fn a_torn_send_is_cut_off_and_can_be_sent_again() {
    let mut server = killed();
    server.start();
    for job in ["copy", "other"] {
        server.ok(&format!("POST /v1/jobs/{job}/stop"), "");
    }
    send(&server, "torn");
    server.kill();
    edit(&server, HUB_LOG, "torn", |bytes, place| bytes.truncate(place));
    server.start();
    assert!(server.log().contains("torn write") && server.log().contains(HUB_LOG));
    assert_eq!(Value::from_iter(stored(&server, "notes").into_values()), rows(&WORDS));
    let receipt = send(&server, "torn");
    assert_eq!((&receipt["offset"], &receipt["duplicate"]), (&json!(3), &json!(false)));
    server.ok("POST /v1/jobs/copy/start", "");
    server.await_rows("copy", "out", rows(&["first", "second", "third", "torn"]));
}

#[test]
fn a_torn_commit_is_made_again() {
    let mut server = killed();
    edit(&server, JOURNAL, "third", |bytes, place| bytes[place..].fill(0));
    server.start();
    assert!(server.log().contains("torn write") && server.log().contains(JOURNAL));
    server.await_rows("copy", "out", rows(&WORDS));
}

#[test]
fn damage_to_a_hub_is_reported_and_left_as_it_is() {
    let mut server = killed();
    let damaged = edit(&server, HUB_LOG, "second", |bytes, place| flip(bytes, place));
    let (_, errors) = server.run("serve --data=data --listen=127.0.0.1:0", 1);
    assert!(errors.contains(&format!("{HUB_LOG} is damaged at byte ")), "{errors}");
    assert_eq!(fs::read(server.path("data").join(HUB_LOG)).unwrap(), damaged);
    edit(&server, HUB_LOG, "recond", |bytes, place| flip(bytes, place));
    server.start();
    assert_eq!(Value::from_iter(stored(&server, "notes").into_values()), rows(&WORDS));
}

#[test]
fn damage_to_a_journal_fails_only_its_job() {
    let mut server = killed();
    let damaged = edit(&server, JOURNAL, "second", |bytes, place| flip(bytes, place));
    server.start();
    let status = server.status_when("copy", |status| status["state"] == "failed");
    let error = status["error"].as_str().unwrap();
    assert!(error.contains(&format!("{JOURNAL} is damaged at byte ")), "{error}");
    send(&server, "fourth");
    server.await_rows("other", "out", rows(&["first", "second", "third", "fourth"]));
    assert_eq!(fs::read(server.path("data").join(JOURNAL)).unwrap(), damaged);
}

/// Sends until the server refuses, and checks that it stored only what it acknowledged.
fn send_until_refused(server: &Server, load: &mut Load) {
    let refusal = (0..100).find_map(|_| {
        load.top_up();
        let mut answers =
            load.next_sends().into_iter().map(|batch| load.send(server, batch).unwrap());
        answers.find(|answer| answer.status >= 300)
    });
    let refusal = refusal.expect("the disk never filled");
    refusal.refused(507, "disk is full");
    assert!(refusal.headers.contains_key("retry-after"));
    let acknowledged = load.batches.iter().filter(|batch| batch.is_acknowledged());
    let events: usize = acknowledged.map(|batch| batch.events.len()).sum();
    assert_eq!(stored(server, "readings").len(), events);
}

fn check(server: &mut Server, load: &mut Load, jobs: &[Job]) {
    let mut subscribers: Vec<_> = jobs.iter().map(|_| Subscriber::default()).collect();
    verdict::check(server, load, jobs, &mut subscribers);
}

/// Needs no privilege, and cuts writes short in the files of sinks too.
#[test]
fn a_limit_on_file_size_refuses_sends_until_it_is_lifted() {
    let mut server = Server::prepare();
    server.prelude = "trap '' XFSZ";
    server.start();
    let (mut load, jobs) = (Load::new(Rng::with_seed(2)), Job::create_all(&server));
    let limit = |current| {
        prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    limit(Some(30_000));
    send_until_refused(&server, &mut load);
    limit(None);
    check(&mut server, &mut load, &jobs);
}

struct Mounted(PathBuf);

impl Mounted {
    fn tmpfs(folder: PathBuf) -> Option<Mounted> {
        fs::create_dir(&folder).unwrap();
        let mut mount = Command::new("mount");
        let mounted = mount.args(["-t", "tmpfs", "-o", "size=32m", "tmpfs"]).arg(&folder).output();
        mounted.is_ok_and(|output| output.status.success()).then(|| Mounted(folder))
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn a_full_disk_refuses_sends_and_recovers() {
    let mut server = Server::prepare();
    let Some(_disk) = Mounted::tmpfs(server.path("data")) else {
        return eprintln!("skipped: this user may not mount a tmpfs");
    };
    server.start();
    let (mut load, jobs) = (Load::new(Rng::with_seed(3)), Job::create_all(&server));
    let ballast = server.path("data/ballast");
    for restarts in [false, true] {
        load.top_up();
        load.flush(&server);
        fs::write(&ballast, vec![1; 32 << 20]).unwrap_err();
        send_until_refused(&server, &mut load);
        if restarts {
            server.kill();
            server.start();
            send_until_refused(&server, &mut load);
        }
        fs::remove_file(&ballast).unwrap();
    }
    check(&mut server, &mut load, &jobs);
}
