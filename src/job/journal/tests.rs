use std::collections::BTreeMap;
use std::fs;

use super::*;
use crate::data::{Diff, Origin};
use crate::dataflow::Reason;

/// A commit to the output `Out`. Each change is a time, which is also its origin, a diff and a row.
pub(crate) fn commit(horizon: i64, changes: &[(i64, Diff, &str)]) -> Commit {
    let (watermark, horizon) = (Timestamp(horizon + 10), Timestamp(horizon));
    let mut output = OutputCommit {
        name: "Out".into(),
        watermark,
        horizon,
        revisable: true,
        ..Default::default()
    };
    for &(time, diff, json) in changes {
        let origin = Origin::event(time as u64);
        output.changes.push(Timestamp(time), origin, diff, |bytes| bytes.extend(json.bytes()));
    }
    Commit { state: b"state".into(), outputs: vec![output], rejects: Vec::new() }
}

fn all_rows(journal: &Journal, mut query: RowsQuery) -> Vec<(i64, String)> {
    let mut rows = Vec::new();
    loop {
        let page = journal.rows("out", query.clone()).unwrap();
        assert!(page.rows.len() <= query.limit);
        let text = |(time, _, json): (Timestamp, _, _)| (time.0, String::from_utf8(json).unwrap());
        rows.extend(page.rows.into_iter().map(text));
        query.after = page.next;
        if query.after.is_none() {
            return rows;
        }
    }
}

fn pages_of(limit: usize) -> RowsQuery {
    RowsQuery { limit, ..RowsQuery::default() }
}

#[test]
fn rows_are_the_net_of_the_changes_across_compaction_restarts_and_copies() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let open = |copy: u32| Journal::open(folder.path().join(copy.to_string()), Default::default());
    let (mut journal, mut copy, mut expected) = (open(0).unwrap(), 0, BTreeMap::new());
    for round in 0..150 {
        let mut changes = Vec::new();
        for _ in 0..random.usize(..40) {
            let time = random.i64(0..round * 5 + 50);
            changes.extend(expected.remove(&time).map(|old| (time, -1, old)));
            if random.u8(..4) > 0 {
                let row = format!(r#"{{"n":{round},"pad":"{}"}}"#, "x".repeat(random.usize(..900)));
                changes.push((time, 1, row.clone()));
                expected.insert(time, row);
            }
        }
        let changes: Vec<_> = changes.iter().map(|(t, diff, row)| (*t, *diff, &row[..])).collect();
        journal.append(&commit(round, &changes)).unwrap();
        match random.u8(..12) {
            0..8 => journal.compact_beyond(0).and_then(|()| journal.maintain()).unwrap(),
            8 => {
                copy += 1;
                journal.copy_to(folder.path().join(copy.to_string())).unwrap();
                journal = open(copy).unwrap();
            }
            _ => {}
        }
        let (from, to) = (random.i64(0..300), random.i64(300..900));
        let query = RowsQuery {
            from: Some(Timestamp(from)),
            to: Some(Timestamp(to)),
            ..pages_of(random.usize(20..200))
        };
        let wanted: Vec<_> = expected.range(from..to).map(|(t, row)| (*t, row.clone())).collect();
        assert_eq!(all_rows(&journal, query), wanted, "round {round}");
        let count = 1 << (round % 10);
        let latest = journal.latest("out", count).unwrap().rows;
        let wanted = expected.iter().skip(expected.len().saturating_sub(count));
        let wanted = wanted.map(|(time, row)| (Timestamp(*time), row.clone().into_bytes()));
        assert!(latest.into_iter().eq(wanted), "the last {count} in round {round}");
        assert_eq!(journal.output("OUT").unwrap().watermark, Timestamp(round + 10));
    }
    assert!(journal.tables.manifest().runs("out").len() < 3 * 8, "runs are merged");
}

