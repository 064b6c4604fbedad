//! Templates: decoding an event by the layout of earlier ones.
//!
//! Between its values, an object is **runs** of bytes such as `,"site":` that other events most
//! likely repeat. A **step** is a run and what to do with the value after it. The step that came
//! next last time is tried first, with one comparison; if it does not fit, the run is looked up by
//! its hash. So keys may be missing or come in any order, and each is parsed only once in all.
//!
//! Invariant: a template accepts only what the parser accepts, with the same result. Each run has
//! been through the JSON library, and a value that is not plain goes to the parser.

mod plain;
mod steps;

use self::plain::GLANCE;
use self::steps::{RUN, Steps};
use super::framing::is_separator;
use super::keys::Key;
use super::parse::{DEEPEST, Parser, Target, Use, Wanted};
use crate::data::{Column, ValueRef};
use crate::format::Events;
use crate::format::scan::skip;

/// A hit earns one point, up to this many, and a miss costs two.
const FULL_CREDIT: usize = 4096;
/// How many events go straight to the parser once the credit is spent.
const REST: u32 = 1 << 16;
/// A step sees its run and the start of its value with one bounds check.
const VIEW: usize = RUN + 1 + GLANCE;

/// The layouts met so far.
pub struct Templates {
    steps: Steps,
    credit: usize,
    resting: u32,
}

impl Templates {
    pub fn new(wanted: &Wanted) -> Templates {
        Templates { steps: Steps::new(wanted.clone()), credit: FULL_CREDIT, resting: 0 }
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
        self.steps.trim();
        let (mut start, mut end, before) = (0, 0, events.positions.len());
        let mut open = Vec::new();
        while start < until && text.as_bytes().get(start) == Some(&b'{') {
            let (steps, columns) = (&mut self.steps, &mut events.columns[..]);
            let mut walk = Walk { steps, text, parser, columns, open: &mut open, filled: 0 };
            let Some(next) = walk.members(Steps::EVENT, start) else {
                parser.reset();
                events.abandon_row();
                break;
            };
            if walk.filled < filled.len() {
                events.fill_lacking(filled);
            }
            events.positions.push(position + start as u64);
            (start, end) = (skip(text.as_bytes(), next, is_separator), next);
        }
        self.credit = match events.positions.len() - before {
            0 => self.credit.saturating_sub(2),
            hits => FULL_CREDIT.min(self.credit + hits),
        };
        if self.credit == 0 {
            self.steps.forget();
            (self.credit, self.resting) = (FULL_CREDIT, REST);
        }
        end
    }
}

/// The decoding of one event. Each method returns the end of what it read, if that fits.
struct Walk<'a> {
    steps: &'a mut Steps,
    text: &'a str,
    parser: &'a mut Parser,
    columns: &'a mut [Column],
    /// The keys of the records that are being built.
    open: &'a mut Vec<Key>,
    /// How many columns have had their value.
    filled: usize,
}

impl Walk<'_> {
    /// Reads the object at `at`, which is in `slot`.
    #[inline(always)]
    fn members(&mut self, slot: u32, mut at: usize) -> Option<usize> {
        let (bytes, first) = (self.text.as_bytes(), self.open.len());
        let (mut index, object) = self.steps.begin(slot);
        loop {
            let view: &[u8; VIEW] = bytes.get(at..)?.first_chunk()?;
            index = self.steps.after(index, view.first_chunk()?, &bytes[at..], self.parser)?;
            let step = self.steps.step(index);
            at += step.run.len();
            let Some(member) = step.member else { break };
            self.steps.meet(member.slot, object)?;
            if member.usage.kept {
                self.open.push(member.key);
            }
            at = self.value(member.slot, member.usage, at)?;
        }
        let usage = self.steps.slot(slot).usage;
        if usage.any() {
            let shape = self.steps.shape(&self.open[first..]);
            self.open.truncate(first);
            self.filled += usize::from(slot == Steps::EVENT);
            self.parser.deliver_record(shape, usage, self.columns);
        }
        Some(at)
    }

    #[inline(always)]
    fn value(&mut self, slot: u32, usage: Use, at: usize) -> Option<usize> {
        self.filled += usize::from(usage.column.is_some());
        self.plain(slot, usage, at).or_else(|| self.other(slot, usage, at))
    }

    #[inline(always)]
    fn plain(&mut self, slot: u32, usage: Use, at: usize) -> Option<usize> {
        // Each kind of value is delivered apart, so that its type is known when compiling.
        macro_rules! deliver {
            ($value:expr, $length:expr) => {{
                if usage.any() {
                    self.parser.deliver($value, usage, self.columns);
                }
                Some(at + $length)
            }};
        }
        let view: &[u8; 1 + GLANCE] = self.text.as_bytes().get(at..)?.first_chunk()?;
        let habit = &mut self.steps.slot(slot).habit;
        match view {
            [b'"', block @ ..] => {
                let length = plain::text(self.text.as_bytes(), at + 1, block, habit)?;
                deliver!(ValueRef::Text(self.text.get(at + 1..at + 1 + length)?), length + 2)
            }
            [b'-' | b'0'..=b'9', ..] => {
                let number = plain::Number::at(view, habit)?;
                match number.is_int() {
                    true => deliver!(ValueRef::Int(number.int()), number.length()),
                    false => deliver!(ValueRef::Float(number.float()?), number.length()),
                }
            }
            [b't', b'r', b'u', b'e', ..] => deliver!(ValueRef::Bit(true), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => deliver!(ValueRef::Bit(false), 5),
            [b'n', b'u', b'l', b'l', ..] => deliver!(ValueRef::Null, 4),
            _ => None,
        }
    }

    #[inline(never)]
    fn other(&mut self, slot: u32, usage: Use, at: usize) -> Option<usize> {
        let (bytes, depth) = (self.text.as_bytes(), self.steps.slot(slot).depth);
        match *bytes.get(at)? {
            b'{' | b'[' if depth >= DEEPEST => None,
            b'{' => self.members(slot, at),
            b'[' => self.elements(slot, usage, at),
            byte if is_space(byte) => {
                let at = skip(bytes, at, is_space);
                self.plain(slot, usage, at).or_else(|| self.other(slot, usage, at))
            }
            _ => {
                let length = self.parser.parse(&bytes[at..], Target::of(usage, depth), self.columns);
                Some(at + length.ok()?)
            }
        }
    }

    /// Reads the array at `at`, which is in `slot`.
    #[inline(always)]
    fn elements(&mut self, slot: u32, usage: Use, at: usize) -> Option<usize> {
        let (bytes, inner) = (self.text.as_bytes(), self.steps.element(slot)?);
        let (each, mut count) = (self.steps.slot(inner).usage, 0);
        let mut at = skip(bytes, at + 1, is_space);
        while *bytes.get(at)? != b']' {
            if count > 0 {
                (bytes[at] == b',').then_some(())?;
                at = skip(bytes, at + 1, is_space);
            }
            at = skip(bytes, self.value(inner, each, at)?, is_space);
            count += 1;
        }
        if usage.any() {
            self.parser.deliver_array(count, usage, self.columns);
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
