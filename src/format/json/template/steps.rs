//! The steps that have been learnt, and the **slots** that they lead to: the places in an event
//! where a value can be, such as `site`, `site.id` or the elements of `tags`.

use std::cell::Cell;
use std::collections::HashMap;

use hashbrown::HashTable;
use jiter::Jiter;
use smallvec::SmallVec;

use super::plain::Habit;
use crate::data::Shape;
use crate::format::block::{BLOCK, same, wide};
use crate::format::json::keys::{Key, Keys};
use crate::format::json::parse::{Parser, Target, Use, Wanted};

/// How many bytes of a run are compared without a call.
pub const RUN: usize = 2 * BLOCK;
/// A longer run is left to the parser.
const LONGEST_RUN: usize = 1024;
/// How many steps there may be, and how many slots.
const MOST: usize = 1 << 14;
/// How many runs may have one hash, as those do that begin alike.
const MOST_ALIKE: usize = 48;
/// A link that leads to no step yet.
const NOWHERE: u32 = u32::MAX;

pub struct Steps {
    steps: Vec<Step>,
    by_run: HashTable<(u64, u32)>,
    /// The first is that of a whole event.
    slots: Vec<Slot>,
    /// The slot of each member, by that of its object and the folded number of its key.
    members: HashMap<(usize, u32), usize>,
}

pub struct Step {
    pub run: Run,
    /// The slot of the value after the run. `None` if that closes the object.
    pub member: Option<u32>,
    /// The step that came after this one last time.
    pub next: Cell<u32>,
    key: Option<Key>,
    /// The slot of the object.
    within: usize,
}

pub struct Slot {
    pub number: usize,
    pub usage: Use,
    /// How many objects and arrays enclose it.
    pub depth: usize,
    pub wanted: Wanted,
    pub habit: Habit,
    /// The last object that had a value here, which shows a repeated key.
    pub met_in: Cell<u64>,
    /// The first step of the last object here.
    pub first: Cell<u32>,
    /// The shape of the objects here, for as long as they take the same steps.
    shape: Cell<Option<Shape>>,
    /// The slot of the elements of arrays here.
    element: Option<usize>,
}

/// Bytes that must be there.
pub struct Run {
    head: [u8; RUN],
    /// A bit for each byte of the head that is only padding.
    padding: u32,
    bytes: Box<[u8]>,
}

