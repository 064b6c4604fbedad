//! A server and two workers under load, while each fails in its own way.
//!
//! They are on loopback, unless `tests/crash/namespaces.sh` has given each a network of its own.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep, spawn};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::jobs::Job;
use crate::ledger::Subscriber;
use crate::load::Load;
use crate::support::workers::Worker;
use crate::support::{Http, Server};
use crate::verdict;

/// What lies between the server and the workers `a` and `b`.
enum Wiring {
    /// `b` reaches the server through a relay, which stalls while this is set.
    Loopback(Arc<AtomicBool>),
    /// Each worker is in the namespace that has this prefix and its name.
    Namespaces(String),
}

impl Wiring {
    fn start(&self, server: &Server, address: &str, name: &str) -> Worker {
        let (launcher, address) = match self {
            Wiring::Namespaces(prefix) => (format!("ip netns exec {prefix}{name}"), address.into()),
            Wiring::Loopback(is_cut) if name == "b" => (String::new(), relay(address, is_cut)),
            Wiring::Loopback(_) => (String::new(), address.into()),
        };
        let cores = if name == "a" { 2 } else { 5 };
        Worker::start(
            server,
            &launcher,
            &format!("--join {address} --name {name} --workers {cores}"),
        )
    }

    fn set_cut(&self, cut: bool) {
        match self {
            Wiring::Loopback(is_cut) => is_cut.store(cut, Relaxed),
            Wiring::Namespaces(prefix) => {
                ip(&format!("-n {prefix}b link set eth0 {}", if cut { "down" } else { "up" }));
            }
        }
    }
}

fn ip(line: &str) {
    assert!(Command::new("ip").args(line.split(' ')).status().unwrap().success(), "ip {line}");
}

/// An address that leads to `target`.
fn relay(target: &str, is_cut: &Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, target, is_cut) =
        (listener.local_addr().unwrap(), target.to_owned(), is_cut.clone());
    let pump = move |mut from: TcpStream, mut to: TcpStream| {
        let is_cut = is_cut.clone();
        spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            loop {
                let length = from.read(&mut bytes).unwrap_or(0);
                while is_cut.load(Relaxed) {
                    sleep(Duration::from_millis(10));
                }
                if length == 0 || to.write_all(&bytes[..length]).is_err() {
                    return drop(to.shutdown(Shutdown::Write));
                }
            }
        });
    };
    spawn(move || {
        for near in listener.incoming().map(Result::unwrap) {
            let Ok(far) = TcpStream::connect(&target) else { continue };
            [&near, &far].into_iter().for_each(|socket| socket.set_nodelay(true).unwrap());
            pump(near.try_clone().unwrap(), far.try_clone().unwrap());
            pump(far, near);
        }
    });
    address.to_string()
}

/// Does `harm` in the midst of sending, and goes on until every job has results from `workers`.
fn under_load(http: &Http, load: &mut Load, jobs: &[Job], workers: &[&str], harm: impl FnOnce()) {
    let is_over = AtomicBool::new(false);
    scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                load.top_up();
                for number in load.next_sends().into_iter().take_while(|_| !is_over.load(Relaxed)) {
                    drop(load.send(http, number));
                    sleep(Duration::from_millis(60));
                }
            }
        });
        let _ends_on_a_panic_too = Raise(&is_over);
        sleep(Duration::from_millis(300));
        harm();
        let added = |status: &serde_json::Value| status["outputs"][0]["added"].as_u64();
        let before: Vec<_> =
            jobs.iter().map(|job| added(&http.await_workers(job.kind.name, workers))).collect();
        for (job, before) in jobs.iter().zip(before) {
            http.status_when(job.kind.name, |status| added(status) > before);
        }
    });
}

struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn outputs_net_to_those_of_a_file_run_whatever_befalls_the_workers() {
    let (wiring, host) = match std::env::var("FRESHET_NAMESPACES") {
        Ok(prefix) => (Wiring::Namespaces(prefix), "192.0.2.1"),
        Err(_) => (Wiring::Loopback(Arc::default()), "127.0.0.1"),
    };
    let (mut server, address) = Server::with_cluster(host);
    server.listen = server.address().into();
    let (mut load, jobs) = (Load::new(Rng::with_seed(5)), Job::create_all(&server));
    let http = server.http.clone();
    let mut step = |workers: &[&str], harm: &mut dyn FnMut()| {
        under_load(&http, &mut load, &jobs, workers, harm)
    };

    let mut workers = Vec::new();
    step(&["a", "b"], &mut || {
        workers.extend(["b", "a"].map(|it| wiring.start(&server, &address, it)))
    });
    step(&["b"], &mut || drop(workers.pop()));
    step(&["a", "b"], &mut || workers.push(wiring.start(&server, &address, "a")));
    step(&["b"], &mut || workers[1].signal(Signal::STOP));
    step(&["a", "b"], &mut || workers[1].signal(Signal::CONT));
    step(&["a"], &mut || wiring.set_cut(true));
    step(&["a", "b"], &mut || wiring.set_cut(false));
    step(&["a", "b"], &mut || {
        server.kill();
        server.start();
    });
    if let Wiring::Namespaces(prefix) = &wiring {
        // Both still reach the server, so it must choose between them.
        let members = http.get("/v1/cluster")["members"].take();
        let older = members[1]["name"].as_str().unwrap();
        step(&[older], &mut || ip(&format!("-n {prefix}a route add blackhole 192.0.2.3")));
    }

    let mut subscribers: Vec<_> = jobs.iter().map(|_| Subscriber::default()).collect();
    verdict::check(&mut server, &mut load, &jobs, &mut subscribers);
    assert!(subscribers.iter().any(|one| one.ledger.retractions > 0));
    assert!(!server.log().contains("bug"), "{}", server.log());
}
