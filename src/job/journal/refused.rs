//! The rows that sinks could not take. Sinks run while the job is stopped, and so cannot wait for
//! its next commit: their rejects go into a small journal inside the job's, begun by the first.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Commit, Journal, JournalSettings, StoredReject};
use crate::log::LogError;

pub(super) const FOLDER: &str = "refused";

pub(super) struct Refused {
    folder: PathBuf,
    settings: JournalSettings,
    journal: Mutex<Option<Arc<Journal>>>,
}

impl Refused {
    pub fn open(folder: PathBuf, settings: JournalSettings) -> Result<Refused, LogError> {
        let journal = folder.exists().then(|| Journal::open(&folder, settings)).transpose()?;
        Ok(Refused { folder, settings, journal: journal.into() })
    }
}

impl Journal {
    /// Stores rows that a sink could not take.
    pub fn set_aside(&self, rejects: Vec<StoredReject>) -> Result<(), LogError> {
        let Refused { folder, settings, journal } = &self.refused;
        let journal = match &mut *journal.lock() {
            Some(journal) => journal.clone(),
            none => none.insert(Journal::open(folder, *settings)?).clone(),
        };
        journal.append(&Commit { rejects, ..Commit::default() }).map(drop)
    }

    /// The journal of those rows, if there have been any.
    pub fn refused(&self) -> Option<Arc<Journal>> {
        self.refused.journal.lock().clone()
    }
}
