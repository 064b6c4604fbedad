//! The live jobs of one data folder.

mod backup;
mod put;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::cluster::Roster;
use crate::connect::{Access, Source};
use crate::data::{Name, Timestamp};
use crate::hub::Hubs;
use crate::job::Definition;
use crate::job::journal::{Journal, JournalSettings, RowsPage};
use crate::job::live::backfill::{self, Backfilled};
use crate::job::live::crew::Team;
use crate::job::live::entry::{Entry, Stored};
use crate::job::live::feed::Feed;
use crate::job::live::inbox::{self, Inbox, Inboxes, Pump};
use crate::job::live::references::References;
use crate::job::live::report::Phase;
use crate::job::live::spec::{Habits, Spec};
use crate::job::live::status::JobStatus;
use crate::job::live::{JobError, recovery};
use crate::log::{self, At};

/// The most jobs that a server holds.
pub const MAX_JOBS: usize = 1000;

/// How often results are compacted and retention is applied.
const HOUSEKEEPING: Duration = Duration::from_secs(2);

/// The jobs of a server. Every method blocks.
pub struct Jobs {
    folder: PathBuf,
    hubs: Arc<Hubs>,
    roster: Arc<Roster>,
    inboxes: Inboxes,
    access: Access,
    entries: Mutex<BTreeMap<Name, Arc<Entry>>>,
    /// The jobs that could not be opened, and why. They can only be deleted.
    broken: Mutex<BTreeMap<Name, String>>,
    /// Held while the set of jobs, or the definition of one, changes.
    changing: Mutex<()>,
}

impl Jobs {
    /// Opens the jobs in `folder`, and starts those that were running.
    pub fn open(
        folder: impl AsRef<Path>,
        hubs: Arc<Hubs>,
        roster: Arc<Roster>,
        access: Access,
    ) -> Result<Arc<Jobs>, JobError> {
        let folder = folder.as_ref().to_owned();
        log::create_folder(&folder)?;
        let jobs = Arc::new(Jobs {
            inboxes: Inboxes::open(&folder)?,
            folder,
            hubs,
            roster,
            access,
            entries: Mutex::default(),
            broken: Mutex::default(),
            changing: Mutex::default(),
        });
        for path in log::list_folder(&jobs.folder)? {
            match Stored::path(&path).try_exists().at(&path)? {
                true => drop(jobs.load(&path.file_name().unwrap_or_default().to_string_lossy())),
                false if path.ends_with(inbox::FOLDER) => {}
                // A crash cut short its creation or its deletion.
                false if path.is_dir() => fs::remove_dir_all(&path).at(&path)?,
                false => {}
            }
        }
        jobs.note_readers();
        jobs.sweep_inboxes();
        for entry in jobs.all() {
            *entry.pumps.lock() = Pump::start_all(&entry.shared);
            entry.start_sinks(&jobs.hubs);
            let running = entry.stored.lock().running;
            if running && let Err(error) = entry.start() {
                entry.shared.snapshot.lock().phase = Phase::Failed(error.to_string());
            }
        }
        let weak = Arc::downgrade(&jobs);
        std::thread::Builder::new()
            .name("housekeeping".into())
            .spawn(move || keep_house(&weak))
            .at(&jobs.folder)?;
        Ok(jobs)
    }

    /// Opens a stored job, after those that it reads. One that is damaged stops no other.
    fn load(&self, name: &str) -> Result<Arc<Entry>, JobError> {
        if self.entries.lock().contains_key(name) || self.broken.lock().contains_key(name) {
            return self.get(name);
        }
        let open = || {
            let folder = self.folder.join(name);
            let stored: Stored =
                log::read_json(&Stored::path(&folder))?.ok_or_else(|| no_job(name))?;
            let resolve = |url: &str| {
                let (feed, _) = self.resolve(url, &|name| self.load(name), |source| {
                    self.inboxes.get(name, source)
                })?;
                let known = stored.upstream.iter().find(|(own, _)| *own == feed.url());
                Ok((feed, known.map(|(_, habits)| *habits).unwrap_or_default()))
            };
            let spec = Arc::new(Spec::new(stored.definition.clone(), &self.access, &resolve)?);
            let (journal, references) = (
                Journal::open(folder.join("journal"), JournalSettings::default())?,
                self.references(name),
            );
            Entry::open(
                name.into(),
                folder,
                stored,
                (spec, journal),
                (references, self.roster.clone()),
            )
            .map(Arc::new)
        };
        let outcome: Result<_, JobError> = open();
        match &outcome {
            Ok(entry) => drop(self.entries.lock().insert(name.into(), entry.clone())),
            Err(error) => {
                tracing::error!(job = name, %error, "cannot be opened");
                self.broken.lock().insert(name.into(), error.to_string());
            }
        }
        outcome
    }

