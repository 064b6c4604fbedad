//! Tests of users' queries: case folders and Azure's `testConfig.json`.
//!
//! Every case runs on the engine that `run` uses. One that cannot be read fails alone.

mod compare;
mod files;
mod folder;
mod junit;
mod test_config;
mod timeline;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use junit::junit;

use super::Progress;
use super::asa::Project;
use super::target::{Job, SetupError, folder_of};
use crate::data::Name;

/// A test that has been found.
#[derive(Debug)]
pub struct Case {
    /// Its folder, or its file and its name in that file.
    pub name: String,
    test: Result<Test, String>,
}

/// A job with its inputs bound, and what it must give.
#[derive(Debug)]
struct Test {
    job: Job,
    expected: Expected,
    /// Outputs whose rows are not looked at.
    unchecked: Vec<Name>,
}

#[derive(Debug)]
enum Expected {
    /// All the rows of a run to the end of the input.
    Files(Vec<files::ExpectedFile>),
    /// The changes that a live run has given by each point of the timeline in this file.
    Timeline { file: PathBuf, ignored: Vec<Name> },
}

/// How a case went.
#[derive(Debug)]
pub struct Outcome {
    /// The case's name.
    pub name: String,
    /// How long it ran.
    pub took: Duration,
    /// What it gave, or why it failed.
    pub result: Result<Counts, String>,
}

/// What a case that passed gave.
#[derive(Debug, Default)]
pub struct Counts {
    /// The rows of each output that was checked.
    pub rows: Vec<(Name, usize)>,
    /// The events that were set aside.
    pub rejected: u64,
}

impl Case {
    /// Every case at or below `path`, in the order of their names.
    pub fn find(path: &Path) -> Result<Vec<Case>, SetupError> {
        let root = match path.is_file() {
            false => path,
            true if Project::is_named_by(path) || folder::is_part_of_case(path) => {
                Some(folder_of(path)).filter(|it| *it != Path::new("")).unwrap_or(Path::new("."))
            }
            true => return Ok(test_config::read(path)),
        };
        let walk = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
        let is_hidden = |entry: &walkdir::DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut cases = Vec::new();
        for entry in walk.filter_entry(|entry| !is_hidden(entry)) {
            let entry = entry.map_err(|error| SetupError::Job(error.to_string()))?;
            if folder::is_case(entry.path()) {
                cases.push(folder::read(entry.path()));
            } else if entry.file_name().eq_ignore_ascii_case("testConfig.json") {
                cases.extend(test_config::read(entry.path()));
            }
        }
        Ok(cases)
    }

    /// Runs the case. It fails soon after `progress` is cancelled.
    pub fn run(self, progress: &Arc<Progress>) -> Outcome {
        let started = Instant::now();
        let result = self.test.and_then(|Test { job, expected, unchecked }| match expected {
            Expected::Files(expected) => files::check(job, &expected, &unchecked, progress),
            Expected::Timeline { file, ignored } => {
                timeline::check(&job, &file, &ignored, &unchecked)
            }
        });
        Outcome { name: self.name, took: started.elapsed(), result }
    }
}

/// A case's failure is only ever shown, so every cause becomes text.
impl From<SetupError> for String {
    fn from(error: SetupError) -> String {
        error.to_string()
    }
}
