//! A hint that memory is about to be read.
//!
//! With thousands of keys, each row's state is a cache miss or two that depend on each other. Asking
//! for those of many rows at once lets the misses overlap.

/// How many rows to ask for at a time.
pub const BLOCK: usize = 64;

/// A table with fewer keys than this stays in the cache unasked.
pub const WORTHWHILE: usize = 1024;

/// Starts to load `value`, or its first few cache lines.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let (start, size) =
            (std::ptr::from_ref(value).cast::<i8>(), size_of_val(value).clamp(1, 512));
        // SAFETY: every x86-64 has SSE, and a prefetch neither faults nor changes any memory.
        let fetch = |offset| unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset)) };
        (0..size.div_ceil(64)).for_each(|line| fetch(64 * line));
        fetch(size - 1);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
