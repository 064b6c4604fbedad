//! Reference data in a bucket or at a dated path. It is looked for on a thread of its own, so that a
//! slow or dead store never holds up the job, which goes on with the versions that it has.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use parking_lot::Mutex;

use super::JobError;
use super::now;
use super::references::{References, Version};
use super::spec::Spec;
use crate::connect::{Entry, Location, Shelf, Snapshot};
use crate::data::Timestamp;
use crate::dataflow::Program;
use crate::job::Start;

type Found = Result<Vec<Snapshot>, JobError>;

/// By the index of their input.
#[derive(Clone, Default)]
pub(super) struct Searches(Arc<Mutex<HashMap<usize, Search>>>);

#[derive(Default)]
struct Search {
    began: Option<Instant>,
    running: Option<JoinHandle<Found>>,
    /// The files that need not be fetched again.
    taken: Vec<Entry>,
}

/// Whether this reference data is a series of snapshots in a store, rather than one local file.
pub(super) fn is_shelved(location: &Location) -> bool {
    location.is_store() || location.is_file() && location.is_dated()
}

impl References {
    /// The versions that a new job needs. Before the first snapshot there are no rows.
    pub fn first_snapshots(
        &self,
        spec: &Spec,
        program: &Program,
        (input, location): (usize, &Location),
    ) -> Result<Vec<Version>, JobError> {
        let start = match spec.definition.start {
            None | Some(Start::Earliest) => Timestamp::DAWN,
            Some(Start::At(time)) => time,
            Some(Start::Now) => now(),
        };
        let since = start.plus(-spec.plan.lookback()).plus(-spec.definition.time.revise_for);
        let mut versions = Vec::new();
        for snapshot in find(&self.shelf(location)?, since, &[])? {
            if versions.is_empty() && snapshot.from != Timestamp::DAWN {
                versions
                    .push(Version { from: Timestamp::DAWN, hash: self.keep(location, &b""[..])? });
            }
            let Some(hash) = self.keep_snapshot(location, &snapshot)? else { continue };
            self.read(program, (input, location), hash, &mut vec![])?;
            versions.push(Version { from: snapshot.from, hash });
        }
        Ok(versions)
    }

    /// The snapshots from the one that applies at `time` on, if a search has ended or is wanted
    /// `at_once`. Otherwise it starts one, if that is due.
    pub fn poll_snapshots(
        &self,
        (input, location): (usize, &Location),
        time: Timestamp,
        at_once: bool,
    ) -> Option<Found> {
        let mut searches = self.searches.0.lock();
        let search = searches.entry(input).or_default();
        let shelf = match self.shelf(location) {
            Ok(shelf) => shelf,
            Err(error) => return Some(Err(error)),
        };
        if at_once {
            search.running = None;
            return Some(find(&shelf, time, &[]));
        } else if let Some(ended) = search.running.take_if(|running| running.is_finished()) {
            return ended.join().ok();
        }
        let is_due = search.began.is_none_or(|began| began.elapsed() >= shelf.snapshot_period());
        if is_due && search.running.is_none() {
            let (taken, thread) =
                (search.taken.clone(), thread::Builder::new().name("reference".into()));
            search.running = thread.spawn(move || find(&shelf, time, &taken)).ok();
            search.began = Some(Instant::now());
        }
        None
    }

    /// Notes the files that the job has no more use for, unless they change.
    pub fn note_taken(&self, input: usize, taken: Vec<Entry>) {
        self.searches.0.lock().entry(input).or_default().taken = taken;
    }

    /// Stores the copy that a snapshot came with, if any, and gives its hash.
    pub fn keep_snapshot(
        &self,
        location: &Location,
        snapshot: &Snapshot,
    ) -> Result<Option<u64>, JobError> {
        let Some(copy) = &snapshot.copy else { return Ok(None) };
        let bytes = copy.reader().map_err(|error| JobError::invalid(error.to_string()))?;
        self.keep(location, bytes).map(Some)
    }

    fn shelf(&self, location: &Location) -> Result<Shelf, JobError> {
        Shelf::new(location, &self.files).map_err(JobError::invalid)
    }
}

fn find(shelf: &Shelf, time: Timestamp, taken: &[Entry]) -> Found {
    shelf
        .snapshots(time, taken)
        .map_err(|error| JobError::invalid(format!("the reference data {error}")))
}
