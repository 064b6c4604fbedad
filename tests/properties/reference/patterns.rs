//! `MATCH_RECOGNIZE`, by trying every way to match from every row.

use std::collections::BTreeSet;

use freshet::data::Value;
use freshet::plan::{Keep, Pattern, Term};

use super::{Evaluator, Row, split_by};

struct Candidate<'r> {
    row: &'r Row,
    partition: Vec<Value>,
    /// What the row offers to each register.
    offers: Vec<Value>,
}

/// The start of a match.
#[derive(Clone)]
struct Path {
    /// The variable of each row taken.
    variables: Vec<usize>,
    /// `None` until the register's variable has taken a row.
    registers: Vec<Option<Value>>,
}

impl Path {
    fn outlook(&self) -> Outlook {
        (self.variables.len(), self.registers.clone())
    }

    fn columns(&self) -> Vec<Value> {
        self.registers.iter().cloned().map(Value::from).collect()
    }
}

impl Evaluator<'_> {
    pub(super) fn pattern(&mut self, pattern: &Pattern, rows: &[Row]) -> Vec<Row> {
        let candidates = self.each(rows, |this, row| {
            let partition = this.values(&pattern.partition, row)?;
            let offers = this.values(pattern.registers.iter().map(|kept| &kept.value), row)?;
            Ok(Candidate { row, partition, offers })
        });
        let mut matches = Vec::new();
        for partition in split_by(candidates, |candidate| &candidate.partition) {
            for (start, first) in partition.iter().enumerate() {
                let limit = first.row.time.plus(pattern.duration);
                let end = partition.partition_point(|candidate| candidate.row.time <= limit);
                let rows = &partition[start..end];
                matches.extend(Search { evaluator: self, pattern, rows }.shortest());
            }
        }
        matches
    }
}

/// The search for a match that starts at the first of `rows`.
struct Search<'s, 'e> {
    evaluator: &'s mut Evaluator<'e>,
    pattern: &'s Pattern,
    rows: &'s [Candidate<'s>],
}

impl Search<'_, '_> {
    fn shortest(mut self) -> Option<Row> {
        let Search { pattern, rows, .. } = self;
        let empty = Path { variables: vec![], registers: vec![None; pattern.registers.len()] };
        let path = (self.ways(&pattern.term, &empty).into_iter())
            .filter(|path| !path.variables.is_empty())
            .min_by_key(|path| path.variables.len())?;
        let names = path.variables.iter().map(|index| pattern.variables[*index].name.clone());
        let mut values = path.columns();
        values.push(names.map(Value::from).collect::<Vec<_>>().into());
        let (first, last) = (rows[0].row, rows[path.variables.len() - 1].row);
        Some(Row { values, time: last.time, origin: first.origin })
    }

    /// Every way to go on from `path` by matching `term`, the preferred first.
    fn ways(&mut self, term: &Term, path: &Path) -> Vec<Path> {
        let mut ways = match term {
            Term::Variable(variable) => self.take(*variable, path).into_iter().collect(),
            Term::Choice(terms) => terms.iter().flat_map(|term| self.ways(term, path)).collect(),
            Term::Sequence(terms) => terms.iter().fold(vec![path.clone()], |paths, term| {
                paths.iter().flat_map(|path| self.ways(term, path)).collect()
            }),
            Term::Repeat(term, least, most) => {
                self.repeat(term, (*least, *most), path, &mut BTreeSet::new())
            }
        };
        // A way with the outlook of a preferred one can never win, and would make this exponential.
        let mut seen = BTreeSet::new();
        ways.retain(|way| seen.insert(way.outlook()));
        ways
    }

    fn repeat(
        &mut self,
        term: &Term,
        (least, most): Counts,
        path: &Path,
        tried: &mut BTreeSet<(Counts, Outlook)>,
    ) -> Vec<Path> {
        let mut ways = Vec::new();
        if !tried.insert(((least, most), path.outlook())) {
            return ways;
        }
        if most != Some(0) {
            let rest = (least.saturating_sub(1), most.map(|most| most - 1));
            for once in self.ways(term, path) {
                ways.extend(self.repeat(term, rest, &once, tried));
            }
        }
        if least == 0 {
            ways.push(path.clone());
        }
        ways
    }

    /// `path` with the next row taken as `variable`, if it qualifies.
    fn take(&mut self, variable: usize, path: &Path) -> Option<Path> {
        let next = self.rows.get(path.variables.len())?;
        let mut path = path.clone();
        path.variables.push(variable);
        for (index, register) in self.pattern.registers.iter().enumerate() {
            if register.variable == variable {
                let held = path.registers[index].take();
                path.registers[index] = kept(register.keep, held, next.offers[index].clone());
            }
        }
        let row = Row { values: path.columns(), ..*next.row };
        let condition = &self.pattern.variables[variable].condition;
        self.evaluator.attempt(row.place(), |this| this.passes(condition, &row))?.then_some(path)
    }
}

/// All that the rest of a match depends on: the number of rows taken, and the registers.
type Outlook = (usize, Vec<Option<Value>>);

/// The least and the most times that a term must still match.
type Counts = (usize, Option<usize>);

fn kept(keep: Keep, held: Option<Value>, offer: Value) -> Option<Value> {
    let mut both = held.into_iter().chain([offer]);
    match keep {
        Keep::First => both.next(),
        Keep::Last => both.last(),
        Keep::Min => both.filter(|value| !value.is_null()).min(),
        Keep::Max => both.filter(|value| !value.is_null()).max(),
    }
}
