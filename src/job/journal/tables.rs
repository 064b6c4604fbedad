//! The current rows of every output, as sorted runs made from the log.
//!
//! Invariant: the manifest's runs, oldest first, and then the records from `compacted` on, hold
//! every kept change. A run is synced before the manifest names it and removed only after the
//! manifest has dropped it, so a crash leaves at most a file that nothing names.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde::{Deserialize, Serialize};

use super::bytes::Key;
use super::commit::Stored;
use super::merge::Merge;
use super::run::{self, Entry, Reader, Run, Writer};
use crate::data::Timestamp;
use crate::log::{self, At, LogError};

const MANIFEST: &str = "manifest";
/// How many runs of like size are merged into one.
const FAN_IN: usize = 8;
/// Runs that lie side by side in time cost a page nothing, so past this size they are left alone.
const SMALL_MERGE_BYTES: u64 = 16 << 20;
/// No merge takes more than seconds.
const LARGEST_MERGE_BYTES: u64 = 1 << 30;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// The first record whose changes are in no run.
    pub compacted: u64,
    /// By the output's name in lower case.
    runs: BTreeMap<String, Vec<Run>>,
}

impl Manifest {
    pub fn runs(&self, output: &str) -> &[Run] {
        self.runs.get(&output.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    fn all(&self) -> impl Iterator<Item = &Run> {
        self.runs.values().flatten()
    }
}

pub(super) struct Tables {
    pub folder: PathBuf,
    /// While it is held for reading, no run that it names is removed.
    manifest: RwLock<Manifest>,
    editing: Mutex<()>,
    next_id: AtomicU64,
}

impl Tables {
    pub fn open(folder: PathBuf) -> Result<Tables, LogError> {
        log::create_folder(&folder)?;
        log::remove_drafts(&folder)?;
        let manifest: Manifest = log::read_json(&folder.join(MANIFEST))?.unwrap_or_default();
        let named: HashSet<_> = manifest.all().map(|run| run::path(&folder, run.id)).collect();
        for path in log::list_folder(&folder)? {
            if path.extension().is_some_and(|it| it == run::EXTENSION) && !named.contains(&path) {
                fs::remove_file(&path).at(&path)?;
            }
        }
        let next_id = manifest.all().map(|run| run.id + 1).max().unwrap_or(0).into();
        Ok(Tables { folder, manifest: manifest.into(), editing: Mutex::new(()), next_id })
    }

    pub fn manifest(&self) -> RwLockReadGuard<'_, Manifest> {
        self.manifest.read()
    }

    /// Takes in `commits`, which are the records from `compacted` up to `end`.
    pub fn add(&self, commits: &[Stored], end: u64) -> Result<(), LogError> {
        let names: HashSet<_> = commits.iter().flat_map(|c| &c.sections).map(|s| s.name).collect();
        let mut added = Vec::new();
        for output in names.into_iter().map(str::to_lowercase).collect::<HashSet<_>>() {
            let entries = net(commits, &output, |_| true);
            if entries.is_empty() {
                continue;
            }
            let older = reach(self.manifest().runs(&output));
            let mut needed = entries.into_iter().filter(|entry| matters(entry, older));
            let run = self.write(|writer| needed.try_for_each(|entry| writer.push(entry)))?;
            added.extend(run.map(|run| (output, run)));
        }
        self.edit(|manifest| {
            manifest.compacted = end;
            for (output, run) in added {
                manifest.runs.entry(output).or_default().push(run);
            }
        })
    }

    /// Drops what was committed before `kept`, and merges runs until none are worth it.
    /// One thread at a time may do this.
    pub fn tidy(&self, kept: Timestamp) -> Result<(), LogError> {
        if self.manifest().all().any(|run| run.newest < kept) {
            self.edit(|manifest| {
                manifest.runs.values_mut().for_each(|runs| runs.retain(|run| run.newest >= kept));
                manifest.runs.retain(|_, runs| !runs.is_empty());
            })?;
        }
        let choose = |(output, runs): (&String, &Vec<Run>)| {
            let at = runs.windows(FAN_IN).position(worth_merging)?;
            Some((output.clone(), runs[..at + FAN_IN].to_vec(), at..at + FAN_IN))
        };
        loop {
            let Some((output, runs, span)) = self.manifest().runs.iter().find_map(choose) else {
                return Ok(());
            };
            let merged = self.merge(&runs, span.clone(), kept)?;
            self.edit(|manifest| {
                manifest.runs.entry(output).or_default().splice(span, merged);
            })?;
        }
    }

    /// Not to be called during [`Self::tidy`].
    pub fn copy_to(&self, folder: &Path) -> Result<(), LogError> {
        let manifest = self.manifest().clone();
        log::create_folder(folder)?;
        for run in manifest.all() {
            let copy = run::path(folder, run.id);
            fs::copy(run::path(&self.folder, run.id), &copy)
                .and_then(|_| fs::File::open(&copy)?.sync_all())
                .at(&copy)?;
        }
        log::write_json(&folder.join(MANIFEST), &manifest)
    }

    fn merge(
        &self,
        runs: &[Run],
        span: Range<usize>,
        kept: Timestamp,
    ) -> Result<Option<Run>, LogError> {
        let (older, start) = (reach(&runs[..span.start]), Key::first_at(Timestamp::DAWN));
        let mut merge = Merge::new(&self.folder, &runs[span], Reader::default(), start);
        self.write(|writer| {
            while let Some(entry) = merge.next_before(None)? {
                if entry.committed >= kept && matters(&entry, older) {
                    writer.push(entry)?;
                }
            }
            Ok(())
        })
    }

    fn write(
        &self,
        fill: impl FnOnce(&mut Writer) -> Result<(), LogError>,
    ) -> Result<Option<Run>, LogError> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let run = Writer::create(&self.folder, id)
            .and_then(|mut writer| fill(&mut writer).and_then(|()| writer.finish()));
        if !matches!(run, Ok(Some(_))) {
            self.remove(id);
        }
        run
    }

