//! A project folder, as the Stream Analytics tools for Visual Studio Code save it.
//!
//! `asaproj.json` says which files belong to it; the folders are not searched for more.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::files::{Fields, follow, locate, read_json};
use super::{AzureJob, Endpoint, is_reference, javascript, unsupported};
use crate::data::{Name, same_name};
use crate::job::definition::Definition;
use crate::job::target::{Job, SetupError, folder_of, read_text};

const MANIFEST: &str = "asaproj.json";

/// A project that has been read.
#[derive(Debug)]
pub struct Project {
    /// The query's file.
    pub script: PathBuf,
    pub(super) azure: AzureJob,
    /// Every file that was read.
    files: Vec<PathBuf>,
}

/// A file that stands in for a live input, in a local run or a test.
#[derive(Debug)]
pub struct LocalInput {
    /// The input's alias.
    pub alias: Name,
    /// Whether it is reference data.
    pub is_reference: bool,
    pub(super) path: Option<PathBuf>,
    /// The options of its URL, with their `?`.
    options: String,
}

impl LocalInput {
    /// Reads either shape of the description, which stands in a file of `folder`.
    pub fn read(description: &Json, folder: &Path) -> Option<LocalInput> {
        let alias = description.text("InputAlias").or(description.text("Name"))?;
        let path = description.text("FilePath").map(|written| locate(folder, written));
        let extension = path.as_ref().and_then(|path| path.extension()?.to_str());
        let format = description.text("Format").or(description.text("Serialization.Type"));
        let mut options = Vec::new();
        if let Some(format) = format.filter(|name| !same_name(name, extension.unwrap_or(""))) {
            options.push(format!("format={}", format.to_lowercase()));
        }
        if let Some(&[delimiter]) =
            description.text("Serialization.FieldDelimiter").map(str::as_bytes)
            && delimiter != b','
        {
            options.push(format!("delimiter=%{delimiter:02X}"));
        }
        let mark = if options.is_empty() { "" } else { "?" };
        let options = format!("{mark}{}", options.join("&"));
        Some(LocalInput {
            alias: alias.into(),
            is_reference: is_reference(description),
            path,
            options,
        })
    }

    /// The URL, with the path that `relocate` makes of its own. Empty if it names no file.
    pub fn url(&self, relocate: impl Fn(&Path) -> PathBuf) -> String {
        let url = |path: &PathBuf| format!("{}{}", relocate(path).display(), self.options);
        self.path.as_ref().map(url).unwrap_or_default()
    }
}

impl Project {
    /// Whether `target` can only be meant as a project.
    pub fn is_named_by(target: &Path) -> bool {
        target.is_dir()
            || target.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MANIFEST))
    }

    /// The `asaproj.json` in `folder`.
    pub fn manifest_in(folder: &Path) -> Option<PathBuf> {
        follow(folder, &[MANIFEST])
    }

    /// Reads a project, given its folder or its `asaproj.json`.
    pub fn load(target: &Path) -> Result<Project, SetupError> {
        let manifest =
            if target.is_dir() { Project::manifest_in(target) } else { Some(target.into()) };
        let manifest = manifest.ok_or_else(|| {
            let cause =
                format!("this folder has no {MANIFEST}, so it is not a Stream Analytics project");
            SetupError::in_file(target, cause)
        })?;
        let (listing, folder) = (read_json(&manifest)?, folder_of(&manifest));
        let start_file = listing.text("startFile");
        let start_file =
            start_file.ok_or_else(|| SetupError::in_file(&manifest, "no `startFile`"))?;
        let mut project = Project {
            script: locate(folder, start_file),
            azure: AzureJob::new(),
            files: vec![manifest.clone()],
        };
        let entries = listing.items("configurations");
        for entry in entries {
            if let Some(written) = entry.text("filePath") {
                project.add(&locate(folder, written), entry.text("subType"))?;
            }
        }
        if !entries.iter().any(|entry| entry.is("subType", "JobConfig"))
            && let Some(settings) = follow(folder, &["JobConfig.json"])
        {
            project.add(&settings, Some("JobConfig"))?;
        }
        project.declare_tested_references(folder);
        Ok(project)
    }

    /// The job, with the project's local inputs bound.
    pub fn job(&self) -> Result<Job, SetupError> {
        let query_file = Some(self.script.clone());
        let definition = Definition { query_file, ..self.azure.definition(Path::to_owned) };
        let mut job = Job::new(definition, Path::new(""))?;
        job.files.extend(self.files.iter().cloned());
        job.doubts.extend(self.azure.doubts.iter().cloned());
        Ok(job)
    }

    /// Takes in one configuration file, which the manifest says is a `listed_kind`.
    fn add(&mut self, path: &Path, listed_kind: Option<&str>) -> Result<(), SetupError> {
        if !path.exists() {
            self.azure
                .doubts
                .push(format!("{MANIFEST} lists {}, which is missing", path.display()));
            return Ok(());
        }
        self.files.push(path.into());
        let file = read_json(path)?;
        if file.is_null() {
            return Ok(());
        }
        let stem = path.file_name().unwrap_or_default().to_string_lossy();
        let name = file.text("Name").or(stem.split('.').next()).unwrap_or_default();
        let endpoint = |is_output| Endpoint::read(name, &file, is_output);
        let kind = file.text("ScriptType").or(listed_kind).unwrap_or_default();
        match kind.to_lowercase().as_str() {
            "jobconfig" => self.azure.configure(&file).map_err(|e| SetupError::in_file(path, e))?,
            "input" => self.azure.inputs.push(endpoint(false)),
            "inputmock" => self.azure.local_inputs.extend(LocalInput::read(&file, folder_of(path))),
            "output" => self.azure.outputs.push(endpoint(true)),
            "jsfunction" => self.add_javascript(name, &file, path)?,
            other if other.contains("function") => {
                self.azure.functions.insert(name.into(), unsupported(kind));
            }
            _ => self.azure.doubts.push(format!("{} is of no known kind", path.display())),
        }
        Ok(())
    }

    /// The code is in the file that is named like its `signature`, less the `.json`.
    fn add_javascript(
        &mut self,
        name: &str,
        signature: &Json,
        path: &Path,
    ) -> Result<(), SetupError> {
        let code = locate(folder_of(path), &path.file_stem().unwrap_or_default().to_string_lossy());
        let (inputs, returns) = (signature.field("FunctionInputs"), signature.text("OutputType"));
        self.azure.functions.insert(name.into(), javascript(&read_text(&code)?, inputs, returns));
        self.files.push(code);
        Ok(())
    }

    /// Some projects say only in their tests which inputs are reference data, without which the
    /// query would not compile. A fault in that file is for `test` to report.
    fn declare_tested_references(&mut self, folder: &Path) {
        let Some(path) = follow(folder, &["test", "testConfig.json"]) else { return };
        let Ok(tests) = read_json(&path) else { return };
        for input in tests.items("TestCases").iter().flat_map(|case| case.items("Inputs")) {
            if let Some(alias) = input.text("InputAlias").filter(|_| is_reference(input))
                && !self.azure.inputs.iter().any(|known| same_name(&known.alias, alias))
            {
                self.azure.inputs.push(Endpoint::reference(alias));
            }
        }
        self.files.push(path);
    }
}
