//! What a job commits, and the record that holds it.
//!
//! All numbers are little-endian, and `bytes` is a `u64` length and then the bytes:
//!
//! ```text
//! record   version: u8, committed: i64, state: bytes, section...
//! section  name: bytes, watermark: i64, horizon: i64, revisable: u8, marks: bytes, lines: bytes
//! mark     time: i64, origin: u64 u64, diff: i8, length of the row's line: u32
//! ```

use super::StoredReject;
use super::bytes::{Fields, Key};
use crate::data::{Diff, Name, Origin, Timestamp, same_name};

const VERSION: u8 = 1;
const MARK_BYTES: usize = Key::BYTES + 5;

/// One round of a job.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// What the engine needs to repeat the round.
    pub state: Vec<u8>,
    /// Every output of the present query, changed or not.
    pub outputs: Vec<OutputCommit>,
    /// What was set aside.
    pub rejects: Vec<StoredReject>,
}

/// What one round did to one output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputCommit {
    /// The output.
    pub name: Name,
    /// How far its results are known.
    pub watermark: Timestamp,
    /// No change before this time will follow, but for a backfill.
    pub horizon: Timestamp,
    /// Whether a late event can take a row back.
    pub revisable: bool,
    /// The changes, a retraction before the row that replaces it.
    pub changes: ChangeRows,
}

/// A row that is added or taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangeRow<'a> {
    /// The row's timestamp.
    pub time: Timestamp,
    /// Its identity among the rows of that time.
    pub origin: Origin,
    /// 1 adds it, and -1 takes it back.
    pub diff: Diff,
    /// One JSON object, with no line end.
    pub json: &'a [u8],
}

impl ChangeRow<'_> {
    /// What identifies the row.
    pub fn key(&self) -> Key {
        Key { time: self.time, origin: self.origin }
    }
}

/// Changes, held as they are stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangeRows {
    marks: Vec<u8>,
    lines: Vec<u8>,
}

impl ChangeRows {
    /// Adds a change. `write` appends one JSON object, with or without a line end.
    #[inline]
    pub fn push(
        &mut self,
        time: Timestamp,
        origin: Origin,
        diff: Diff,
        write: impl FnOnce(&mut Vec<u8>),
    ) {
        let start = self.lines.len();
        write(&mut self.lines);
        if self.lines[start..].last() != Some(&b'\n') {
            self.lines.push(b'\n');
        }
        Key { time, origin }.write(&mut self.marks);
        self.marks.extend(diff.to_le_bytes());
        self.marks.extend(((self.lines.len() - start) as u32).to_le_bytes());
    }

    /// The number of changes.
    pub fn len(&self) -> usize {
        self.marks.len() / MARK_BYTES
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    /// The changes, in the order that they were added.
    pub fn iter(&self) -> impl Iterator<Item = ChangeRow<'_>> {
        rows(&self.marks, &self.lines)
    }

    /// All the rows, as JSON Lines.
    pub fn lines(&self) -> &[u8] {
        &self.lines
    }
}

fn rows<'a>(marks: &'a [u8], lines: &'a [u8]) -> impl Iterator<Item = ChangeRow<'a>> {
    let (mut marks, mut lines) = (Fields(marks), Fields(lines));
    std::iter::from_fn(move || {
        let Key { time, origin } = marks.key()?;
        let diff = Diff::from_le_bytes(marks.array()?);
        let (_, json) = lines.take(marks.u32()? as usize)?.split_last()?;
        Some(ChangeRow { time, origin, diff, json })
    })
}

/// Hands `store` the parts of a record, without copying the rows.
pub(super) fn encode<'a, T>(
    committed: Timestamp,
    state: &[u8],
    sections: impl Iterator<Item = &'a OutputCommit>,
    store: impl FnOnce(&[&[u8]]) -> T,
) -> T {
    let length = |bytes: &[u8]| (bytes.len() as u64).to_le_bytes();
    let opening = [&[VERSION][..], &committed.0.to_le_bytes(), &length(state)].concat();
    let framed = sections.map(|OutputCommit { name, watermark, horizon, revisable, changes }| {
        let head = [
            &length(name.as_bytes())[..],
            name.as_bytes(),
            &watermark.0.to_le_bytes(),
            &horizon.0.to_le_bytes(),
            &[u8::from(*revisable)],
            &length(&changes.marks),
        ];
        (head.concat(), length(&changes.lines), changes)
    });
    let framed: Vec<_> = framed.collect();
    let mut parts = vec![&opening[..], state];
    for (head, length, changes) in &framed {
        parts.extend([&head[..], &changes.marks, length, &changes.lines]);
    }
    store(&parts)
}

/// A commit, read in place.
pub(super) struct Stored<'a> {
    pub committed: Timestamp,
    pub state: &'a [u8],
    pub sections: Vec<Section<'a>>,
}

/// An [`OutputCommit`], read in place.
pub(super) struct Section<'a> {
    pub name: &'a str,
    pub watermark: Timestamp,
    pub horizon: Timestamp,
    pub revisable: bool,
    marks: &'a [u8],
    lines: &'a [u8],
}

impl<'a> Stored<'a> {
    pub fn decode(record: &'a [u8]) -> Option<Stored<'a>> {
        let mut fields = Fields(record.strip_prefix(&[VERSION])?);
        let (committed, state, mut sections) = (fields.time()?, fields.bytes()?, Vec::new());
        while !fields.0.is_empty() {
            sections.push(Section {
                name: str::from_utf8(fields.bytes()?).ok()?,
                watermark: fields.time()?,
                horizon: fields.time()?,
                revisable: fields.array()? != [0],
                marks: fields.bytes()?,
                lines: fields.bytes()?,
            });
        }
        Some(Stored { committed, state, sections })
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| same_name(section.name, name))
    }
}

impl<'a> Section<'a> {
    pub fn rows(&self) -> impl Iterator<Item = ChangeRow<'a>> + use<'a> {
        rows(self.marks, self.lines)
    }

    pub fn to_commit(&self) -> OutputCommit {
        let Section { name, watermark, horizon, revisable, marks, lines } = *self;
        let changes = ChangeRows { marks: marks.into(), lines: lines.into() };
        OutputCommit { name: name.into(), watermark, horizon, revisable, changes }
    }
}
