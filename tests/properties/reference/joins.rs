//! Joins, as nested loops.

use freshet::data::{Timestamp, Value};
use freshet::expr::{Expr, Fault, Unary};
use freshet::plan::{Join, JoinKind, Lookup};

use super::{Evaluator, Row, same_key};

impl Evaluator<'_> {
    pub(super) fn lookup(&mut self, lookup: &Lookup, stream: &[Row]) -> Vec<Row> {
        let table = self.read(lookup.reference);
        let table = self.each(&table, |this, row| {
            Ok((this.join_key(&lookup.keys, 1, row)?, this.values(&lookup.columns, row)?))
        });
        let mut joined = Vec::new();
        for (key, row) in self.keyed(&lookup.keys, 0, stream) {
            let before = joined.len();
            for ((their_key, columns), index) in table.iter().zip(0..) {
                if keys_match(&key, their_key) {
                    let pair = row.extended(columns.clone(), row.origin.child(index));
                    joined.extend(self.matched(&lookup.conditions, pair));
                }
            }
            if lookup.outer && joined.len() == before {
                let nulls = vec![Value::Null; lookup.columns.len()];
                joined.push(row.extended(nulls, row.origin.child(0)));
            }
        }
        joined
    }

    pub(super) fn join(&mut self, join: &Join, left: &[Row], right: &[Row]) -> Vec<Row> {
        assert_ne!(join.kind, JoinKind::Absent, "the plan has been optimized");
        let right = self.keyed(&join.keys, 1, right);
        let mut joined = Vec::new();
        for (key, left) in self.keyed(&join.keys, 0, left) {
            let before = joined.len();
            for (their_key, right) in &right {
                let apart = right.time.0 - left.time.0;
                if join.range.0 <= apart && apart <= join.range.1 && keys_match(&key, their_key) {
                    let origin = left.origin.paired(Some(right.origin));
                    let time = left.time.max(right.time);
                    let pair = Row { time, ..left.extended(right.values.clone(), origin) };
                    joined.extend(self.matched(&join.conditions, pair));
                }
            }
            if join.kind == JoinKind::LeftOuter && joined.len() == before {
                let nulls = vec![Value::Null; self.plan.width(join.right)];
                let alone = left.extended(nulls, left.origin.paired(None));
                joined.push(Row { time: deadline(join, left).max(left.time), ..alone });
            }
        }
        joined
    }

    fn keyed<'r>(
        &mut self,
        keys: &[[Expr; 2]],
        side: usize,
        rows: &'r [Row],
    ) -> Vec<(Vec<Value>, &'r Row)> {
        self.each(rows, |this, row| Ok((this.join_key(keys, side, row)?, row)))
    }

    fn join_key(&self, keys: &[[Expr; 2]], side: usize, row: &Row) -> Result<Vec<Value>, Fault> {
        let values = self.values(keys.iter().map(|pair| &pair[side]), row)?;
        values.iter().map(|value| Unary::JoinKey.apply(value.view(), &self.context)).collect()
    }

    fn matched(&mut self, conditions: &[Expr], pair: Row) -> Option<Row> {
        self.attempt(pair.place(), |this| this.passes(conditions, &pair))?.then_some(pair)
    }
}

fn keys_match(left: &[Value], right: &[Value]) -> bool {
    !left.iter().any(Value::is_null) && same_key(left, right)
}

/// The last time at which a partner of `left` could come.
fn deadline(join: &Join, left: &Row) -> Timestamp {
    match join.deadline.map(|(column, ticks)| (&left.values[column], ticks)) {
        None => left.time.plus(join.range.1),
        Some((Value::Time(time), ticks)) => time.plus(ticks),
        Some(_) => left.time,
    }
}
