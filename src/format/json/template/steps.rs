//! The steps that have been learnt, and the **slots** that they lead to: the places in an event
//! where a value can be, such as `site`, `site.id` or the elements of `tags`.

use std::collections::HashMap;

use hashbrown::HashTable;
use jiter::Jiter;

use super::plain::Habit;
use crate::data::Shape;
use crate::format::block::{BLOCK, same, wide};
use crate::format::json::keys::{Key, Keys};
use crate::format::json::parse::{Parser, Target, Use, Wanted};

/// How many bytes of a run are compared at once.
pub const RUN: usize = 2 * BLOCK;
/// A longer run is left to the parser.
const LONGEST_RUN: usize = 1024;
const MOST_STEPS: usize = 1 << 14;
/// How many runs may have one hash, as those do that begin alike.
const MOST_ALIKE: usize = 48;

pub struct Steps {
    steps: Vec<Step>,
    by_run: HashTable<(u64, u32)>,
    slots: Vec<Slot>,
    /// The slot of each member, by that of its object and the folded number of its key.
    members: HashMap<(u32, u32), u32>,
    /// The keys of the steps. The parser may forget its own at any time.
    keys: Keys,
    /// How many objects have been begun.
    objects: u64,
}

pub struct Step {
    pub run: Run,
    /// What follows the run. `None` if it closes the object.
    pub member: Option<Member>,
    /// The slot of the object.
    within: u32,
    /// The step that came after this one last time.
    next: u32,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub key: Key,
    pub slot: u32,
    pub usage: Use,
}

pub struct Slot {
    pub usage: Use,
    /// How many objects and arrays enclose it.
    pub depth: usize,
    pub habit: Habit,
    /// The last object that had a value here, which shows a repeated key.
    met_in: u64,
    /// A step that stands before the first of each object here.
    before: u32,
    element: Option<u32>,
    wanted: Wanted,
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
    fn starts(&self, view: &[u8; RUN], text: &[u8]) -> bool {
        let ([a, b], [c, d]) = (view.as_chunks().0, self.head.as_chunks().0) else { return false };
        same(a, c) | same(b, d) << BLOCK | self.padding == u32::MAX
            && (self.len() <= RUN || text.starts_with(&self.bytes))
    }
}

impl Steps {
    /// The slot of a whole event.
    pub const EVENT: u32 = 0;
    /// What comes next after a step that nothing has yet followed. No text fits it.
    const UNKNOWN: u32 = 0;

    pub fn new(wanted: Wanted) -> Steps {
        let never = Run { head: [0xff; RUN], padding: 0, bytes: Box::default() };
        let mut steps = Steps {
            steps: vec![Step { run: never, member: None, within: 0, next: Self::UNKNOWN }],
            by_run: HashTable::new(),
            slots: Vec::new(),
            members: HashMap::new(),
            keys: Keys::default(),
            objects: 0,
        };
        steps.add_slot(Slot::new(Target::event(&wanted)));
        steps
    }

    pub fn forget(&mut self) {
        *self = Steps::new(std::mem::take(&mut self.slot(Self::EVENT).wanted));
    }

    /// Starts afresh if too many shapes have piled up.
    pub fn trim(&mut self) {
        if self.keys.is_overfull() {
            self.forget();
        }
    }

    #[inline(always)]
    pub fn step(&self, index: u32) -> &Step {
        &self.steps[index as usize]
    }

    #[inline(always)]
    pub fn slot(&mut self, slot: u32) -> &mut Slot {
        &mut self.slots[slot as usize]
    }

    #[inline(always)]
    pub fn shape(&mut self, keys: &[Key]) -> Shape {
        self.keys.shape(keys)
    }

    /// Begins an object. Gives the step before its first, and a number for [`Self::meet`].
    #[inline(always)]
    pub fn begin(&mut self, slot: u32) -> (u32, u64) {
        self.objects += 1;
        (self.slot(slot).before, self.objects)
    }

    /// Notes a member of an object. `None` if that has had one of the same name.
    #[inline(always)]
    pub fn meet(&mut self, slot: u32, object: u64) -> Option<()> {
        (std::mem::replace(&mut self.slot(slot).met_in, object) != object).then_some(())
    }

