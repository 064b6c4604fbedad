use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::{TempDir, tempdir};

use super::frame::{RecordHeader, SegmentHeader};
use super::*;

const RECORD: usize = 1000;

fn record(sequence: u64) -> Vec<u8> {
    vec![(sequence % 255) as u8 + 1; RECORD]
}

/// Where a record of the first segment starts.
fn start(sequence: usize) -> usize {
    SegmentHeader::BYTES + sequence * (RecordHeader::BYTES + RECORD)
}

fn open(folder: impl AsRef<Path>) -> Result<Log, LogError> {
    Log::open(folder, LogOptions { segment_bytes: 50 * RECORD as u64 })
}

/// A log of `writes` writes that each had `records` records.
fn filled(writes: u64, records: u64) -> (TempDir, Log) {
    let folder = tempdir().unwrap();
    let log = open(&folder).unwrap();
    for first in (0..writes).map(|write| write * records) {
        let owned: Vec<_> = (first..first + records).map(record).collect();
        let parts: Vec<_> = owned.iter().map(|record| vec![&record[..7], &record[7..]]).collect();
        assert_eq!(log.append_all(&parts).unwrap(), first);
    }
    (folder, log)
}

fn read_all(log: &Log) -> Result<Vec<(u64, Vec<u8>)>, LogError> {
    let (mut all, kept) = (Vec::new(), log.range());
    while kept.start + (all.len() as u64) < kept.end {
        all.extend(log.read(kept.start + all.len() as u64, 7 * RECORD)?);
    }
    Ok(all)
}

fn assert_holds(log: &Log, records: Range<u64>) {
    assert_eq!(log.range(), records);
    assert!(read_all(log).unwrap().into_iter().eq(records.map(|n| (n, record(n)))));
}

/// Changes a segment's file, and gives its path and what it then holds.
fn edit(folder: &TempDir, place: usize, change: impl FnOnce(&mut Vec<u8>)) -> (PathBuf, Vec<u8>) {
    let path = list_folder(folder.path()).unwrap().swap_remove(place);
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(&path, &bytes).unwrap();
    (path, bytes)
}

fn damage<T>(result: Result<T, LogError>) -> (PathBuf, usize) {
    match result.err() {
        Some(LogError::Damaged { path, byte, .. }) => (path, byte as usize),
        other => panic!("expected damage, got {other:?}"),
    }
}

#[test]
fn any_record_is_found_after_reopening() {
    let (folder, _) = filled(40, 10);
    let log = open(&folder).unwrap();
    assert_eq!(log.segments().len(), 8);
    assert_holds(&log, 0..400);
    for sequence in (0..400).map(|n| n * 173 % 400) {
        assert_eq!(log.read(sequence, 0).unwrap(), [(sequence, record(sequence))]);
        assert_eq!(log.partition_point(|n, _| Ok(n < sequence)).unwrap(), sequence);
    }
    assert_eq!(log.partition_point(|_, _| Ok(true)).unwrap(), 400);
    assert_eq!(log.read(400, 0).unwrap(), []);
    assert_eq!(log.append(&[]).unwrap(), 400);
    assert_eq!(open(&folder).unwrap().read(400, 0).unwrap(), [(400, vec![])]);
}

#[test]
fn appends_at_the_same_time_each_learn_their_own_number() {
    let (_folder, log) = filled(0, 0);
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let log = &log;
            scope.spawn(move || {
                for own in (0..25).map(|n| record(thread * 25 + n)) {
                    let sequence = log.append(&[&own]).unwrap();
                    assert_eq!(log.read(sequence, 0).unwrap(), [(sequence, own)]);
                }
            });
        }
    });
    assert_eq!(log.range(), 0..200);
}

#[test]
fn a_torn_write_is_cut_off() {
    type Tear = fn(&mut Vec<u8>);
    let tears: [(Tear, u64); 7] = [
        (|bytes| bytes.truncate(start(5) + 3), 5),
        (|bytes| bytes.truncate(start(6) - 1), 5),
        (|bytes| bytes[start(4) + 9..].fill(0), 4),
        (|bytes| bytes[start(6) - 1..].fill(0), 5),
        (|bytes| bytes[start(3)..start(3).next_multiple_of(512)].fill(0), 3),
        (|bytes| bytes[4608..5120].fill(0), 4),
        (|bytes| bytes.splice(start(6).., *b"stray bytes that are not a record").for_each(drop), 6),
    ];
    for (tear, kept) in tears {
        let (folder, _) = filled(2, 3);
        edit(&folder, 0, tear);
        assert_eq!(open(&folder).unwrap().append(&[&record(kept)]).unwrap(), kept);
        assert_holds(&open(&folder).unwrap(), 0..kept + 1);
    }
}

