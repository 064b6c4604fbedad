//! Creating a job, and changing one. Either happens whole or not at all.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::{Jobs, MAX_JOBS};
use crate::connect;
use crate::data::Name;
use crate::job::Definition;
use crate::job::journal::{Journal, JournalSettings};
use crate::job::live::JobError;
use crate::job::live::entry::{Entry, Stored};
use crate::job::live::feed::Feed;
use crate::job::live::genesis::{self, Old};
use crate::job::live::inbox::Pump;
use crate::job::live::spec::{Source, Spec};
use crate::job::live::state::State;
use crate::job::live::status::JobStatus;
use crate::job::sinks::SinkSpec;
use crate::log::{self};

impl Jobs {
    /// Creates and starts a job, or changes the one of that name. Says whether it was created.
    pub fn put(&self, name: &str, definition: Definition) -> Result<(JobStatus, bool), JobError> {
        let name = log::check_name(name).map_err(JobError::invalid)?;
        let _changing = self.changing.lock();
        let outcome = self.create_or_change(name, definition);
        self.sweep_inboxes();
        outcome
    }

    fn create_or_change(
        &self,
        name: Name,
        definition: Definition,
    ) -> Result<(JobStatus, bool), JobError> {
        let is_temporary = definition.following.is_some();
        let inbox = |source: &dyn connect::Source| {
            self.inboxes.create(&name, source, is_temporary)?;
            self.inboxes.get(&name, source)
        };
        let old = match self.get(&name) {
            Err(JobError::NotFound(_)) => None,
            found => Some(found?),
        };
        let spec = Arc::new(Spec::new(definition, &self.access, &|url| {
            self.resolve(url, &|name| self.get(name), inbox)
        })?);
        self.check_neighbours(&name, &spec)?;
        let entry = match &old {
            Some(old) if old.shared.spec.definition == spec.definition => old.clone(),
            Some(old) => self.install(self.change(old, spec)?, Some(old)),
            None => self.install(self.create(&name, spec)?, None),
        };
        if entry.stored.lock().running {
            entry.start()?;
        }
        Ok((entry.settled_status(), old.is_none()))
    }

    fn create(&self, name: &Name, spec: Arc<Spec>) -> Result<Entry, JobError> {
        if self.entries.lock().len() >= MAX_JOBS {
            return Err(JobError::conflict(format!("a server holds at most {MAX_JOBS} jobs")));
        }
        let folder = self.folder.join(name.as_str());
        let make = || {
            let state = genesis::of_new_job(&spec, &self.references(name))?;
            let mut settings = JournalSettings::default();
            settings.reject_bytes.take_if(|_| spec.definition.following.is_some());
            let journal = Journal::open(folder.join("journal"), settings)?;
            self.store(name, spec.clone(), journal, true, (0, state.encode()?))
        };
        make().inspect_err(|_| drop(fs::remove_dir_all(&folder)))
    }

    /// Stops the old job, and gives the one that takes over. If that fails, the old one goes on.
    fn change(&self, old: &Entry, spec: Arc<Spec>) -> Result<Entry, JobError> {
        let (shared, Stored { running, genesis, .. }) = (&old.shared, old.stored.lock().clone());
        let is_same = spec.computes_the_same_as(&shared.spec);
        let take_over = |state: &State| {
            let (first, old) = (
                shared.journal.range().end,
                Old { spec: &shared.spec, state, journal: &shared.journal },
            );
            Ok::<_, JobError>((
                first,
                State {
                    replay_from: first,
                    ..genesis::of_change(&spec, &shared.references, &old)?
                }
                .encode()?,
            ))
        };
        if !is_same {
            let state = shared.snapshot.lock().state.clone();
            take_over(&state)?;
        }
        old.stop();
        let genesis = if is_same {
            Ok(genesis)
        } else {
            old.last_state().and_then(|state| take_over(&state))
        };
        let new = genesis.and_then(|genesis| {
            self.store(&shared.name, spec.clone(), shared.journal.clone(), running, genesis)
        });
        if new.is_err() && running {
            old.start()?;
        }
        new
    }

