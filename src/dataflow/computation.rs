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

use super::{Program, Runner, Sink};

/// Expressions, values and JavaScript recurse, each to a stated depth.
const STACK_BYTES: usize = 16 << 20;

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
    /// A worker panicked.
    #[error("a worker failed; this is a bug in Freshet")]
    Bug,
}

/// Workers that each hold a part of one dataflow, and sleep until they are given a task.
pub struct Computation {
    tasks: Vec<mpsc::Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
    stop: Arc<AtomicBool>,
}

impl Computation {
    /// Starts `workers` threads, with one sink for each output. Raising `stop` ends every wait.
    pub fn start(
        program: Arc<Program>,
        sinks: Vec<Sink>,
        workers: usize,
        stop: Arc<AtomicBool>,
    ) -> Result<Computation, Failure> {
        let allocators =
            ProcessBuilder::new_typed_vector(workers.max(1), Hooks::default().refill, None);
        let mut computation = Computation { tasks: vec![], threads: vec![], stop };
        for (index, allocator) in allocators.into_iter().enumerate() {
            let (sender, tasks) = mpsc::channel::<Task>();
            let (program, sinks, stop) = (program.clone(), sinks.clone(), computation.stop.clone());
            let work = move || {
                let flag = stop.clone();
                let served = catch_unwind(AssertUnwindSafe(move || {
                    let worker = Worker::new(
                        WorkerConfig::default(),
                        Allocator::Process(allocator.build()),
                        Some(Instant::now()),
                    );
                    let mut runner = Runner::new(worker, program, &sinks, flag);
                    tasks.into_iter().for_each(|task| task(&mut runner));
                }));
                stop.fetch_or(served.is_err(), Ordering::Relaxed);
            };
            computation.threads.push(Self::thread(format!("worker {index}")).spawn(work)?);
            computation.tasks.push(sender);
        }
        Ok(computation)
    }

    /// Runs `task` on every worker at once, and gives what each returned.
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
        self.tasks.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
