//! Templates: decoding an event by the layout of earlier ones.
//!
//! Between its values, an object is **runs** of bytes such as `,"site":` that other events most
//! likely repeat. A **step** is a run and what to do with the value after it. The step that came
//! next last time is tried first, with one comparison; if it does not fit, the run is looked up by
//! its hash. So keys may be missing or come in any order. An event with a run that is not known goes
//! to the parser, and that run is learnt.
//!
//! Invariant: a template accepts only what the parser accepts, with the same result. Each run has
//! been through the JSON library, and a value that is not plain goes to the parser.

mod plain;
mod steps;

use std::cell::Cell;

use self::plain::{GLANCE, Number};
use self::steps::{RUN, Slot, Step, Steps};
use super::framing::is_separator;
use super::keys::Keys;
use super::parse::{DEEPEST, Parser, Target, Wanted};
use crate::data::{Column, ValueRef};
use crate::format::Events;
use crate::format::scan::skip;

/// A hit earns one point, up to this many, and a miss costs two.
const FULL_CREDIT: usize = 4096;
/// How many events go straight to the parser once the credit is spent.
const REST: u32 = 1 << 16;

/// The layouts met so far.
pub struct Templates {
    steps: Steps,
    /// Those of the steps. The parser may forget its own at any time.
    keys: Keys,
    /// How many objects have been begun.
    objects: u64,
    credit: usize,
    resting: u32,
}

impl Templates {
    pub fn new(wanted: &Wanted) -> Templates {
        Templates {
            steps: Steps::new(wanted),
            keys: Keys::default(),
            objects: 0,
            credit: FULL_CREDIT,
            resting: 0,
        }
    }

    /// Appends the event at the start of `text`, which is at `position`, if it fits; and so on for
    /// those that follow and start before `until`. Returns the end of the last, or 0.
    /// Events are decoded into the `filled` columns only.
    #[inline(never)]
    pub fn decode(
        &mut self,
        text: &str,
        (position, until): (u64, usize),
        (parser, filled): (&mut Parser, &[usize]),
        events: &mut Events,
    ) -> usize {
        if self.resting > 0 {
            self.resting -= 1;
            return 0;
        }
        let (mut start, mut end, before) = (0, 0, events.positions.len());
        let (steps, keys, objects) = (&self.steps, &mut self.keys, self.objects);
        let mut walk = Walk { steps, keys, text, parser, objects, filled: 0, lesson: None };
        while start < until && text.as_bytes().get(start) == Some(&b'{') {
            walk.filled = usize::from(steps.event().usage.any());
            let Some(next) = walk.members(steps.event(), start, &mut events.columns) else {
                walk.parser.reset();
                events.abandon_row();
                break;
            };
            if walk.filled < filled.len() {
                events.fill_lacking(filled);
            }
            events.positions.push(position + start as u64);
            (start, end) = (skip(text.as_bytes(), next, is_separator), next);
        }
        self.objects = walk.objects;
        match walk.lesson {
            Some(Lesson::Run(slot, text)) => {
                _ = self.steps.learn(slot, text, &mut self.keys, parser)
            }
            Some(Lesson::Array(slot)) => self.steps.learn_array(slot),
            None => {}
        }
        self.credit = match events.positions.len() - before {
            0 => self.credit.saturating_sub(2),
            hits => FULL_CREDIT.min(self.credit + hits),
        };
        if self.credit == 0 || self.keys.is_overfull() {
            let resting = if self.credit == 0 { REST } else { 0 };
            *self = Templates { resting, ..Templates::new(&self.steps.event().wanted) };
        }
        end
    }
}

/// The decoding of some events. Each method returns the end of what it read, if that fits.
struct Walk<'a, 'text> {
    steps: &'a Steps,
    keys: &'a mut Keys,
    text: &'text str,
    parser: &'a mut Parser,
    objects: u64,
    /// How many columns have had their value from this event.
    filled: usize,
    lesson: Option<Lesson<'text>>,
}

/// What stopped a walk in the slot with some number, and can be learnt.
enum Lesson<'text> {
    /// The run at the start of this text.
    Run(usize, &'text [u8]),
    Array(usize),
}

