//! SIGKILL at random moments, under load and during changes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use fastrand::Rng;

use crate::jobs::{Change, How, Job};
use crate::ledger::Subscriber;
use crate::load::Load;
use crate::support::{Http, Server};
use crate::verdict;

const SENDERS: usize = 4;
/// A life ends after a random number of steps below this. A send is one step.
const STEPS: usize = 48;
/// How many steps a request of a change counts for, so that kills often fall within one.
const CHANGE_STEPS: usize = 4;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

struct Trial {
    rng: Rng,
    server: Server,
    load: Load,
    jobs: Vec<Job>,
    subscribers: Vec<Subscriber>,
    /// Still to be made, the last first.
    changes: Vec<Change>,
}

#[test]
fn kills_lose_nothing_and_repeat_nothing() {
    let (mut rng, server) = (Rng::with_seed(setting("FRESHET_SEED", 1)), Server::new());
    let (load, jobs) = (Load::new(rng.fork()), Job::create_all(&server));
    let subscribers = jobs.iter().map(|_| Subscriber::default()).collect();
    let mut trial = Trial { rng, server, load, jobs, subscribers, changes: Vec::new() };
    let kills = setting("FRESHET_KILLS", 12);
    for _ in 0..kills {
        trial.plan_changes();
        trial.live_and_die();
        trial.restart();
    }
    let Trial { mut server, mut load, mut jobs, mut subscribers, mut changes, .. } = trial;
    apply(&mut changes, &mut jobs, &server, |_| true, || ()).unwrap();
    // So that late events follow even the last change.
    load.flush(&server);
    load.top_up();
    verdict::check(&mut server, &mut load, &jobs, &mut subscribers);

    let switches: usize = jobs.iter().map(|job| job.switches.len()).sum();
    let retractions: u64 = subscribers.iter().map(|one| one.ledger.retractions).sum();
    let events = load.acknowledged().len();
    println!("{kills} kills, {events} events, {switches} new queries, {retractions} retractions");
    assert!(switches > 0 && retractions > 0);
}

impl Trial {
    /// One of each sort, for different jobs.
    fn plan_changes(&mut self) {
        if !self.changes.is_empty() {
            return;
        }
        let mut order: Vec<_> = (0..self.jobs.len()).collect();
        self.rng.shuffle(&mut order);
        let resized = order.remove(0);
        order.retain(|job| self.jobs[*job].kind.sizes.len() > 1);
        let workers = How::Workers(self.rng.usize(1..=3));
        let all = [
            (resized, workers),
            (order[0], How::QueryOfStoppedJob),
            (order[1], How::QueryOfRunningJob),
        ];
        let chosen = all.into_iter().filter(|_| self.rng.bool());
        self.changes = chosen.map(|(job, how)| Change::new(&self.jobs, job, how)).collect();
    }

    fn live_and_die(&mut self) {
        let Trial { rng, server, load, jobs, subscribers, changes } = self;
        let (http, steps) = (&server.http.clone(), &AtomicUsize::new(0));
        let (last_step, delay) = (rng.usize(..STEPS), Duration::from_micros(rng.u64(..20_000)));
        let (pause, change_at) = (Duration::from_millis(rng.u64(..60)), rng.usize(..STEPS / 2));
        load.top_up();
        let queue = Mutex::new(load.next_sends().into_iter());
        let send = || {
            while let Some(number) = { queue.lock().unwrap().next() } {
                steps.fetch_add(1, Relaxed);
                let Ok(answer) = load.send(http, number) else { return };
                assert!(answer.status < 300, "{answer:?}");
                sleep(pause);
            }
        };
        let names: Vec<_> = jobs.iter().map(|job| job.kind.name).collect();
        let work = || {
            let on_step = || _ = steps.fetch_add(CHANGE_STEPS, Relaxed);
            apply(changes, jobs, http, |how| how == How::QueryOfRunningJob, on_step)?;
            scope(|scope| {
                let senders = [(); SENDERS].map(|()| scope.spawn(send));
                wait(|| steps.load(Relaxed) >= change_at || senders[0].is_finished());
                apply(changes, jobs, http, |_| true, on_step)
            })
        };
        scope(|scope| {
            for (subscriber, job) in subscribers.iter_mut().zip(names) {
                scope.spawn(move || subscriber.follow(http, job, u64::MAX));
            }
            let work = scope.spawn(work);
            wait(|| steps.load(Relaxed) >= last_step || work.is_finished());
            sleep(delay);
            server.kill();
        });
    }

    /// Sometimes kills a start too, and mostly lets recovery end before the load begins.
    fn restart(&mut self) {
        if self.rng.u32(..5) == 0 {
            let line = "serve --data=data --files=files --listen=127.0.0.1:0";
            let mut starting = self.server.command(line).spawn().unwrap();
            sleep(Duration::from_micros(self.rng.u64(..100_000)));
            starting.kill().unwrap();
            let ended = starting.wait_with_output().unwrap();
            assert_eq!(ended.status.code(), None, "{ended:?}");
        }
        self.server.start();
        if self.rng.u32(..4) > 0 {
            for job in &self.jobs {
                self.server.status_when(job.kind.name, |status| status["state"] != "recovering");
            }
        }
    }
}

/// Makes changes while the next is `wanted`. Fails if the server has gone.
fn apply(
    changes: &mut Vec<Change>,
    jobs: &mut [Job],
    http: &Http,
    wanted: impl Fn(How) -> bool,
    on_step: impl Fn(),
) -> Result<(), ureq::Error> {
    while let Some(change) = changes.last_mut().filter(|change| wanted(change.how)) {
        change.apply(&mut jobs[change.job], http, &on_step)?;
        changes.pop();
    }
    Ok(())
}

fn wait(is_over: impl Fn() -> bool) {
    while !is_over() {
        sleep(Duration::from_millis(1));
    }
}
