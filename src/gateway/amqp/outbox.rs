//! What a session has to say, in order, held back while its client takes no more transfers.

use std::collections::VecDeque;

use serde_amqp::Value;

use super::MAX_LINKS;
use super::frame::{Kind, frame};

/// The window that is offered. Memory is bounded by not reading, so it need never close.
const WINDOW: u32 = i32::MAX as u32;
/// More than the frame of a transfer needs besides its payload.
const TRANSFER_BYTES: usize = 64;

pub struct Outbox {
    channel: u16,
    max_frame: usize,
    /// Each frame, and whether it is a transfer.
    frames: VecDeque<(Vec<u8>, bool)>,
    /// Transfers are counted as they are received, queued and written. All counts wrap.
    pub received: u32,
    queued: u32,
    written: u32,
    /// How many more transfers the client takes.
    window: u32,
    deliveries: u32,
}

impl Outbox {
    /// Starts with the answer to a client's `begin`.
    pub fn new(channel: u16, max_frame: usize, received: u32, window: u32) -> Outbox {
        let (frames, [queued, written, deliveries]) = (VecDeque::new(), [0; 3]);
        let mut outbox =
            Outbox { channel, max_frame, frames, received, queued, written, window, deliveries };
        let limits = [queued, WINDOW, WINDOW, MAX_LINKS as u32].map(Value::Uint);
        outbox.say(Kind::Begin, [channel.into()].into_iter().chain(limits).collect());
        outbox
    }

    pub fn say(&mut self, kind: Kind, fields: Vec<Value>) {
        self.frames.push_back((frame(self.channel, kind, fields, &[]), false));
    }

    /// Tells the state of the session, and of a link.
    pub fn flow(&mut self, handle: u32, delivery_count: u32, credit: u32, is_drained: bool) {
        let numbers = [self.received, WINDOW, self.queued, WINDOW, handle, delivery_count, credit];
        let mut fields = Vec::from(numbers.map(Value::Uint));
        fields.extend([Value::Null, is_drained.into()]);
        self.say(Kind::Flow, fields);
    }

    /// Sends a message that is settled already, in as many transfers as it takes.
    pub fn deliver(&mut self, handle: u32, message: &[u8]) {
        let id = self.deliveries;
        let mut pieces = message.chunks(self.max_frame - TRANSFER_BYTES).peekable();
        while let Some(piece) = pieces.next() {
            let (tag, more) =
                (Value::Binary(id.to_be_bytes().to_vec().into()), pieces.peek().is_some());
            let fields =
                vec![handle.into(), id.into(), tag, Value::Uint(0), true.into(), more.into()];
            self.frames.push_back((frame(self.channel, Kind::Transfer, fields, piece), true));
            self.queued = self.queued.wrapping_add(1);
        }
        self.deliveries = id.wrapping_add(1);
    }

    /// The client has seen `seen` transfers, and takes `window` more from there.
    pub fn open_window(&mut self, seen: u32, window: u32) {
        self.window = window.saturating_sub(self.written.wrapping_sub(seen));
    }

    /// Whether a transfer has to wait for the client.
    pub fn is_held_back(&self) -> bool {
        self.queued.wrapping_sub(self.written) >= self.window
    }

    pub fn bytes(&self) -> usize {
        self.frames.iter().map(|(frame, _)| frame.len()).sum()
    }

    /// Moves the frames that the client will take to `out`.
    pub fn release(&mut self, out: &mut Vec<u8>) {
        while let Some((frame, is_transfer)) =
            self.frames.pop_front_if(|(_, is_transfer)| !*is_transfer || self.window > 0)
        {
            self.window -= u32::from(is_transfer);
            self.written = self.written.wrapping_add(is_transfer.into());
            out.extend(frame);
        }
    }
}
