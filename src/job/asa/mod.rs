//! Jobs from Azure Stream Analytics: project folders and ARM templates.
//!
//! Both are read into an [`AzureJob`], and only that becomes a [`Definition`]. It holds no key or
//! password, so none can get any further.

mod endpoint;
mod expression;
pub(super) mod files;
mod import;
mod project;
mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

pub use import::{Import, ImportOptions, import};
pub(super) use project::{LocalInput, Project};

use super::definition::{Definition, Start, UserFunction};
use super::{OnLate, TimeSettings};
use crate::data::{Name, SECOND, parse_duration, same_name};
use crate::expr::Compat;
use endpoint::Endpoint;
use files::{Fields, spell};

/// What Freshet can use of an Azure job.
#[derive(Debug, Default)]
struct AzureJob {
    compat: Compat,
    start: Option<Start>,
    time: TimeSettings,
    inputs: Vec<Endpoint>,
    local_inputs: Vec<LocalInput>,
    outputs: Vec<Endpoint>,
    functions: BTreeMap<Name, UserFunction>,
    /// What had to be assumed or left out.
    doubts: Vec<String>,
}

/// Whether the `Type` of an input, in a project or a template, says that it is reference data.
fn is_reference(input: &Json) -> bool {
    input.is("type", "Reference data") || input.is("type", "Reference")
}

impl AzureJob {
    /// A job with the settings of a new project.
    fn new() -> AzureJob {
        let time = TimeSettings {
            out_of_order: 0,
            on_late: OnLate::Adjust,
            late_arrival: Some(5 * SECOND),
            ..TimeSettings::default()
        };
        AzureJob { time, ..AzureJob::default() }
    }

    /// Takes the settings of a `JobConfig.json` or a template, which have the same names.
    fn configure(&mut self, settings: &Json) -> Result<(), String> {
        self.compat = match settings.field("compatibilityLevel") {
            Json::Null => {
                let doubt = "the job names no compatibility level, so it is taken to be 1.0";
                self.doubts.push(doubt.into());
                Compat::V1_0
            }
            level => spell(level).parse()?,
        };
        let seconds = |key: &str| match spell(settings.field(key)).as_str() {
            "null" | "-1" => Ok(None),
            count => parse_duration(&format!("{count}s"))
                .map(Some)
                .map_err(|_| format!("{key} is `{count}`, which is not a number of seconds")),
        };
        self.time.out_of_order = seconds("EventsOutOfOrderMaxDelayInSeconds")?.unwrap_or(0);
        self.time.late_arrival = seconds("EventsLateArrivalMaxDelayInSeconds")?;
        self.time.on_late = match settings.text("EventsOutOfOrderPolicy").unwrap_or("Adjust") {
            policy if same_name(policy, "Adjust") => OnLate::Adjust,
            policy if same_name(policy, "Drop") => OnLate::Reject,
            policy => {
                return Err(format!("EventsOutOfOrderPolicy is `{policy}`, not Adjust or Drop"));
            }
        };
        if let Some(locale) = settings.text("DataLocale").filter(|name| !same_name(name, "en-US")) {
            self.doubts.push(format!(
                "the data locale {locale} is not applied; a URL takes `?dates=` and `?decimal=`"
            ));
        }
        Ok(())
    }

    fn local_input(&self, alias: &str) -> Option<&LocalInput> {
        self.local_inputs.iter().find(|local| same_name(&local.alias, alias))
    }

    /// Everything but the query. Local files are bound under the paths that `relocate` gives them;
    /// the other aliases are left unbound.
    fn definition(&self, relocate: impl Fn(&Path) -> PathBuf) -> Definition {
        let mut job = Definition {
            compat: self.compat,
            start: self.start,
            time: self.time,
            functions: self.functions.clone(),
            outputs: self.outputs.iter().map(|it| (it.alias.clone(), String::new())).collect(),
            ..Definition::default()
        };
        let is_live_reference = |alias: &str| {
            self.inputs.iter().any(|live| live.is_reference && same_name(&live.alias, alias))
        };
        let live = self.inputs.iter().filter(|live| self.local_input(&live.alias).is_none());
        let live = live.map(|live| (&live.alias, live.is_reference, String::new()));
        let local = self.local_inputs.iter().map(|local| {
            let is_reference = local.is_reference || is_live_reference(&local.alias);
            (&local.alias, is_reference, local.url(&relocate))
        });
        for (alias, is_reference, url) in live.chain(local) {
            let table = if is_reference { &mut job.references } else { &mut job.inputs };
            table.entry(alias.clone()).or_insert(url);
        }
        job
    }
}

/// A JavaScript function with the types that Azure's description gives it.
fn javascript(source: &str, inputs: &Json, returns: Option<&str>) -> UserFunction {
    let data_type = |input: &Json| input.text("dataType").unwrap_or("any").to_owned();
    let inputs = inputs.as_array().filter(|inputs| !inputs.is_empty());
    UserFunction {
        source: source.to_owned(),
        parameters: inputs.map(|inputs| inputs.iter().map(data_type).collect()),
        returns: returns.map(str::to_owned),
        unsupported: None,
    }
}

/// A function that cannot run here, given Azure's name for its type.
fn unsupported(azure_type: &str) -> UserFunction {
    let kind = match azure_type.to_lowercase() {
        name if name.contains("csharp") || name.contains("clrudf") => "C#",
        name if name.contains("machinelearning") || name.contains("mlfunction") => "Azure ML",
        _ => azure_type,
    };
    UserFunction { unsupported: Some(kind.to_owned()), ..UserFunction::default() }
}
