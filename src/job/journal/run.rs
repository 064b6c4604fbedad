//! A run: an unchanging file of entries in the order of their keys, one entry for each key.
//!
//! ```text
//! run    "FRESHRUN", version: u32, block of entries..., block of index rows
//! block  bytes, then their XXH3: u64
//! entry  key, committed: i64, length: u32, the row's JSON (none if it was taken back)
//! index  for each block of entries, its last key and its end in the file: u64
//! ```

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::{Fields, Key};
use crate::data::Timestamp;
use crate::log::{At, LogError};

const HEADER: &[u8] = b"FRESHRUN\x01\0\0\0";
const BLOCK_BYTES: usize = 64 << 10;
pub(super) const EXTENSION: &str = "run";

/// The last word on one row.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub key: Key,
    pub committed: Timestamp,
    /// Empty if the row was taken back.
    pub json: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn write(&self, block: &mut Vec<u8>) {
        self.key.write(block);
        block.extend(self.committed.0.to_le_bytes());
        block.extend((self.json.len() as u32).to_le_bytes());
        block.extend_from_slice(self.json);
    }

    #[inline]
    fn read(fields: &mut Fields<'a>) -> Option<Entry<'a>> {
        let (key, committed, length) = (fields.key()?, fields.time()?, fields.u32()?);
        Some(Entry { key, committed, json: fields.take(length as usize)? })
    }
}

/// What is known of a run without opening it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    pub id: u64,
    pub first: Key,
    pub last: Key,
    /// When its latest entry was committed.
    pub newest: Timestamp,
    /// Where its index starts.
    index: u64,
    pub bytes: u64,
}

pub(super) fn path(folder: &Path, id: u64) -> PathBuf {
    folder.join(format!("{id}.{EXTENSION}"))
}

/// Writes a run from entries that come in order.
pub(super) struct Writer {
    id: u64,
    path: PathBuf,
    file: File,
    written: u64,
    block: Vec<u8>,
    index: Vec<u8>,
    run: Option<Run>,
}

impl Writer {
    pub fn create(folder: &Path, id: u64) -> Result<Writer, LogError> {
        let path = path(folder, id);
        let file = File::create(&path).and_then(|mut file| file.write_all(HEADER).map(|()| file));
        let (file, written) = (file.at(&path)?, HEADER.len() as u64);
        Ok(Writer { id, path, file, written, block: Vec::new(), index: Vec::new(), run: None })
    }

    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<(), LogError> {
        if self.block.len() >= BLOCK_BYTES {
            self.end_block().at(&self.path)?;
        }
        let (id, Entry { key, committed: newest, .. }) = (self.id, entry);
        let run = Run { id, first: key, last: key, newest, index: 0, bytes: 0 };
        let run = self.run.get_or_insert(run);
        (run.last, run.newest) = (key, run.newest.max(newest));
        entry.write(&mut self.block);
        Ok(())
    }

    /// Syncs the run. One with no entries is not kept.
    pub fn finish(mut self) -> Result<Option<Run>, LogError> {
        let Some(run) = self.run else { return Ok(None) };
        let mut close = || {
            self.end_block()?;
            let index = self.written;
            self.block = std::mem::take(&mut self.index);
            self.write_block()?;
            self.file.sync_all().map(|()| Run { index, bytes: self.written, ..run })
        };
        close().map(Some).at(&self.path)
    }

    fn end_block(&mut self) -> io::Result<()> {
        self.write_block()?;
        self.run.iter().for_each(|run| run.last.write(&mut self.index));
        self.index.extend(self.written.to_le_bytes());
        Ok(())
    }

    fn write_block(&mut self) -> io::Result<()> {
        let checksum = xxh3_64(&self.block);
        self.block.extend(checksum.to_le_bytes());
        self.file.write_all(&self.block)?;
        self.written += self.block.len() as u64;
        self.block.clear();
        Ok(())
    }
}

/// Reads entries in order, holding one block and no open file.
#[derive(Default)]
pub(super) struct Reader {
    path: PathBuf,
    /// The blocks still to be read, last first.
    blocks: Vec<Range<u64>>,
    block: Vec<u8>,
    at: usize,
    /// Where the entry after the present one starts.
    next: usize,
}

impl Reader {
    /// A reader before the first block of `run` that holds a key at or after `start`.
    pub fn open(folder: &Path, run: &Run, start: Key) -> Result<Reader, LogError> {
        let mut reader = Reader { path: path(folder, run.id), ..Reader::default() };
        let index = reader.read_block(run.index..run.bytes)?;
        let (mut fields, mut from) = (Fields(&index), HEADER.len() as u64);
        while let Some((last, end)) = fields.key().zip(fields.u64()) {
            reader.blocks.extend((last >= start).then_some(from..end));
            from = end;
        }
        reader.blocks.reverse();
        Ok(reader)
    }

    /// A reader before `entries`, which are in order.
    pub fn of<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Reader {
        let mut reader = Reader::default();
        entries.for_each(|entry| entry.write(&mut reader.block));
        reader
    }

    /// Moves to the next entry, and gives its key.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<Key>, LogError> {
        self.at = self.next;
        if self.at == self.block.len()
            && let Some(block) = self.blocks.pop()
        {
            (self.block, self.at) = (self.read_block(block)?, 0);
        }
        let mut fields = Fields(&self.block[self.at..]);
        let key = Entry::read(&mut fields).map(|entry| entry.key);
        self.next = self.block.len() - fields.0.len();
        Ok(key)
    }

    /// The entry that it has moved to.
    #[inline]
    pub fn entry(&self) -> Option<Entry<'_>> {
        Entry::read(&mut Fields(&self.block[self.at..self.next]))
    }

    fn read_block(&self, range: Range<u64>) -> Result<Vec<u8>, LogError> {
        let mut block = vec![0; (range.end - range.start) as usize];
        File::open(&self.path)
            .and_then(|file| file.read_exact_at(&mut block, range.start))
            .at(&self.path)?;
        let checksum = block.split_off(block.len().saturating_sub(8));
        if checksum != xxh3_64(&block).to_le_bytes() {
            return Err(LogError::damaged(&self.path, range.start, "the checksum does not match"));
        }
        Ok(block)
    }
}