    fn references(&self, name: &str) -> References {
        References {
            folder: self.folder.join(name).join("references"),
            files: self.access.files.clone(),
            tables: Default::default(),
            searches: Default::default(),
        }
    }

    fn resolve(
        &self,
        url: &str,
        job: &dyn Fn(&str) -> Result<Arc<Entry>, JobError>,
        inbox: impl Fn(&dyn Source) -> Result<Arc<Inbox>, JobError>,
    ) -> Result<(Feed, Habits), JobError> {
        match url.split_once("://") {
            Some(("hub", name)) => {
                let name = log::check_name(name).map_err(JobError::invalid)?;
                let missing = || {
                    JobError::invalid(format!("there is no hub called `{name}`")).hint(format!(
                        "make it with `freshet hub create {name}`, or name another in `inputs`"
                    ))
                };
                let hub = self.hubs.get(&name).ok_or_else(missing)?;
                Ok((Feed::Hub(name, hub), Habits::default()))
            }
            Some(("job", path)) if let Some((name, output)) = path.split_once('/') => {
                let unusable = |error: JobError| JobError::invalid(format!("{url}: {error}"));
                let shared = &job(&log::check_name(name).map_err(JobError::invalid)?)
                    .map_err(unusable)?
                    .shared;
                let at = shared.spec.output(output).map_err(unusable)?;
                let (job, output) =
                    (shared.name.clone(), shared.spec.plan.outputs[at].name.clone());
                Ok((
                    Feed::Job { job, output, journal: shared.journal.clone() },
                    shared.spec.outputs[at].habits,
                ))
            }
            _ => {
                let source = inbox::source_of(url, &self.access)?;
                let inbox = inbox(&*source)?;
                Ok((Feed::Inbox(source.into(), inbox), Habits::default()))
            }
        }
    }

    /// Deletes the inboxes that no job reads, or could once it is mended.
    fn sweep_inboxes(&self) {
        let entries = self.all();
        let feeds = entries.iter().flat_map(|entry| entry.shared.spec.feeds());
        let used: Vec<_> =
            feeds.filter_map(|(_, feed)| Some(feed.inbox()?.hub.name().clone())).collect();
        self.inboxes.sweep(&used, &self.broken.lock().keys().cloned().collect::<Vec<_>>());
    }

    fn get(&self, name: &str) -> Result<Arc<Entry>, JobError> {
        let name = log::check_name(name).map_err(|_| no_job(name))?;
        if let Some(cause) = self.broken.lock().get(&name) {
            return Err(JobError::conflict(format!("the job could not be opened: {cause}"))
                .hint("mend that and restart the server, or delete the job"));
        }
        self.entries.lock().get(&name).cloned().ok_or_else(|| no_job(&name))
    }

    fn all(&self) -> Vec<Arc<Entry>> {
        self.entries.lock().values().cloned().collect()
    }

    fn readers(&self, reads: impl Fn(&Feed) -> bool) -> Vec<Name> {
        let entries = self
            .all()
            .into_iter()
            .filter(|entry| entry.shared.spec.feeds().any(|(_, feed)| reads(feed)));
        entries.map(|entry| entry.shared.name.clone()).collect()
    }

    fn readers_of_job(&self, name: &str) -> Vec<Name> {
        self.readers(|feed| matches!(feed, Feed::Job { job, .. } if job == name))
    }

