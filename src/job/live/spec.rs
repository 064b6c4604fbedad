//! A live job's definition, compiled and bound to hubs, jobs and files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::JobError;
use super::decode::Stream;
use super::feed::{Address, Feed};
use crate::connect::{Access, Location, Shelf, Url};
use crate::data::{DateOrder, Name, same_name};
use crate::dataflow::{Program, Revision};
use crate::job::clock::{Rules, Timing};
use crate::job::sinks::SinkSpec;
use crate::job::{Definition, Job, OnLate};
use crate::plan::{Input, Node, Plan};

/// What can happen to the rows of an output, or of an input that is one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Habits {
    /// They can come behind the watermark.
    pub late: bool,
    /// They can be taken back.
    pub revisable: bool,
}

pub(super) enum Source {
    Stream(Feed, Habits),
    Reference(Location),
}

pub(super) struct OutputSpec {
    pub habits: Habits,
    /// Whether a row comes when the watermark passes it, rather than as soon as its event is read.
    pub waits: bool,
    pub part: usize,
    pub sink: Option<SinkSpec>,
}

pub(super) struct Spec {
    pub definition: Definition,
    pub plan: Arc<Plan>,
    /// For each of the plan's inputs.
    pub sources: Vec<Source>,
    pub outputs: Vec<OutputSpec>,
    pub timing: Timing,
    pub revision: Revision,
    /// The `dates` option of each input.
    pub dates: Vec<Option<DateOrder>>,
}

/// Finds the feed that a URL names. That of a hub or a job comes without its options.
pub(super) type Resolve<'a> = &'a dyn Fn(&str) -> Result<(Feed, Habits), JobError>;

impl Spec {
    pub fn new(
        definition: Definition,
        access: &Access,
        resolve: Resolve<'_>,
    ) -> Result<Spec, JobError> {
        if definition.query.is_none() || definition.query_file.is_some() {
            return Err(JobError::invalid("a job on a server needs its script in `query`"));
        }

        // Those of unused aliases too, because the whole definition is stored and shown.
        let urls =
            definition.inputs.iter().chain(&definition.references).chain(&definition.outputs);
        for (alias, url) in urls.filter(|(_, url)| Url::is_url(url)) {
            Url::parse(url, access)
                .map_err(|cause| JobError::invalid(format!("the URL of `{alias}`: {cause}")))?;
        }
        let shelves = |urls: &BTreeMap<Name, String>| -> Vec<Shelf> {
            let urls = urls.values().flat_map(|url| SinkSpec::without_emit(url));
            urls.filter_map(|url| Shelf::parse(&url, access).ok()?).collect()
        };
        for output in shelves(&definition.outputs) {
            let is_apart =
                shelves(&definition.inputs).iter().try_for_each(|it| it.keep_out(&output));
            is_apart.map_err(|error| JobError::invalid(error.to_string()))?;
        }
        let plan =
            Job::new(Definition { start: None, ..definition.clone() }, Path::new("the job"))?
                .compile()?;
        if plan.inputs.len() > Address::MAX_INPUTS {
            return Err(JobError::invalid(format!(
                "a live job can have at most {} inputs",
                Address::MAX_INPUTS
            )));
        }
        let bound = plan.inputs.iter().map(|input| bind(input, &definition, access, resolve));
        let (sources, dates): (Vec<_>, Vec<_>) = bound.collect::<Result<_, _>>()?;
        let reads_job =
            |input: usize| matches!(sources[input], Source::Stream(Feed::Job { .. }, _));
        let timing = Timing::new(&plan, definition.time, reads_job);

        let habits = |input: usize| {
            if let Source::Stream(_, habits) = sources[input] { habits } else { Habits::default() }
        };
        let from_source = |test: &dyn Fn(&crate::plan::Source) -> bool| {
            plan.any_upstream(|node| matches!(node, Node::Source(source) if test(source)))
        };
        let late = from_source(&|source| match source.time {
            Some(_) => definition.time.on_late == OnLate::Revise,
            None => habits(source.input).late,
        });
        let retracted = from_source(&|source| habits(source.input).revisable);
        let stateful = plan.any_upstream(Node::keeps_state);
        let output = |output: &crate::plan::Output| {
            let (node, url) = (output.node, url_of(&definition.outputs, &output.name));
            let revisable = retracted[node] || stateful[node] && late[node];
            let sink = url.map(|url| {
                let refused =
                    |cause| JobError::invalid(format!("the output `{}`: {cause}", output.name));
                SinkSpec::parse(url, revisable, access).map_err(refused)
            });
            Ok(OutputSpec {
                habits: Habits { late: late[node], revisable },
                waits: stateful[node] || revisable,
                part: timing.parts[node],
                sink: sink.transpose()?,
            })
        };
        let mut outputs: Vec<_> =
            plan.outputs.iter().map(output).collect::<Result<_, JobError>>()?;
        SinkSpec::label_shared(outputs.iter_mut().filter_map(|it| it.sink.as_mut()));
        let needs_start = outputs.iter().flat_map(|it| &it.sink).any(|it| it.manner().needs_start);
        if needs_start && definition.start.is_none() && definition.following.is_none() {
            let refusal =
                JobError::invalid("a job that writes to a webhook or a broker must give `start`");
            return Err(refusal.hint(
                "add `start = \"now\"`, or `start = \"earliest\"` to send the results of old events too",
            ));
        }
        let retimes_retractions = |source: &crate::job::clock::SourceTiming| {
            habits(source.input).revisable
                && matches!(source.rules, Rules::Events(rules) if rules.on_late != OnLate::Revise || rules.late_arrival.is_some())
        };
        if timing.sources.iter().any(retimes_retractions) {
            let refusal =
                JobError::invalid("these `[time]` settings would part a retraction from its row");
            return Err(refusal.hint(
                "read the other job's results without TIMESTAMP BY, or keep the default settings",
            ));
        }
        let revision = match outputs.iter().any(|output| output.habits.revisable) {
            _ if (0..sources.len()).any(reads_job) => Revision::Retractions,
            true => Revision::LateEvents,
            false => Revision::None,
        };
        Ok(Spec { definition, plan: Arc::new(plan), sources, outputs, timing, revision, dates })
    }