    /// The step whose run is at the start of `text`, where the one before it was `last`.
    #[inline(always)]
    pub fn after(
        &mut self,
        last: u32,
        view: &[u8; RUN],
        text: &[u8],
        parser: &mut Parser,
    ) -> Option<u32> {
        let likely = self.step(last).next;
        match self.step(likely).run.starts(view, text) {
            true => Some(likely),
            false => self.search(last, view, text, parser),
        }
    }

    #[inline(never)]
    fn search(
        &mut self,
        last: u32,
        view: &[u8; RUN],
        text: &[u8],
        parser: &mut Parser,
    ) -> Option<u32> {
        let Step { within, member, .. } = *self.step(last);
        if member.is_none() != (view[0] == b'{') {
            return None;
        }
        let hash = hash(within, view);
        let fits = |(_, index): &(u64, u32)| {
            self.step(*index).within == within && self.step(*index).run.starts(view, text)
        };
        let index = match self.by_run.find(hash, fits) {
            Some((_, index)) => *index,
            None => self.learn(within, hash, text, parser)?,
        };
        self.steps[last as usize].next = index;
        Some(index)
    }

    #[cold]
    fn learn(&mut self, within: u32, hash: u64, text: &[u8], parser: &mut Parser) -> Option<u32> {
        if self.steps.len() >= MOST_STEPS || self.by_run.iter_hash(hash).count() >= MOST_ALIKE {
            return None;
        }
        let mut jiter = Jiter::new(&text[..text.len().min(LONGEST_RUN)]);
        let name = if text[0] == b'{' { jiter.known_object() } else { jiter.next_key() };
        let member = name.ok()?.map(|name| self.member(within, name, parser));
        if member.is_some() {
            jiter.peek().ok()?;
        }
        let (run, index) = (Run::new(&text[..jiter.current_index()]), self.steps.len() as u32);
        self.steps.push(Step { run, member, within, next: Self::UNKNOWN });
        self.by_run.insert_unique(hash, (hash, index), |(hash, _)| *hash);
        Some(index)
    }

    fn member(&mut self, within: u32, name: &str, parser: &mut Parser) -> Member {
        let key = self.keys.key(name);
        let slot = self.members.get(&(within, key.folded)).copied().unwrap_or_else(|| {
            let own = Slot::new(self.slot(within).target().inside(Some(parser.key(name))));
            self.add_slot(own)
        });
        self.members.insert((within, key.folded), slot);
        Member { key, slot, usage: self.slot(slot).usage }
    }

    /// The slot of the elements of an array in `slot`.
    #[inline(always)]
    pub fn element(&mut self, slot: u32) -> Option<u32> {
        if self.slot(slot).element.is_none() && self.steps.len() < MOST_STEPS {
            let own = Slot::new(self.slot(slot).target().inside(None));
            self.slot(slot).element = Some(self.add_slot(own));
        }
        self.slot(slot).element
    }

    #[cold]
    fn add_slot(&mut self, slot: Slot) -> u32 {
        let (within, before) = (self.slots.len() as u32, self.steps.len() as u32);
        self.steps.push(Step { run: Run::new(&[]), member: None, within, next: Self::UNKNOWN });
        self.slots.push(Slot { before, ..slot });
        within
    }
}

impl Slot {
    #[cold]
    fn new(Target { wanted, usage, depth }: Target) -> Slot {
        let (wanted, habit) = (wanted.cloned().unwrap_or_default(), Habit::default());
        Slot { usage, depth, habit, met_in: 0, before: 0, element: None, wanted }
    }

    fn target(&self) -> Target<'_> {
        Target { wanted: Some(&self.wanted), usage: self.usage, depth: self.depth }
    }
}

/// Hashes the bytes up to the first colon or closing brace, which are all part of the run.
#[inline(always)]
fn hash(within: u32, view: &[u8; RUN]) -> u64 {
    let ends = wide(view, |block| same(block, &[b':'; BLOCK]) | same(block, &[b'}'; BLOCK]));
    let bits = 8 * ends.trailing_zeros();
    let (words, mut hash) = (view.as_chunks().0, u64::from(within));
    for (word, skipped) in words.iter().zip((0..).step_by(64)) {
        let kept = !u64::MAX.unbounded_shl(bits.saturating_sub(skipped));
        hash = hash.rotate_left(23) ^ u64::from_le_bytes(*word) & kept;
    }
    let product = u128::from(hash) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
