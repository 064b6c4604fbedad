//! The only use of `abomonation`, which is unsound for most types (RUSTSEC-2021-0120).
//!
//! It sees one vector of words and one of bytes, in aligned memory, from a process of the same build
//! that has proved the cluster's secret. Their lengths are checked before it decodes them.

use std::sync::LazyLock;

type Flat = (Vec<u64>, Vec<u8>);

const WORD: usize = size_of::<u64>();
const HEAD: usize = size_of::<Flat>();

/// Which words of a frame hold the two lengths. Rust does not fix that, so a sample shows it.
static LENGTHS: LazyLock<[usize; 2]> = LazyLock::new(|| {
    let mut sample: Flat = (Vec::with_capacity(4), Vec::with_capacity(4));
    sample.0.push(0);
    sample.1.extend([0, 0]);
    let frame = encode(&sample);
    let words = frame[..HEAD].as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
    [1, 2].map(|length| words.clone().take_while(|word| *word != length).count())
});

pub(super) fn encode(flat: &Flat) -> Vec<u8> {
    let mut frame = Vec::with_capacity(abomonation::measure(flat));
    // SAFETY: vectors of integers have no padding, so every byte that is copied is initialized.
    // Writing to a vector cannot fail.
    let _ = unsafe { abomonation::encode(flat, &mut frame) };
    frame
}

/// Shows `read` the vectors of a frame. `None` if its lengths do not add up.
pub(super) fn decode<T>(frame: &[u8], read: impl FnOnce(&[u64], &[u8]) -> Option<T>) -> Option<T> {
    let [words, bytes] = LENGTHS.map(|at| frame.as_chunks().0.get(at).copied());
    let (words, bytes) = (usize::from_ne_bytes(words?), usize::from_ne_bytes(bytes?));
    if words.checked_mul(WORD)?.checked_add(bytes)?.checked_add(HEAD)? != frame.len() {
        return None;
    }
    let mut copy: Vec<u8> = Vec::with_capacity(frame.len() + WORD);
    let padding = copy.as_ptr().addr().wrapping_neg() % WORD;
    copy.resize(padding, 0);
    copy.extend_from_slice(frame);
    // SAFETY: the frame is aligned for its head and for the words that follow it, both lengths fit
    // it exactly, the pointers in it are overwritten unread, and any bits are a valid integer.
    let ((words, bytes), _) = unsafe { abomonation::decode::<Flat>(&mut copy[padding..]) }?;
    read(words, bytes)
}
