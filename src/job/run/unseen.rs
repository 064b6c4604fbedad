//! Warnings about fields that the query names and no event had. Such a field reads as NULL, so a
//! misspelling would otherwise just give an empty result.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::reading::Reading;
use crate::connect::{Error, FileInput};
use crate::data::{Name, Record, ValueRef};
use crate::diagnostic::{Diagnostic, nearest};

/// How many names a hint lists when none is near.
const LISTED: usize = 12;

impl Reading {
    pub(super) fn unseen_fields(&self) -> Result<Vec<Diagnostic>, Error> {
        let mut warnings = Vec::new();
        for (input, planned) in self.inputs.iter().zip(&self.program.plan.inputs) {
            let fields = planned.fields.iter().filter(|field| !field.in_metadata).zip(&input.seen);
            let unseen: Vec<_> = fields
                .filter(|(field, seen)| field.mention.0.is_some() && !seen.load(Relaxed))
                .collect();
            let events = if unseen.is_empty() { vec![] } else { first_events(&input.files)? };
            for (field, _) in unseen.into_iter().filter(|_| !events.is_empty()) {
                let message = format!(
                    "no event of `{}` had the field `{}`",
                    planned.name,
                    field.path.join(".")
                );
                let warning = Diagnostic::warning(message)
                    .at(field.mention.0.unwrap_or_default(), "always NULL");
                warnings.push(warning.hint(advice(&events, &field.path)));
            }
        }
        Ok(warnings)
    }
}

fn first_events(files: &FileInput) -> Result<Vec<Record>, Error> {
    if files.chunks().is_empty() {
        return Ok(vec![]);
    }
    let events = files.reader(&[vec![]]).read(0, None)?;
    let record = |row| match events.columns[0].get(row) {
        ValueRef::Record(record) => Some(record.clone()),
        _ => None,
    };
    Ok((0..events.positions.len()).filter_map(record).collect())
}

/// Follows `path` as far as any event has it, and offers the names that are there instead.
fn advice(events: &[Record], path: &[Name]) -> String {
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
        Some(name) if crate::data::same_name(name, &path[found]) => {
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
