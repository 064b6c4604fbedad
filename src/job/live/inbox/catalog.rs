//! The inboxes of all the jobs in one folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::Inbox;
use crate::connect::Source;
use crate::data::{DAY, MINUTE, Name};
use crate::hub::{HubSettings, Hubs, MAX_PARTITIONS};
use crate::job::live::JobError;

/// Where they are among the jobs' folders. No job can have this name.
pub const FOLDER: &str = ".inboxes";

pub struct Inboxes {
    folder: PathBuf,
    hubs: Hubs,
    open: Mutex<BTreeMap<Name, Arc<Inbox>>>,
}

impl Inboxes {
    pub fn open(jobs: &Path) -> Result<Inboxes, JobError> {
        let folder = jobs.join(FOLDER);
        Ok(Inboxes { hubs: Hubs::open(&folder)?, folder, open: Mutex::default() })
    }

    /// The inbox that a job has for a source.
    pub fn get(&self, job: &str, source: &dyn Source) -> Result<Arc<Inbox>, JobError> {
        let (name, mut open) = (name_of(job, source), self.open.lock());
        if let Some(inbox) = open.get(&name) {
            return Ok(inbox.clone());
        }
        let missing = || JobError::Failed(format!("its copy of {} is missing", source.name()));
        let hub = self.hubs.get(&name).ok_or_else(missing)?;
        let inbox = Arc::new(Inbox::open(hub, ledger_in(&self.folder, &name))?);
        open.insert(name, inbox.clone());
        Ok(inbox)
    }

    /// Makes that inbox, unless it is there. It keeps what its job needs, and beyond that enough
    /// for a backfill or a changed query, which a temporary job never has.
    pub fn create(
        &self,
        job: &str,
        source: &dyn Source,
        is_temporary: bool,
    ) -> Result<(), JobError> {
        let name = name_of(job, source);
        if self.hubs.get(&name).is_none() {
            let partitions = source.partitions().map_err(|error| match is_temporary {
                true => JobError::Failed(error.to_string()),
                false => JobError::invalid(error.to_string()),
            })?;
            let settings = HubSettings {
                partitions: partitions.clamp(1, MAX_PARTITIONS),
                retention: if is_temporary { MINUTE } else { DAY },
                ..HubSettings::default()
            };
            self.hubs.put(&name, settings)?;
        }
        Ok(())
    }

    /// Deletes all but those in `used` and those of the jobs in `spared`.
    pub fn sweep(&self, used: &[Name], spared: &[Name]) {
        for hub in self.hubs.list() {
            let name = hub.name();
            if !used.contains(name) && !spared.iter().any(|job| name.starts_with(&digest(job))) {
                self.open.lock().remove(name);
                if let Err(error) = self.hubs.delete(name) {
                    tracing::warn!(%error, "an inbox that no job uses could not be deleted");
                }
            }
        }
    }

    pub fn enforce_retention(&self) {
        self.hubs.enforce_retention();
    }

    /// Copies them among the jobs in `jobs`, while they are written to.
    pub fn copy_to(&self, jobs: &Path) -> Result<(), JobError> {
        let (folder, open) = (jobs.join(FOLDER), self.open.lock().clone());
        let copy = || {
            for (name, inbox) in &open {
                crate::log::create_folder(&folder.join(name))?;
                inbox.ledger.lock().copy_to(ledger_in(&folder, name), "copy")?;
            }
            Ok(self.hubs.copy_to(&folder)?)
        };
        let outcome = copy();
        open.values().for_each(|inbox| inbox.hub.unpin("copy"));
        outcome
    }
}

fn digest(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

fn name_of(job: &str, source: &dyn Source) -> Name {
    format!("{}-{}", digest(job), digest(&source.name())).into()
}

fn ledger_in(folder: &Path, name: &str) -> PathBuf {
    folder.join(name).join("marks.json")
}
