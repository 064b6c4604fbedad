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
    for offset in
        (0..size_of_val(value).min(256)).step_by(64).chain([size_of_val(value).clamp(1, 256) - 1])
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 has SSE, and a prefetch neither faults nor changes any memory.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
