//! The test cases of an Azure project, as `testConfig.json` lists them.

use std::path::Path;

use serde_json::Value as Json;

use super::files::ExpectedFile;
use super::{Case, Expected, Test};
use crate::job::asa::files::{Fields, locate, read_json, spell};
use crate::job::asa::{LocalInput, Project};
use crate::job::target::{Binding, Job, SetupError, folder_of};

/// The cases in the file at `path`. If it or its project cannot be read, one that fails.
pub fn read(path: &Path) -> Vec<Case> {
    let cases = read_json(path).and_then(|config| {
        let job = tested_job(path, &config)?;
        let case = |(index, case): (usize, &Json)| {
            let name =
                case.text("Name").map_or_else(|| format!("case {}", index + 1), str::to_owned);
            let test = read_test(case, job.clone(), folder_of(path));
            Case { name: format!("{}: {name}", path.display()), test }
        };
        Ok(config.items("TestCases").iter().enumerate().map(case).collect())
    });
    cases.unwrap_or_else(|error| {
        vec![Case { name: path.display().to_string(), test: Err(error.into()) }]
    })
}

/// The `Script`, with the settings and functions of its project. `Script` is often stale; then the
/// project around the file says which script is meant.
fn tested_job(path: &Path, config: &Json) -> Result<Job, SetupError> {
    let folder = folder_of(path);
    let script = config.text("Script").map(|text| locate(folder, text)).filter(|it| it.is_file());
    let around = ["", "..", "../.."].map(|up| folder.join(up));
    let folders = script.as_deref().map(folder_of).into_iter().chain(around.iter().map(|it| &**it));
    let manifest = folders.into_iter().find_map(Project::manifest_in);
    match (manifest, script) {
        (Some(manifest), script) => {
            let mut project = Project::load(&manifest)?;
            project.script = script.unwrap_or(project.script);
            project.job()
        }
        (None, Some(script)) => Job::load(&script),
        (None, None) => {
            Err(SetupError::in_file(path, "`Script` names no file, and no asaproj.json is near"))
        }
    }
}

fn read_test(case: &Json, mut job: Job, folder: &Path) -> Result<Test, String> {
    for input in case.items("Inputs").iter().filter_map(|input| LocalInput::read(input, folder)) {
        let bindings = if input.is_reference { &mut job.references } else { &mut job.inputs };
        let url = input.url(Path::to_owned);
        bindings.given.push(Binding::new(input.alias, url, Path::new("")));
    }
    let (mut files, mut unchecked) = (Vec::new(), Vec::new());
    for output in case.items("ExpectedOutputs") {
        let alias = output.text("OutputAlias").ok_or("an expected output has no `OutputAlias`")?;
        if spell(output.field("Required")).eq_ignore_ascii_case("false") {
            unchecked.push(alias.into());
            continue;
        }
        let path = output.text("FilePath");
        let path =
            path.ok_or_else(|| format!("the expected output `{alias}` has no `FilePath`"))?;
        let ignored = output.items("IgnoreFields").iter().map(|name| spell(name).into()).collect();
        files.push(ExpectedFile { output: alias.into(), path: locate(folder, path), ignored });
    }
    Ok(Test { job, expected: Expected::Files(files), unchecked })
}
