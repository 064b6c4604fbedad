//! `freshet job create`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::status;
use crate::cli::client::{CallError, Client, Refusal, route};
use crate::cli::{Failure, Status};
use crate::data::{Name, same_name};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::job::{Binding, Definition, Job, Script};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Arguments {
    /// The job's name [default: that of the file]
    job: Option<String>,
    /// A query file or a job file (.toml)
    file: PathBuf,
    /// A stream: hub://NAME, job://JOB/OUTPUT or a service's URL [default: the hub that the query names]
    #[arg(short, long, value_name = "ALIAS=URL", value_parser = binding)]
    input: Vec<(Name, String)>,
    /// Reference data: a path in the server's --files folder
    #[arg(short, long, value_name = "ALIAS=URL", value_parser = binding)]
    reference: Vec<(Name, String)>,
    /// Where else an output goes: hub://NAME, or a path in the server's --files folder
    #[arg(short, long, value_name = "ALIAS=URL", value_parser = binding)]
    output: Vec<(Name, String)>,
}

pub fn main(client: &Client, arguments: Arguments) -> Result<(), Failure> {
    let Arguments { job, file, input, reference, output } = arguments;
    let (mut definition, script) = load(&file)?;
    bind(&mut definition.inputs, input);
    bind(&mut definition.references, reference);
    bind(&mut definition.outputs, output);
    let name = job.unwrap_or(file.file_stem().unwrap_or_default().to_string_lossy().into());
    let created = client.send::<Value>("PUT", &route(&["jobs", &name], &[]), &json!(definition));
    created.map(|created| status::tell_state(&created)).map_err(|error| match error {
        CallError::Refused(refusal) if refusal.span.is_some() => {
            Failure(Status::BadUsage, script.render(&diagnostic(*refusal)))
        }
        error => error.into(),
    })
}

/// The definition, with its query in place of the name of that file.
fn load(file: &Path) -> Result<(Definition, Script), Failure> {
    if file.is_dir() {
        let cause = "this is a folder; `freshet import` makes a job file of an Azure project";
        return Err(Failure::new(Status::BadUsage, format!("{}: {cause}", file.display())));
    }
    let (definition, holder) = Job::read_definition(file)?;
    let script = Job::new(definition.clone(), holder)?.script;
    Ok((Definition { query: Some(script.text.clone()), query_file: None, ..definition }, script))
}

fn bind(bindings: &mut BTreeMap<Name, String>, given: Vec<(Name, String)>) {
    for (alias, url) in given {
        bindings.retain(|own, _| !same_name(own, &alias));
        bindings.insert(alias, url);
    }
}

fn binding(text: &str) -> Result<(Name, String), &'static str> {
    let Binding { alias, url, .. } = Binding::parse(text);
    Ok((alias.ok_or("give the query's name for it too, as in `sensors=hub://plant`")?, url))
}

fn diagnostic(Refusal { message, hint, span, label, .. }: Refusal) -> Diagnostic {
    let place = span.map(|[start, end]| (Span { start, end }, label.into()));
    Diagnostic { place, hint: hint.map(Into::into), ..Diagnostic::error(Code::Syntax, message) }
}
