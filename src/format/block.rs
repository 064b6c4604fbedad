//! Tests of 16 bytes at once. Each gives a bit for each byte, the first byte's lowest.
//!
//! Most fields are over before a general search would have got going.

pub use native::{digits, same, special};

/// How many bytes are tested at once.
pub const BLOCK: usize = 16;

pub type Block = [u8; BLOCK];

/// One test of two blocks in a row.
#[inline(always)]
pub fn wide(blocks: &[u8; 2 * BLOCK], test: impl Fn(&Block) -> u32) -> u32 {
    let blocks = blocks.as_chunks().0;
    test(&blocks[0]) | test(&blocks[1]) << BLOCK
}

#[cfg(target_arch = "x86_64")]
mod native {
    use std::arch::x86_64::*;

    use super::Block;

    /// The bytes that are the same in both.
    #[inline(always)]
    pub fn same(block: &Block, other: &Block) -> u32 {
        // SAFETY: every x86-64 processor has SSE2, and each load is of a whole block.
        unsafe {
            let [block, other] = [block, other].map(|own| _mm_loadu_si128(own.as_ptr().cast()));
            _mm_movemask_epi8(_mm_cmpeq_epi8(block, other)) as u32
        }
    }

    /// The bytes that are digits.
    #[inline(always)]
    pub fn digits(block: &Block) -> u32 {
        // SAFETY: every x86-64 processor has SSE2, and the load is of a whole block.
        unsafe {
            let values =
                _mm_sub_epi8(_mm_loadu_si128(block.as_ptr().cast()), _mm_set1_epi8(b'0' as i8));
            _mm_movemask_epi8(_mm_cmpeq_epi8(values, _mm_min_epu8(values, _mm_set1_epi8(9)))) as u32
        }
    }

    /// The bytes that are `"`, `other` or a control character.
    #[inline(always)]
    pub fn special(block: &Block, other: u8) -> u32 {
        // SAFETY: every x86-64 processor has SSE2, and the load is of a whole block.
        unsafe {
            let block = _mm_loadu_si128(block.as_ptr().cast());
            let quotes = _mm_cmpeq_epi8(block, _mm_set1_epi8(b'"' as i8));
            let others = _mm_cmpeq_epi8(block, _mm_set1_epi8(other as i8));
            let controls = _mm_cmpeq_epi8(block, _mm_min_epu8(block, _mm_set1_epi8(0x1f)));
            _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quotes, others), controls)) as u32
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod native {
    use super::{BLOCK, Block};

    #[inline(always)]
    pub fn same(block: &Block, other: &Block) -> u32 {
        bits(|at| block[at] == other[at])
    }

    #[inline(always)]
    pub fn digits(block: &Block) -> u32 {
        bits(|at| block[at].is_ascii_digit())
    }

    #[inline(always)]
    pub fn special(block: &Block, other: u8) -> u32 {
        bits(|at| (block[at] == b'"') | (block[at] == other) | (block[at] < b' '))
    }

    #[inline(always)]
    fn bits(test: impl Fn(usize) -> bool) -> u32 {
        (0..BLOCK).fold(0, |bits, at| bits | u32::from(test(at)) << at)
    }
}
