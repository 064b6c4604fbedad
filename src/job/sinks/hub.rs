//! A hub that gets each row once, because it drops a send whose key it has seen.

use std::sync::Arc;

use crate::connect::{Destination, Manner, Note, OutputInfo, Refusal, Rows, Sink, SinkError};
use crate::data::Name;
use crate::format::{Format, Options};
use crate::hub::{Hubs, Send};

const MESSAGE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct ToHub {
    pub hubs: Arc<Hubs>,
    pub name: Name,
}

impl Destination for ToHub {
    fn manner(&self) -> Manner {
        Manner::default()
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        Ok(Box::new(Sender(self.clone(), output.clone())))
    }
}

struct Sender(ToHub, OutputInfo);

impl Sink for Sender {
    fn write(&mut self, rows: &Rows, _: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let Sender(ToHub { hubs, name }, output) = self;
        let hub = hubs.get(name).ok_or(SinkError::paused(format!("there is no hub `{name}`")))?;
        for piece in rows.pieces(usize::MAX, MESSAGE_BYTES) {
            // One key keeps the rows in one partition, and so in order.
            let sent = hub.send(Send {
                body: piece.lines().into(),
                format: Options { format: Some(Format::Json), ..Options::default() },
                key: Some(output.name.to_string()),
                idempotency_key: Some(format!("{:x}-{}", output.writer, piece.first)),
                ..Send::default()
            });
            sent.map_err(SinkError::retry)?;
        }
        Ok(Vec::new())
    }
}
