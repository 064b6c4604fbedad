//! Templates: decoding an event by the layout of an earlier one.
//!
//! Between its values, an event is runs of bytes such as `,"site":{"id":` that the next event
//! most likely repeats. A template checks those runs whole and reads only the values. Templates
//! that begin alike share their first steps, so together they form a tree, and optional fields or
//! several kinds of event cost one failed comparison where the layouts part.
//!
//! Invariant: a template accepts only what the parser accepts, with the same result. Its runs come
//! from an event that the parser accepted, and a value that is not plain goes to the parser.

use std::ops::Range;

use super::parse::{Action, Parser, Target, Use};
use crate::data::ValueRef;
use crate::format::Events;
use crate::format::scan::find_special;

const MOST_STEPS: usize = 1 << 14;
/// How many layouts may part at one step.
const MOST_BRANCHES: usize = 48;
const LONGEST_RUN: usize = 512;
/// A hit earns one point, up to this many, and a miss costs two.
const FULL_CREDIT: u32 = 4096;
/// How many events go straight to the parser once the credit is spent.
const REST: u32 = 1 << 16;

/// The layouts met so far.
pub struct Templates {
    /// A step is followed by the next one in the list.
    steps: Vec<Step>,
    credit: u32,
    resting: u32,
}

struct Step {
    run: Run,
    then: Then,
    /// The step to try if this one does not fit.
    otherwise: Option<u32>,
}

#[derive(PartialEq)]
enum Then {
    Do(Action),
    /// The event is over, and lacks these columns.
    Finish(Box<[usize]>),
}

/// Bytes that must be there, the first 16 ready to be compared at once.
#[derive(PartialEq)]
struct Run {
    head: [u64; 2],
    mask: [u64; 2],
    tail: Box<[u8]>,
    length: usize,
}

impl Run {
    fn new(bytes: &[u8]) -> Run {
        let (first, tail) = bytes.split_at(bytes.len().min(16));
        let (mut head, mut mask) = ([0; 16], [0; 16]);
        head[..first.len()].copy_from_slice(first);
        mask[..first.len()].fill(0xff);
        Run { head: words(&head), mask: words(&mask), tail: tail.into(), length: bytes.len() }
    }

    /// `None` if too few bytes are left to tell.
    #[inline(always)]
    fn is_at(&self, bytes: &[u8], at: usize) -> Option<bool> {
        let (head, rest) = bytes.get(at..)?.split_first_chunk()?;
        let [low, high] = words(head);
        let differs = (low ^ self.head[0]) & self.mask[0] | (high ^ self.head[1]) & self.mask[1];
        Some(differs == 0 && (self.tail.is_empty() || rest.starts_with(&self.tail)))
    }
}

#[inline(always)]
fn words(bytes: &[u8; 16]) -> [u64; 2] {
    let both = u128::from_le_bytes(*bytes);
    [both as u64, (both >> 64) as u64]
}

impl Default for Templates {
    fn default() -> Templates {
        Templates { steps: Vec::new(), credit: FULL_CREDIT, resting: 0 }
    }
}

impl Templates {
    /// Appends the values of the event at the start of `text` and returns its length, if it fits.
    #[inline(always)]
    pub fn decode(
        &mut self,
        text: &str,
        parser: &mut Parser,
        events: &mut Events,
    ) -> Option<usize> {
        if self.resting > 0 {
            self.resting -= 1;
            return None;
        }
        let length = self.follow(text, parser, events);
        if length.is_some() {
            self.credit = FULL_CREDIT.min(self.credit + 1);
        } else {
            parser.reset();
            events.abandon_row();
            self.credit = self.credit.saturating_sub(2);
            if self.credit == 0 {
                *self = Templates { resting: REST, ..Templates::default() };
            }
        }
        length
    }

    #[inline(always)]
    fn follow(&self, text: &str, parser: &mut Parser, events: &mut Events) -> Option<usize> {
        let (mut index, mut at) = (0, 0);
        loop {
            let step = self.steps.get(index)?;
            let end = at + step.run.length;
            let fits = step.run.is_at(text.as_bytes(), at)?;
            at = match &step.then {
                Then::Do(Action::Value(usage, depth)) if fits && begins_value(text, end) => {
                    value(text, end, *usage, *depth, parser, events)?
                }
                Then::Do(Action::Record(usage, shape)) if fits => {
                    parser.deliver_record(shape.clone(), *usage, &mut events.columns);
                    end
                }
                Then::Finish(lacking) if fits => {
                    lacking.iter().for_each(|&column| events.lacks(column));
                    return Some(end);
                }
                _ => {
                    index = step.otherwise? as usize;
                    continue;
                }
            };
            index += 1;
        }
    }

