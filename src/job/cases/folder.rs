//! A case folder: a query, a file for each input, and the expected rows or a timeline.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::files::ExpectedFile;
use super::{Case, Expected, Test};
use crate::data::Name;
use crate::expr::Compat;
use crate::job::TimeSettings;
use crate::job::asa::files::read_json;
use crate::job::definition::read_some_compat;
use crate::job::target::{Binding, Job, SetupError};

const QUERY: &str = "query.sql";
const SETTINGS: &str = "case.json";
const TIMELINE: &str = "timeline.txt";

/// The content of `case.json`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// A query file, job file or project to test, in place of `query.sql`.
    job: Option<PathBuf>,
    #[serde(deserialize_with = "read_some_compat")]
    compatibility_level: Option<Compat>,
    time: Option<TimeSettings>,
    ignore_fields: Vec<Name>,
    unchecked_outputs: Vec<Name>,
}

pub fn is_case(folder: &Path) -> bool {
    [QUERY, SETTINGS, TIMELINE].iter().any(|name| folder.join(name).is_file())
}

pub fn is_part_of_case(file: &Path) -> bool {
    [QUERY, SETTINGS, TIMELINE].iter().any(|name| file.ends_with(name))
}

pub fn read(folder: &Path) -> Case {
    Case { name: folder.display().to_string(), test: read_test(folder).map_err(String::from) }
}

fn read_test(folder: &Path) -> Result<Test, SetupError> {
    let settings = read_settings(&folder.join(SETTINGS))?;
    let mut job = Job::load(&folder.join(settings.job.unwrap_or(QUERY.into())))?;
    job.compat = settings.compatibility_level.unwrap_or(job.compat);
    job.time = settings.time.unwrap_or(job.time);
    for name in files_in(folder)?.iter().filter(|name| !is_part_of_case(name.as_ref())) {
        let Some((alias, extensions)) = name.split_once('.') else { continue };
        let is_reference = extensions.to_lowercase().starts_with("ref.");
        let bindings = if is_reference { &mut job.references } else { &mut job.inputs };
        bindings.given.push(Binding::new(alias, name, folder));
    }
    let functions = folder.join("functions");
    for name in files_in(&functions)? {
        if let Some(function) = name.strip_suffix(".js") {
            job.add_function(function, &functions.join(&name))?;
        }
    }
    let expected = read_expected(folder, settings.ignore_fields)?;
    Ok(Test { job, expected, unchecked: settings.unchecked_outputs })
}

fn read_settings(file: &Path) -> Result<Settings, SetupError> {
    if !file.exists() {
        return Ok(Settings::default());
    }
    let settings = Option::<Settings>::deserialize(read_json(file)?);
    Ok(settings.map_err(|error| SetupError::in_file(file, error))?.unwrap_or_default())
}

fn read_expected(folder: &Path, ignored: Vec<Name>) -> Result<Expected, SetupError> {
    let (timeline, expected) = (folder.join(TIMELINE), folder.join("expected"));
    let file = |name: &String| ExpectedFile {
        output: name.split('.').next().unwrap_or_default().into(),
        path: expected.join(name),
        ignored: ignored.clone(),
    };
    let files: Vec<ExpectedFile> = files_in(&expected)?.iter().map(file).collect();
    match (timeline.exists(), files.is_empty()) {
        (false, false) => Ok(Expected::Files(files)),
        (true, true) => Ok(Expected::Timeline { file: timeline, ignored }),
        _ => {
            let cause = format!("a case needs either files in expected/ or a {TIMELINE}");
            Err(SetupError::in_file(folder, cause))
        }
    }
}

/// The names of the files in `folder`, which need not exist, but for hidden ones.
fn files_in(folder: &Path) -> Result<Vec<String>, SetupError> {
    let folder = folder.join(".");
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = folder.read_dir().map_err(|error| SetupError::in_file(&folder, error))?;
    let mut names: Vec<String> = entries
        .flatten()
        .filter(|entry| entry.path().is_file())
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .filter(|name| !name.starts_with('.'))
        .collect();
    names.sort();
    Ok(names)
}
