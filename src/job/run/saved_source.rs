//! Reading a log that is outside Freshet to its end, into the form of a [saved hub](super::saved_hub).

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::time::SystemTime;

use jiter::Jiter;

use crate::connect::{Error, Received, Resume, Source};
use crate::data::{Timestamp, ValueRef};
use crate::format::json::write_value;
use crate::format::{Decoder, Layout};

/// Writes to `file` the events that came to `source` during `arrivals`, partition by partition, so
/// that the same events give the same bytes. Gives the source's warnings.
pub fn save_source(
    source: &dyn Source,
    arrivals: Range<Timestamp>,
    metadata: bool,
    file: &mut File,
) -> Result<Vec<String>, Error> {
    let unsaved =
        |error| Error::io(format!("the temporary copy of {} (TMPDIR)", source.name()), error);
    let (marks, since, id) = (Default::default(), arrivals.start, fastrand::u64(..));
    let mut subscription =
        source.open(Resume { marks, since, id, is_temporary: true, metadata })?;
    let (mut envelopes, mut warnings) = (Envelopes::new(), Vec::new());
    // A partition ends when it is first caught up with, however much is sent to it afterwards.
    let mut unfinished: Option<BTreeSet<u32>> = None;
    while unfinished.as_ref().is_none_or(|left| !left.is_empty()) {
        let (delivery, now) = (subscription.poll()?, SystemTime::now().into());
        for message in &delivery.messages {
            let arrival = message.time.unwrap_or(now);
            let is_open = unfinished.as_ref().is_none_or(|left| left.contains(&message.partition));
            if is_open && arrivals.contains(&arrival) {
                envelopes.add(message, arrival).map_err(unsaved)?;
            }
        }
        let behind = BTreeSet::from_iter(delivery.behind);
        unfinished = Some(unfinished.map_or_else(|| behind.clone(), |left| &left & &behind));
        warnings.extend(delivery.warnings);
    }
    envelopes.join(file).map(|()| warnings).map_err(unsaved)
}

struct Envelopes {
    partitions: BTreeMap<u32, BufWriter<File>>,
    decoder: Decoder,
    /// The start of each line of the present message.
    head: Vec<u8>,
}

impl Envelopes {
    fn new() -> Envelopes {
        let (partitions, head) = Default::default();
        Envelopes { partitions, decoder: Decoder::new(&[vec![]]), head }
    }

    fn add(&mut self, message: &Received, arrival: Timestamp) -> io::Result<()> {
        let body = message.body.trim_ascii();
        if body.is_empty() {
            return Ok(());
        }
        self.begin(message, arrival);
        let decoded = (!is_one_object(body)).then(|| self.lines(message));
        let file = match self.partitions.entry(message.partition) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(BufWriter::with_capacity(1 << 16, tempfile::tempfile()?))
            }
        };
        match decoded {
            Some(lines) => file.write_all(&lines),
            None => [&self.head[..], b",\"event\":", body, b"}\n"]
                .iter()
                .try_for_each(|bytes| file.write_all(bytes)),
        }
    }

    fn begin(&mut self, message: &Received, arrival: Timestamp) {
        let (head, offset) = (&mut self.head, message.mark.as_ref().map_or(0, |mark| mark.1 - 1));
        head.clear();
        head.extend(b"{\"partition\":");
        write_value(ValueRef::Int(message.partition.into()), head);
        field("offset", ValueRef::Int(offset as i64), head);
        field("arrival", ValueRef::Time(arrival), head);
        message.key.iter().for_each(|key| field("key", ValueRef::Text(key), head));
        message.properties.iter().for_each(|all| field("properties", ValueRef::Record(all), head));
    }

    /// A line for each event in a body of any form, good or bad.
    fn lines(&mut self, Received { body, format, .. }: &Received) -> Vec<u8> {
        let events = self.decoder.decode_all(body, format);
        let (mut events, layout) = match events {
            Ok(events) => (events, Layout::of(body, true, format).ok()),
            Err(cause) => {
                (crate::format::Events { bad: vec![(0, cause)], ..Default::default() }, None)
            }
        };
        let is_unreadable = events.positions.is_empty() && events.bad.is_empty();
        if is_unreadable {
            events.bad.push((0, "the body has no JSON object and no row of CSV".into()));
        }
        let mut lines = Vec::new();
        for row in 0..events.positions.len() {
            lines.extend(&self.head);
            field("event", events.columns[0].get(row), &mut lines);
            lines.extend(b"}\n");
        }
        for (start, cause) in &events.bad {
            let text = layout.as_ref().map_or(&body[..], |it| it.event(body, *start as usize));
            lines.extend(&self.head);
            field("text", ValueRef::Text(&String::from_utf8_lossy(text)), &mut lines);
            field("error", ValueRef::Text(cause), &mut lines);
            lines.extend(b"}\n");
        }
        lines
    }

    fn join(self, file: &mut File) -> io::Result<()> {
        for partition in self.partitions.into_values() {
            let mut partition = partition.into_inner()?;
            partition.rewind()?;
            io::copy(&mut partition, file)?;
        }
        Ok(())
    }
}

fn field(name: &str, value: ValueRef, line: &mut Vec<u8>) {
    [",\"", name, "\":"].iter().for_each(|text| line.extend(text.as_bytes()));
    write_value(value, line);
}

/// Whether it can go into its envelope as it is.
fn is_one_object(body: &[u8]) -> bool {
    let mut parser = Jiter::new(body);
    body.starts_with(b"{")
        && memchr::memchr2(b'\n', b'\r', body).is_none()
        && parser.next_skip().is_ok()
        && parser.finish().is_ok()
}
