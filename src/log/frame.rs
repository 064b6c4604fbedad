//! The headers of a segment and of a record, as `docs/formats.md` lays them out.

use std::path::Path;

use bytes::{Buf, BufMut};

use super::LogError;

const MAGIC: &[u8; 8] = b"FRESHLOG";
const VERSION: u32 = 1;

/// The first bytes of a segment's file.
#[derive(Clone, Copy, Debug, Default)]
pub struct SegmentHeader {
    /// Seeds the checksum of each record header, so that no payload can pass for one.
    pub salt: u32,
    /// The sequence number of the first record.
    pub first: u64,
    /// With `previous_bytes`, shows whether the segment before this one is missing or cut short.
    pub previous_first: u64,
    pub previous_bytes: u64,
}

impl SegmentHeader {
    pub const BYTES: usize = 44;

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(VERSION);
        bytes.put_u32_le(self.salt);
        bytes.put_u64_le(self.first);
        bytes.put_u64_le(self.previous_first);
        bytes.put_u64_le(self.previous_bytes);
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    pub fn decode(bytes: &[u8], path: &Path) -> Result<SegmentHeader, LogError> {
        let Some(mut fields) = bytes.get(..Self::BYTES).and_then(|all| all.strip_prefix(MAGIC))
        else {
            return Err(LogError::damaged(path, 0, "it does not begin as a log segment does"));
        };
        let version = fields.get_u32_le();
        if version > VERSION {
            return Err(LogError::Newer { path: path.into(), version });
        }
        let header = SegmentHeader {
            salt: fields.get_u32_le(),
            first: fields.get_u64_le(),
            previous_first: fields.get_u64_le(),
            previous_bytes: fields.get_u64_le(),
        };
        if fields.get_u32_le() != crc32fast::hash(&bytes[..Self::BYTES - 4]) {
            return Err(LogError::damaged(path, 0, "the checksum of its header does not match"));
        }
        Ok(header)
    }
}

/// What comes before each record's payload.
#[derive(Clone, Copy, Debug)]
pub struct RecordHeader {
    pub sequence: u64,
    /// How many records came before this one in the write that carried it.
    pub rank: u32,
    pub length: u32,
    pub checksum: u32,
}

impl RecordHeader {
    pub const BYTES: usize = 24;

    pub fn encode(&self, salt: u32) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let (fields, mut end) = bytes.split_at_mut(Self::BYTES - 4);
        let mut rest = &mut *fields;
        rest.put_u64_le(self.sequence);
        rest.put_u32_le(self.rank);
        rest.put_u32_le(self.length);
        rest.put_u32_le(self.checksum);
        end.put_u32_le(checksum(salt, &[fields]));
        bytes
    }

    /// The header with which `bytes` begins, if it is whole and sound.
    pub fn decode(bytes: &[u8], salt: u32) -> Option<RecordHeader> {
        let (fields, mut end) = bytes.get(..Self::BYTES)?.split_at(Self::BYTES - 4);
        let mut rest = fields;
        (end.get_u32_le() == checksum(salt, &[fields])).then(|| RecordHeader {
            sequence: rest.get_u64_le(),
            rank: rest.get_u32_le(),
            length: rest.get_u32_le(),
            checksum: rest.get_u32_le(),
        })
    }

    /// The size of the header and the payload together.
    pub fn bytes(&self) -> u64 {
        Self::BYTES as u64 + u64::from(self.length)
    }

    pub fn matches(&self, payload: &[u8]) -> bool {
        self.checksum == checksum(0, &[payload])
    }
}

pub fn checksum(seed: u32, parts: &[&[u8]]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(seed);
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

/// A salt under which zeros are not a record header.
pub fn new_salt() -> u32 {
    loop {
        let salt = fastrand::u32(..);
        if RecordHeader::decode(&[0; RecordHeader::BYTES], salt).is_none() {
            return salt;
        }
    }
}
