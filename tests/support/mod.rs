//! The real `freshet serve`, on loopback and in a scratch folder, for tests to share.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod workers;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request, Response};
use ureq::{Agent, Body};

pub const TOKEN: &str = "a-token-made-up-for-tests";
/// Far longer than anything takes, even on a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// A server and its user's home folder, which has `data`, `files` and the server's `log`.
pub struct Server {
    /// Where to reach it. Each start may change this.
    pub http: Http,
    /// The options of the next start, besides `--data` and `--listen`.
    pub options: Vec<String>,
    pub listen: String,
    /// Its `FRESHET_TOKEN`. Without one it makes its own.
    pub token: Option<&'static str>,
    /// Shell commands that come before it, such as `ulimit`.
    pub prelude: &'static str,
    /// The `freshet` to serve with.
    pub program: String,
    home: TempDir,
    process: Option<Child>,
}

impl Server {
    /// A server that has not been started.
    pub fn prepare() -> Server {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("files")).unwrap();
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.max_redirects(0).timeout_global(Some(DEADLINE)).build().into();
        Server {
            http: Http { agent, url: String::new(), token: TOKEN.into() },
            options: vec!["--files=files".into()],
            listen: "127.0.0.1:0".into(),
            token: Some(TOKEN),
            prelude: ":",
            program: FRESHET.into(),
            home,
            process: None,
        }
    }

    /// A server that is running.
    pub fn new() -> Server {
        let mut server = Server::prepare();
        server.start();
        server
    }

    /// Starts it, and returns once it listens.
    pub fn start(&mut self) {
        assert!(self.process.is_none());
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = self.in_home("sh");
        command.args([
            "-c",
            &format!("{}; exec \"$@\"", self.prelude),
            "sh",
            &self.program,
            "serve",
        ]);
        command.args(["--data=data", "--listen", &self.listen]).args(&self.options).stderr(log);
        let (process, mut line) = (self.process.insert(command.spawn().unwrap()), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ");
        self.http.url = url.unwrap_or_else(|| panic!("it did not start:\n{}", self.log())).into();
        let own_token = || self.read("data/admin-token").trim().to_owned();
        self.http.token = self.token.map_or_else(own_token, String::from);
    }

    /// Sends SIGKILL, and waits for the end.
    pub fn kill(&mut self) {
        self.end(Signal::KILL);
    }

    /// Sends SIGTERM, and checks that it ends well.
    pub fn stop(&mut self) {
        assert!(self.end(Signal::TERM).success(), "{}", self.log());
    }

    fn end(&mut self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        let status = until("the server ends", || self.process.as_mut()?.try_wait().unwrap());
        self.process = None;
        status
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.process.as_ref().unwrap())
    }

    /// Its host and port.
    pub fn address(&self) -> &str {
        self.http.url.split_once("://").unwrap().1
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn log(&self) -> String {
        self.read("log")
    }

    /// `freshet` with the words of `line`, as the server's user would run it.
    pub fn command(&self, line: &str) -> Command {
        assert!(line.starts_with("serve") || !self.http.url.is_empty(), "no server to call");
        let mut command = self.in_home(FRESHET);
        command.args(line.split_whitespace()).env("FRESHET_URL", &self.http.url);
        command
    }

    /// Runs a [`Self::command`], checks its exit status, and gives its output and its errors.
    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> (String, String) {
        finish(&mut self.command(line), status)
    }

    /// A program that sees only the home folder, and none of the test's variables.
    pub fn in_home(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.home.path()).env_clear().env("HOME", self.home.path());
        command.env("TMPDIR", self.home.path()).envs(self.token.map(|it| ("FRESHET_TOKEN", it)));
        command.env("FRESHET_CLUSTER_SECRET", workers::SECRET);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

const FRESHET: &str = env!("CARGO_BIN_EXE_freshet");

impl std::ops::Deref for Server {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = (process.kill(), process.wait());
        }
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

/// A client of one server, which other threads can have copies of.
#[derive(Clone)]
pub struct Http {
    pub url: String,
    /// No `Authorization` is sent if it is empty.
    pub token: String,
    agent: Agent,
}

/// A whole answer.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Http {
    pub fn with_token(&self, token: &str) -> Http {
        Http { token: token.into(), ..self.clone() }
    }

    /// Makes a request, such as `GET /v1/hubs`, and leaves the answer's body unread.
    pub fn open(
        &self,
        request: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<Response<Body>, ureq::Error> {
        let (method, path) = request.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if !self.token.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.token));
        }
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        match body.as_ref() {
            [] => self.agent.run(request.body(())?),
            body => self.agent.run(request.body(body)?),
        }
    }

    /// As [`Self::open`], but reads the answer. It fails only if the connection does.
    pub fn try_call(
        &self,
        request: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<Answer, ureq::Error> {
        let (head, body) = self.open(request, headers, body)?.into_parts();
        let text = std::io::read_to_string(body.into_reader())?;
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, text })
    }

    #[track_caller]
    pub fn call(&self, request: &str, body: impl AsRef<[u8]>) -> Answer {
        self.try_call(request, &[], body).unwrap()
    }

    /// The JSON of a request that must succeed.
    #[track_caller]
    pub fn ok(&self, request: &str, body: impl ToString) -> Value {
        let answer = self.call(request, body.to_string());
        assert!(answer.status < 300, "{request}: {answer:?}");
        answer.json()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), "")
    }

    /// All the current rows of an output.
    #[track_caller]
    pub fn rows(&self, job: &str, output: &str) -> Vec<Value> {
        let (mut rows, mut after) = (Vec::new(), String::new());
        loop {
            let mut page = self.get(&format!("/v1/jobs/{job}/outputs/{output}?limit=10000{after}"));
            rows.append(page["rows"].as_array_mut().unwrap());
            let Some(next) = page["next"].as_str() else { return rows };
            after = format!("&after={next}");
        }
    }

    /// Waits until a job's status passes `test`, and gives it.
    #[track_caller]
    pub fn status_when(&self, job: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(|| self.get(&format!("/v1/jobs/{job}")), test)
    }

    /// Waits until an output has exactly these rows.
    #[track_caller]
    pub fn await_rows(&self, job: &str, output: &str, rows: Value) {
        eventually(|| Value::from(self.rows(job, output)), |found| *found == rows);
    }
}

