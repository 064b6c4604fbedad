//! An input that was saved from a hub: on each line, one event in the envelope that the API gives it.
//!
//! Its rows have the arrival times, the system fields and the metadata that a live job sees.

use std::sync::Arc;

use crate::connect::{FileInput, Place};
use crate::data::{
    Batch, Column, Name, Origin, Record, Timestamp, Value, ValueRef, format_duration,
};
use crate::dataflow::{Program, Reason, Reject};
use crate::format::Events;
use crate::format::json::{parse_value, write_value};
use crate::job::clock::EARLY_TOLERANCE;
use crate::job::live::{Envelope, IOT_HUB, with_sender, with_system_fields};

/// What to read of each line of an input.
pub(super) fn paths(program: &Program, input: usize, files: &FileInput) -> Vec<Vec<Name>> {
    let (paths, in_event) =
        (program.paths(input), |path: Vec<Name>| [vec![Name::from("event")], path].concat());
    match files.hub() {
        None => paths,
        Some(_) if reads_envelope(program, input) => vec![vec![]],
        Some(_) => paths
            .into_iter()
            .map(in_event)
            .chain(["error", "arrival"].map(|it| vec![it.into()]))
            .collect(),
    }
}

/// Whether the query can see more of an envelope than the time of arrival and the event's own fields.
fn reads_envelope(program: &Program, input: usize) -> bool {
    let added = with_system_fields(&Record::from_iter([(IOT_HUB, Value::Null)]), 0, Timestamp(0));
    let is_added = |path: &Vec<Name>| path.first().is_none_or(|name| added.get(name).is_some());
    program.plan.inputs[input].fields.iter().any(|field| field.in_metadata)
        || program.paths(input).iter().any(is_added)
}

/// As [`unpack`], for lines of which only some fields were read, and then `error` and `arrival`.
fn unpack_fields(mut read: Events) -> (Events, Arrivals) {
    let width = read.columns.len() - 2;
    let (envelopes, mut good, mut arrivals) =
        (read.columns.split_off(width), Vec::<u32>::new(), vec![]);
    let mut last = ("", Timestamp::default());
    for (row, &position) in read.positions.iter().enumerate() {
        match (envelopes[0].get(row), envelopes[1].get(row)) {
            (ValueRef::Text(cause), _) => read.bad.push((position, cause.into())),
            (_, arrival) => {
                if let ValueRef::Text(text) = arrival
                    && text != last.0
                {
                    last = (text, Timestamp::from_iso(text).unwrap_or_default());
                }
                good.push(row as u32);
                arrivals.push((position, last.1));
            }
        }
    }
    read.missing.truncate(width);
    if good.len() < read.positions.len() {
        read.columns.iter_mut().for_each(|column| *column = column.take(&good));
        for rows in &mut read.missing {
            *rows =
                rows.iter().flat_map(|row| good.binary_search(row)).map(|at| at as u32).collect();
        }
        read.positions = arrivals.iter().map(|(position, _)| *position).collect();
    }
    (read, Arrivals(arrivals))
}

/// Takes events out of their envelopes. Those of other inputs pass as they are.
pub(super) fn unpack(
    program: &Program,
    input: usize,
    files: &FileInput,
    mut read: Events,
) -> (Events, Arrivals) {
    let Some(hub) = files.hub() else {
        return (read, Arrivals::default());
    };
    if !reads_envelope(program, input) {
        return unpack_fields(read);
    }
    let (mut arrivals, mut events, mut metadata) = (vec![], vec![], vec![]);
    let of_metadata = program.plan.inputs[input].fields.iter().filter(|field| field.in_metadata);
    let of_metadata: Vec<_> = of_metadata.map(|field| &field.path).collect();
    for (row, &position) in read.positions.iter().enumerate() {
        let ValueRef::Record(record) = read.columns[0].get(row) else { continue };
        let (Some(Value::Record(event)), envelope) = (record.get("event"), open(record)) else {
            read.bad.push((position, text(record, "error").unwrap_or_default().into()));
            continue;
        };
        arrivals.push((position, envelope.arrival));
        let event = with_system_fields(event, envelope.partition, envelope.arrival);
        events.push(with_sender(&event, envelope.system, envelope.arrival));
        metadata.extend((!of_metadata.is_empty()).then(|| envelope.metadata(hub)));
    }
    let column = |records: &[Record], path: &[Name]| -> Column {
        records.iter().map(|it| it.follow(path).map_or(Value::Null, ValueRef::to_value)).collect()
    };
    let lacking = |path: &Vec<Name>| {
        (0..).zip(&events).filter(|(_, it)| it.follow(path).is_none()).map(|(row, _)| row).collect()
    };
    let paths = program.paths(input);
    read.columns = paths.iter().map(|path| column(&events, path)).collect();
    read.columns.extend(of_metadata.iter().map(|path| column(&metadata, path)));
    read.missing = paths.iter().map(lacking).collect();
    read.positions = arrivals.iter().map(|(position, _)| *position).collect();
    (read, Arrivals(arrivals))
}

