//! An ARM template that deploys a Stream Analytics job.

use std::path::Path;

use serde_json::Value as Json;

use super::expression::Evaluator;
use super::files::{Fields, read_json};
use super::{AzureJob, Endpoint, javascript, unsupported};
use crate::data::same_name;
use crate::job::definition::Start;
use crate::job::target::SetupError;

const JOB: &str = "Microsoft.StreamAnalytics/streamingjobs";

/// Reads the query and the rest of the job called `name`, or of the template's only job.
pub fn load(
    path: &Path,
    parameters: Option<&Path>,
    name: Option<&str>,
) -> Result<(String, AzureJob), SetupError> {
    let beside = Some(path.with_extension("parameters.json")).filter(|file| file.is_file());
    let parameters = parameters.or(beside.as_deref()).map_or(Ok(Json::Null), read_json)?;
    let template = read_json(path)?;
    let resources = Evaluator::new(&template, &parameters).expand(template.field("resources"));
    let resources = resources.map_err(|excess| SetupError::in_file(path, excess))?;
    Deployment::find(&resources, name)
        .and_then(|deployment| deployment.read())
        .map_err(|cause| SetupError::in_file(path, cause))
}

/// A job's resource, and the resources that belong to it.
struct Deployment<'a> {
    job: &'a Json,
    children: Vec<&'a Json>,
}

impl<'a> Deployment<'a> {
    fn find(resources: &'a Json, wanted: Option<&str>) -> Result<Deployment<'a>, String> {
        let resources = deployed(resources);
        let jobs: Vec<&Json> = resources.iter().copied().filter(|it| it.is("type", JOB)).collect();
        let names: Vec<&str> = jobs.iter().map(|job| name_of(job)).collect();
        let job = match (wanted, jobs.as_slice()) {
            (_, []) => return Err(format!("no resource has the type {JOB}")),
            (None, [only]) => Some(only),
            (None, _) => None,
            (Some(name), _) => jobs.iter().find(|job| job.is("name", name)),
        };
        let job = job.ok_or_else(|| format!("choose with --job among `{}`", names.join("`, `")))?;
        let is_child = |resource: &&Json| {
            let of_kind = resource.text("type").and_then(|kind| kind.rsplit_once('/'));
            let owner = name_of(resource).split('/').next().unwrap_or_default();
            of_kind.is_some_and(|(parent, _)| same_name(parent, JOB))
                && (jobs.len() == 1 || job.is("name", owner))
        };
        let mut children = deployed(job.field("resources"));
        children.extend(resources.into_iter().filter(is_child));
        Ok(Deployment { job, children })
    }

    /// The alias and properties of each of the job's `inputs`, `outputs` and so on.
    fn parts(&self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a Json)> {
        let is_of_kind =
            move |child: &&Json| same_name(last_step(child.text("type").unwrap_or("")), kind);
        let inline = self.job.field("properties").items(kind).iter();
        inline
            .chain(self.children.iter().copied().filter(is_of_kind))
            .map(|part| (last_step(name_of(part)), part.field("properties")))
    }

    fn read(&self) -> Result<(String, AzureJob), String> {
        let settings = self.job.field("properties");
        let query = settings.text("transformation.properties.query");
        let query =
            query.or_else(|| self.parts("transformations").find_map(|it| it.1.text("query")));
        let query = query.ok_or("the job has no transformation with a query")?;

        let endpoints = |kind, is_output| {
            self.parts(kind).map(|(alias, part)| Endpoint::read(alias, part, is_output)).collect()
        };
        let mut azure = AzureJob {
            inputs: endpoints("inputs", false),
            outputs: endpoints("outputs", true),
            ..AzureJob::new()
        };
        azure.configure(settings)?;
        if settings.is("outputStartMode", "CustomTime") {
            azure.start =
                settings.text("outputStartTime").and_then(|t| t.parse().ok()).map(Start::At);
        }
        if !settings.field("copy").is_null()
            || self.children.iter().any(|it| !it.field("copy").is_null())
        {
            azure.doubts.push("the template's `copy` loops are not expanded".into());
        }
        for (name, function) in self.parts("functions") {
            let function = function.field("properties");
            let kind = function.text("binding.type").unwrap_or("untyped");
            let function = match function.text("binding.properties.script") {
                Some(source) if same_name(last_step(kind), "JavascriptUdf") => {
                    javascript(source, function.field("inputs"), function.text("output.dataType"))
                }
                _ => unsupported(kind),
            };
            azure.functions.insert(name.into(), function);
        }
        Ok((query.to_owned(), azure))
    }
}

/// The resources, listed or keyed by name, that no `condition` turns off.
fn deployed(resources: &Json) -> Vec<&Json> {
    let keyed = resources.as_object().into_iter().flat_map(|members| members.values());
    resources
        .as_array()
        .into_iter()
        .flatten()
        .chain(keyed)
        .filter(|it| *it.field("condition") != false)
        .collect()
}

fn name_of(resource: &Json) -> &str {
    resource.text("name").unwrap_or_default()
}

fn last_step(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
