//! The thread that carries a source's messages into an inbox, whether or not the job runs.

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::{Inbox, Standing};
use crate::connect::{Delivery, Resume, Source};
use crate::data::Timestamp;
use crate::job::clock::EARLY_TOLERANCE;
use crate::job::live::entry::Shared;
use crate::job::live::feed::Feed;
use crate::job::live::now;

/// The wait after a failure, which doubles from the first up to the second.
const RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(5)];
/// How far an inbox may be ahead of its job. The rest waits at the source.
const LEAD_BYTES: f64 = (128 << 20) as f64;
const PAUSE: Duration = Duration::from_millis(20);
const KEPT_WARNINGS: usize = 10;

/// Once it is dropped, nothing more is stored. Its thread may linger on a slow connection.
pub struct Pump(Arc<Work>);

struct Work {
    job: Arc<Shared>,
    input: usize,
    inbox: Arc<Inbox>,
    source: Arc<dyn Source>,
    stopped: AtomicBool,
}

impl Pump {
    /// Starts one for each source that a job reads.
    pub fn start_all(job: &Arc<Shared>) -> Vec<Pump> {
        let mut pumps = Vec::<Pump>::new();
        for (input, feed) in job.spec.feeds() {
            if let Feed::Inbox(source, inbox) = feed
                && !pumps.iter().any(|pump| Arc::ptr_eq(&pump.0.inbox, inbox))
            {
                let (job, inbox, source) = (job.clone(), inbox.clone(), source.clone());
                let work = Arc::new(Work { job, input, inbox, source, stopped: false.into() });
                work.inbox.update(|it| (it.is_connecting, it.trouble) = (true, None));
                let (own, thread) = (work.clone(), thread::Builder::new().name("source".into()));
                if let Err(error) = thread.spawn(move || own.run()) {
                    work.fail(error.to_string());
                }
                pumps.push(Pump(work));
            }
        }
        pumps
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        let _storing = self.0.inbox.ledger.lock();
        self.0.update(|standing| standing.behind.fill(true));
        self.0.stopped.store(true, SeqCst);
    }
}

impl Work {
    fn run(&self) {
        let mut pause = RETRY[0];
        while !self.is_stopped() {
            let began = Instant::now();
            match catch_unwind(AssertUnwindSafe(|| self.follow())) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => self.fail(error.to_string()),
                Err(_) => self.fail(format!("{}: its client has crashed", self.source.name())),
            }
            pause = if began.elapsed() > RETRY[1] { RETRY[0] } else { RETRY[1].min(pause * 2) };
            thread::sleep(pause);
        }
    }

    /// Ends when the pump is stopped, or fails.
    fn follow(&self) -> Result<(), Box<dyn Error>> {
        let mut subscription = self.source.open(self.resume()?)?;
        while !self.is_stopped() {
            if self.lead_bytes() > LEAD_BYTES {
                self.update(|standing| standing.behind.fill(true));
                thread::sleep(PAUSE);
                continue;
            }
            let Delivery { messages, behind, backlog, forget, warnings } = subscription.poll()?;
            let mut ledger = self.inbox.ledger.lock();
            if self.is_stopped() {
                break;
            }
            ledger.store(messages, &forget)?;
            self.update(|standing| {
                let partitions = standing.behind.len();
                standing.behind.fill(false);
                behind.iter().for_each(|own| standing.behind[*own as usize % partitions] = true);
                (standing.settled, standing.backlog) = (now(), backlog);
                (standing.is_connecting, standing.trouble) = (false, None);
                ledger.settle(standing.settled, &standing.behind);
                warnings.into_iter().for_each(|warning| self.warn(standing, warning));
            });
            ledger.save_if_due()?;
            drop(ledger);
            subscription.acknowledge()?;
        }
        Ok(())
    }

    fn resume(&self) -> Result<Resume, Box<dyn Error>> {
        let (spec, since) = (&self.job.spec, self.since());
        let readers = self.readers().map(|input| &spec.plan.inputs[input]);
        let mut ledger = self.inbox.ledger.lock();
        Ok(Resume {
            since: ledger.since(since)?,
            marks: ledger.marks().clone(),
            id: self.inbox.hub.id(),
            is_temporary: spec.definition.following.is_some(),
            metadata: readers.flat_map(|input| &input.fields).any(|field| field.in_metadata),
        })
    }

    /// Early enough for every row that is the job's to give.
    fn since(&self) -> Timestamp {
        let (spec, snapshot) = (&self.job.spec, self.job.snapshot.lock());
        let starts = snapshot.state.outputs.iter().zip(&spec.outputs).map(|(output, planned)| {
            let margin = spec.plan.lookback().saturating_add(EARLY_TOLERANCE);
            output.final_before.plus(if output.needs_history(planned) { -margin } else { 0 })
        });
        starts.min().unwrap_or(Timestamp::DAWN)
    }

    /// The job's inputs that read this inbox.
    fn readers(&self) -> impl Iterator<Item = usize> {
        let feeds = self.job.spec.feeds();
        let own =
            feeds.filter(|(_, feed)| feed.inbox().is_some_and(|it| Arc::ptr_eq(it, &self.inbox)));
        own.map(|(input, _)| input)
    }

    /// About how much the job has yet to read.
    fn lead_bytes(&self) -> f64 {
        let read: u64 = self.job.snapshot.lock().state.ends[self.input].iter().sum();
        let kept = self.inbox.hub.heads().kept;
        let (start, end) = kept.iter().fold((0, 0), |sum, it| (sum.0 + it.start, sum.1 + it.end));
        self.inbox.hub.bytes() as f64 * end.saturating_sub(read) as f64 / (end - start + 1) as f64
    }

    fn fail(&self, cause: String) {
        self.update(|standing| {
            if standing.trouble.as_ref() != Some(&cause) {
                tracing::warn!(job = %self.job.name, %cause, "cannot read; trying again");
            }
            standing.behind.fill(true);
            (standing.is_connecting, standing.trouble) = (false, Some(cause));
        });
    }

    fn warn(&self, standing: &mut Standing, warning: String) {
        if !standing.warnings.contains(&warning) {
            tracing::warn!(job = %self.job.name, warning);
            standing.warnings.push(warning);
            standing.warnings.drain(..standing.warnings.len().saturating_sub(KEPT_WARNINGS));
        }
    }

    /// Once this pump is stopped, the standing is its successor's.
    fn update(&self, change: impl FnOnce(&mut Standing)) {
        self.inbox.update(|standing| {
            if !self.is_stopped() {
                change(standing);
            }
        });
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }
}
