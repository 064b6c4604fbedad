//! The bytes of a binary file, which any thread can read at any offset.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;

/// Where the bytes are. Cheap to clone.
#[derive(Clone)]
pub enum Stored {
    /// In this stretch of a file.
    File(Arc<File>, Range<u64>),
    /// In memory.
    Memory(Bytes),
}

impl Stored {
    pub(super) fn length(&self) -> u64 {
        match self {
            Stored::File(_, range) => range.end - range.start,
            Stored::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Up to `length` bytes from `start`: fewer only at the end.
    pub(super) fn read(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let start = start.min(self.length());
        let length = length.min(self.length() - start) as usize;
        match self {
            Stored::Memory(bytes) => Ok(bytes.slice(start as usize..start as usize + length)),
            Stored::File(file, range) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, range.start + start).map(|()| bytes.into())
            }
        }
    }
}
