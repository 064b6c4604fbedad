//! Writing rows to a topic, each as one record of JSON, at least once.
//!
//! Invariant: rows of one key go to one partition, the one that Kafka's own producer would choose.
//! Without a key, a row and its corrections do.

use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::future::try_join_all;
use rskafka::chrono::DateTime;
use rskafka::client::error::{Error, ProtocolError};
use rskafka::client::partition::{Compression, PartitionClient};
use rskafka::record::Record;

use super::Topic;
use super::connection::{Connection, in_time};
use crate::connect::{Destination, Manner, Note, OutputInfo, Refusal, Rows, Sink, SinkError, Url};
use crate::data::{Column, Name, ValueRef, same_name};
use crate::format::json::write_value;
use crate::format::{Decoder, Format, Options};

/// The header by which a reader can drop a record that was sent twice.
const ID: &str = "freshet-id";
/// Within the 1 MB that brokers take by default, with room for keys and headers.
const REQUEST_BYTES: usize = 900_000;
/// What a record takes beyond its value, about.
const OVERHEAD_BYTES: usize = 80;

struct TopicDestination {
    topic: Topic,
    key: Vec<Name>,
}

pub fn destination(url: &Url) -> Result<Box<dyn Destination>, String> {
    let (topic, key) = (Topic::new(url, "key")?, url.option("key")?);
    let key = key.iter().flat_map(|key| key.split(',')).map(|name| name.trim().into()).collect();
    Ok(Box::new(TopicDestination { topic, key }))
}

impl Destination for TopicDestination {
    fn manner(&self) -> Manner {
        Manner { needs_start: true, ..Manner::default() }
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        let lacks = |columns: &[Name], key: &str| !columns.iter().any(|it| same_name(it, key));
        let columns = output.columns.as_deref();
        if let Some(key) = self.key.iter().find(|key| columns.is_some_and(|all| lacks(all, key))) {
            return Err(SinkError::paused(format!("the key `{key}` is no column of the output")));
        }
        let connection = Connection::open(&self.topic).map_err(SinkError::retry)?;
        let paths: Vec<_> = self.key.iter().map(|name| vec![name.clone()]).collect();
        Ok(Box::new(Writer {
            leaders: connection.leaders(0).map_err(SinkError::retry)?,
            connection,
            keys: (!paths.is_empty()).then(|| Decoder::new(&paths)),
            id: output.writer,
        }))
    }
}

struct Writer {
    leaders: Vec<PartitionClient>,
    connection: Connection,
    keys: Option<Decoder>,
    id: u64,
}

/// A row on its way.
struct Outgoing<'a> {
    index: usize,
    key: Option<Vec<u8>>,
    json: &'a [u8],
}

impl Sink for Writer {
    fn write(&mut self, rows: &Rows, _: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let mut shares: Vec<Vec<Outgoing>> = self.leaders.iter().map(|_| Vec::new()).collect();
        for (index, (row, key)) in rows.iter().zip(self.keys_of(rows)).enumerate() {
            let hash = murmur2(key.as_deref().unwrap_or(&row.time.0.to_le_bytes()));
            let partition = (hash & 0x7fff_ffff) as usize % shares.len();
            shares[partition].push(Outgoing { index, key, json: row.json });
        }
        let sends = self.leaders.iter().zip(&shares).map(|(to, share)| self.send(to, rows, share));
        let refusals = self.connection.runtime.block_on(try_join_all(sends));
        let refusals =
            refusals.map_err(|error| SinkError::retry(self.connection.explain(error)))?;
        Ok(refusals.into_iter().flatten().collect())
    }
}

impl Writer {
    fn keys_of(&mut self, rows: &Rows) -> Vec<Option<Vec<u8>>> {
        let json = Options { format: Some(Format::Json), ..Options::default() };
        let decoded = self.keys.as_mut().and_then(|keys| keys.decode_all(rows.lines(), &json).ok());
        let events = decoded.unwrap_or_default();
        // A row nested too deeply to read again is the only kind that can be missing.
        let mut starts = events.positions.iter().enumerate().peekable();
        let start = |json: &[u8]| (json.as_ptr().addr() - rows.lines().as_ptr().addr()) as u64;
        let found = rows.iter().map(|row| starts.next_if(|(_, at)| **at == start(row.json)));
        found.map(|found| key(&events.columns, found?.0)).collect()
    }

    /// Sends one partition's rows in order, in smaller requests for as long as one is too large.
    async fn send(
        &self,
        leader: &PartitionClient,
        rows: &Rows<'_>,
        mut share: &[Outgoing<'_>],
    ) -> Result<Vec<Refusal>, Error> {
        let (mut refusals, mut most_bytes) = (Vec::new(), REQUEST_BYTES);
        while let Some(first) = share.first() {
            let totals = share.iter().scan(0, |total, row| {
                *total += OVERHEAD_BYTES + row.json.len() + row.key.as_ref().map_or(0, Vec::len);
                Some(*total)
            });
            let count = totals.take_while(|total| *total <= most_bytes).count().max(1);
            let records = self.records(rows, &share[..count]);
            match in_time(leader.produce(records, Compression::NoCompression)).await {
                Err(error) if is_too_large(&error) && count > 1 => {
                    most_bytes /= 2;
                    continue;
                }
                Err(error) if is_too_large(&error) => {
                    let cause = format!("the topic takes no record of {} bytes", first.json.len());
                    refusals.push(Refusal { index: first.index, cause });
                }
                outcome => drop(outcome?),
            }
            share = &share[count..];
        }
        Ok(refusals)
    }

    fn records(&self, rows: &Rows, share: &[Outgoing]) -> Vec<Record> {
        // Not the row's own time, by which a topic's retention would drop old results at once.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let timestamp = DateTime::from_timestamp_millis(now.as_millis() as i64).unwrap_or_default();
        let record = |Outgoing { index, key, json }: &Outgoing| Record {
            key: key.clone(),
            value: Some(json.trim_ascii_end().to_vec()),
            headers: [(ID.into(), rows.delivery_id(self.id, *index).digits().into())].into(),
            timestamp,
        };
        share.iter().map(record).collect()
    }
}

fn is_too_large(error: &Error) -> bool {
    use ProtocolError::{MessageTooLarge, RecordListTooLarge};
    matches!(error, Error::ServerError { protocol_error: MessageTooLarge | RecordListTooLarge, .. })
}

/// One column's text as it is, its other values as JSON, and several columns as a JSON array.
fn key(columns: &[Column], row: usize) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    match columns {
        [only] => match only.get(row) {
            ValueRef::Null => return None,
            ValueRef::Text(text) => key.extend(text.bytes()),
            other => write_value(other, &mut key),
        },
        several => {
            for column in several {
                key.push(if key.is_empty() { b'[' } else { b',' });
                write_value(column.get(row), &mut key);
            }
            key.push(b']');
        }
    }
    Some(key)
}

/// MurmurHash2, with Kafka's seed.
fn murmur2(key: &[u8]) -> u32 {
    let scramble = |word: u32| word.wrapping_mul(0x5bd1_e995);
    let ((words, rest), mut hash) = (key.as_chunks::<4>(), 0x9747_b28c ^ key.len() as u32);
    for word in words.iter().map(|word| scramble(u32::from_le_bytes(*word))) {
        hash = scramble(hash) ^ scramble(word ^ word >> 24);
    }
    if !rest.is_empty() {
        hash = scramble(hash ^ rest.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte)));
    }
    hash = scramble(hash ^ hash >> 13);
    hash ^ hash >> 15
}
