//! Opening a log: finding where it ends, and telling a torn write from damage.
//!
//! Only the last write can be torn, since each is synced before the next begins. What it did not
//! store is beyond the end of the file or reads as zeros. A bad record that is all there, or that
//! a later write follows, may have been acknowledged, and is never cut off.

use std::fs::{self, File};
use std::path::Path;

use super::frame::RecordHeader;
use super::segment::{EXTENSION, Index, Mark, Segment};
use super::{At, LogError, create_folder, list_folder, remove_drafts};

/// The least that a disk writes at once.
const SECTOR: usize = 512;

/// The older segments in `folder`, the last one, and its index.
pub fn open(folder: &Path) -> Result<(Vec<Segment>, Segment, Index), LogError> {
    create_folder(folder)?;
    let mut paths = list_folder(folder)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    let mut segments = paths.into_iter().map(Segment::open).collect::<Result<Vec<_>, _>>()?;
    for next in 1..segments.len() {
        check_link(&segments[next - 1], &segments[next])?;
        segments[next - 1].info.records.end = segments[next].header.first;
    }
    let mut last = segments.pop().map_or_else(|| Segment::create(folder, None), Ok)?;
    let index = recover(&mut last)?;
    remove_drafts(folder)?;
    Ok((segments, last, index))
}

fn check_link(segment: &Segment, next: &Segment) -> Result<(), LogError> {
    let (found, written) = (segment.info.bytes, next.header.previous_bytes);
    if segment.header.first != next.header.previous_first {
        Err(LogError::damaged(&next.path, 0, "the segment before it is missing"))
    } else if found != written {
        let cause = format!("it has {found} bytes, but {written} were written");
        Err(LogError::damaged(&segment.path, found.min(written), cause))
    } else {
        Ok(())
    }
}

/// Checks every record of the last segment, and cuts off a torn write.
fn recover(segment: &mut Segment) -> Result<Index, LogError> {
    let (path, salt) = (segment.path.clone(), segment.header.salt);
    let bytes = fs::read(&path).at(&path)?;
    let (mut index, mut end) = (Index::new(segment), segment.start());
    while let Some(header) = record_at(&bytes, end.byte as usize, salt)
        && header.sequence == end.sequence
    {
        end = end.after(&header);
        index.offer(end);
    }
    let file = File::options().write(true).open(&path).at(&path)?;
    if !is_blank(&bytes[end.byte as usize..]) {
        if !is_torn(&bytes, end, salt) {
            let cause = format!("record {} does not match its checksum", end.sequence);
            return Err(LogError::damaged(&path, end.byte, cause));
        }
        tracing::warn!(file = %path.display(), byte = end.byte, "cut off a torn write");
        file.set_len(end.byte).at(&path)?;
    }
    // A process that was killed may have left records that are whole but not yet on disk.
    file.sync_data().at(&path)?;
    segment.end_at(end);
    Ok(index)
}

fn record_at(bytes: &[u8], start: usize, salt: u32) -> Option<RecordHeader> {
    let header = RecordHeader::decode(bytes.get(start..)?, salt)?;
    let payload = bytes[start + RecordHeader::BYTES..].get(..header.length as usize)?;
    header.matches(payload).then_some(header)
}

/// Whether the bad record at `bad`, and all that follows, can be what a crash left of one write.
fn is_torn(bytes: &[u8], bad: Mark, salt: u32) -> bool {
    let start = bad.byte as usize;
    let header = RecordHeader::decode(&bytes[start..], salt);
    let end = start + header.map_or(RecordHeader::BYTES, |header| header.bytes() as usize);
    if end > bytes.len() {
        return true;
    }
    let mut followers = (end..bytes.len())
        .filter_map(|start| record_at(bytes, start, salt))
        .filter(|follower| follower.sequence > bad.sequence)
        .peekable();
    // A disk may store the sectors of one write in any order.
    let has_hole = (start / SECTOR..end.div_ceil(SECTOR)).any(|sector| {
        is_blank(&bytes[start.max(sector * SECTOR)..bytes.len().min((sector + 1) * SECTOR)])
    });
    if followers.peek().is_some() {
        return has_hole
            && followers.all(|follower| follower.sequence - bad.sequence <= follower.rank.into());
    }
    has_hole || header.is_none() || is_blank(&bytes[end - 1..])
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}