    fn edit(&self, change: impl FnOnce(&mut Manifest)) -> Result<(), LogError> {
        let _editing = self.editing.lock();
        let mut manifest = self.manifest().clone();
        change(&mut manifest);
        log::write_json(&self.folder.join(MANIFEST), &manifest)?;
        let named: HashSet<_> = manifest.all().map(|run| run.id).collect();
        let before = std::mem::replace(&mut *self.manifest.write(), manifest);
        before.all().filter(|run| !named.contains(&run.id)).for_each(|run| self.remove(run.id));
        Ok(())
    }

    /// A file that stays is removed at the next start.
    fn remove(&self, id: u64) {
        fs::remove_file(run::path(&self.folder, id)).ok();
    }
}

/// The last change that `commits` made to each wanted row of `output`, in the order of keys.
pub(super) fn net<'a>(
    commits: &[Stored<'a>],
    output: &str,
    wanted: impl Fn(Key) -> bool,
) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for commit in commits {
        let rows = commit.section(output).into_iter().flat_map(|section| section.rows());
        entries.extend(rows.filter(|row| wanted(row.key())).map(|row| Entry {
            key: row.key(),
            committed: commit.committed,
            json: if row.diff > 0 { row.json } else { &[] },
        }));
    }
    entries.sort_by_key(|entry| entry.key);
    entries.dedup_by(|later, earlier| {
        let same = later.key == earlier.key;
        if same {
            *earlier = *later;
        }
        same
    });
    entries
}

/// The greatest key in `runs`.
fn reach(runs: &[Run]) -> Option<Key> {
    runs.iter().map(|run| run.last).max()
}

/// A retraction matters only if an older run may hold its row.
fn matters(entry: &Entry, older: Option<Key>) -> bool {
    !entry.json.is_empty() || Some(entry.key) <= older
}

fn worth_merging(runs: &[Run]) -> bool {
    let sizes = || runs.iter().map(|run| run.bytes);
    let total: u64 = sizes().sum();
    // Each merge then at least doubles a run, so an entry is rewritten only a few times.
    let balanced = sizes().all(|bytes| bytes <= total / 2);
    let piled = runs.iter().map(|run| run.first).max() <= runs.iter().map(|run| run.last).min();
    balanced && total <= if piled { LARGEST_MERGE_BYTES } else { SMALL_MERGE_BYTES }
}