    /// The jobs that read a hub.
    pub fn readers_of_hub(&self, hub: &str) -> Vec<Name> {
        self.readers(|feed| matches!(feed, Feed::Hub(name, _) if name.eq_ignore_ascii_case(hub)))
    }

    fn note_readers(&self) {
        let entries = self.all();
        let feeds = entries.iter().flat_map(|entry| entry.shared.spec.feeds());
        let read: Vec<_> = feeds
            .filter_map(|(_, feed)| if let Feed::Job { job, .. } = feed { Some(job) } else { None })
            .collect();
        entries.iter().for_each(|entry| {
            entry.shared.has_readers.store(read.contains(&&entry.shared.name), Relaxed)
        });
    }

    /// Starts a job that was stopped or has failed.
    pub fn start(&self, name: &str) -> Result<JobStatus, JobError> {
        let (_changing, entry) = (self.changing.lock(), self.get(name)?);
        entry.remember(true)?;
        entry.start().map(|()| entry.settled_status())
    }

    /// Has a job commit and stop. It stays stopped across restarts, and keeps its results.
    pub fn stop(&self, name: &str) -> Result<JobStatus, JobError> {
        let (_changing, entry) = (self.changing.lock(), self.get(name)?);
        entry.remember(false)?;
        entry.stop();
        entry.drain_sinks(Duration::ZERO);
        entry.shared.snapshot.lock().phase = Phase::Stopped;
        Ok(entry.status())
    }

    /// Deletes a job and its results. What its sinks have written stays.
    pub fn delete(&self, name: &str) -> Result<(), JobError> {
        let (_changing, name) =
            (self.changing.lock(), log::check_name(name).map_err(|_| no_job(name))?);
        if let Some(reader) = self.readers_of_job(&name).first() {
            return Err(JobError::conflict(format!("the job `{reader}` reads this one"))
                .hint("delete that first"));
        }
        if self.broken.lock().remove(&name).is_none() {
            let entry = self.get(&name)?;
            entry.pumps.lock().clear();
            entry.stop();
            entry.stop_sinks();
            entry.shared.unpin();
            self.entries.lock().remove(&name);
            self.note_readers();
        }
        let folder = self.folder.join(name.as_str());
        fs::remove_file(Stored::path(&folder)).at(&folder)?;
        log::sync_folder(&folder)?;
        self.sweep_inboxes();
        Ok(fs::remove_dir_all(&folder).at(&folder)?)
    }

    /// How a job is doing.
    pub fn status(&self, name: &str) -> Result<JobStatus, JobError> {
        let cause = self.broken.lock().get(name.to_lowercase().as_str()).cloned();
        cause.map_or_else(
            || Ok(self.get(name)?.status()),
            |cause| Ok(JobStatus::broken(name, cause)),
        )
    }

    /// How every job is doing.
    pub fn list(&self) -> Vec<JobStatus> {
        let broken: Vec<_> = self
            .broken
            .lock()
            .iter()
            .map(|(name, cause)| JobStatus::broken(name, cause.clone()))
            .collect();
        self.all().iter().map(|entry| entry.status()).chain(broken).collect()
    }

    /// A job as it was last put.
    pub fn definition(&self, name: &str) -> Result<Definition, JobError> {
        Ok(self.get(name)?.shared.spec.definition.clone())
    }

    /// A job's plan, whose nodes are the operators of its status.
    pub fn plan(&self, name: &str) -> Result<Arc<crate::plan::Plan>, JobError> {
        Ok(self.get(name)?.shared.spec.plan.clone())
    }

    /// A job's results and rejects.
    pub fn journal(&self, name: &str) -> Result<Arc<Journal>, JobError> {
        Ok(self.get(name)?.shared.journal.clone())
    }

    /// An output's watermark, which can be ahead of the journal's while there is nothing to commit.
    /// Every row before it is in the journal already.
    pub fn watermark(&self, name: &str, output: &str) -> Result<Timestamp, JobError> {
        let shared = &self.get(name)?.shared;
        Ok(shared
            .snapshot
            .lock()
            .state
            .marks_of(&shared.spec, shared.spec.output(output)?)
            .watermark)
    }

