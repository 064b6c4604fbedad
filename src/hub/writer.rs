//! Storing sends. A hub has one writer, a thread that lives only while there is work.
//!
//! It works in rounds: all the sends that wait are taken together, and each partition among them is
//! synced once. Readers see a round before any of its senders has an answer.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{marker, thread};

use parking_lot::{Condvar, Mutex};

use super::keys::{Digest, Keys, digest};
use super::parts;
use super::routing::partition_of;
use super::send::Contents;
use super::{Hub, HubError, Message, Send, Sent};
use crate::format::Decoder;
use crate::log::{At, LogError};

const MAX_WAITING_SENDS: usize = 32 << 10;
const MAX_WAITING_BYTES: usize = 128 << 20;
/// How long the writer waits for more before it ends.
const LINGER: Duration = Duration::from_secs(10);
/// How many partitions are synced side by side.
const SYNCS_AT_ONCE: usize = 8;

type Answer = Result<Sent, HubError>;
type Done = Box<dyn FnOnce(Answer) + marker::Send>;

/// The sends that wait for the next round.
#[derive(Default)]
pub struct Queue {
    waiting: Mutex<Waiting>,
    filled: Condvar,
    closed: AtomicBool,
}

#[derive(Default)]
struct Waiting {
    sends: Vec<Pending>,
    bytes: usize,
    has_writer: bool,
    rounds: u64,
}

struct Pending {
    send: Send,
    digest: Option<Digest>,
    done: Done,
}

/// A send that will be stored.
struct Accepted {
    pending: Pending,
    contents: Contents,
}

/// A send that has been given its place.
struct Placed {
    pending: Pending,
    sent: Sent,
    head: Vec<u8>,
    /// The partition's count, with this send's.
    followers: u64,
}

impl Queue {
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    pub fn set_closed(&self, closed: bool) {
        self.closed.store(closed, Ordering::SeqCst);
    }

    /// The next round's sends and its number, or `None` when the writer is to end.
    fn take(&self) -> Option<(Vec<Pending>, u64)> {
        let mut waiting = self.waiting.lock();
        self.filled.wait_while_for(&mut waiting, |waiting| waiting.sends.is_empty(), LINGER);
        waiting.has_writer = !waiting.sends.is_empty();
        waiting.rounds += u64::from(waiting.has_writer);
        waiting.bytes = 0;
        waiting.has_writer.then(|| (std::mem::take(&mut waiting.sends), waiting.rounds - 1))
    }
}

impl Hub {
    /// Stores a send, and returns once it is synced.
    pub fn send(self: &Arc<Hub>, send: Send) -> Answer {
        let (answer, answered) = mpsc::sync_channel(1);
        // A caller that blocks cannot make the queue grow, so it need not be refused.
        self.enqueue(send, Box::new(move |sent| _ = answer.send(sent)), false);
        answered.recv().map_err(std::io::Error::other).at(&self.folder)?
    }

    /// As [`Hub::send`], but returns at once. `done` is called on this thread or the hub's own, and
    /// must not block.
    pub fn submit(self: &Arc<Hub>, send: Send, done: impl FnOnce(Answer) + marker::Send + 'static) {
        self.enqueue(send, Box::new(done), true);
    }

    fn enqueue(self: &Arc<Hub>, send: Send, done: Done, bounded: bool) {
        let partition = self.partition(send.partition.unwrap_or(0));
        if let Err(error) = send.check().and(partition) {
            return done(Err(error));
        }
        let (digest, weight) = (send.idempotency_key.as_deref().map(digest), send.weight());
        let mut waiting = self.queue.waiting.lock();
        let full = waiting.sends.len() >= MAX_WAITING_SENDS || waiting.bytes >= MAX_WAITING_BYTES;
        let room = if bounded && full { Err(HubError::Overloaded) } else { Ok(()) };
        if let Err(error) = room.and_then(|()| self.start_writer(&mut waiting)) {
            drop(waiting);
            return done(Err(error));
        }
        waiting.bytes += weight;
        waiting.sends.push(Pending { send, digest, done });
        self.queue.filled.notify_one();
    }

    fn start_writer(self: &Arc<Hub>, waiting: &mut Waiting) -> Result<(), HubError> {
        if !waiting.has_writer {
            let hub = self.clone();
            let thread = thread::Builder::new().name(format!("hub {}", self.name));
            thread.spawn(move || hub.write_rounds()).at(&self.folder)?;
            waiting.has_writer = true;
        }
        Ok(())
    }

    fn write_rounds(&self) {
        let mut decoder = Decoder::new(&[]);
        while let Some((mut sends, number)) = self.queue.take() {
            let turn = (number % self.partitions.len() as u64) as u32;
            let work = std::panic::AssertUnwindSafe(|| {
                while !sends.is_empty() {
                    sends = self.round(std::mem::take(&mut sends), turn, &mut decoder);
                }
            });
            // The senders of that round learn of it when their callbacks are dropped.
            if std::panic::catch_unwind(work).is_err() {
                self.clock.lock().settle();
                decoder = Decoder::new(&[]);
            }
        }
    }

