//! Templates: decoding an event by the layout of an earlier one.
//!
//! Between its values, an event is runs of bytes such as `,"site":{"id":` that the next event
//! most likely repeats. A template checks those runs whole and reads only the values. Templates
//! that begin alike share their first steps, so together they form a tree, and optional fields or
//! several kinds of event cost one failed comparison where the layouts part.
//!
//! Invariant: a template accepts only what the parser accepts, with the same result. Its runs come
//! from an event that the parser accepted, and a value that is not plain goes to the parser.

use std::cell::Cell;
use std::ops::Range;

use super::number::{GLANCE, Plain};
use super::parse::{Action, Parser, Target, Use};
use crate::data::{Column, Shape, ValueRef};
use crate::format::Events;
use crate::format::block::{BLOCK, Block, same, special};
use crate::format::scan::find_special;

const MOST_STEPS: usize = 1 << 14;
/// How many layouts may part at one step.
const MOST_BRANCHES: usize = 48;
/// A hit earns one point, up to this many, and a miss costs two.
const FULL_CREDIT: usize = 4096;
/// How many events go straight to the parser once the credit is spent.
const REST: u32 = 1 << 16;

/// The layouts met so far.
pub struct Templates {
    /// A step is followed by the next one in the list.
    steps: Vec<Step>,
    credit: usize,
    resting: u32,
}

struct Step {
    run: Run,
    then: Then,
    /// The step to try if this one does not fit.
    otherwise: Option<u32>,
    /// The length of the last short text that this step read.
    text_length: Cell<u8>,
}

/// Bytes that must be there.
#[derive(PartialEq)]
struct Run {
    bytes: Block,
    /// A bit for each byte that is only padding.
    padding: u32,
    length: u8,
}

impl Run {
    fn new(run: &[u8]) -> Run {
        let mut bytes = [0; BLOCK];
        bytes[..run.len()].copy_from_slice(run);
        Run { bytes, padding: u32::MAX << run.len(), length: run.len() as u8 }
    }
}

#[derive(PartialEq)]
#[repr(u8)]
enum Then {
    /// Read a value, at this depth.
    Value(Use, usize),
    /// Make a record of the values kept last.
    Record(Use, Shape),
    /// The run goes on in the next step.
    Continue,
    /// The event is over, and lacks these columns.
    Finish(Box<[usize]>),
}

impl Default for Templates {
    fn default() -> Templates {
        Templates { steps: Vec::new(), credit: FULL_CREDIT, resting: 0 }
    }
}

impl Templates {
    /// Appends the event at the start of `text`, which is at `position`, if it fits; and so on for
    /// those that follow closely and start before `until`. Returns the end of the last, or 0.
    #[inline(never)]
    pub fn decode(
        &mut self,
        text: &str,
        (position, until): (u64, usize),
        parser: &mut Parser,
        events: &mut Events,
    ) -> usize {
        if self.resting > 0 {
            self.resting -= 1;
            return 0;
        }
        let (mut start, mut end, before) = (0, 0, events.positions.len());
        loop {
            let Some(next) = follow(&self.steps, text, start, parser, events) else {
                parser.reset();
                events.abandon_row();
                break;
            };
            events.positions.push(position + start as u64);
            (start, end) = (next + 1, next);
            if start >= until || !matches!(text.as_bytes()[end..], [b'\n' | b',', b'{', ..]) {
                break;
            }
        }
        self.credit = match events.positions.len() - before {
            0 => self.credit.saturating_sub(2),
            hits => FULL_CREDIT.min(self.credit + hits),
        };
        if self.credit == 0 {
            *self = Templates { resting: REST, ..Templates::default() };
        }
        end
    }

    /// Whether [`Templates::learn`] is worth calling.
    pub fn have_room(&self) -> bool {
        self.resting == 0 && self.steps.len() < MOST_STEPS
    }

    /// Adds the layout of `event`, given what the parser did with it.
    pub fn learn(&mut self, event: &[u8], trace: Vec<(Range<usize>, Action)>, lacking: Vec<usize>) {
        let actions = trace.into_iter().map(|(read, action)| match action {
            Action::Value(usage, depth) => (read, Then::Value(usage, depth)),
            Action::Record(usage, shape) => (read, Then::Record(usage, shape)),
        });
        let finish = (event.len()..event.len(), Then::Finish(lacking.into()));
        let step =
            |run, then| Step { run: Run::new(run), then, otherwise: None, text_length: 0.into() };
        let (mut steps, mut at) = (Vec::new(), 0);
        for (read, then) in actions.chain([finish]) {
            let (blocks, rest) = event[at..read.start].as_chunks::<BLOCK>();
            if steps.len() + blocks.len() > MOST_STEPS {
                return;
            }
            steps.extend(blocks.iter().map(|block| step(&block[..], Then::Continue)));
            steps.push(step(rest, then));
            at = read.end;
        }
        self.graft(steps);
    }

