//! Analytic functions: each row's value is worked out from the whole history of its partition.

use freshet::data::{Timestamp, Value};
use freshet::expr::anomaly::Model;
use freshet::expr::{Fault, cast};
use freshet::plan::{Analytic, AnalyticCall};

use super::aggregates::{Sample, aggregate};
use super::{Evaluator, Row, split_by};

struct Entry<'r> {
    row: &'r Row,
    partition: Vec<Value>,
    /// What is remembered of the row, if it passes `WHEN`.
    sample: Option<Sample>,
    default: Value,
}

impl Evaluator<'_> {
    pub(super) fn analytic(&mut self, analytic: &Analytic, rows: &[Row]) -> Vec<Row> {
        let entries = self.each(rows, |this, row| this.entry(analytic, row));
        let mut results = Vec::new();
        for partition in split_by(entries, |entry| &entry.partition) {
            let model = &mut Model::default();
            for (index, entry) in partition.iter().enumerate() {
                let earlier = &partition[..index];
                let work = |this: &Self| this.look_back(analytic, earlier, entry, model);
                let value = self.attempt(entry.row.place(), work);
                results.extend(value.map(|value| entry.row.extended([value], entry.row.origin)));
            }
        }
        results
    }

    fn entry<'r>(&self, analytic: &Analytic, row: &'r Row) -> Result<Entry<'r>, Fault> {
        let plain = |value| Sample { time: row.time, value, sort_keys: vec![] };
        let sample = match &analytic.call {
            _ if !self.passes(&analytic.when, row)? => None,
            AnalyticCall::IsFirst => Some(plain(Value::Null)),
            AnalyticCall::Aggregate(call) => Some(self.sample(call, row)?),
            AnalyticCall::Lag { value, .. } | AnalyticCall::Anomaly { value, .. } => {
                Some(plain(value.eval(row, &self.context)?))
            }
        };
        let default = match &analytic.call {
            AnalyticCall::Lag { default, .. } => default.eval(row, &self.context)?,
            _ => Value::Null,
        };
        Ok(Entry { row, partition: self.values(&analytic.partition, row)?, sample, default })
    }

    fn look_back(
        &self,
        analytic: &Analytic,
        earlier: &[Entry<'_>],
        entry: &Entry<'_>,
        model: &mut Model,
    ) -> Result<Value, Fault> {
        let (now, own, duration) = (entry.row.time, entry.sample.as_ref(), analytic.duration);
        let mut history = earlier.iter().filter_map(|entry| entry.sample.as_ref());
        let age = |sample: &Sample| now.0 - sample.time.0;
        Ok(match &analytic.call {
            AnalyticCall::Lag { offset, .. } => {
                let found = match offset {
                    0 => own.or(history.next_back()),
                    _ => history.nth_back(offset - 1),
                };
                let found = found.filter(|sample| age(sample) <= duration);
                found.map_or(&entry.default, |sample| &sample.value).clone()
            }
            AnalyticCall::IsFirst => {
                let interval = |time: Timestamp| (time.0 - 1) / duration;
                let taken = history.any(|sample| interval(sample.time) == interval(now));
                Value::Int((own.is_some() && !taken).into())
            }
            AnalyticCall::Aggregate(call) => {
                let recent = history.chain(own).filter(|sample| age(sample) < duration);
                aggregate(call, &recent.collect::<Vec<_>>(), &self.context)?
            }
            AnalyticCall::Anomaly { detector, .. } => match own.map(|sample| &sample.value) {
                None | Some(Value::Null) => Value::Null,
                Some(x) => model.observe(detector, now, duration, cast::number(x.view())?.float()),
            },
        })
    }
}
