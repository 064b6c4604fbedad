//! The threads of one timely computation.
//!
//! timely leaves a failed worker's siblings waiting for ever, so the threads are ours: a panic is
//! caught, raises the stop flag, and comes back to the caller as an error.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use timely::WorkerConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::{Allocator, Hooks};
use timely::worker::Worker;

use super::network::Traffic;
use super::{Network, Program, Runner, Sink};

/// Expressions, values and JavaScript recurse, each to a stated depth.
const STACK_BYTES: usize = 16 << 20;

/// A worker's channels can be made only on its own thread.
type Allocate = Box<dyn FnOnce() -> Allocator + Send>;

type Task = Box<dyn FnOnce(&mut Runner) + Send>;

/// Why the workers cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The system refused a thread.
    #[error("a worker could not be started: {0}")]
    Thread(#[from] std::io::Error),
    /// One round gave more results than [`Sink::Collect`] allowed.
    #[error("the results of one round passed the memory limit; narrow the joins, or raise it")]
    TooManyResults,
    /// The connection to this other process ended, in this way.
    #[error("lost process {0}: {1}")]
    Lost(usize, String),
    /// A worker panicked.
    #[error("a worker failed; this is a bug in Freshet")]
    Bug,
}

/// Workers that each hold a part of one dataflow, and sleep until they are given a task.
pub struct Computation {
    tasks: Vec<mpsc::Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
    stop: Arc<AtomicBool>,
    traffic: Option<Traffic>,
}

impl Computation {
    /// Starts `workers` threads, with one sink for each output. Every other process of `network`
    /// must start as many. Raising `stop` ends every wait, and losing a process raises it.
    pub fn start(
        program: Arc<Program>,
        sinks: Vec<Sink>,
        (workers, network): (usize, Network),
        stop: Arc<AtomicBool>,
    ) -> Result<Computation, Failure> {
        let allocators =
            ProcessBuilder::new_typed_vector(workers.max(1), Hooks::default().refill, None);
        let mut computation = Computation { tasks: vec![], threads: vec![], stop, traffic: None };
        let allocators: Vec<Allocate> = if network.0.len() == 1 {
            allocators
                .into_iter()
                .map(|it| Box::new(|| Allocator::Process(it.build())) as _)
                .collect()
        } else {
            let (traffic, allocators) = Traffic::start(network, allocators, &computation.stop)?;
            computation.traffic = Some(traffic);
            allocators.into_iter().map(|it| Box::new(|| Allocator::Tcp(it.build())) as _).collect()
        };
        let threads = allocators.len();
        for (index, allocate) in allocators.into_iter().enumerate() {
            let (sender, tasks) = mpsc::channel::<Task>();
            let (program, sinks, stop) = (program.clone(), sinks.clone(), computation.stop.clone());
            let work = move || {
                let flag = stop.clone();
                let served = catch_unwind(AssertUnwindSafe(move || {
                    let worker =
                        Worker::new(WorkerConfig::default(), allocate(), Some(Instant::now()));
                    let mut runner = Runner::new((worker, threads), program, &sinks, flag);
                    tasks.into_iter().for_each(|task| task(&mut runner));
                }));
                stop.fetch_or(served.is_err(), Ordering::Relaxed);
            };
            computation.threads.push(Self::thread(format!("worker {index}")).spawn(work)?);
            computation.tasks.push(sender);
        }
        Ok(computation)
    }

    /// Runs `task` on every worker of this process at once, and gives what each returned.
    pub fn on_every_worker<R: Send + 'static>(
        &self,
        task: impl Fn(&mut Runner) -> R + Send + Sync + 'static,
    ) -> Result<Vec<R>, Failure> {
        let task = Arc::new(task);
        let start = |tasks: &mpsc::Sender<Task>| {
            let (task, (reply, answer)) = (task.clone(), mpsc::sync_channel(1));
            // If the worker is gone, the task is dropped, and so is the way to reply.
            let _ = tasks.send(Box::new(move |runner| drop(reply.send(task(runner)))));
            answer
        };
        let answers: Vec<_> = self.tasks.iter().map(start).collect();
        let results: Vec<_> = answers.iter().map(mpsc::Receiver::recv).collect();
        results.into_iter().collect::<Result<_, _>>().map_err(|_| Failure::Bug)
    }

    /// The first other process whose connection ended, and how. One that stops ends them all.
    pub fn lost(&self) -> Option<(usize, String)> {
        self.traffic.as_ref()?.lost()
    }

    /// A thread with the stack that evaluating expressions needs.
    pub fn thread(name: String) -> std::thread::Builder {
        std::thread::Builder::new().name(name).stack_size(STACK_BYTES)
    }

    /// Runs `task` on so many threads like a worker's, for work that needs no dataflow.
    pub fn side_by_side<R: Send>(
        workers: usize,
        task: impl Fn() -> R + Sync,
    ) -> Result<Vec<R>, Failure> {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..workers.max(1))
                .map(|index| Self::thread(format!("worker {index}")).spawn_scoped(scope, &task))
                .collect();
            let results: Vec<_> = threads
                .into_iter()
                .map(|thread| thread?.join().map_err(|_| Failure::Bug))
                .collect();
            results.into_iter().collect()
        })
    }
}

impl Drop for Computation {
    fn drop(&mut self) {
        self.traffic.iter().for_each(Traffic::cut);
        self.tasks.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
