//! The versions of a live job's reference data.
//!
//! Each version is a copy of the file, kept with the job and named by its content, so that a replay
//! joins the rows that applied the first time.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::JobError;
use super::engine::Engine;
use super::snapshots::Searches;
use super::tables::Tables;
use crate::connect::{FileInput, Location};
use crate::data::{Batch, Timestamp};
use crate::dataflow::{Program, Reject};
use crate::job::FileAccess;
use crate::job::run::read_reference;
use crate::log::{self, At};

/// How many versions that no open result needs are kept for backfills.
const SPARE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    /// It applies to the rows stamped with this or later.
    pub from: Timestamp,
    pub hash: u64,
}

/// What shows cheaply that a file may have changed.
pub(super) type Stamp = Option<(SystemTime, u64)>;

#[derive(Clone)]
pub(super) struct References {
    pub folder: PathBuf,
    pub files: FileAccess,
    pub tables: Tables,
    pub searches: Searches,
}

impl References {
    /// The copy keeps the file's own name, which tells its format.
    fn copy_of(&self, location: &Location, hash: u64) -> PathBuf {
        let path = location.path();
        self.folder.join(format!("{hash:016x}-{}", path.file_name().unwrap_or_default().display()))
    }

    pub fn stamp(&self, location: &Location) -> Stamp {
        if let Some(url) = location.table() {
            return Some((self.tables.poll(url)?, 0));
        }
        let metadata =
            self.files.open_read(&location.path()).and_then(|file| file.metadata()).ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    }

    /// Copies the file as it is now, and gives the hash of its content.
    pub fn capture(&self, location: &Location) -> Result<u64, JobError> {
        let file = match location.table() {
            Some(url) => self.tables.take(url).map_err(std::io::Error::other),
            None => self.files.open_read(&location.path()),
        };
        self.keep(location, file.map_err(|error| unreadable(location, error))?)
    }

    /// Stores one version, and gives the hash of its content.
    pub fn keep(&self, location: &Location, mut file: impl Read) -> Result<u64, JobError> {
        log::create_folder(&self.folder)?;
        let mut copy = tempfile::NamedTempFile::new_in(&self.folder).at(&self.folder)?;
        let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; 1 << 16]);
        while let length @ 1.. =
            file.read(&mut buffer).map_err(|error| unreadable(location, error))?
        {
            hasher.update(&buffer[..length]);
            copy.write_all(&buffer[..length]).at(&self.folder)?;
        }
        copy.as_file().sync_all().at(&self.folder)?;
        copy.persist(self.copy_of(location, hasher.digest())).at(&self.folder)?;
        log::sync_folder(&self.folder)?;
        Ok(hasher.digest())
    }

    /// The rows of one version of an input.
    pub fn read(
        &self,
        program: &Program,
        (input, location): (usize, &Location),
        hash: u64,
        rejects: &mut Vec<Reject>,
    ) -> Result<Vec<Batch>, JobError> {
        let copy = self.copy_of(location, hash);
        let table = FileInput::open(&location.with_path(&copy), 0)
            .and_then(|files| read_reference(program, input, &files, |_| {}, rejects));
        table.map_err(|error| {
            JobError::invalid(
                error.to_string().replace(&copy.display().to_string(), &location.to_string()),
            )
        })
    }

    /// Gives `engine` the versions that apply from `since` on.
    pub fn load(
        &self,
        engine: &Engine,
        versions: &[Vec<Version>],
        since: Timestamp,
    ) -> Result<(), JobError> {
        for (input, location) in engine.spec.references() {
            for version in &versions[input][applying_at(&versions[input], since)..] {
                let table = self.read(
                    &engine.rounds.program,
                    (input, location),
                    version.hash,
                    &mut vec![],
                )?;
                engine.load_reference(input, version.from, &table, &mut vec![]);
            }
        }
        Ok(())
    }

    /// Deletes the copies that no version names.
    pub fn sweep(&self, versions: &[Vec<Version>]) -> Result<(), JobError> {
        let is_named = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            versions
                .iter()
                .flatten()
                .any(|version| name.starts_with(&format!("{:016x}-", version.hash)))
        };
        for path in log::list_folder(&self.folder)?.into_iter().filter(|path| !is_named(path)) {
            std::fs::remove_file(&path).at(&path)?;
        }
        Ok(())
    }
}

fn unreadable(location: &Location, error: std::io::Error) -> JobError {
    JobError::invalid(format!("the reference data {location}: {error}"))
}

fn applying_at(versions: &[Version], time: Timestamp) -> usize {
    versions.partition_point(|version| version.from <= time).saturating_sub(1)
}

/// Forgets all but a few of the versions that apply only before `needed`.
pub(super) fn prune(versions: &mut Vec<Version>, needed: Timestamp) {
    versions.drain(..applying_at(versions, needed).saturating_sub(SPARE));
}
