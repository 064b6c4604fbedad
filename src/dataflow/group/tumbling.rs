//! Windows that do not overlap. Each is one pane, so its rows come straight from that pane's table.
//!
//! Where input can be revised, the table is kept until the horizon passes it. A late table takes
//! back the rows of its groups, is added in, and gives them anew.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Results;
use super::fold::Update;
use super::table::Groups;
use crate::data::{Batch, Origin, Timestamp};
use crate::dataflow::operator::{Holding, Site, Stage};
use crate::dataflow::out::Out;
use crate::dataflow::{Epoch, ROWS_PER_TURN, Revision};

/// Tables by the end of their window.
type Tables = BTreeMap<Timestamp, Arc<Groups>>;

pub(super) struct Tumbling {
    results: Results,
    out: Out,
    revisable: bool,
    waiting: Tables,
    /// How many groups of the first table that waits have been given.
    begun: usize,
    given: Tables,
}

impl Tumbling {
    pub(super) fn new(site: &Site, results: Results) -> Tumbling {
        Tumbling {
            results,
            out: Out::new(site, (0..site.program.plan.width(site.id)).collect()),
            revisable: site.program.revision != Revision::None,
            waiting: Tables::new(),
            begun: 0,
            given: Tables::new(),
        }
    }

    fn emit(&mut self, end: Timestamp, table: &Groups, groups: impl Iterator<Item = usize>) {
        for group in groups {
            let partial = table.partial(group);
            if !partial.is_zero() {
                self.results.emit(
                    end,
                    (table.key(group), table.hash(group)),
                    partial,
                    &mut self.out,
                );
            }
        }
    }

    fn revise(&mut self, end: Timestamp, table: &mut Groups, changes: &Groups) -> Batch {
        self.out.diff = -1;
        let old = table.shared_with(changes);
        self.emit(end, table, old.into_iter().map(|group| group as usize));
        self.out.diff = 1;
        let new = table.merge(changes);
        self.emit(end, table, new.into_iter().map(|group| group as usize));
        self.out.take_net()
    }
}

impl Stage for Tumbling {
    type Input = Vec<Update>;
    type Output = Batch;

    fn accept(&mut self, updates: Vec<Update>) {
        for (id, _, table) in updates {
            (self.waiting.entry(id.end))
                .and_modify(|known| _ = Arc::make_mut(known).merge(&table.0))
                .or_insert(table.0);
        }
    }

    fn advance(&mut self, from: Epoch, goal: Epoch, output: &mut Vec<Batch>) -> Epoch {
        while let Some(first) = self.waiting.first_entry().filter(|at| *at.key() < goal.watermark) {
            let (end, mut table) = first.remove_entry();
            if let Some(mut known) = self.given.remove(&end) {
                output.extend(self.out.take());
                output.push(self.revise(end, Arc::make_mut(&mut known), &table));
                table = known;
            } else {
                let until = table.len().min(self.begun + ROWS_PER_TURN - self.out.len());
                self.emit(end, &table, self.begun..until);
                self.begun = until;
                if until < table.len() {
                    self.waiting.insert(end, table);
                    output.extend(self.out.take());
                    return from.max(from.at((end, Origin::default())));
                }
                self.begun = 0;
            }
            if self.revisable {
                self.given.insert(end, table);
            }
        }
        output.extend(self.out.take());
        while self.given.first_key_value().is_some_and(|(end, _)| *end < goal.horizon) {
            self.given.pop_first();
        }
        goal
    }

    fn due(&self) -> Timestamp {
        self.waiting.keys().next().copied().unwrap_or(Timestamp::NEVER)
    }

    fn review(&mut self) -> Holding {
        let bytes = |tables: &Tables| tables.values().map(|table| table.bytes()).sum::<usize>();
        let rows = self.waiting.values().chain(self.given.values()).map(|table| table.len()).sum();
        let revising_bytes = bytes(&self.given);
        let bytes = revising_bytes + bytes(&self.waiting);
        Holding { rows, bytes, revising_bytes, ..Holding::NOTHING }
    }
}
