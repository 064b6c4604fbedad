//! Warnings about fields that the query names and no event had. Such a field reads as NULL, so a
//! misspelling would otherwise just give an empty result.

use std::collections::BTreeSet;

use crate::data::{Name, Record, ValueRef, same_name};
use crate::diagnostic::{Diagnostic, nearest};
use crate::format::Events;
use crate::plan::Input;

/// How many names a hint lists when none is near.
const LISTED: usize = 12;

const ADDED_BY_HUBS: [&str; 4] =
    ["EventEnqueuedUtcTime", "EventProcessedUtcTime", "PartitionId", "IoTHub"];

/// `seen` tells for each of the input's paths whether any event had it, and `sample` gives some of
/// its events.
pub(super) fn warnings(
    input: &Input,
    seen: impl Iterator<Item = bool>,
    sample: impl FnOnce() -> Vec<Record>,
) -> Vec<Diagnostic> {
    let fields = input.fields.iter().filter(|field| !field.in_metadata).zip(seen);
    let unseen: Vec<_> = fields
        .filter_map(|(field, seen)| Some((&field.path, field.mention.0.filter(|_| !seen)?)))
        .collect();
    let events = if unseen.is_empty() { vec![] } else { sample() };
    let warning = |(path, span): (&Vec<Name>, _)| {
        let message = format!("no event of `{}` had the field `{}`", input.name, path.join("."));
        Diagnostic::warning(message).at(span, "always NULL").hint(advice(&events, path))
    };
    unseen.into_iter().filter(|_| !events.is_empty()).map(warning).collect()
}

/// The warnings about an input whose `events` are all at hand.
pub(super) fn warnings_among(input: &Input, events: &[Record]) -> Vec<Diagnostic> {
    let paths = input.fields.iter().filter(|field| !field.in_metadata).map(|field| &field.path);
    let seen = paths.map(|path| events.iter().any(|event| has(event, path)));
    warnings(input, seen, || events.to_vec())
}

fn has(record: &Record, path: &[Name]) -> bool {
    let [name, rest @ ..] = path else { return true };
    record.get(name).is_some_and(|value| match value.view() {
        ValueRef::Record(inner) => has(inner, rest),
        _ => rest.is_empty(),
    })
}

/// Events that were decoded whole.
pub(super) fn records(events: &Events) -> Vec<Record> {
    let record = |row| match events.columns[0].get(row) {
        ValueRef::Record(record) => Some(record.clone()),
        _ => None,
    };
    (0..events.positions.len()).filter_map(record).collect()
}

/// Follows `path` as far as any event has it, and offers the names that are there instead.
fn advice(events: &[Record], path: &[Name]) -> String {
    if ADDED_BY_HUBS.iter().any(|name| same_name(name, &path[0])) {
        return "Azure adds this field to live events; these lack it".into();
    }
    let mut records: Vec<&Record> = events.iter().collect();
    let mut found = 0;
    for name in &path[..path.len() - 1] {
        let inner = records.iter().filter_map(|record| match record.get(name)?.view() {
            ValueRef::Record(inner) => Some(inner),
            _ => None,
        });
        match inner.collect::<Vec<_>>() {
            inner if inner.is_empty() => break,
            inner => (records, found) = (inner, found + 1),
        }
    }
    let names: BTreeSet<&str> =
        records.iter().flat_map(|record| record.shape().iter()).map(Name::as_str).collect();
    let shown = |name: &str| format!("`{}`", name.escape_debug());
    match nearest(&path[found], names.iter().copied()) {
        Some(name) if same_name(name, &path[found]) => {
            format!("{} is not a record", shown(name))
        }
        Some(name) => format!("did you mean {}?", shown(name)),
        None => {
            let more = if names.len() > LISTED { " and more" } else { "" };
            let listed: Vec<_> = names.into_iter().take(LISTED).map(shown).collect();
            format!("the fields there are {}{more}", listed.join(", "))
        }
    }
}