impl Run {
    fn new(bytes: &[u8]) -> Run {
        let (mut head, length) = ([0; RUN], bytes.len().min(RUN));
        head[..length].copy_from_slice(&bytes[..length]);
        Run { head, padding: u32::MAX.unbounded_shl(length as u32), bytes: bytes.into() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether `text`, which begins with `view`, begins with this.
    #[inline(always)]
    pub fn starts(&self, view: &[u8; RUN], text: &[u8]) -> bool {
        let ([a, b], [c, d]) = (view.as_chunks().0, self.head.as_chunks().0) else { return false };
        (same(a, c) | self.padding) as u16 == u16::MAX
            && (self.len() <= BLOCK
                || (same(b, d) | self.padding >> BLOCK) as u16 == u16::MAX
                    && (self.len() <= RUN || text.starts_with(&self.bytes)))
    }
}

impl Steps {
    pub fn new(wanted: &Wanted) -> Steps {
        let slots = vec![Slot::new(0, Target::event(wanted))];
        Steps { steps: Vec::new(), by_run: HashTable::new(), slots, members: HashMap::new() }
    }

    #[inline(always)]
    pub fn all(&self) -> (&[Step], &[Slot]) {
        (&self.steps, &self.slots)
    }

    /// The slot of a whole event.
    #[inline(always)]
    pub fn event(&self) -> &Slot {
        &self.slots[0]
    }

    /// The slot of the elements of an array in `slot`, if one has been met.
    #[inline(always)]
    pub fn element(&self, slot: &Slot) -> Option<&Slot> {
        self.slots.get(slot.element?)
    }

    /// The shape of the object that has just been read in `slot`.
    #[inline]
    pub fn shape(&self, slot: &Slot, keys: &mut Keys) -> Shape {
        let shape = slot.shape.take().unwrap_or_else(|| {
            let step = |link: &Cell<u32>| self.steps.get(link.get() as usize);
            let taken = std::iter::successors(step(&slot.first), |last| step(&last.next));
            keys.shape(&taken.map_while(|step| step.key).collect::<SmallVec<[_; 16]>>())
        });
        slot.shape.set(Some(shape.clone()));
        shape
    }

    /// Looks up the step whose run is at the start of `text`, and has `link` lead to it.
    #[inline(always)]
    pub fn follow(&self, slot: &Slot, link: &Cell<u32>, text: &[u8]) -> Option<&Step> {
        let view = text.first_chunk()?;
        let hash = hash(slot.number, view);
        let mut alike = self.by_run.iter_hash(hash).filter(|(own, _)| *own == hash);
        let &(_, index) = alike.find(|(_, index)| {
            let step = &self.steps[*index as usize];
            step.within == slot.number && step.run.starts(view, text)
        })?;
        link.set(index);
        slot.shape.set(None);
        Some(&self.steps[index as usize])
    }

    /// Learns the run that `text` starts with, in the slot with this number, if it can.
    pub fn learn(
        &mut self,
        within: usize,
        text: &[u8],
        keys: &mut Keys,
        parser: &mut Parser,
    ) -> Option<()> {
        let hash = hash(within, text.first_chunk()?);
        let is_full = self.steps.len().max(self.slots.len()) >= MOST;
        if is_full || self.by_run.iter_hash(hash).count() >= MOST_ALIKE {
            return None;
        }
        let mut jiter = Jiter::new(&text[..text.len().min(LONGEST_RUN)]);
        let name = if text[0] == b'{' { jiter.known_object() } else { jiter.next_key() };
        let found = name.ok()?.map(|name| (keys.key(name), parser.key(name)));
        if found.is_some() {
            jiter.peek().ok()?;
        }
        let member = found.map(|(key, as_wanted)| {
            let known = self.members.get(&(within, key.folded)).copied();
            let slot = known.unwrap_or_else(|| self.add_slot(within, Some(as_wanted)));
            self.members.insert((within, key.folded), slot);
            slot as u32
        });
        let (run, key) = (Run::new(&text[..jiter.current_index()]), found.map(|(key, _)| key));
        self.by_run.insert_unique(hash, (hash, self.steps.len() as u32), |(hash, _)| *hash);
        self.steps.push(Step { run, member, next: NOWHERE.into(), key, within });
        Some(())
    }

    /// Learns that the slot with this number can hold an array.
    pub fn learn_array(&mut self, within: usize) {
        if self.slots.len() < MOST {
            self.slots[within].element = Some(self.add_slot(within, None));
        }
    }

    fn add_slot(&mut self, within: usize, key: Option<Key>) -> usize {
        let Slot { usage, depth, ref wanted, .. } = self.slots[within];
        let slot =
            Slot::new(self.slots.len(), Target { wanted: Some(wanted), usage, depth }.inside(key));
        self.slots.push(slot);
        self.slots.len() - 1
    }
}

impl Slot {
    fn new(number: usize, Target { wanted, usage, depth }: Target) -> Slot {
        let (wanted, first) = (wanted.cloned().unwrap_or_default(), NOWHERE.into());
        Slot {
            number,
            usage,
            depth,
            wanted,
            habit: Habit::default(),
            met_in: 0.into(),
            first,
            shape: None.into(),
            element: None,
        }
    }
}

/// Hashes the bytes up to the first colon or closing brace, which are all part of the run.
#[inline(always)]
fn hash(within: usize, view: &[u8; RUN]) -> u64 {
    static MASKS: [[u8; RUN]; 2] = [[0xff; RUN], [0; RUN]];
    let ends = wide(view, |block| same(block, &[b':'; BLOCK]) | same(block, &[b'}'; BLOCK]));
    let mask = &MASKS.as_flattened()[RUN - ends.trailing_zeros() as usize..][..RUN];
    let words = view.as_chunks().0.iter().zip(mask.as_chunks().0);
    let folded = words.fold(within as u64, |hash, (word, mask)| {
        hash.rotate_left(23) ^ u64::from_le_bytes(*word) & u64::from_le_bytes(*mask)
    });
    let product = u128::from(folded) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
