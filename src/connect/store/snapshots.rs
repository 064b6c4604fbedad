//! The files of a shelf as the reference data of a live job.

use std::time::Duration;

use super::{Entry, Shelf};
use crate::connect::Error;
use crate::connect::file::Fetched;
use crate::data::Timestamp;

/// How often snapshots are looked for, unless `poll` says otherwise.
const POLL: Duration = Duration::from_secs(60);

/// One whole version of reference data.
pub struct Snapshot {
    /// The time in its path, if there is one.
    pub from: Timestamp,
    /// Its file.
    pub entry: Entry,
    /// A copy of that, unless it had been taken before.
    pub copy: Option<Fetched>,
}

impl Shelf {
    /// How often to ask for [`Self::snapshots`].
    pub fn snapshot_period(&self) -> Duration {
        self.location.shelving.poll.unwrap_or(POLL)
    }

    /// The snapshot that applies at `time` and all later ones, in order. There is at least one.
    pub fn snapshots(&self, time: Timestamp, taken: &[Entry]) -> Result<Vec<Snapshot>, Error> {
        let (open, location) = (self.open()?, &self.location);
        let snapshot = |entry: Entry| {
            let from = location.applies_from(location.name_of(&entry.name).as_ref())?;
            Ok(Snapshot { from, entry, copy: None })
        };
        let mut all: Vec<_> =
            open.list()?.into_iter().map(snapshot).collect::<Result<_, Error>>()?;
        if all.is_empty() {
            return Err(self.error("no file matches"));
        } else if let Some([a, b]) = all.array_windows().find(|[a, b]| a.from == b.from) {
            let (a, b) = (&a.entry.name, &b.entry.name);
            return Err(
                self.error(format!("a live job needs one file for each time, not {a} and {b}"))
            );
        }
        all.drain(..all.partition_point(|it| it.from <= time).saturating_sub(1));
        let new: Vec<_> = all.iter_mut().filter(|it| !taken.contains(&it.entry)).collect();
        let entries: Vec<_> = new.iter().map(|it| it.entry.clone()).collect();
        let copies = open.fetch(&entries).map_err(|error| self.error(error))?;
        new.into_iter().zip(copies).for_each(|(snapshot, copy)| snapshot.copy = Some(copy));
        Ok(all)
    }
}