    /// Whether [`Templates::learn`] is worth calling.
    pub fn have_room(&self) -> bool {
        self.resting == 0 && self.steps.len() < MOST_STEPS
    }

    /// Adds the layout of `event`, given what the parser did with it.
    pub fn learn(&mut self, event: &[u8], trace: Vec<(Range<usize>, Action)>, lacking: Vec<usize>) {
        if trace.len() > MOST_STEPS {
            return;
        }
        let actions = trace.into_iter().map(|(read, action)| (read, Then::Do(action)));
        let finish = (event.len()..event.len(), Then::Finish(lacking.into()));
        let (mut steps, mut at) = (Vec::new(), 0);
        for (read, then) in actions.chain([finish]) {
            if read.start - at > LONGEST_RUN {
                return;
            }
            steps.push(Step { run: Run::new(&event[at..read.start]), then, otherwise: None });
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

/// An object, and white space before a value, belong to the run of some other step.
#[inline(always)]
fn begins_value(text: &str, at: usize) -> bool {
    text.as_bytes().get(at).is_some_and(|byte| (b'!'..b'{').contains(byte))
}

/// Reads the value at `at`, and returns where it ends.
#[inline(always)]
fn value(
    text: &str,
    at: usize,
    usage: Use,
    depth: usize,
    parser: &mut Parser,
    events: &mut Events,
) -> Option<usize> {
    let (bytes, columns) = (text.as_bytes(), &mut events.columns[..]);
    // Each arm delivers for itself, so that the type of its value is known when compiling.
    macro_rules! deliver {
        ($value:expr, $end:expr) => {{
            if usage.any() {
                parser.deliver($value, usage, columns);
            }
            return Some($end);
        }};
    }
    match bytes.get(at..)? {
        [b'"', ..] => {
            let end = find_special(bytes, at + 1, b'\\');
            if bytes.get(end) == Some(&b'"') {
                deliver!(ValueRef::Text(text.get(at + 1..end)?), end + 1);
            }
        }
        [b'-' | b'0'..=b'9', ..] => match Decimal::at(bytes, at) {
            Some(number) if number.fraction == 0 => {
                deliver!(ValueRef::Int(number.int()), number.end)
            }
            Some(number) => deliver!(ValueRef::Float(number.float(bytes, at)?), number.end),
            None => {}
        },
        [b't', b'r', b'u', b'e', ..] => deliver!(ValueRef::Bit(true), at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => deliver!(ValueRef::Bit(false), at + 5),
        [b'n', b'u', b'l', b'l', ..] => deliver!(ValueRef::Null, at + 4),
        _ => {}
    }
    Some(at + parser.parse(&bytes[at..], Target::of(usage, depth), columns).ok()?)
}

/// A number with no exponent and at most 18 digits before its point.
struct Decimal {
    negative: bool,
    /// The digits as one integer, if there are few enough.
    magnitude: u64,
    digits: usize,
    /// How many of them follow the point.
    fraction: usize,
    end: usize,
}

impl Decimal {
    #[inline(always)]
    fn at(bytes: &[u8], at: usize) -> Option<Decimal> {
        let negative = bytes[at] == b'-';
        let first = at + usize::from(negative);
        let (mut magnitude, mut end) = (0u64, first);
        let mut read_digits = |end: &mut usize| {
            let start = *end;
            while let Some(digit @ b'0'..=b'9') = bytes.get(*end) {
                magnitude = magnitude.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
                *end += 1;
            }
            Some(*end - start).filter(|count| *count > 0)
        };
        let (whole, mut fraction) = (read_digits(&mut end)?, 0);
        if bytes.get(end) == Some(&b'.') {
            end += 1;
            fraction = read_digits(&mut end)?;
        }
        let plain = whole <= 18 && (whole == 1 || bytes[first] != b'0');
        (plain && bytes.get(end)? | 0x20 != b'e').then_some(Decimal {
            negative,
            magnitude,
            digits: whole + fraction,
            fraction,
            end,
        })
    }

    #[inline(always)]
    fn int(&self) -> i64 {
        if self.negative { -(self.magnitude as i64) } else { self.magnitude as i64 }
    }

    /// With up to 15 digits both sides of the division are exact, so it rounds correctly.
    #[inline(always)]
    fn float(&self, bytes: &[u8], start: usize) -> Option<f64> {
        const POWERS: [f64; 15] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        if self.digits > 15 {
            return fast_float2::parse(&bytes[start..self.end]).ok();
        }
        let magnitude = self.magnitude as i64 as f64 / POWERS.get(self.fraction)?;
        Some(if self.negative { -magnitude } else { magnitude })
    }
}

#[cfg(test)]
impl Templates {
    /// Templates that are never tried.
    pub fn unused() -> Templates {
        Templates { resting: u32::MAX, ..Templates::default() }
    }
}
