//! Sorting by time and origin.
//!
//! A place takes 192 bits, but those of rows that meet differ in few of them. So the leading bits
//! that differ are packed with the row's index into one word, and it is the words that are sorted.

use super::{Origin, Timestamp};

/// The indexes of `count` places, in order of place and then of index.
pub fn order_of(count: usize, place: impl Fn(usize) -> (Timestamp, Origin)) -> Vec<u32> {
    let parts = |at: usize| {
        let (time, origin) = place(at);
        [time.0 as u64 ^ 1 << 63, origin.position, origin.branch]
    };
    let (mut least, mut most) = ([u64::MAX; 3], [0; 3]);
    for own in (0..count).map(parts) {
        least = [0, 1, 2].map(|part| least[part].min(own[part]));
        most = [0, 1, 2].map(|part| most[part].max(own[part]));
    }
    let bits = |range: u64| u64::BITS - range.leading_zeros();
    let index_bits = bits(count as u64);
    let mut room = u64::BITS - index_bits;
    let shares = [0, 1, 2].map(|part| {
        let needed = bits(most[part].saturating_sub(least[part]));
        let kept = needed.min(room);
        room -= kept;
        (kept, needed - kept)
    });
    let word = |at: usize| {
        let fields = parts(at).into_iter().zip(least).zip(shares);
        let leading = fields.fold(0, |word: u64, ((own, least), (kept, cut))| {
            word.unbounded_shl(kept) | (own - least).unbounded_shr(cut)
        });
        leading << index_bits | at as u64
    };
    let mut words: Vec<_> = (0..count).map(word).collect();
    // This sort merges the runs that it finds.
    words.sort();
    let index = |word: &u64| (word & !(u64::MAX << index_bits)) as u32;
    for tied in words.chunk_by_mut(|a, b| (a ^ b) >> index_bits == 0).filter(|tied| tied.len() > 1)
    {
        tied.sort_by_key(|word| place(index(word) as usize));
    }
    words.iter().map(index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_a_stable_sort() {
        for seed in 0..500 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let shifts = [(); 3].map(|()| random.u32(..=64));
            let places: Vec<_> = (0..random.usize(..300))
                .map(|_| {
                    let [time, position, branch] =
                        shifts.map(|by| random.u64(..).unbounded_shr(by));
                    (Timestamp((time as i64).wrapping_sub(2)), Origin { position, branch })
                })
                .collect();
            let mut expected: Vec<_> = (0..places.len() as u32).collect();
            expected.sort_by_key(|at| places[*at as usize]);
            assert_eq!(order_of(places.len(), |at| places[at]), expected, "seed {seed}");
        }
    }
}