    /// Adds a template's steps from the first that no other template shares.
    fn graft(&mut self, mut steps: Vec<Step>) {
        let (mut index, mut shared, mut branches) = (0, 0, 1);
        let end = self.steps.len() as u32;
        while let Some(known) = self.steps.get_mut(index) {
            if known.run == steps[shared].run && known.then == steps[shared].then {
                (index, shared, branches) = (index + 1, shared + 1, 1);
            } else {
                branches += 1;
                if branches > MOST_BRANCHES {
                    return;
                }
                index = *known.otherwise.get_or_insert(end) as usize;
            }
            if shared == steps.len() {
                return;
            }
        }
        self.steps.extend(steps.drain(shared..));
    }
}

/// A step sees its run, a sign or a quote, and the start of its value, with one bounds check.
const VIEW: usize = BLOCK + 1 + GLANCE;

/// Appends the values of the event at `at` and returns its end, if some template fits it.
#[inline(always)]
fn follow(
    steps: &[Step],
    text: &str,
    mut at: usize,
    parser: &mut Parser,
    events: &mut Events,
) -> Option<usize> {
    let mut ahead = steps.iter();
    loop {
        let step = ahead.next()?;
        let view: &[u8; VIEW] = text.as_bytes().get(at..)?.first_chunk()?;
        let length = usize::from(step.run.length).min(BLOCK);
        if same(view.first_chunk()?, &step.run.bytes) | step.run.padding == u32::MAX {
            let (start, columns) = (at + length, &mut events.columns[..]);
            if let Then::Value(usage, depth) = &step.then {
                let view = view[length..].first_chunk()?;
                if let Some(length) =
                    plain_value(text, start, view, &step.text_length, usage, parser, columns)
                {
                    at = start + length;
                    continue;
                }
                // An object, or white space, belongs to the run of some other step.
                if view[0] != b'{' && view[0] > b' ' {
                    let target = Target::of(*usage, *depth);
                    at = start + parser.parse(&text.as_bytes()[start..], target, columns).ok()?;
                    continue;
                }
            } else {
                if let Then::Finish(lacking) = &step.then {
                    lacking.iter().for_each(|&column| events.lacks(column));
                    return Some(start);
                }
                if let Then::Record(usage, shape) = &step.then {
                    parser.deliver_record(shape.clone(), *usage, columns);
                }
                at = start;
                continue;
            }
        }
        ahead = steps.get(step.otherwise? as usize..)?.iter();
    }
}

/// Delivers the value at `start`, whose first bytes are `view`, and returns its length.
/// `None` if it takes the parser to read it.
#[inline(always)]
fn plain_value(
    text: &str,
    start: usize,
    view: &[u8; 1 + GLANCE],
    text_length: &Cell<u8>,
    usage: &Use,
    parser: &mut Parser,
    columns: &mut [Column],
) -> Option<usize> {
    // Each kind of value is delivered apart, so that its type is known when compiling.
    macro_rules! deliver {
        ($value:expr, $length:expr) => {{
            if usage.any() {
                parser.deliver($value, *usage, columns);
            }
            Some($length)
        }};
    }
    if let [b'"', block @ ..] = view {
        // Confirming a length, unlike finding one, does not hold up the steps that follow.
        let mut length = usize::from(text_length.get()) % GLANCE;
        let mut found = special(block.first_chunk()?, b'\\');
        if length >= BLOCK {
            found |= special(block.last_chunk()?, b'\\') << BLOCK;
        }
        if found << (GLANCE - 1 - length) != 1 << (GLANCE - 1) {
            length = find_special(text.as_bytes(), start + 1, b'\\') - start - 1;
            text_length.set(length as u8);
        }
        if *block.get(length).or_else(|| text.as_bytes().get(start + 1 + length))? != b'"' {
            return None;
        }
        return deliver!(ValueRef::Text(text.get(start + 1..start + 1 + length)?), length + 2);
    }
    match view {
        [block @ .., _] if view[0] != b'-' => {
            if let Some(number) = Plain::at(block) {
                return match number.is_int() {
                    true => deliver!(ValueRef::Int(number.digits), number.length),
                    false => deliver!(ValueRef::Float(number.float(block)?), number.length),
                };
            }
        }
        [_, block @ ..] => {
            let number = Plain::at(block)?;
            return match number.is_int() {
                true => deliver!(ValueRef::Int(-number.digits), number.length + 1),
                false => deliver!(ValueRef::Float(-number.float(block)?), number.length + 1),
            };
        }
    }
    match view {
        [b't', b'r', b'u', b'e', ..] => deliver!(ValueRef::Bit(true), 4),
        [b'f', b'a', b'l', b's', b'e', ..] => deliver!(ValueRef::Bit(false), 5),
        [b'n', b'u', b'l', b'l', ..] => deliver!(ValueRef::Null, 4),
        _ => None,
    }
}

#[cfg(test)]
impl Templates {
    /// Templates that are never tried.
    pub fn unused() -> Templates {
        Templates { resting: u32::MAX, ..Templates::default() }
    }
}