#[test]
fn a_cursor_keeps_its_place_when_its_row_is_taken_back() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::open(&folder, Default::default()).unwrap();
    journal.append(&commit(0, &[(3, 1, "{3}"), (1, 1, "{1}"), (2, 1, "{2}")])).unwrap();
    let after = journal.rows("out", pages_of(2)).unwrap().next;
    journal.append(&commit(0, &[(2, -1, "{2}"), (0, 1, "{0}")])).unwrap();
    assert_eq!(all_rows(&journal, RowsQuery { after, ..pages_of(2) }), [(3, "{3}".into())]);
    let wrong = RowsQuery { after: Some("page-2".into()), ..pages_of(2) };
    assert!(matches!(journal.rows("out", wrong), Err(ReadError::BadCursor(_))));
}

#[test]
fn expired_commits_go_unless_they_are_pinned_or_last() {
    let folder = tempfile::tempdir().unwrap();
    let settings = JournalSettings { segment_bytes: 1, ..Default::default() };
    let journal = Journal::open(&folder, settings).unwrap();
    for time in 0..5 {
        journal.append(&commit(0, &[(time, 1, "{}")])).unwrap();
        journal.compact_beyond(0).unwrap();
    }
    journal.maintain().unwrap();
    assert_eq!((journal.range(), all_rows(&journal, pages_of(9)).len()), (0..5, 5));

    journal.keep_results_for(-DAY);
    journal.pin("sink", 2);
    journal.maintain().unwrap();
    assert_eq!((journal.range(), all_rows(&journal, pages_of(9)).len()), (2..5, 0));
    assert!(matches!(journal.changes("out", 1, 99), Err(ReadError::Expired { oldest: 2 })));
    assert!(matches!(journal.changes("out", 6, 99), Err(ReadError::BadCursor(_))));
    assert_eq!(journal.changes("out", 2, 1).unwrap().commits[0].2.changes.lines(), b"{}\n");
    let pinned = journal.rows_committed_since(Timestamp::DAWN, "out", pages_of(9)).unwrap();
    assert_eq!(pinned.rows.len(), 3);

    journal.unpin("sink");
    journal.maintain().unwrap();
    assert_eq!(journal.states(4, 99).unwrap(), [(4, b"state".into())]);
    assert_eq!((journal.range(), journal.tables.manifest().runs("out").len()), (4..5, 1));
}

#[test]
fn a_flood_of_rejects_is_bounded_and_hides_no_other_reason() {
    let folder = tempfile::tempdir().unwrap();
    let settings = JournalSettings { reject_bytes: Some(40_000), ..Default::default() };
    let journal = Journal::open(&folder, settings).unwrap();
    let early = StoredReject {
        reason: Reason::Early,
        message: "from tomorrow".into(),
        position: Some(EventPosition { input: "in".into(), partition: 1, offset: 7 }),
        event: Some("{}".into()),
        time: Timestamp::UNIX_EPOCH,
        arrival: None,
    };
    let event = Some("é".repeat(100_000));
    let mut rejects = vec![StoredReject { reason: Reason::Malformed, event, ..early.clone() }; 50];
    rejects.push(early.clone());
    journal.append(&Commit { rejects, ..commit(0, &[]) }).unwrap();
    let first = journal.rejects(None, 3).unwrap();
    assert!(first.rejects.iter().all(|reject| reject.event.as_ref().unwrap().ends_with("é…")));
    let rest = journal.rejects(first.next, 3).unwrap();
    assert_eq!((rest.rejects, rest.next), (vec![early], None));
    assert_eq!(journal.output(REJECTS), None);
}

#[test]
fn a_half_written_run_is_removed_and_a_damaged_one_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::open(&folder, Default::default()).unwrap();
    journal.append(&commit(0, &[(1, 1, "{1}")])).unwrap();
    journal.maintain().unwrap();
    drop(journal);
    let run = |id| run::path(&folder.path().join(ROWS), id);
    fs::write(run(1), "half").unwrap();
    let mut bytes = fs::read(run(0)).unwrap();
    bytes[20] ^= 1;
    fs::write(run(0), bytes).unwrap();
    let journal = Journal::open(&folder, Default::default()).unwrap();
    assert!(!run(1).exists());
    let error = journal.rows("out", pages_of(1)).unwrap_err().to_string();
    assert!(error.contains("0.run") && error.contains("checksum"), "{error}");
}
