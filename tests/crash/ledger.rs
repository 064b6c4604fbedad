//! Netting a stream of changes.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use serde_json::Value;

use crate::support::Http;

/// The rows that stand. None may be added while it stands, or taken back unless it does.
#[derive(Default)]
pub struct Ledger {
    pub rows: BTreeSet<String>,
    pub changes: u64,
    pub retractions: u64,
}

impl Ledger {
    /// Of rows that have a `_diff` column, or else are all added.
    pub fn of(place: &str, rows: impl IntoIterator<Item = Value>) -> Ledger {
        let mut ledger = Ledger::default();
        for mut row in rows {
            let diff = row.as_object_mut().unwrap().shift_remove("_diff");
            ledger.enter(place, &row, &diff.unwrap_or(1.into()));
        }
        ledger
    }

    fn enter(&mut self, place: &str, row: &Value, diff: &Value) {
        match diff.as_i64() {
            Some(1) => assert!(self.rows.insert(row.to_string()), "{place} has {row} twice"),
            Some(-1) => {
                assert!(
                    self.rows.remove(&row.to_string()),
                    "{place} retracts {row}, never written"
                );
                self.retractions += 1;
            }
            _ => panic!("{place} has {row} with the difference {diff}"),
        }
        self.changes += 1;
    }
}

/// Follows a job's changes from one life of the server into the next.
#[derive(Default)]
pub struct Subscriber {
    pub ledger: Ledger,
    last_id: String,
}

impl Subscriber {
    /// Reads until it has had `changes` in all, or the server has gone.
    pub fn follow(&mut self, http: &Http, job: &str, changes: u64) {
        let request = format!("GET /v1/jobs/{job}/outputs/out/changes");
        let Ok(answer) = http.open(&request, &[("last-event-id", &self.last_id)], "") else {
            return;
        };
        assert_eq!(answer.status(), 200, "{request}");
        let mut lines = BufReader::new(answer.into_body().into_reader()).lines();
        let (mut id, mut data) = (None, None);
        while self.ledger.changes < changes
            && let Some(Ok(line)) = lines.next()
        {
            match line.split_once(": ") {
                Some(("id", text)) => id = Some(text.to_owned()),
                Some(("data", text)) => data = Some(text.to_owned()),
                // Only an empty line shows that the event was not cut short.
                None if line.is_empty() => {
                    if let Some(data) = data.take() {
                        let change: Value = serde_json::from_str(&data).unwrap();
                        assert!(change["row"].is_object(), "{request}: {change}");
                        self.ledger.enter(&request, &change["row"], &change["diff"]);
                    }
                    self.last_id = id.take().unwrap_or_else(|| self.last_id.clone());
                }
                _ => {}
            }
        }
    }
}