    /// Whether `other` gives the same rows from the same events, so that it can take over by recovery.
    pub fn computes_the_same_as(&self, other: &Spec) -> bool {
        let essence = |definition: &Definition| Definition {
            start: None,
            outputs: BTreeMap::new(),
            workers: None,
            memory_limit: None,
            keep_results: None,
            ..definition.clone()
        };
        essence(&self.definition) == essence(&other.definition)
    }

    pub fn program(&self, revision: Revision) -> Program {
        Program::new(self.plan.clone(), &self.dates, revision)
    }

    pub fn feed(&self, input: usize) -> Option<&Feed> {
        match self.sources.get(input)? {
            Source::Stream(feed, _) => Some(feed),
            Source::Reference(_) => None,
        }
    }

    /// Whether an input is a hub that only stands in for files, and so adds nothing to their events.
    fn is_stand_in(&self, input: usize) -> bool {
        self.definition.following.is_some() && matches!(self.feed(input), Some(Feed::Hub(..)))
    }

    /// The streams, each with the index of its input.
    pub fn feeds(&self) -> impl Iterator<Item = (usize, &Feed)> {
        (0..self.sources.len()).filter_map(|input| Some((input, self.feed(input)?)))
    }

    /// For each input, what decoding it needs, unless it is reference data.
    pub fn streams(&self) -> Vec<Option<Stream>> {
        let stream = |input| {
            Some(Stream { url: self.feed(input)?.url(), is_stand_in: self.is_stand_in(input) })
        };
        (0..self.sources.len()).map(stream).collect()
    }

    /// The reference data, each with the index of its input.
    pub fn references(&self) -> impl Iterator<Item = (usize, &Location)> {
        self.sources.iter().enumerate().filter_map(|(input, source)| match source {
            Source::Reference(location) => Some((input, location)),
            Source::Stream(..) => None,
        })
    }

    pub fn sinks(&self) -> impl Iterator<Item = &SinkSpec> {
        self.outputs.iter().filter_map(|output| output.sink.as_ref())
    }

    /// The index of the output called `name`.
    pub fn output(&self, name: &str) -> Result<usize, JobError> {
        (self.plan.outputs.iter().position(|output| same_name(&output.name, name)))
            .ok_or_else(|| JobError::NotFound(format!("the job has no output called `{name}`")))
    }

    /// What tells whether two sources, perhaps of different plans, keep the same time.
    pub fn identity(&self, source: usize) -> (Option<String>, Option<&str>) {
        let source = &self.timing.sources[source];
        let Node::Source(node) = &self.plan.nodes[source.node] else { return (None, None) };
        (
            self.feed(source.input).map(Feed::url),
            node.time.as_ref().map(|(_, span)| span.text(&self.plan.text)),
        )
    }
}

fn url_of<'a>(urls: &'a BTreeMap<Name, String>, alias: &str) -> Option<&'a str> {
    urls.iter()
        .find(|(name, url)| same_name(name, alias) && !url.is_empty())
        .map(|(_, url)| url.as_str())
}

fn bind(
    input: &Input,
    definition: &Definition,
    access: &Access,
    resolve: Resolve<'_>,
) -> Result<(Source, Option<DateOrder>), JobError> {
    let refused = |cause: &dyn std::fmt::Display| {
        JobError::invalid(format!("the input `{}`: {cause}", input.name))
    };
    if input.is_reference {
        let url =
            url_of(&definition.references, &input.name).ok_or_else(|| refused(&"it has no URL"))?;
        if let Some(shelf) = Shelf::parse(url, access).map_err(|cause| refused(&cause))? {
            return Ok((Source::Reference(shelf.location().clone()), shelf.location().dates()));
        } else if !Url::is_url(url) {
            return Err(refused(&"a live job cannot read reference data from standard input"));
        }
        let url = Url::parse(url, access).map_err(|cause| refused(&cause))?;
        url.table().map_err(|cause| refused(&cause))?;
        return Ok((Source::Reference(Location::of_url(url)), None));
    }
    let by_name = format!("hub://{}", input.name);
    let url = url_of(&definition.inputs, &input.name).unwrap_or(&by_name);
    if !url.starts_with("hub://") && !url.starts_with("job://") {
        let (feed, habits) = resolve(url).map_err(|error| match error {
            JobError::Invalid { message, hint } => {
                JobError::Invalid { message: refused(&message).to_string(), hint }
            }
            other => other,
        })?;
        let dates = if let Feed::Inbox(source, _) = &feed { source.dates() } else { None };
        return Ok((Source::Stream(feed, habits), dates));
    }
    let (address, options) = url.split_at(url.find('?').unwrap_or(url.len()));
    let options: Location = format!("-{options}").parse().map_err(|cause| refused(&cause))?;
    let (feed, habits) = resolve(address)?;
    Ok((Source::Stream(feed, habits), options.dates()))
}