impl Answer {
    /// Null if there is no body.
    #[track_caller]
    pub fn json(&self) -> Value {
        let text = if self.text.is_empty() { "null" } else { &self.text };
        serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Checks that this is an error of the usual form whose message has `words`, and gives that.
    #[track_caller]
    pub fn refused(&self, status: u16, words: &str) -> Value {
        let error = self.json()["error"].take();
        assert_eq!(self.status, status, "{self:?}");
        assert!(error["code"].is_string() && error.get("hint").is_some(), "{self:?}");
        assert!(error["message"].as_str().unwrap().contains(words), "{self:?}");
        error
    }
}

/// Runs a command, checks its exit status, and gives its output and its errors.
#[track_caller]
pub fn finish(command: &mut Command, status: i32) -> (String, String) {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{:?}\n{out}\n{err}", command.get_args());
    (out, err)
}

/// Looks until what it sees passes `test`, and gives that.
#[track_caller]
pub fn eventually<T: std::fmt::Debug>(mut look: impl FnMut() -> T, test: impl Fn(&T) -> bool) -> T {
    let started = Instant::now();
    loop {
        let seen = look();
        if test(&seen) {
            return seen;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting, having last seen {seen:?}");
        sleep(Duration::from_millis(25));
    }
}

/// Looks until it finds something.
#[track_caller]
pub fn until<T: std::fmt::Debug>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    eventually(|| look().ok_or(what), Result::is_ok).unwrap()
}
