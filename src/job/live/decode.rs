//! From the messages of a hub, or the commits of another job, to the rows of source nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use xxhash_rust::xxh3::xxh3_128;

use super::feed::{Address, Parcel};
use super::sender::{self, IOT_HUB, add_sender};
use crate::data::{
    Batch, Column, Name, Origin, Record, Shape, Timestamp, Value, ValueRef, same_name,
};
use crate::dataflow::{Program, Reason, Reject};
use crate::format::{Decoder, Events, Format, Options};
use crate::hub::{Message, system};
use crate::job::journal::OutputCommit;

/// Messages with fewer events than this are put together: a batch costs about as much as its rows.
const SMALL: usize = 256;

/// What a query can see of where an input comes from.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Stream {
    pub url: String,
    /// Whether the hub only stands in for files, and so adds nothing to their events.
    pub is_stand_in: bool,
}

/// Decodes one input, on one thread.
pub(super) struct Reader {
    program: Arc<Program>,
    input: usize,
    url: String,
    is_stand_in: bool,
    paths: Vec<Vec<Name>>,
    decoder: Decoder,
    /// For each path, whether any event has had it.
    seen: Arc<[AtomicBool]>,
}

impl Reader {
    pub fn new(
        program: Arc<Program>,
        input: usize,
        Stream { url, is_stand_in }: Stream,
        seen: Arc<[AtomicBool]>,
    ) -> Reader {
        let paths = program.paths(input);
        Reader { decoder: Decoder::new(&paths), program, input, url, is_stand_in, paths, seen }
    }

    /// Batches of the input's rows, each stamped with its arrival and with that as an extra column.
    pub fn decode(
        &mut self,
        partition: usize,
        parcels: &[Parcel],
        rejects: &mut Vec<Reject>,
    ) -> Vec<Batch> {
        let mut decode = |parcel: &Parcel| {
            let (events, missing) = match parcel {
                Parcel::Message(message) => self.message(partition, message, rejects),
                Parcel::Changes(_, commit) => self.changes(commit),
            };
            for (seen, missing) in
                self.seen.iter().zip(&missing).filter(|(seen, _)| !seen.load(Relaxed))
            {
                seen.store(missing.len() < events.len(), Relaxed);
            }
            let mut rows = self.program.conform(self.input, &events, &missing, rejects);
            rows.columns.push(Arc::new(Column::Constant(parcel.arrival().into())));
            rows
        };
        let batches: Vec<_> =
            parcels.iter().filter(|parcel| parcel.events() > 0).map(&mut decode).collect();
        let together = |run: &[Batch]| {
            if let [one] = run { one.clone() } else { Batch::concat(run[0].columns.len(), run) }
        };
        batches.chunk_by(|a, b| a.len().max(b.len()) < SMALL).map(together).collect()
    }

    fn message(
        &mut self,
        partition: usize,
        message: &Message,
        rejects: &mut Vec<Reject>,
    ) -> (Batch, Vec<Vec<u32>>) {
        let mut events = message.events(&mut self.decoder);
        let offset_of = |byte: u64| {
            let index = message.starts.partition_point(|start| u64::from(*start) <= byte);
            message.offsets.start + index.saturating_sub(1) as u64
        };
        let offsets: Vec<u64> = match events.positions.len() == message.starts.len() {
            true => message.offsets.clone().collect(),
            false => events.positions.iter().map(|byte| offset_of(*byte)).collect(),
        };
        let origin =
            |offset| Origin::event(Address { input: self.input, partition, offset }.position());
        rejects.extend(events.bad.drain(..).map(|(byte, cause)| Reject {
            origin: origin(offset_of(byte)),
            time: message.arrival,
            reason: Reason::Malformed,
            message: cause,
            diff: 1,
        }));

        if !self.is_stand_in {
            add_system_fields(&mut events, &self.paths, partition, message.arrival);
            add_sender(&mut events, &self.paths, message, &offsets);
        }
        for field in
            self.program.plan.inputs[self.input].fields.iter().filter(|field| field.in_metadata)
        {
            let value = |offset: &u64| {
                let envelope = Envelope {
                    partition,
                    offset: *offset,
                    arrival: message.arrival,
                    key: message.key.as_deref(),
                    properties: message.properties_at(*offset),
                    system: message.system_at(*offset),
                };
                let metadata = envelope.metadata(&self.url);
                metadata
                    .follow(&field.path)
                    .filter(|_| !self.is_stand_in)
                    .map_or(Value::Null, ValueRef::to_value)
            };
            events.columns.push(offsets.iter().map(value).collect());
        }
        let batch = Batch::arrived(
            message.arrival,
            offsets.into_iter().map(origin).collect(),
            events.columns,
        );
        (batch, events.missing)
    }

