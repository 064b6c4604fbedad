//! Several runs read as one, in which the newest entry for a key hides the others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::path::Path;

use super::bytes::Key;
use super::run::{Entry, Reader, Run};
use crate::log::LogError;

/// A run is opened only once the merge reaches its first key, so a page reads few of them.
pub(super) struct Merge<'a> {
    folder: &'a Path,
    runs: &'a [Run],
    start: Key,
    readers: Vec<Option<Reader>>,
    /// A key at or before the next one of each source. Of equal keys, the newest source is on top.
    heads: BinaryHeap<(Reverse<Key>, usize)>,
    given: Option<Key>,
}

impl<'a> Merge<'a> {
    /// The entries from `start` on of `runs`, oldest first, and of a `tail` that is newer still.
    pub fn new(folder: &'a Path, runs: &'a [Run], tail: Reader, start: Key) -> Merge<'a> {
        let reaching = runs.iter().enumerate().filter(|(_, run)| run.last >= start);
        let mut heads: BinaryHeap<_> = reaching.map(|(at, run)| (Reverse(run.first), at)).collect();
        heads.push((Reverse(start), runs.len()));
        let readers = runs.iter().map(|_| None).chain([Some(tail)]).collect();
        Merge { folder, runs, start, readers, heads, given: None }
    }

    /// The next entry, if it comes before `end`.
    pub fn next_before(&mut self, end: Option<Key>) -> Result<Option<Entry<'_>>, LogError> {
        let wanted = |key: Key| end.is_none_or(|end| key < end);
        while let Some(mut head) = self.heads.peek_mut().filter(|head| wanted(head.0.0)) {
            let (Reverse(key), source) = *head;
            let reader = match &mut self.readers[source] {
                Some(reader) => reader,
                unopened => {
                    unopened.insert(Reader::open(self.folder, &self.runs[source], self.start)?)
                }
            };
            if key >= self.start && self.given != Some(key) && reader.entry().is_some() {
                self.given = Some(key);
                return Ok(self.readers[source].as_ref().and_then(Reader::entry));
            }
            match reader.advance()? {
                Some(key) => head.0 = Reverse(key),
                None => self.readers[PeekMut::pop(head).1] = None,
            }
        }
        Ok(None)
    }
}