impl<'a> Walk<'a, '_> {
    /// Reads the object at `at`, which is in `slot`.
    #[inline(always)]
    fn members(&mut self, slot: &'a Slot, mut at: usize, columns: &mut [Column]) -> Option<usize> {
        self.objects += 1;
        let (text, (steps, slots), object) = (self.text, self.steps.all(), self.objects);
        let mut link = &slot.first;
        loop {
            let rest = text.as_bytes().get(at..)?;
            let view: &[u8; RUN] = rest.first_chunk()?;
            let step = match steps.get(link.get() as usize) {
                Some(likely) if likely.run.starts(view, rest) => likely,
                _ => self.search(slot, link, at)?,
            };
            (at, link) = (at + step.run.len(), &step.next);
            let Some(member) = step.member else { break };
            let member = slots.get(member as usize)?;
            if member.met_in.replace(object) == object {
                return None;
            }
            at = self.value(member, at, columns)?;
        }
        if slot.usage.any() {
            self.parser.deliver_record(self.steps.shape(slot, self.keys), slot.usage, columns);
        }
        Some(at)
    }

    #[inline(never)]
    fn search(&mut self, slot: &'a Slot, link: &Cell<u32>, at: usize) -> Option<&'a Step> {
        let text = &self.text.as_bytes()[at..];
        // A brace opens the first run of an object, and no other.
        (std::ptr::eq(link, &slot.first) == text.starts_with(b"{")).then_some(())?;
        let found = self.steps.follow(slot, link, text);
        if found.is_none() {
            self.lesson = Some(Lesson::Run(slot.number, text));
        }
        found
    }

    #[inline(always)]
    fn value(&mut self, slot: &'a Slot, at: usize, columns: &mut [Column]) -> Option<usize> {
        // Each kind of value is delivered apart, so that its type is known when compiling.
        macro_rules! deliver {
            ($value:expr, $length:expr) => {{
                if slot.usage.any() {
                    self.filled += usize::from(slot.usage.column.is_some());
                    self.parser.deliver($value, slot.usage, columns);
                }
                return Some(at + $length);
            }};
        }
        let text = self.text;
        let view: &[u8; 1 + GLANCE] = text.as_bytes().get(at..)?.first_chunk()?;
        if let [b'"', block @ ..] = view {
            if let Some(length) = plain::text(text.as_bytes(), at + 1, block, &slot.habit) {
                deliver!(ValueRef::Text(text.get(at + 1..at + 1 + length)?), length + 2)
            }
        } else if let Some(number) = Number::at(view, &slot.habit) {
            match number.is_int() {
                true => deliver!(ValueRef::Int(number.int()), number.signed_length),
                false => deliver!(ValueRef::Float(number.float()?), number.signed_length),
            }
        }
        self.other(slot, at, columns)
    }

    #[inline(never)]
    fn other(&mut self, slot: &'a Slot, at: usize, columns: &mut [Column]) -> Option<usize> {
        let (usage, depth) = (slot.usage, slot.depth);
        let (bytes, at) = (self.text.as_bytes(), skip(self.text.as_bytes(), at, is_space));
        self.filled += usize::from(usage.column.is_some());
        let (value, length) = match bytes[at..] {
            [b'{' | b'[', ..] if depth >= DEEPEST => return None,
            [b'{', ..] => return self.members(slot, at, columns),
            [b'[', ..] => return self.elements(slot, at, columns),
            [b't', b'r', b'u', b'e', ..] => (ValueRef::Bit(true), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (ValueRef::Bit(false), 5),
            [b'n', b'u', b'l', b'l', ..] => (ValueRef::Null, 4),
            _ => {
                return Some(
                    at + self.parser.parse(&bytes[at..], Target::of(usage, depth), columns).ok()?,
                );
            }
        };
        self.parser.deliver(value, usage, columns);
        Some(at + length)
    }

    /// Reads the array at `at`, which is in `slot`.
    #[inline(never)]
    fn elements(&mut self, slot: &'a Slot, at: usize, columns: &mut [Column]) -> Option<usize> {
        let (bytes, mut count) = (self.text.as_bytes(), 0);
        let Some(element) = self.steps.element(slot) else {
            self.lesson = Some(Lesson::Array(slot.number));
            return None;
        };
        let mut at = skip(bytes, at + 1, is_space);
        while *bytes.get(at)? != b']' {
            if count > 0 {
                (bytes[at] == b',').then_some(())?;
                at = skip(bytes, at + 1, is_space);
            }
            at = skip(bytes, self.value(element, at, columns)?, is_space);
            count += 1;
        }
        if slot.usage.any() {
            self.parser.deliver_array(count, slot.usage, columns);
        }
        Some(at + 1)
    }
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

#[cfg(test)]
impl Templates {
    /// Templates that are never tried.
    pub fn unused() -> Templates {
        Templates { resting: u32::MAX, ..Templates::new(&Wanted::default()) }
    }
}
