//! Storing messages that arrived somewhere else first, in a hub that takes no sends.

use std::mem;

use super::send::Contents;
use super::{Hub, HubError, Message, Send, Sent, parts};
use crate::data::Timestamp;
use crate::format::Decoder;

/// A message to be stored.
pub struct Copied {
    /// Its events. If none of them can be read, it is stored as one part.
    pub send: Send,
    /// Later than that of any message in its partition.
    pub arrival: Timestamp,
    /// Bytes that are put after the body, and that the reader must take off again.
    pub trailer: Vec<u8>,
}

impl Copied {
    fn inspect(&mut self, decoder: &mut Decoder) -> Result<Contents, HubError> {
        let send = &mut self.send;
        send.inspect(decoder).or_else(|_| {
            let (body, properties) = (mem::take(&mut send.body), send.properties.take());
            send.format = Default::default();
            send.add_part(&body, properties, None);
            send.inspect(decoder)
        })
    }
}

impl Hub {
    /// Stores `messages` with one sync, and gives the partition's next offset. After an error none
    /// is stored; after a crash the first few may be.
    pub fn copy_in(&self, partition: u32, mut messages: Vec<Copied>) -> Result<u64, HubError> {
        let (own, mut decoder) = (self.partition(partition)?, Decoder::new(&[]));
        let _writing = self.keys.lock();
        self.check_not_deleted()?;
        let (mut end, mut heads, mut ends) = (own.end(), Vec::new(), Vec::new());
        for message in &mut messages {
            let contents = message.inspect(&mut decoder)?;
            let sent = Sent {
                partition,
                offsets: end.offset..end.offset + contents.starts.len() as u64,
                arrival: message.arrival,
                duplicate: false,
                bad: contents.bad,
                first_bad: None,
            };
            heads.push(Message::head(&message.send, None, &contents, &sent, end.followers));
            end.offset = sent.offsets.end;
            end.followers += parts::followers(&message.send.parts, contents.starts.len());
            ends.push((end.offset, end.followers));
        }
        let records = heads.iter().zip(&messages);
        let records = records.map(|(head, it)| vec![&head[..], &it.send.body, &it.trailer]);
        own.log.append_all(&records.collect::<Vec<_>>())?;
        own.publish(ends.into_iter());
        self.signal.notify();
        Ok(end.offset)
    }
}