    /// Another job's rows keep their times and origins, so that a retraction finds its row.
    fn changes(&mut self, commit: &OutputCommit) -> (Batch, Vec<Vec<u32>>) {
        let lines = commit.changes.lines();
        let json = Options { format: Some(Format::Json), ..Options::default() };
        let events =
            self.decoder.decode_all(lines, &json).unwrap_or_else(|_| self.decoder.no_events());
        // A row nested too deeply to read again is the only kind that can be missing.
        let mut decoded = events.positions.iter().peekable();
        let start = |json: &[u8]| (json.as_ptr().addr() - lines.as_ptr().addr()) as u64;
        let rows: Vec<_> = commit
            .changes
            .iter()
            .filter(|row| decoded.next_if_eq(&&start(row.json)).is_some())
            .collect();
        let batch = Batch {
            times: Arc::new(rows.iter().map(|row| row.time).collect()),
            origins: Arc::new(rows.iter().map(|row| row.origin.derived()).collect()),
            diffs: Arc::new(rows.iter().map(|row| row.diff).collect()),
            columns: events.columns.into_iter().map(Arc::new).collect(),
        };
        (batch, events.missing)
    }
}

/// The fields that a hub adds to each event. The time of processing is given as that of arrival, so
/// that a replay sees the same.
fn system_fields(partition: usize, arrival: Timestamp) -> [(&'static str, Value); 3] {
    [
        ("EventProcessedUtcTime", arrival.into()),
        ("PartitionId", Value::Int(partition as i64)),
        ("EventEnqueuedUtcTime", arrival.into()),
    ]
}

/// An event as a query sees it when it comes from a hub.
pub fn with_system_fields(event: &Record, partition: usize, arrival: Timestamp) -> Record {
    let system = system_fields(partition, arrival);
    let own =
        event.iter().filter(|(name, _)| !system.iter().any(|(taken, _)| same_name(taken, name)));
    let own = own.map(|(name, value)| (name.as_str(), value.clone()));
    own.chain(system.clone()).collect()
}

fn add_system_fields(
    events: &mut Events,
    paths: &[Vec<Name>],
    partition: usize,
    arrival: Timestamp,
) {
    let system = system_fields(partition, arrival);
    for ((column, missing), path) in events.columns.iter_mut().zip(&mut events.missing).zip(paths) {
        if let Some((_, value)) =
            system.iter().find(|(name, _)| path.first().is_some_and(|first| same_name(first, name)))
        {
            *column = Column::Constant(if path.len() == 1 { value.clone() } else { Value::Null });
            missing.clear();
        } else if let (Column::Mixed(values), []) = (column, &path[..]) {
            // Events that merely gain the three fields share their new shape.
            let mut known: Option<(Shape, Shape)> = None;
            for value in values {
                let Value::Record(event) = value else { continue };
                *event = match &known {
                    Some((old, new))
                        if Arc::ptr_eq(old, event.shape())
                            && new.len() == old.len() + system.len() =>
                    {
                        let values =
                            event.values().iter().chain(system.iter().map(|(_, value)| value));
                        Record::new(new.clone(), values.cloned().collect::<Vec<_>>())
                    }
                    _ => {
                        let extended = with_system_fields(event, partition, arrival);
                        known = Some((event.shape().clone(), extended.shape().clone()));
                        extended
                    }
                };
            }
        }
    }
}

/// What a hub knows about an event.
pub(in crate::job) struct Envelope<'a> {
    pub partition: usize,
    pub offset: u64,
    pub arrival: Timestamp,
    pub key: Option<&'a str>,
    pub properties: Option<&'a Record>,
    pub system: Option<&'a Record>,
}

impl Envelope<'_> {
    /// What `GetMetadataPropertyValue` sees of the event, given the URL of its hub.
    pub fn metadata(&self, hub: &str) -> Record {
        let Envelope { partition, offset, arrival, key, properties, system } = *self;
        let id = format!(
            "{:032x}",
            xxh3_128(format!("{hub}/{partition}/{offset}/{}", arrival.0).as_bytes())
        );
        let id = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-");
        let position = [
            ("Offset", offset.to_string().into()),
            ("SequenceNumber", Value::Int(offset as i64)),
            ("PartitionKey", key.into()),
            ("Publisher", sender::property(system, system::PUBLISHER)),
        ];
        let hub: Record = system_fields(partition, arrival).into_iter().chain(position).collect();
        let groups = [
            ("EventId", Value::from(id)),
            ("User", properties.cloned().into()),
            ("EventHub", hub.into()),
        ];
        let device = sender::metadata(system, arrival).map(|device| (IOT_HUB, device.into()));
        groups.into_iter().chain(device).collect()
    }
}
