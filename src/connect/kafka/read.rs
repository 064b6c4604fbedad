//! Reading every partition of a topic. A partition's mark is the offset of its next record.

use std::time::{Duration, Instant, UNIX_EPOCH};

use compact_str::ToCompactString;
use rskafka::chrono::DateTime;
use rskafka::client::error::{Error as KafkaError, ProtocolError};
use rskafka::client::partition::{OffsetAt, PartitionClient};
use rskafka::record::{Record, RecordAndOffset};
use tokio::sync::mpsc;

use super::Topic;
use super::connection::{Connection, in_time};
use crate::connect::{Delivery, Error, Received, Resume, Source, Subscription, Url};
use crate::data::{DateOrder, MILLISECOND, Name, Timestamp, Value};

const POLL: Duration = Duration::from_millis(100);
/// How long a broker holds a fetch for which it has nothing.
const FETCH_WAIT: Duration = Duration::from_millis(500);
/// A partition whose broker has been silent for this long holds time back.
const OVERDUE: Duration = Duration::from_secs(2);
const FETCH_BYTES: i32 = 1 << 20;
/// How many fetches wait to be stored, and so share a sync.
const QUEUED_FETCHES: usize = 8;
const LOOK_FOR_PARTITIONS: Duration = Duration::from_secs(30);

struct TopicSource {
    topic: Topic,
    dates: Option<DateOrder>,
}

pub fn source(url: &Url) -> Result<Box<dyn Source>, String> {
    Ok(Box::new(TopicSource { topic: Topic::new(url, "dates")?, dates: url.dates()? }))
}

impl Source for TopicSource {
    fn name(&self) -> String {
        format!("kafka://{}/{}", self.topic.brokers.join(","), self.topic.name)
    }

    fn dates(&self) -> Option<DateOrder> {
        self.dates
    }

    fn is_log(&self) -> bool {
        true
    }

    fn partitions(&self) -> Result<u32, Error> {
        let partitions = Connection::open(&self.topic).and_then(|it| it.partitions());
        partitions.map_err(|cause| Error::io(self.name(), cause))
    }

    fn open(&self, resume: Resume) -> Result<Box<dyn Subscription>, Error> {
        let name = self.name();
        let connection = Connection::open(&self.topic).map_err(|cause| Error::io(&name, cause))?;
        let ((sender, fetches), looked) = (mpsc::channel(QUEUED_FETCHES), Instant::now());
        let mut reader =
            Reader { name, connection, resume, sender, fetches, heard: vec![], looked };
        reader.follow_new_partitions()?;
        Ok(Box::new(reader))
    }
}

/// What one fetch gave.
struct Fetched {
    partition: usize,
    messages: Vec<Received>,
    /// How many offsets follow.
    backlog: u64,
    warning: Option<String>,
}

type Answer = Result<Fetched, KafkaError>;

struct Reader {
    name: String,
    connection: Connection,
    resume: Resume,
    sender: mpsc::Sender<Answer>,
    fetches: mpsc::Receiver<Answer>,
    /// For each partition, when it last answered, and its backlog then.
    heard: Vec<Option<(Instant, u64)>>,
    /// When the partitions were last counted.
    looked: Instant,
}

impl Reader {
    fn follow_new_partitions(&mut self) -> Result<(), Error> {
        let leaders = self.connection.leaders(self.heard.len());
        for leader in leaders.map_err(|cause| Error::io(&self.name, cause))? {
            let (mark, sender) = (leader.partition().to_compact_string(), self.sender.clone());
            let next = self.resume.marks.get(&mark).map(|next| *next as i64);
            let Resume { since, metadata, .. } = self.resume;
            let mut cursor = Cursor { leader, mark, next, since, metadata };
            self.connection.runtime.spawn(async move {
                loop {
                    let answer = in_time(cursor.fetch()).await;
                    let has_failed = answer.is_err();
                    if sender.send(answer).await.is_err() || has_failed {
                        break;
                    }
                }
            });
            self.heard.push(None);
        }
        self.looked = Instant::now();
        Ok(())
    }
}

