//! Taking each message of a session once.
//!
//! After a crash the broker repeats the messages whose acknowledgement it lacks, under their old
//! ids. So a message's mark is its id and a hash of its content, and a repeat that has the mark of
//! a stored message is only acknowledged.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use compact_str::ToCompactString;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::link::{Heard, Link, Message, WINDOW};
use crate::connect::{Delivery, Error, Marks, Received, Subscription};
use crate::data::{Value, same_name};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);
const DELIVERY_BYTES: usize = 4 << 20;
/// How many of the latest messages are known again, at least.
const REMEMBERED: usize = 2 * WINDOW as usize;
/// The property that holds a message's topic.
const TOPIC: &str = "topic";

pub struct Session {
    link: Box<dyn Link>,
    failure: Box<dyn Fn(String) -> Error>,
    /// The filters that a topic must pass, where the broker cannot be left to see to it.
    only: Option<Vec<String>>,
    /// Whether the broker had the session already.
    is_resumed: bool,
    /// Whether the broker may still be sending what it had queued.
    is_catching_up: bool,
    heard: VecDeque<Message>,
    unacknowledged: Vec<u16>,
    /// By id, a message's hash and how many were taken before it.
    taken: HashMap<u16, (u64, usize)>,
    count: usize,
    warnings: Vec<String>,
}

impl Session {
    pub fn open(
        link: Box<dyn Link>,
        name: &str,
        marks: Marks,
        only: Option<Vec<String>>,
        failure: Box<dyn Fn(String) -> Error>,
    ) -> Result<Session, Error> {
        let taken =
            marks.iter().filter_map(|(id, hash)| Some((id.parse::<u16>().ok()?, (*hash, 0))));
        let mut session = Session {
            link,
            failure,
            only,
            is_resumed: false,
            is_catching_up: true,
            heard: VecDeque::new(),
            unacknowledged: Vec::new(),
            taken: taken.collect(),
            count: 0,
            warnings: Vec::new(),
        };
        session.subscribe().map_err(&session.failure)?;
        if !session.is_resumed && !marks.is_empty() {
            let loss = "what was published while Freshet was away is missing";
            session
                .warnings
                .push(format!("{name}: the broker had not kept the session, so {loss}"));
        }
        Ok(session)
    }

    fn subscribe(&mut self) -> Result<(), String> {
        loop {
            match self.expect()? {
                Heard::Connected { has_session } => {
                    self.is_resumed = has_session;
                    self.link.subscribe()?;
                }
                Heard::Subscribed { is_granted: true } => return Ok(()),
                Heard::Subscribed { .. } => return Err("the broker refuses the topic".into()),
                other => self.note(other),
            }
        }
    }

    fn expect(&mut self) -> Result<Heard, String> {
        self.link.listen(ANSWER_WITHIN)?.ok_or_else(|| "the broker does not answer".into())
    }

    fn note(&mut self, heard: Heard) {
        match heard {
            Heard::Message(message) => self.heard.push_back(message),
            // Under steady traffic there is no silence to show it.
            Heard::Pong => self.is_catching_up = false,
            _ => {}
        }
    }

    /// Waits a moment for a message, then takes those that have come with it.
    fn gather(&mut self) -> Result<(), String> {
        let mut bytes = 0;
        while self.heard.len() < usize::from(WINDOW) && bytes < DELIVERY_BYTES {
            let wait = if self.heard.is_empty() { POLL } else { Duration::ZERO };
            let Some(heard) = self.link.listen(wait)? else {
                self.is_catching_up &= wait.is_zero();
                break;
            };
            bytes += if let Heard::Message(message) = &heard { message.body.len() } else { 0 };
            self.note(heard);
        }
        Ok(())
    }

    /// `None` for a message that is not wanted, or was stored before.
    fn take(&mut self, message: Message) -> Option<Received> {
        let Message { id, is_repeat, is_retained, topic, properties, body } = message;
        self.unacknowledged.extend(id);
        let hash = xxh3_64_with_seed(&body, xxh3_64(topic.as_bytes()));
        let earlier = id.and_then(|id| self.taken.insert(id, (hash, self.count)));
        self.count += usize::from(id.is_some());
        let passes = |filter: &String| filter.starts_with('$') || rumqttc::matches(&topic, filter);
        // Subscribing again brings the retained messages again.
        if is_repeat && earlier.is_some_and(|(known, _)| known == hash)
            || is_retained && self.is_resumed
            || self.only.as_ref().is_some_and(|filters| !filters.iter().any(passes))
        {
            return None;
        }
        let own = properties.iter().filter(|(name, _)| !same_name(name, TOPIC));
        let own = own.map(|(name, value)| (name.as_str(), Value::from(value.as_str())));
        Some(Received {
            body: body.into(),
            properties: Some(own.chain([(TOPIC, topic.into())]).collect()),
            mark: id.map(|id| (id.to_compact_string(), hash)),
            ..Received::default()
        })
    }

    fn send_acknowledgements(&mut self) -> Result<(), String> {
        let mut left = self.unacknowledged.len();
        self.unacknowledged.drain(..).try_for_each(|id| self.link.acknowledge(id))?;
        while left > 0 {
            match self.expect()? {
                Heard::Acknowledged => left -= 1,
                other => self.note(other),
            }
        }
        Ok(())
    }
}

impl Subscription for Session {
    fn poll(&mut self) -> Result<Delivery, Error> {
        self.gather().map_err(&self.failure)?;
        let heard: Vec<_> = self.heard.drain(..self.heard.len().min(WINDOW.into())).collect();
        let messages = heard.into_iter().filter_map(|message| self.take(message)).collect();
        let mut forget = Vec::new();
        if self.taken.len() > 2 * REMEMBERED {
            let old = self.taken.extract_if(|_, (_, before)| *before + REMEMBERED < self.count);
            forget.extend(old.map(|(id, _)| id.to_compact_string()));
        }
        Ok(Delivery {
            messages,
            behind: if self.is_catching_up { vec![0] } else { vec![] },
            backlog: 0,
            forget,
            warnings: std::mem::take(&mut self.warnings),
        })
    }

    fn acknowledge(&mut self) -> Result<(), Error> {
        self.send_acknowledgements().map_err(&self.failure)
    }
}
