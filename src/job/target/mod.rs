//! The one way from what a user names (a query file, a job file or an Azure project) to a plan
//! whose inputs and outputs are bound.

mod bindings;
mod error;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use bindings::{Binding, Bindings};
pub use error::{Script, SetupError, read_text};

use super::asa::Project;
use super::definition::{Definition, Following, Start, UserFunction};
use super::{FileRun, TimeSettings};
use crate::connect::{Access, Location, Url};
use crate::data::{Name, Type, same_name};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::Compat;
use crate::expr::functions::{Functions, JavaScript};
use crate::plan::{Input, Output, Plan};
use crate::saql;

/// A job that has been read, and that options or a test case can still change.
#[derive(Clone, Debug)]
pub struct Job {
    /// The query.
    pub script: Script,
    /// The compatibility level.
    pub compat: Compat,
    /// The rules of time for live inputs.
    pub time: TimeSettings,
    /// The number of threads.
    pub workers: usize,
    /// The streams.
    pub inputs: Bindings,
    /// The reference data.
    pub references: Bindings,
    /// The outputs.
    pub outputs: Bindings,
    /// The `WITH` step whose rows take the place of the query's outputs.
    step: Option<Name>,
    /// The settings of a live job that a finite run has no use for.
    start: Option<Start>,
    memory_limit: Option<bytesize::ByteSize>,
    functions: Vec<(Name, UserFunction)>,
    /// The files that describe the job. No output may replace one.
    pub(super) files: Vec<PathBuf>,
    /// What was doubtful in those files.
    pub(super) doubts: Vec<String>,
}

impl Job {
    /// Reads a query file, a `.toml` job, or an Azure project given by its folder or `asaproj.json`.
    pub fn load(target: &Path) -> Result<Job, SetupError> {
        if Project::is_named_by(target) {
            return Project::load(target)?.job();
        }
        let (definition, file) = Job::read_definition(target)?;
        Job::new(definition, file)
    }