impl Subscription for Reader {
    fn poll(&mut self) -> Result<Delivery, Error> {
        if self.looked.elapsed() >= LOOK_FOR_PARTITIONS {
            self.follow_new_partitions()?;
        }
        let (mut answers, mut delivery) = (Vec::new(), Delivery::default());
        self.connection.runtime.block_on(async {
            let some = self.fetches.recv_many(&mut answers, QUEUED_FETCHES);
            tokio::time::timeout(POLL, some).await.ok()
        });
        for answer in answers {
            let Fetched { partition, mut messages, backlog, warning } =
                answer.map_err(|error| Error::io(&self.name, self.connection.explain(error)))?;
            self.heard[partition] = Some((Instant::now(), backlog));
            delivery.messages.append(&mut messages);
            let placed = |warning| format!("partition {partition} of {} {warning}", self.name);
            delivery.warnings.extend(warning.map(placed));
        }
        for (partition, heard) in (0..).zip(&self.heard) {
            delivery.backlog += heard.map_or(0, |(_, backlog)| backlog);
            if heard.is_none_or(|(time, backlog)| backlog > 0 || time.elapsed() > OVERDUE) {
                delivery.behind.push(partition);
            }
        }
        Ok(delivery)
    }
}

/// A place in one partition.
struct Cursor {
    leader: PartitionClient,
    mark: Name,
    /// `None` until `since` has been looked up.
    next: Option<i64>,
    since: Timestamp,
    metadata: bool,
}

impl Cursor {
    async fn fetch(&mut self) -> Answer {
        let from = match self.next {
            Some(next) => next,
            None => self.first_offset().await?,
        };
        let partition = self.leader.partition() as usize;
        let (records, next, end) = match self.records(from).await {
            Err(KafkaError::ServerError {
                protocol_error: ProtocolError::OffsetOutOfRange,
                ..
            }) => {
                let oldest = *self.next.insert(self.leader.get_offset(OffsetAt::Earliest).await?);
                let warning = match oldest > from {
                    true => {
                        format!("dropped offsets {from} to {} before they were read", oldest - 1)
                    }
                    false => format!("ends before offset {from}, and is read from its start again"),
                };
                return Ok(Fetched {
                    partition,
                    messages: vec![],
                    backlog: 1,
                    warning: Some(warning),
                });
            }
            fetched => fetched?,
        };
        self.next = Some(next);
        let messages = records.into_iter().map(|record| self.message(record)).collect();
        Ok(Fetched { partition, messages, backlog: (end - next).max(0) as u64, warning: None })
    }

    async fn first_offset(&self) -> Result<i64, KafkaError> {
        let millis = self.since.0.saturating_sub(Timestamp::from(UNIX_EPOCH).0) / MILLISECOND;
        let Some(since) = DateTime::from_timestamp_millis(millis).filter(|_| millis > 0) else {
            return self.leader.get_offset(OffsetAt::Earliest).await;
        };
        // Asked first, so that a record which comes in between is not passed over.
        let end = self.leader.get_offset(OffsetAt::Latest).await?;
        let found = self.leader.get_offset(OffsetAt::Timestamp(since)).await?;
        Ok(if found < 0 { end } else { found })
    }

    /// Some records, the offset to go on from, and the end of what can be read.
    async fn records(&self, from: i64) -> Result<(Vec<RecordAndOffset>, i64, i64), KafkaError> {
        let fetch = |wait: Duration| {
            self.leader.fetch_records(from, 1..FETCH_BYTES, wait.as_millis() as i32)
        };
        // The first answer tells whether the partition is behind, which time waits to know.
        let wait = if self.next.is_some() { FETCH_WAIT } else { Duration::ZERO };
        let ((mut records, mut end), mut next) = (fetch(wait).await?, from);
        if records.is_empty() && from < end {
            // An open transaction ends what can be read.
            end = self.leader.get_offset(OffsetAt::Latest).await?;
        }
        if records.is_empty() && from < end {
            // The client hides a transaction's marker, and what compaction has left of a batch.
            // Only a broker that had such bytes to give answers with nothing before its wait is up.
            let (asked, wait) = (Instant::now(), 10 * FETCH_WAIT);
            records = fetch(wait).await?.0;
            next += i64::from(asked.elapsed() < wait / 2);
        }
        let next = records.last().map_or(next, |last| last.offset + 1);
        Ok((records, next, end))
    }

    fn message(&self, RecordAndOffset { record, offset }: RecordAndOffset) -> Received {
        let Record { key, value, headers, timestamp } = record;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let properties = || headers.iter().map(|(name, it)| (name.as_str(), Value::from(text(it))));
        let millis = u64::try_from(timestamp.timestamp_millis()).ok();
        let time = millis.and_then(|millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis)));
        Received {
            partition: self.leader.partition() as u32,
            body: value.unwrap_or_default(),
            time: time.map(Timestamp::from),
            key: key.filter(|_| self.metadata).map(|key| text(&key)),
            properties: (self.metadata && !headers.is_empty()).then(|| properties().collect()),
            mark: Some((self.mark.clone(), offset as u64 + 1)),
            ..Received::default()
        }
    }
}
