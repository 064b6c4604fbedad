//! How long a live query takes to answer a message: the engine's share, with no network or disk.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::failed;
use crate::cli::Failure;
use crate::cli::console::{count, tell};
use crate::connect::FileInput;
use crate::data::{Name, Record};
use crate::job::{FileRun, Progress, Query, SessionOptions, TimeSettings};
use crate::plan::Plan;

const MESSAGE_EVENTS: usize = 1000;
/// The most messages from each stream.
const MESSAGES: usize = 500;

/// The start of each stream, and all the reference data.
pub struct Sample {
    plan: Arc<Plan>,
    streams: Vec<(Name, Vec<Record>)>,
    references: Vec<(Name, Vec<Record>)>,
}

impl Sample {
    pub fn read(run: &FileRun) -> Result<Sample, Failure> {
        let (mut streams, mut references) = (Vec::new(), Vec::new());
        for (input, location) in run.plan.inputs.iter().zip(&run.inputs) {
            let (all, most) = match input.is_reference {
                true => (&mut references, usize::MAX),
                false => (&mut streams, MESSAGES * MESSAGE_EVENTS),
            };
            let (mut chunks, mut rows) =
                (FileInput::open(location, 0)?.in_order(&[vec![]]), vec![]);
            while rows.len() < most
                && let Some(events) = chunks.next()
            {
                rows.extend(events?.records());
            }
            all.push((input.name.clone(), rows));
        }
        Ok(Sample { plan: run.plan.clone(), streams, references })
    }

    /// The time from each message to its changes. The streams take turns.
    pub fn play(
        &self,
        time: TimeSettings,
        workers: usize,
        progress: &Progress,
    ) -> Result<Vec<Duration>, Failure> {
        let references = self.references.clone();
        let options = SessionOptions { workers, references, ..SessionOptions::default() };
        let query = Query::from_plan(self.plan.clone());
        let mut session = query.start_live(options, time).map_err(failed)?;
        let turn = |index| {
            let streams = self.streams.iter();
            streams
                .filter_map(move |(name, all)| Some((name, all.chunks(MESSAGE_EVENTS).nth(index)?)))
        };
        let (mut waits, mut rejected) = (Vec::new(), 0);
        for (name, events) in (0..MESSAGES).flat_map(turn) {
            if progress.is_cancelled() {
                return Err(Failure::interrupted());
            }
            let (sent, now) = (Instant::now(), SystemTime::now().into());
            session.send(name, events.iter().cloned(), now).map_err(failed)?;
            let changes = session.tick(now).map_err(failed)?;
            waits.push(sent.elapsed());
            rejected += changes.rejects.len() as u64;
        }
        if rejected > 0 {
            tell(format!("warning: the test of latency set aside {}", count(rejected, "event")));
        }
        Ok(waits)
    }
}