    /// What a query file or a `.toml` job defines, and the file that its paths are relative to.
    pub fn read_definition(target: &Path) -> Result<(Definition, &Path), SetupError> {
        if !target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let definition = Definition { query_file: Some(target.into()), ..Default::default() };
            return Ok((definition, Path::new("")));
        }
        let text = read_text(target)?;
        // The faulty line is not quoted, as a URL in it may hold a password.
        let definition = toml::from_str(&text).map_err(|error| {
            let start = error.span().unwrap_or_default().start;
            let (line, column) = Span { start, end: start }.line_and_column(&text);
            SetupError::Job(format!("{}:{line}:{column}: {}", target.display(), error.message()))
        })?;
        Ok((definition, target))
    }

    /// The job that `definition` describes, which is the content of `file`.
    pub fn new(definition: Definition, file: &Path) -> Result<Job, SetupError> {
        definition.check_limits().map_err(|cause| SetupError::in_file(file, cause))?;
        let base = folder_of(file);
        let mut files = vec![file.to_owned()];
        let script = match (definition.query, definition.query_file) {
            (Some(text), None) => Script { label: format!("query in {}", file.display()), text },
            (None, Some(path)) => Script::read(files.push_mut(base.join(path)))?,
            _ => return Err(SetupError::in_file(file, "give one of `query` and `query_file`")),
        };
        Ok(Job {
            script,
            compat: definition.compat,
            time: definition.time,
            workers: definition.workers.unwrap_or_else(super::all_cores),
            inputs: Bindings::new("input", definition.inputs, base),
            references: Bindings::new("reference", definition.references, base),
            outputs: Bindings::new("output", definition.outputs, base),
            step: definition.following.and_then(|following| following.step),
            start: definition.start,
            memory_limit: definition.memory_limit,
            functions: definition.functions.into_iter().collect(),
            files,
            doubts: Vec::new(),
        })
    }

    /// Supplies the JavaScript in `file`, in place of any function that has the same name.
    pub fn add_function(&mut self, name: &str, file: &Path) -> Result<(), SetupError> {
        self.functions.retain(|(known, _)| !same_name(known, name));
        self.functions.push((name.into(), read_text(file)?.into()));
        self.files.push(file.into());
        Ok(())
    }

    /// Makes a `WITH` step the only output. It never goes where the job's own outputs do.
    pub fn show_step(&mut self, step: Name) {
        self.step = Some(step);
        self.outputs.defined.clear();
    }

    /// Compiles the query. The plan is optimized, and its warnings include those about the job.
    pub fn compile(&self) -> Result<Plan, SetupError> {
        let options = saql::Options {
            references: self.references.aliases().cloned().collect(),
            compat: self.compat,
            functions: self.functions()?,
            step: self.step.clone(),
        };
        let plan = saql::compile(&self.script.text, &options).map_err(|error| self.fault(error))?;
        let mut plan = plan.optimize();
        plan.warnings.extend(self.doubts.iter().map(Diagnostic::warning));

        let inputs = |is_reference| {
            let inputs = plan.inputs.iter().filter(|input| input.is_reference == is_reference);
            inputs.map(|input| input.name.as_str()).collect::<Vec<_>>()
        };
        let outputs = plan.outputs.iter().map(|output| output.name.as_str()).collect();
        let kinds = [
            (&self.inputs, inputs(false)),
            (&self.references, inputs(true)),
            (&self.outputs, outputs),
        ];
        for (bindings, used) in kinds {
            bindings.check(&used)?;
            // One step is bound to leave out much of what the whole query uses.
            if self.step.is_none() {
                plan.warnings.extend(bindings.unused(&used));
            }
        }
        Ok(plan)
    }

    /// Binds a plan from [`Self::compile`], for a run to the end of its input.
    pub fn file_run(&self, plan: Plan, rejects: Option<PathBuf>) -> Result<FileRun, SetupError> {
        let inputs = plan.inputs.iter().map(|input| self.input(input)).collect::<Result<_, _>>()?;
        let output = |name| Ok(self.outputs.location(name)?.unwrap_or_else(Location::standard));
        let outputs = plan.outputs.iter().map(|it| output(&it.name));
        let outputs: Vec<Location> = outputs.collect::<Result<_, SetupError>>()?;
        let files = outputs.iter().filter(|output| output.is_file()).map(Location::path);
        files.chain(rejects.clone()).try_for_each(|path| self.protect(&path))?;
        let workers = self.workers;
        Ok(FileRun {
            plan: Arc::new(plan),
            inputs,
            outputs,
            workers,
            limit: None,
            range: None,
            rejects,
        })
    }

    /// A doubt about running this job to the end of its input.
    pub fn unused_start(&self) -> Option<Diagnostic> {
        let doubt = "`start` is for live inputs: files are read from their beginning";
        self.start.filter(|start| *start != Start::Earliest).map(|_| Diagnostic::warning(doubt))
    }

    /// The live job that follows the inputs of `run`. Its pipes and files are left unbound.
    pub fn following(&self, run: &FileRun) -> Result<Definition, SetupError> {
        if let Some(hub) = run.inputs.iter().find(|input| input.hub().is_some()) {
            let advice = "to keep a query over a hub current, give the job to the server";
            return Err(SetupError::Job(format!(
                "--follow reads pipes, files and brokers, not {hub}; {advice}"
            )));
        }
        let inputs = run.plan.inputs.iter().zip(&run.inputs);
        let streams = inputs.clone().filter(|(input, _)| !input.is_reference);
        let references = inputs.filter(|(input, _)| input.is_reference);
        let output = |output: &Output| {
            let url = match self.outputs.find(&output.name)? {
                Some(it) if it.url == "-" || it.url.starts_with("-?") => it.url.clone(),
                Some(it) if Url::is_url(&it.url) => {
                    let url = Url::parse(&it.url, &Access::unlimited()).map_err(SetupError::Job)?;
                    url.relative_to(&it.base).written()
                }
                Some(it) => it.base.join(&it.url).display().to_string(),
                None => "-".into(),
            };
            Ok((output.name.clone(), url))
        };
        Ok(Definition {
            query: Some(self.script.text.clone()),
            compat: self.compat,
            start: self.start,
            workers: Some(run.workers),
            memory_limit: self.memory_limit,
            keep_results: Some(0),
            inputs: streams
                .filter_map(|(input, at)| Some((input.name.clone(), at.url()?.written())))
                .collect(),
            references: references
                .map(|(input, at)| {
                    (input.name.clone(), at.url().map_or_else(|| at.to_string(), Url::written))
                })
                .collect(),
            outputs: run.plan.outputs.iter().map(output).collect::<Result<_, SetupError>>()?,
            functions: self.functions.iter().cloned().collect(),
            time: self.time,
            following: Some(Following { step: self.step.clone() }),
            ..Definition::default()
        })
    }

    /// Whether any of what describes it could not be read again.
    pub fn is_read_from_a_pipe(&self) -> bool {
        self.files.iter().any(|file| file.exists() && !file.is_file() && !file.is_dir())
    }

    /// All that decides its plan, and nothing that says where its data is.
    pub fn recipe(&self) -> Definition {
        Definition {
            query: Some(self.script.text.clone()),
            compat: self.compat,
            references: self.references.aliases().map(|it| (it.clone(), String::new())).collect(),
            functions: self.functions.iter().cloned().collect(),
            ..Definition::default()
        }
    }

    /// Where one of the plan's inputs is read.
    pub fn input(&self, input: &Input) -> Result<Location, SetupError> {
        let bindings = if input.is_reference { &self.references } else { &self.inputs };
        bindings.location(&input.name)?.ok_or_else(|| {
            let message = format!("nothing is bound to the input `{}`", input.name);
            let hint = format!("add `{}`", bindings.option_for(&input.name));
            self.fault(Diagnostic::error(Code::Name, message).at(input.span, "").hint(hint))
        })
    }

    /// Lays out a warning or an error about this job's query.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        self.script.render(diagnostic)
    }

    fn fault(&self, diagnostic: Diagnostic) -> SetupError {
        SetupError::Query { diagnostic: Box::new(diagnostic), script: self.script.clone() }
    }

    fn protect(&self, written: &Path) -> Result<(), SetupError> {
        // Only a plain file can be replaced, and opening a named pipe to compare it would block.
        let is_same = |file: &PathBuf| {
            file.is_file() && same_file::is_same_file(file, written).unwrap_or(false)
        };
        if written.is_file() && self.files.iter().any(is_same) {
            let cause = "this file is part of the job; write the results somewhere else";
            return Err(SetupError::in_file(written, cause));
        }
        Ok(())
    }

    fn functions(&self) -> Result<Functions, SetupError> {
        let mut functions = Functions::default();
        for (name, function) in &self.functions {
            supply(&mut functions, name, function)
                .map_err(|cause| SetupError::Job(format!("the function `{name}`: {cause}")))?;
        }
        Ok(functions)
    }
}

fn supply(functions: &mut Functions, name: &Name, function: &UserFunction) -> Result<(), String> {
    if let Some(kind) = &function.unsupported {
        functions.add_unsupported(name, kind);
        return Ok(());
    }
    let declared = |name: &String| match Type::named(name) {
        None if !same_name(name, "any") => Err(format!(
            "`{name}` is not a type: use any, bigint, float, bit, datetime, nvarchar(max), \
             array or record"
        )),
        kind => Ok(kind),
    };
    let parameters = function.parameters.as_ref().map(|types| types.iter().map(declared).collect());
    let script = JavaScript {
        name: name.to_string(),
        source: function.source.clone(),
        parameters: parameters.transpose()?,
        returns: function.returns.as_ref().map_or(Ok(None), declared)?,
    };
    functions.add_javascript(script).map_err(|error| error.to_string())
}

/// The folder that holds `file`. It is empty, not `.`, for a bare name.
pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