/// The events in whole `lines` of an input.
pub(super) fn bare(files: &FileInput, lines: Vec<Record>) -> Vec<Record> {
    let event = |line: Record| match line.get("event") {
        _ if files.hub().is_none() => Some(line),
        Some(Value::Record(event)) => Some(event.clone()),
        _ => None,
    };
    lines.into_iter().filter_map(event).collect()
}

/// When the event at each position arrived. Empty for an input that is no hub.
#[derive(Default)]
pub(super) struct Arrivals(Vec<(u64, Timestamp)>);

impl Arrivals {
    /// Gives `events` the times of their arrival.
    pub fn stamp(&self, events: Batch) -> Batch {
        if self.0.is_empty() {
            return events;
        }
        Batch { times: Arc::new(events.origins.iter().map(|it| self.of(*it)).collect()), ..events }
    }

    /// Sets aside the `rows` that are dated too far beyond their arrival, as a live job does.
    /// Without that, no margin would be sure to hold every event of a range.
    pub fn without_early(&self, rows: Batch, rejects: &mut Vec<Reject>) -> Batch {
        if self.0.is_empty() {
            return rows;
        }
        let is_early =
            |row: usize| rows.times[row] > self.of(rows.origins[row]).plus(EARLY_TOLERANCE);
        let reject = |row: usize| {
            let (time, margin) = (rows.times[row], format_duration(EARLY_TOLERANCE));
            let message = format!("the event of {time} arrived more than {margin} before its time");
            Reject::of_row(&rows, row, Reason::Early, message)
        };
        rejects.extend((0..rows.len()).filter(|row| is_early(*row)).map(reject));
        rows.filter(|row| !is_early(row))
    }

    fn of(&self, origin: Origin) -> Timestamp {
        let at = self.0.partition_point(|(position, _)| *position < origin.position);
        self.0.get(at).map_or(Timestamp::NEVER, |(_, arrival)| *arrival)
    }
}

/// The place of a line as its partition and its offset, with the event's own text.
pub(super) fn place(files: &FileInput, line: Place) -> Place {
    let Some(hub) = files.hub() else { return line };
    // An excerpt can be cut short, but never before the end of these two fields.
    let head = line.excerpt.split_once(",\"arrival\"").map(|(head, _)| format!("{head}}}"));
    let parsed =
        [Some(&line.excerpt), head.as_ref()].into_iter().flatten().flat_map(|it| parse_value(it));
    let Some(Value::Record(record)) = parsed.into_iter().next() else { return line };
    let (Envelope { partition, offset, .. }, mut json) = (open(&record), Vec::new());
    match (text(&record, "text"), record.get("event")) {
        (Some(text), _) => json.extend(text.bytes()),
        (None, Some(event)) => write_value(event.view(), &mut json),
        (None, None) => json.extend(line.excerpt.bytes()),
    }
    Place {
        file: format!("{hub}/{partition}"),
        line: offset,
        excerpt: String::from_utf8_lossy(&json).into(),
    }
}

fn open(record: &Record) -> Envelope<'_> {
    let number = |name| if let Some(Value::Int(number)) = record.get(name) { *number } else { 0 };
    let group =
        |name| if let Some(Value::Record(all)) = record.get(name) { Some(all) } else { None };
    Envelope {
        partition: number("partition") as usize,
        offset: number("offset") as u64,
        arrival: text(record, "arrival").and_then(Timestamp::from_iso).unwrap_or_default(),
        key: text(record, "key"),
        properties: group("properties"),
        system: group("system"),
    }
}

fn text<'a>(record: &'a Record, name: &str) -> Option<&'a str> {
    if let ValueRef::Text(text) = record.get(name)?.view() { Some(text) } else { None }
}
