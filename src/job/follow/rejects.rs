//! What a followed run sets aside, told as a file run would tell it.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::feeder::Places;
use super::{FollowError, Notice};
use crate::connect::{Error, Place};
use crate::data::Name;
use crate::dataflow::Reason;
use crate::job::journal::{Journal, StoredReject};
use crate::job::{FileAccess, JobError, Rejected};

const READ_BYTES: usize = 1 << 20;

type Tell<'a> = &'a mut dyn FnMut(Notice);

#[derive(Default)]
pub(super) struct Rejects {
    /// By the input's alias.
    pub places: HashMap<Name, Places>,
    /// The events that never reached the job.
    pub malformed: u64,
    /// The files that were passed over.
    pub files: u64,
    file: Option<(PathBuf, File)>,
    /// The first commit whose rejects have not been told, of the job and of its sinks.
    next: [u64; 2],
}

impl Rejects {
    pub fn new(path: Option<&Path>) -> Result<Rejects, Error> {
        let open = |path: &Path| {
            let file = FileAccess::Anywhere.open_append(path);
            Ok((path.to_owned(), file.map_err(|error| Error::io(path.display(), error))?))
        };
        Ok(Rejects { file: path.map(open).transpose()?, ..Rejects::default() })
    }

    pub fn add_malformed(&mut self, events: Vec<(Place, String)>, tell: Tell) -> Result<(), Error> {
        self.malformed += events.len() as u64;
        let describe = |(place, cause)| Rejected::new(Reason::Malformed, cause, Ok(place));
        self.add(events.into_iter().map(describe).collect(), tell)
    }

    /// Tells of those that the job has committed since the last call.
    pub fn read(&mut self, journal: &Journal, tell: Tell) -> Result<(), FollowError> {
        self.read_one(0, journal, tell)?;
        journal.refused().map_or(Ok(()), |refused| self.read_one(1, &refused, tell))
    }

    fn read_one(&mut self, at: usize, journal: &Journal, tell: Tell) -> Result<(), FollowError> {
        let end = journal.range().end;
        while self.next[at] < end {
            let (stored, next) =
                journal.rejects_from(self.next[at], READ_BYTES).map_err(JobError::from)?;
            let described = stored.into_iter().map(|reject| self.describe(reject)).collect();
            self.add(described, tell)?;
            self.next[at] = next;
        }
        journal.pin("rejects", self.next[at]);
        Ok(())
    }

    fn describe(&mut self, reject: StoredReject) -> Rejected {
        let StoredReject { reason, message, position, event, time, .. } = reject;
        if reason == Reason::Sink {
            return Rejected::of_sink((time, event.unwrap_or_default(), message));
        }
        let place = position.zip(event).and_then(|(at, excerpt)| {
            let Some(places) = self.places.get_mut(&at.input) else {
                let file = format!("{}/{}", at.input, at.partition);
                return Some(Place { file, line: at.offset, excerpt });
            };
            places.of(at.offset, excerpt)
        });
        Rejected::new(reason, message, place.ok_or(time))
    }

    fn add(&mut self, rejects: Vec<Rejected>, tell: Tell) -> Result<(), Error> {
        if let Some((path, file)) = &mut self.file {
            let lines = rejects.iter().flat_map(serde_json::to_string).map(|json| json + "\n");
            let written = file.write_all(lines.collect::<String>().as_bytes());
            written.map_err(|error| Error::io(path.display(), error))?;
        }
        rejects.iter().for_each(|reject| tell(Notice::Rejected(reject)));
        Ok(())
    }
}
