//! A file that gets each row once.
//!
//! Invariant: the file is only ever appended to. A stored [`Mark`] says where it ended; what lies
//! beyond after a crash is compared with the rows as they come again, and what matches is not
//! written twice. A file that does not end as the mark says is taken up at its end.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::text::Text;
use crate::connect::{FileAccess, Note, Refusal, Rows, Sink, SinkError, identity};

/// How much of the file's end tells it from another. Its inode would not survive a restore.
const ENDING_BYTES: u64 = 256;
const LONGEST_HEADER: u64 = 1 << 20;

/// Where the sink's rows end.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    length: u64,
    ending: u64,
}

impl Mark {
    fn at(file: &File, length: u64) -> io::Result<Mark> {
        let ending = read(file, length.saturating_sub(ENDING_BYTES)..length)?;
        Ok(Mark { length, ending: xxh3_64(&ending) })
    }
}

pub(super) struct Appender {
    path: PathBuf,
    files: FileAccess,
    text: Text,
    /// Locked, so that no other sink takes it.
    file: Option<File>,
    /// Whether bytes beyond the mark may be this sink's own.
    recovering: bool,
}

impl Appender {
    pub fn new(path: PathBuf, files: FileAccess, text: Text) -> Appender {
        Appender { path, files, text, file: None, recovering: true }
    }

    /// The file that the path now leads to, and whether it is not the one of last time.
    fn open(&mut self) -> io::Result<(File, bool)> {
        let file = self.files.open_append(&self.path)?;
        if let Some(held) = self.file.take() {
            if identity(&held.metadata()?) == identity(&file.metadata()?) {
                return Ok((held, false));
            }
            held.sync_data()?;
        }
        match file.try_lock() {
            Ok(()) => Ok((file, true)),
            Err(TryLockError::WouldBlock) => Err(io::Error::other("another job is writing to it")),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Sink for Appender {
    fn prepare(&mut self, note: &mut Note) -> Result<(), SinkError> {
        let (file, is_new) = self.open()?;
        let length = file.metadata()?.len();
        let is_own = match note.get::<Mark>() {
            Some(mark) if mark.length == length || self.recovering && mark.length < length => {
                Mark::at(&file, mark.length)? == mark
            }
            _ => false,
        };
        if is_new || !is_own {
            self.text.resume(&read(&file, 0..length.min(LONGEST_HEADER))?)?;
        }
        if !is_own {
            end_line(&file)?;
            note.set(&Mark::at(&file, file.metadata()?.len())?);
        }
        self.file = Some(file);
        Ok(())
    }

    fn write(&mut self, rows: &Rows, note: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let (Some(mut file), Some(mut mark)) = (self.file.as_ref(), note.get::<Mark>()) else {
            return Ok(Vec::new());
        };
        file.write_all(&self.text.begin(rows.lines())?)?;
        if mark.length == 0 && self.text.has_header() {
            let head = read(file, 0..file.metadata()?.len().min(LONGEST_HEADER))?;
            mark.length = memchr::memchr(b'\n', &head).map_or(head.len(), |at| at + 1) as u64;
        }
        let rows = self.text.rows(rows.lines())?;
        let (length, end) = (file.metadata()?.len(), mark.length + rows.len() as u64);
        let found = read(file, mark.length..length.min(end))?;
        let same = found.iter().zip(&*rows).take_while(|(found, row)| found == row).count();
        mark = if same == found.len() {
            file.write_all(&rows[same..])?;
            Mark::at(file, end)?
        } else {
            let whole = memchr::memrchr(b'\n', &rows[..same]).map_or(0, |at| at + 1);
            end_line(file)?;
            file.write_all(&rows[whole..])?;
            Mark::at(file, file.metadata()?.len())?
        };
        self.recovering &= same == found.len() && end < length;
        note.set(&mark);
        Ok(Vec::new())
    }

    fn flush(&mut self, _: &mut Note) -> Result<(), SinkError> {
        Ok(self.file.iter().try_for_each(File::sync_data)?)
    }
}

/// Ends a last line that has no line end.
fn end_line(mut file: &File) -> io::Result<()> {
    let length = file.metadata()?.len();
    match read(file, length.saturating_sub(1)..length)?[..] {
        [] | [b'\n'] => Ok(()),
        _ => file.write_all(b"\n"),
    }
}

fn read(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
}
