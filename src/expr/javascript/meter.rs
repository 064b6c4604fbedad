//! The limits on a script's work and memory, and the allocator that counts the memory.
//!
//! Invariant: once a limit is passed the script is stopped at the next poll, whatever it catches.

use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rquickjs::allocator::{Allocator, RustAllocator};

/// The most steps in a call: jumps, function calls, and moves of a regular expression.
const MAX_STEPS: usize = 5_000_000;
/// How often QuickJS polls.
const STEPS_PER_POLL: usize = 10_000;
const MAX_HELD_BYTES: usize = 64 << 20;
/// Bounds loops of few steps that each make something large.
const MAX_ALLOCATED_BYTES: usize = 512 << 20;
/// Bounds loops of few steps that each search something large. No other limit depends on speed.
const MAX_TIME: Duration = Duration::from_secs(10);
/// Enough to make the error that stops a script.
const RESERVE_BYTES: usize = 64 << 10;

/// A limit that a script passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Limit {
    #[error("it passed the limit of {MAX_STEPS} steps")]
    Steps,
    #[error("it passed the limit of {} MB of memory", MAX_HELD_BYTES >> 20)]
    Held,
    #[error("it passed the limit of {} MB allocated in one call", MAX_ALLOCATED_BYTES >> 20)]
    Allocated,
    #[error("it passed the limit of {} seconds", MAX_TIME.as_secs())]
    Time,
}

/// What one runtime has used and may still use.
#[derive(Default)]
pub(super) struct Meter {
    /// Whether the runtime has run something before, and so gets half of each allowance.
    ///
    /// What earlier calls left behind shifts the counts a little. A call that fits in half would
    /// fit in a new runtime, and any other is tried again in one, so earlier calls decide nothing.
    pub used: Cell<bool>,
    pub passed: Cell<Option<Limit>>,
    polls_left: Cell<usize>,
    bytes_left: Cell<usize>,
    reserve: Cell<usize>,
    held: Cell<usize>,
    first_poll: Cell<Option<Instant>>,
}

impl Meter {
    /// Allows the work of so many `calls` from here on.
    pub fn refill(&self, calls: usize) {
        self.polls_left.set(self.share(MAX_STEPS / STEPS_PER_POLL).saturating_mul(calls));
        self.bytes_left.set(self.share(MAX_ALLOCATED_BYTES).saturating_mul(calls));
        self.first_poll.set(None);
    }

    /// Whether the script must stop.
    pub fn poll(&self) -> bool {
        let now = Instant::now();
        let started = self.first_poll.get().unwrap_or(now);
        self.first_poll.set(Some(started));
        if !spend(&self.polls_left, 1) {
            self.pass(Limit::Steps);
        } else if now - started > MAX_TIME {
            self.pass(Limit::Time);
        }
        self.passed.get().inspect(|_| self.reserve.set(RESERVE_BYTES)).is_some()
    }

    fn share(&self, allowance: usize) -> usize {
        if self.used.get() { allowance / 2 } else { allowance }
    }

    fn pass(&self, limit: Limit) {
        self.passed.set(self.passed.get().or(Some(limit)));
    }

    fn may_allocate(&self, bytes: usize) -> bool {
        if self.held.get().saturating_add(bytes) > self.share(MAX_HELD_BYTES) {
            self.pass(Limit::Held);
        } else if !spend(&self.bytes_left, bytes) {
            self.pass(Limit::Allocated);
        }
        self.passed.get().is_none() || spend(&self.reserve, bytes)
    }
}

fn spend(left: &Cell<usize>, amount: usize) -> bool {
    left.get().checked_sub(amount).map(|rest| left.set(rest)).is_some()
}

/// Rust's allocator, refusing whatever a [`Meter`] does not allow.
pub(super) struct Metered(pub Rc<Meter>);

impl Metered {
    /// Lets `allocate` put a block of `new` bytes in the place of one of `old`, if that is allowed.
    fn resize(&self, old: usize, new: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        let allowed = new <= old || self.0.may_allocate(new - old);
        let block = if allowed { allocate() } else { null_mut() };
        if !block.is_null() {
            // SAFETY: the block has just come from `RustAllocator`.
            let size = unsafe { RustAllocator::usable_size(block) };
            self.0.held.update(|held| held + size - old);
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it, and null is a valid refusal.
// QuickJS passes only blocks that it was given, or null to `realloc`.
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.resize(0, size, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.resize(0, count.saturating_mul(size), || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        let size = unsafe { Self::usable_size(block) };
        self.0.held.update(|held| held - size);
        unsafe { RustAllocator.dealloc(block) }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        let old = unsafe { Self::usable_size(block) };
        self.resize(old, size, || unsafe { RustAllocator.realloc(block, size) })
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}