    /// Returns the sends whose key an earlier one of the round has: their answer depends on its.
    fn round(&self, sends: Vec<Pending>, turn: u32, decoder: &mut Decoder) -> Vec<Pending> {
        let (mut accepted, mut answers, mut repeats) = (Vec::new(), Vec::new(), Vec::new());
        let (mut keys, mut claimed) = (self.keys.lock(), HashSet::new());
        for pending in sends {
            if let Err(error) = self.check_not_deleted() {
                answers.push((pending.done, Err(error)));
            } else if let Some(first) = pending.digest.and_then(|digest| keys.answer(digest)) {
                answers.push((pending.done, Ok(first)));
            } else if pending.digest.is_some_and(|digest| claimed.contains(&digest)) {
                repeats.push(pending);
            } else {
                match pending.send.inspect(decoder) {
                    Ok(contents) => {
                        claimed.extend(pending.digest);
                        accepted.push(Accepted { pending, contents });
                    }
                    Err(error) => answers.push((pending.done, Err(error))),
                }
            }
        }
        let has_news = !accepted.is_empty();
        answers.extend(self.store(accepted, turn, &mut keys));
        drop(keys);
        if has_news {
            self.signal.notify();
        }
        answers.into_iter().for_each(|(done, answer)| done(answer));
        repeats
    }

    fn store(&self, sends: Vec<Accepted>, turn: u32, keys: &mut Keys) -> Vec<(Done, Answer)> {
        let groups: Vec<_> = self.place(sends, turn).into_iter().collect();
        let outcomes: Vec<_> =
            groups.chunks(SYNCS_AT_ONCE).flat_map(|groups| self.append(groups)).collect();
        let mut answers = Vec::new();
        for ((partition, group), outcome) in groups.into_iter().zip(outcomes) {
            if outcome.is_ok() {
                let ends = group.iter().map(|placed| (placed.sent.offsets.end, placed.followers));
                self.partitions[partition as usize].publish(ends);
            }
            for Placed { pending, sent, .. } in group {
                if let Some(digest) = pending.digest.filter(|_| outcome.is_ok()) {
                    keys.remember(digest, sent.clone());
                }
                answers.push((pending.done, outcome.clone().map(|_| sent).map_err(Into::into)));
            }
        }
        self.clock.lock().settle();
        answers
    }

    /// Gives each send its partition, offsets and arrival time.
    fn place(&self, sends: Vec<Accepted>, turn: u32) -> BTreeMap<u32, Vec<Placed>> {
        let route = |Accepted { pending: Pending { send, .. }, .. }: &Accepted| {
            let by_key = |key| partition_of(key, self.partitions.len() as u32);
            send.partition.or(send.key.as_deref().map(by_key))
        };
        let routes: Vec<_> = sends.iter().map(route).collect();
        // Those that may go anywhere join a partition that has to be synced anyway.
        let anywhere = routes.iter().find_map(|route| *route).unwrap_or(turn);
        let first_arrival = self.clock.lock().reserve(sends.len());
        let mut groups = BTreeMap::<u32, Vec<Placed>>::new();
        for ((Accepted { pending, contents }, route), tick) in
            sends.into_iter().zip(routes).zip(0..)
        {
            let partition = route.unwrap_or(anywhere);
            let group = groups.entry(partition).or_default();
            let end = self.partitions[partition as usize].end();
            let (first, followers) = match group.last() {
                Some(previous) => (previous.sent.offsets.end, previous.followers),
                None => (end.offset, end.followers),
            };
            let sent = Sent {
                partition,
                offsets: first..first + contents.starts.len() as u64,
                arrival: first_arrival.plus(tick),
                duplicate: false,
                bad: contents.bad,
                first_bad: contents.first_bad.clone(),
            };
            let head = Message::head(&pending.send, pending.digest, &contents, &sent, followers);
            let followers =
                followers + parts::followers(&pending.send.parts, contents.starts.len());
            group.push(Placed { pending, sent, head, followers });
        }
        groups
    }

    /// Appends each group to its partition, the first on this thread and the others beside it.
    fn append(&self, groups: &[(u32, Vec<Placed>)]) -> Vec<Result<u64, LogError>> {
        thread::scope(|scope| {
            let mut appends = groups.iter().map(|(partition, group)| {
                let log = &self.partitions[*partition as usize].log;
                let parts = group.iter().map(|one| vec![&one.head[..], &one.pending.send.body]);
                let records: Vec<_> = parts.collect();
                move || log.append_all(&records)
            });
            let own = appends.next();
            let others: Vec<_> =
                appends.map(|append| thread::Builder::new().spawn_scoped(scope, append)).collect();
            let joined = others.into_iter().map(|thread| {
                thread
                    .at(&self.folder)?
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            own.map(|append| append()).into_iter().chain(joined).collect()
        })
    }
}
