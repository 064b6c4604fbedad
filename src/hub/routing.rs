//! Which partition a key goes to.
//!
//! This is the rule that Azure Event Hubs is reported to use. It must never change: the events of
//! one key are in order only while they stay in one partition.

const SLOTS: u32 = 32_767;

/// Slots are dealt out in consecutive blocks, of which the first few are one longer.
pub fn partition_of(key: &str, partitions: u32) -> u32 {
    let (slot, block, longer) = (slot_of(key), SLOTS / partitions, SLOTS % partitions);
    if slot < longer * (block + 1) { slot / (block + 1) } else { (slot - longer) / block }
}

fn slot_of(key: &str) -> u32 {
    let ascii = |letter: char| if letter.is_ascii() { letter as u8 } else { b'?' };
    let [_, b, c] = lookup3(&key.to_ascii_uppercase().chars().map(ascii).collect::<Vec<_>>());
    (b ^ c) % SLOTS
}

/// The last state of Jenkins' `hashlittle2`, with both seeds zero.
fn lookup3(bytes: &[u8]) -> [u32; 3] {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    let mut blocks = bytes.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        for (place, &byte) in block.iter().enumerate() {
            state[place / 4] = state[place / 4].wrapping_add(u32::from(byte) << (place % 4 * 8));
        }
        if blocks.peek().is_some() { mix(&mut state) } else { finish(&mut state) }
    }
    state
}

fn mix(state: &mut [u32; 3]) {
    for turn in [4, 6, 8, 16, 19, 4] {
        let [a, b, c] = *state;
        *state = [b, c.wrapping_add(b), a.wrapping_sub(c) ^ c.rotate_left(turn)];
    }
}

fn finish(state: &mut [u32; 3]) {
    for (step, turn) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (target, source) = ((step + 2) % 3, state[(step + 1) % 3]);
        state[target] = (state[target] ^ source).wrapping_sub(source.rotate_left(turn));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_go_where_they_always_have() {
        assert_eq!(lookup3(b"Four score and seven years ago")[1..], [0xce72_26e6, 0x1777_0551]);
        assert_eq!([slot_of("truck-1"), slot_of("Pump")], [25_401, 5_672]);
        assert_eq!([partition_of("truck-1", 4), partition_of("pump", 4)], [3, 0]);
        assert_eq!(slot_of("zürich"), slot_of("Z?RICH"));
        for partitions in [1, 3, 32, 256] {
            let used = (0..9000).map(|key| partition_of(&key.to_string(), partitions));
            assert!(std::collections::BTreeSet::from_iter(used).into_iter().eq(0..partitions));
        }
    }
}
