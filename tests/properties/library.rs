//! Plays a case through a [`Session`], and compares with the reference each time that it answers.

use std::collections::BTreeMap;

use freshet::data::{DAY, Diff, SECOND, Timestamp, Value};
use freshet::job::{Changes, Query, SessionOptions};
use freshet::plan::{Node, NodeId, Plan};

use crate::case::{Action, Case, Failure, Mode};
use crate::compare::{self, json};
use crate::generate::TABLE;
use crate::reference::{self, Event, Place, Written};

/// Gives the number of rows in the final answer.
pub fn check(case: &Case, plan: &Plan) -> Result<usize, Failure> {
    let reads = |name: &str| plan.inputs.iter().any(|input| input.name == name);
    let revise_for = if let Mode::Revised(ticks) = case.mode { Some(ticks) } else { None };
    let references = reads(TABLE).then(|| (TABLE.into(), case.table.clone())).into_iter().collect();
    let query = Query::compile_with(&case.script.text, &case.options())?;
    let mut session =
        query.start(SessionOptions { workers: case.workers, revise_for, references })?;
    let mut ledger = Ledger::new(case, plan);
    let (mut receipts, mut position, mut latest) = (BTreeMap::new(), 0, Timestamp::UNIX_EPOCH);
    for action in &case.actions {
        match action {
            Action::Push(number, event) if reads(event.input) => {
                let (input, record) = (event.input, event.record.clone());
                let arrival = event.time.plus(SECOND);
                receipts.insert(number, session.push_at(input, record.clone(), arrival)?);
                ledger.events.insert(*number, Event { input, record, arrival, position });
                position += 1;
                latest = latest.max(arrival);
            }
            Action::Push(..) => {}
            Action::Retract(number) => {
                ledger.events.remove(number);
                receipts.remove(number).map(|receipt| session.retract(receipt)).transpose()?;
            }
            Action::Advance(watermark) => {
                ledger.check(session.advance_to(*watermark)?, *watermark)?;
                latest = latest.max(*watermark);
            }
        }
    }
    // Half of the runs that move time end in a long silence, after which nothing may be kept.
    if case.mode != Mode::AtOnce && case.workers % 2 == 1 {
        let much_later = latest.plus(DAY);
        ledger.check(session.advance_to(much_later)?, much_later)?;
        if session.state_rows() > 0 {
            return Err(format!("{} rows of state are never freed", session.state_rows()).into());
        }
    }
    ledger.check(session.finish()?, Timestamp::NEVER)
}

/// What was sent and not taken back, and the net of all that came out.
struct Ledger<'a> {
    case: &'a Case,
    plan: &'a Plan,
    events: BTreeMap<usize, Event>,
    rows: BTreeMap<Written, Diff>,
    rejects: BTreeMap<Place, Diff>,
}

impl<'a> Ledger<'a> {
    fn new(case: &'a Case, plan: &'a Plan) -> Ledger<'a> {
        let (events, rows, rejects) = Default::default();
        Ledger { case, plan, events, rows, rejects }
    }

    fn check(&mut self, changes: Changes, watermark: Timestamp) -> Result<usize, Failure> {
        self.enter(changes)?;
        let table = self.case.table.iter().zip(0..).map(|(record, position)| Event {
            input: TABLE,
            record: record.clone(),
            arrival: Timestamp::default(),
            position,
        });
        let events: Vec<_> = self.events.values().cloned().chain(table).collect();
        let mut answer = reference::evaluate(self.plan, &events).ok_or(Failure::TooLarge)?;
        answer.rows.retain(|row| row.place.0 < watermark || self.is_prompt(row));
        let rows: Vec<_> = self.rows.keys().cloned().collect();
        let same = |got: &Written, wanted: &Written| {
            (&got.output, got.place) == (&wanted.output, wanted.place)
                && compare::same_row(&got.record, &wanted.record)
        };
        let show = |row: &Written| format!("{} {:?} {}", row.output, row.place, json(&row.record));
        compare::lists(&rows, &answer.rows, same, show)?;
        if watermark == Timestamp::NEVER {
            compare::rejects(self.case, &self.rejects.keys().copied().collect(), &answer.rejects)?;
        }
        Ok(rows.len())
    }

    fn enter(&mut self, changes: Changes) -> Result<(), Failure> {
        let revisable = matches!(self.case.mode, Mode::Revised(_));
        for change in changes.rows {
            let (place, record) = ((change.time, change.origin), Value::Record(change.row));
            let row = Written { output: change.output, place, record };
            let count = self.rows.entry(row.clone()).or_default();
            *count += change.diff;
            match (*count, change.diff) {
                (1, 1) => {}
                (0, -1) if revisable => drop(self.rows.remove(&row)),
                (count, diff) => Err(format!("a change of {diff} leaves {count} of {row:?}"))?,
            }
        }
        for reject in changes.rejects {
            *self.rejects.entry((reject.time, reject.origin)).or_default() += reject.diff;
        }
        self.rejects.retain(|_, count| *count != 0);
        match self.rejects.iter().find(|(_, count)| **count < 0) {
            Some((place, _)) => Err(format!("{place:?} was taken back but never set aside").into()),
            None => Ok(()),
        }
    }

    /// Whether a row must come without waiting for the watermark. Where a union mixes branches
    /// that keep state with others, a row may come early or not.
    fn is_prompt(&self, row: &Written) -> bool {
        let outputs = self.plan.outputs.iter().filter(|output| output.name == row.output);
        let paths: Vec<_> = outputs.flat_map(|output| stateless(self.plan, output.node)).collect();
        let came = |own: &Written| (&own.output, own.place) == (&row.output, row.place);
        !paths.contains(&false) || paths.contains(&true) && self.rows.keys().any(came)
    }
}

/// For each way that rows can reach `node`, whether it keeps no state.
fn stateless(plan: &Plan, node: NodeId) -> Vec<bool> {
    match &plan.nodes[node] {
        Node::Source(_) => vec![true],
        Node::Join(_) | Node::Group(_) | Node::Analytic(_) | Node::Pattern(_) => vec![false],
        node => node.inputs().into_iter().flat_map(|input| stateless(plan, input)).collect(),
    }
}