#[test]
fn damage_in_the_last_segment_is_reported_and_left_alone() {
    let (folder, _) = filled(2, 3);
    let in_headers = (0..RecordHeader::BYTES).flat_map(|byte| [(1, byte), (4, byte)]);
    for (sequence, byte) in in_headers.chain((0..6).map(|sequence| (sequence, 500))) {
        let flip = |bytes: &mut Vec<u8>| bytes[start(sequence) + byte] ^= 0x40;
        let (path, bytes) = edit(&folder, 0, flip);
        assert_eq!(damage(open(&folder)), (path.clone(), start(sequence)));
        assert_eq!(fs::read(path).unwrap(), bytes);
        edit(&folder, 0, flip);
    }
    let (path, _) = edit(&folder, 0, |bytes| bytes[1536..2048].fill(0));
    assert_eq!(damage(open(&folder)), (path, start(1)));
}

#[test]
fn damage_in_an_older_segment_is_reported() {
    for byte in [2, 500] {
        let (folder, _) = filled(4, 50);
        let (path, _) = edit(&folder, 0, |bytes| bytes[start(20) + byte] ^= 1);
        let log = open(&folder).unwrap();
        assert_eq!(log.read(1, usize::MAX).unwrap().len(), 19);
        assert_eq!(damage(read_all(&log)), (path, start(20)));
    }
    let (folder, _) = filled(4, 50);
    let (path, _) = edit(&folder, 1, |bytes| bytes.truncate(900));
    assert_eq!(damage(open(&folder)), (path.clone(), 900));
    fs::remove_file(path).unwrap();
    assert!(open(&folder).err().unwrap().to_string().contains("before it is missing"));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let (folder, _) = filled(1, 1);
    let (path, bytes) = edit(&folder, 0, |bytes| bytes[8] = 2);
    assert!(matches!(open(&folder), Err(LogError::Newer { version: 2, .. })));
    assert_eq!(fs::read(path).unwrap(), bytes);
}

#[test]
fn trimming_drops_whole_segments_and_keeps_the_numbering() {
    let (folder, log) = filled(3, 50);
    log.trim_before(99).unwrap();
    assert_holds(&log, 50..150);
    assert_eq!(log.read(3, 0).unwrap(), [(50, record(50))]);
    log.trim_before(150).unwrap();
    let log = open(&folder).unwrap();
    assert_eq!(log.append(&[&record(150)]).unwrap(), 150);
    assert_holds(&log, 150..151);
}

#[test]
fn a_copy_made_during_appends_is_a_whole_log() {
    let ((_folder, log), copy) = (filled(2, 45), tempdir().unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| (90..150).for_each(|n| assert_eq!(log.append(&[&record(n)]).unwrap(), n)));
        log.copy_to(&copy).unwrap();
    });
    let copy = open(&copy).unwrap();
    assert_holds(&copy, 0..copy.range().end.max(90));
}

#[test]
fn small_files_are_versioned_and_checked() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.json");
    assert_eq!(read_json::<Vec<u8>>(&path).unwrap(), None);
    write_json(&path, &[7, 8]).unwrap();
    assert_eq!(read_json(&path).unwrap(), Some([7, 8]));
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace("[7,", "[6,")).unwrap();
    assert_eq!(damage(read_json::<Vec<u8>>(&path)).0, path);
    fs::write(&path, r#"{"version":2}"#).unwrap();
    assert!(matches!(read_json::<Vec<u8>>(&path), Err(LogError::Newer { version: 2, .. })));
}

#[test]
fn names_are_safe_as_file_names() {
    assert_eq!(check_name("Fleet-1_a.b").unwrap(), "fleet-1_a.b");
    for name in ["", "..", ".a", "a/b", "a\\b", "a b", "é", &"a".repeat(MAX_NAME + 1)] {
        assert!(check_name(name).is_err(), "{name}");
    }
}

#[test]
fn a_subscription_ends_when_it_is_dropped() {
    let (signal, calls) = (Signal::default(), Arc::new(AtomicUsize::new(0)));
    let counter = calls.clone();
    let subscription = signal.subscribe(move || _ = counter.fetch_add(1, Ordering::Relaxed));
    signal.clone().notify();
    drop(subscription);
    signal.notify();
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}