    fn store(
        &self,
        name: &Name,
        spec: Arc<Spec>,
        journal: Arc<Journal>,
        running: bool,
        genesis: (u64, Vec<u8>),
    ) -> Result<Entry, JobError> {
        let habits = |source: &Source| {
            if let Source::Stream(feed, habits) = source {
                Some((feed.url(), *habits))
            } else {
                None
            }
        };
        let stored = Stored {
            definition: spec.definition.clone(),
            running,
            upstream: spec.sources.iter().filter_map(habits).collect(),
            genesis,
        };
        let folder = self.folder.join(name.as_str());
        log::write_json(&Stored::path(&folder), &stored)?;
        Entry::open(
            name.clone(),
            folder,
            stored,
            (spec, journal),
            (self.references(name), self.roster.clone()),
        )
    }

    fn install(&self, entry: Entry, old: Option<&Entry>) -> Arc<Entry> {
        if let Some(old) = old {
            old.pumps.lock().clear();
            old.stop_sinks();
            old.shared.unpin();
        }
        let entry = Arc::new(entry);
        *entry.pumps.lock() = Pump::start_all(&entry.shared);
        entry.start_sinks(&self.hubs);
        self.entries.lock().insert(entry.shared.name.clone(), entry.clone());
        self.note_readers();
        entry
    }

    /// Refuses a job that would feed itself, share a file with another, or starve one that reads it.
    fn check_neighbours(&self, name: &str, spec: &Spec) -> Result<(), JobError> {
        let others: Vec<_> =
            self.all().into_iter().filter(|entry| entry.shared.name != name).collect();
        let gives = |job: &str, spec: &Spec, feed: &Feed| match feed {
            Feed::Hub(hub, _) => {
                spec.sinks().any(|sink| sink.hub().is_some_and(|own| own.eq_ignore_ascii_case(hub)))
            }
            Feed::Job { job: own, .. } => own == job,
            Feed::Inbox(..) => spec.sinks().any(|sink| sink.address() == Some(feed.url())),
        };
        let (mut upstream, mut rest): (Vec<&Spec>, Vec<_>) =
            (vec![spec], others.iter().map(|entry| &entry.shared).collect());
        while let Some(reader) = upstream.pop() {
            if let Some((_, feed)) = reader.feeds().find(|(_, feed)| gives(name, spec, feed)) {
                return Err(JobError::invalid(format!(
                    "the job would read its own results, through {}",
                    feed.url()
                )));
            }
            let feeding = rest.extract_if(.., |other| {
                reader.feeds().any(|(_, feed)| gives(&other.name, &other.spec, feed))
            });
            upstream.extend(feeding.map(|other| &*other.spec));
        }
        let specs = || others.iter().map(|entry| &*entry.shared.spec).chain([spec]);
        let read = specs()
            .flat_map(Spec::references)
            .filter(|(_, location)| location.is_file())
            .filter_map(|(_, location)| self.access.files.resolve(&location.path()).ok());
        let used: Vec<_> = read
            .chain(specs().flat_map(Spec::sinks).filter_map(SinkSpec::path).map(Path::to_owned))
            .collect();
        if let Some(path) = spec
            .sinks()
            .filter_map(SinkSpec::path)
            .find(|path| used.iter().filter(|own| own == path).count() > 1)
        {
            return Err(JobError::conflict(format!(
                "{} is already another output, or reference data",
                path.display()
            )));
        }
        for (other, (_, feed)) in
            others.iter().flat_map(|other| other.shared.spec.feeds().map(move |feed| (other, feed)))
        {
            if matches!(feed, Feed::Job { job, output, .. } if job == name && spec.output(output).is_err())
            {
                return Err(JobError::conflict(format!(
                    "the job `{}` reads {}",
                    other.shared.name,
                    feed.url()
                )));
            }
        }
        Ok(())
    }
}
