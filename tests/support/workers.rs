//! Real `freshet worker`s.

use std::fs::File;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{FRESHET, Http, Server, eventually};

pub const SECRET: &str = "a-secret-made-up-for-tests";

/// It is killed when this is dropped.
pub struct Worker(Child);

impl Worker {
    /// `launcher` is a command that runs another, or is empty.
    pub fn start(server: &Server, launcher: &str, options: &str) -> Worker {
        let mut words = launcher.split_whitespace().chain([FRESHET, "worker"]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(options.split_whitespace()).env("FRESHET_CLUSTER_SECRET", SECRET);
        // It has no use for the server's folder, or any other.
        command.current_dir("/").env("HOME", "/nowhere").env("TMPDIR", "/nowhere");
        let log = File::options().append(true).open(server.path("log")).unwrap();
        Worker(command.stderr(log).spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Server {
    /// A running server that takes workers at `host`, on a port that it keeps when it starts again.
    pub fn with_cluster(host: &str) -> (Server, String) {
        let mut server = Server::prepare();
        server.options.push(format!("--cluster-listen={host}:0"));
        server.start();
        let address = server.get("/v1/cluster")["listen"].as_str().unwrap().to_owned();
        *server.options.last_mut().unwrap() = format!("--cluster-listen={address}");
        (server, address)
    }
}

impl Http {
    /// Waits until a job runs on the server and just these workers, in order of name.
    #[track_caller]
    pub fn await_workers(&self, job: &str, workers: &[&str]) -> Value {
        let runs_there = |status: &Value| {
            let processes = status["processes"].as_array().unwrap().iter();
            let mut names: Vec<_> =
                processes.skip(1).map(|it| it["member"].as_str().unwrap()).collect();
            names.sort_unstable();
            status["state"] == "running" && names == workers
        };
        eventually(|| self.get(&format!("/v1/jobs/{job}")), runs_there)
    }
}
