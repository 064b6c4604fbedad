//! Writes an Azure job as a job file, and lists what its owner must still see to.

use std::path::{Component, Path, PathBuf};

use super::expression::placeholder_in;
use super::{AzureJob, Endpoint, Project, template};
use crate::data::same_name;
use crate::job::definition::{Definition, Start};
use crate::job::target::{Job, SetupError, folder_of, read_text};

/// What to import, and where it is going.
#[derive(Debug)]
pub struct ImportOptions<'a> {
    /// A project's folder or `asaproj.json`, or an ARM template.
    pub source: &'a Path,
    /// The template's parameters, if they are not in `NAME.parameters.json` beside it.
    pub parameters: Option<&'a Path>,
    /// Which of the template's jobs.
    pub job: Option<&'a str>,
    /// The job file to be, which local paths are made relative to.
    pub destination: &'a Path,
}

/// An imported job.
#[derive(Debug)]
pub struct Import {
    /// The text of the job file.
    pub toml: String,
    /// What needs attention.
    pub notes: Vec<String>,
}

/// Turns a project or a template into a job file. Nothing is written.
pub fn import(options: &ImportOptions<'_>) -> Result<Import, SetupError> {
    let ImportOptions { source, parameters, job, destination } = *options;
    let (query, azure) = if !Project::is_named_by(source) {
        template::load(source, parameters, job)?
    } else if parameters.is_none() && job.is_none() {
        let project = Project::load(source)?;
        (read_text(&project.script)?, project.azure)
    } else {
        return Err(SetupError::in_file(source, "--parameters and --job are for ARM templates"));
    };
    let mut definition = azure.definition(|path| relative(path, folder_of(destination)));
    azure.connect(&mut definition);
    // TOML would show each carriage return as an escape.
    definition.query = Some(query.replace("\r\n", "\n"));
    for function in definition.functions.values_mut() {
        function.source = function.source.replace("\r\n", "\n");
    }
    let toml = toml::to_string(&definition).map_err(|error| SetupError::in_file(source, error))?;

    let mut notes = azure.notes();
    notes.extend(unknown_values(&toml));
    notes.extend(
        compile(definition, destination)
            .err()
            .map(|error| format!("the job does not compile as it stands:\n{error}")),
    );
    Ok(Import { toml, notes })
}

fn compile(definition: Definition, file: &Path) -> Result<(), SetupError> {
    Job::new(definition, file)?.compile().map(drop)
}

/// A note for each placeholder that reached the job.
fn unknown_values(toml: &str) -> Vec<String> {
    let mut found: Vec<&str> = toml.split_inclusive('⟩').filter_map(placeholder_in).collect();
    found.sort_unstable();
    found.dedup();
    let note =
        |text| format!("replace {text}: its value is secret, missing or known only to Azure");
    found.into_iter().map(note).collect()
}

impl AzureJob {
    /// Binds the aliases whose services Freshet can reach, in place of any local files.
    fn connect(&self, job: &mut Definition) {
        let inputs = self.inputs.iter().map(|input| (input, false));
        for (endpoint, is_output) in inputs.chain(self.outputs.iter().map(|output| (output, true)))
        {
            let Ok(link) = &endpoint.link else { continue };
            let urls = match endpoint.is_reference {
                _ if is_output => &mut job.outputs,
                true => &mut job.references,
                false => &mut job.inputs,
            };
            urls.retain(|alias, _| !same_name(alias, &endpoint.alias));
            urls.insert(endpoint.alias.clone(), link.url.clone());
            job.start = job.start.or(link.needs_start.then_some(Start::Now));
        }
    }

    fn notes(&self) -> Vec<String> {
        let inputs = self.inputs.iter().map(|Endpoint { alias, service, link, .. }| match link {
            Ok(link) => format!("input `{alias}` reads {service}: {}", link.advice),
            Err(cause) if self.local_input(alias).is_some() => {
                format!("input `{alias}` reads {service}, {cause}; it is bound to the project's local file")
            }
            Err(cause) => format!("input `{alias}` reads {service}, {cause}; it has no URL"),
        });
        let missing = self.local_inputs.iter().filter_map(|local| {
            let path = local.path.as_ref().filter(|path| !path.exists())?.display();
            Some(format!("the local file of input `{}` is missing: {path}", local.alias))
        });
        let outputs = self.outputs.iter().map(|Endpoint { alias, service, link, .. }| match link {
            Ok(link) => format!("output `{alias}` writes to {service}: {}", link.advice),
            Err(cause) => format!("output `{alias}` writes to {service}, {cause}; it has no URL"),
        });
        let functions = self.functions.iter().filter_map(|(name, function)| {
            let kind = function.unsupported.as_ref()?;
            Some(format!(
                "function `{name}`: {kind} functions cannot run here; rewrite it in JavaScript"
            ))
        });
        inputs.chain(missing).chain(outputs).chain(functions).chain(self.doubts.clone()).collect()
    }
}

/// The way from `folder` to `path`, or `path` itself if either does not exist.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let (Ok(full), Ok(folder)) = (path.canonicalize(), folder.join(".").canonicalize()) else {
        return path.into();
    };
    let shared = full.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(full.components().skip(shared)).collect()
}