    /// The rows that an output would go on to give if no more events came: the running values of
    /// its open windows. This reads their events again.
    pub fn open_rows(&self, name: &str, output: &str, limit: usize) -> Result<RowsPage, JobError> {
        let entry = self.get(name)?;
        let (shared, output) = (&entry.shared, entry.shared.spec.output(output)?);
        let (commits, marks) = entry.running()?.ask(|job| job.open_commits())?;
        let compute = || {
            let rebuilt = recovery::replay(
                &shared.spec,
                (&shared.journal, &shared.references),
                commits.clone(),
                &Team::default(),
                &|_| Ok(()),
            )?;
            backfill::open_rows(rebuilt, marks.clone(), output, limit)
        };
        crate::dataflow::Computation::side_by_side(1, compute)?.swap_remove(0)
    }

    /// Reads a job's reference files again now, rather than within a few seconds of their changing.
    pub fn refresh_references(&self, name: &str) -> Result<(), JobError> {
        self.get(name)?.running()?.ask(|job| job.refresh_references(true))
    }

    /// Replaces a job's results from `from` up to `to` with those of a run over all its events,
    /// however late they came. The job does nothing else meanwhile.
    pub fn backfill(
        &self,
        name: &str,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Backfilled, JobError> {
        if from >= to {
            return Err(JobError::invalid("`from` must be before `to`"));
        }
        let entry = self.get(name)?;
        let mut report = entry.running()?.ask(move |job| job.backfill(from..to))?;
        self.repair_readers(&entry.shared.name, &mut report.notes);
        Ok(report)
    }

    /// A backfill's changes are beyond the horizon of the jobs that read them too.
    fn repair_readers(&self, name: &str, notes: &mut Vec<String>) {
        for reader in self.readers_of_job(name) {
            match self.get(&reader).and_then(|entry| entry.running()?.ask(|job| job.repair())) {
                Ok(None) => {}
                Ok(Some(Backfilled { added, retracted, notes: own, .. })) => {
                    notes.push(format!("the job `{reader}` reads `{name}`, and was repaired too: {added} added, {retracted} taken back"));
                    notes.extend(own);
                }
                Err(error) => notes.push(format!(
                    "the job `{reader}` reads `{name}`, and may need a backfill of its own: {error}"
                )),
            }
            self.repair_readers(&reader, notes);
        }
    }

    /// Has a job read what is left and close every window, for good, and waits for its sinks.
    pub fn finish(&self, name: &str) -> Result<JobStatus, JobError> {
        let entry = self.get(name)?;
        entry.running()?.ask(|job| job.finish())?;
        entry.stop();
        entry.drain_sinks(Duration::from_secs(3600));
        Ok(entry.status())
    }

    /// Has every job commit and stop. Those that ran come back when the folder is next opened.
    pub fn shutdown(&self) {
        let (_changing, entries) = (self.changing.lock(), self.all());
        entries.iter().for_each(|entry| entry.pumps.lock().clear());
        entries.iter().for_each(|entry| entry.signal_stop());
        entries.iter().for_each(|entry| entry.stop());
        entries.iter().for_each(|entry| entry.stop_sinks());
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.shutdown();
    }
}

fn no_job(name: &str) -> JobError {
    JobError::NotFound(format!("there is no job called `{name}`"))
}

fn keep_house(jobs: &Weak<Jobs>) {
    std::thread::sleep(HOUSEKEEPING);
    while let Some(jobs) = jobs.upgrade() {
        for entry in jobs.all() {
            if let Err(error) = entry.shared.journal.maintain() {
                tracing::warn!(job = %entry.shared.name, %error, "results could not be compacted");
            }
        }
        // What a job that cannot be opened still needs is not known, so nothing may go.
        if jobs.broken.lock().is_empty() {
            jobs.hubs.enforce_retention();
            // A job that is being put has yet to pin what it needs.
            jobs.changing.try_lock().inspect(|_| jobs.inboxes.enforce_retention());
        }
        drop(jobs);
        std::thread::sleep(HOUSEKEEPING);
    }
}
