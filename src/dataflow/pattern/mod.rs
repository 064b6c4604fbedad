//! `MATCH_RECOGNIZE`.
//!
//! Every row starts an attempt, which follows all the ways through the pattern at once, in order of
//! preference. Emits a match once the watermark passes its last row. Frees an attempt when it
//! matches, fails, or grows older than the duration.

mod automaton;

use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;

use self::automaton::{Automaton, Targets};
use super::operator::Site;
use super::sequencer::Placed;
use super::shard::{RowRef, Side, split};
use super::timeline::{self, Machine, Out, Owner};
use super::{Place, Rows};
use crate::data::{Timestamp, Value, ValueRef};
use crate::expr::{Context, Expr, Fault, Row};
use crate::plan::{Keep, Pattern};

/// The most ways through the pattern that one attempt, and that one partition, may have open.
const MAX_WAYS: (usize, usize) = (256, 50_000);

pub(super) fn pattern<'scope>(rows: Rows<'scope>, site: &Site, pattern: &Pattern) -> Rows<'scope> {
    let values: Vec<_> = pattern.registers.iter().map(|register| register.value.clone()).collect();
    let shards = split(rows, site, Side::Both, (&pattern.partition, &values), |_, _| {});
    let automaton = Automaton::new(&pattern.term);
    let mut start = automaton.start();
    start.retain(|state| *state != Automaton::DONE);
    let matcher = Matcher {
        pattern: pattern.clone(),
        start,
        steps: automaton.steps(),
        decisive: (0..values.len()).filter(|at| is_decisive(pattern, *at)).collect(),
        classifies: site.live().contains(&values.len()),
    };
    timeline::over_rows(shards, site, (0..=values.len()).collect(), matcher)
}

/// Whether what a register holds can change what later rows match. A variable's last value cannot
/// if only its own condition reads it, since the row under test replaces it first.
fn is_decisive(pattern: &Pattern, at: usize) -> bool {
    let register = &pattern.registers[at];
    pattern.variables.iter().enumerate().any(|(variable, rule)| {
        let reads = rule.condition.iter().any(|c| c.any(&mut |expr| *expr == Expr::Column(at)));
        reads && (variable != register.variable || register.keep != Keep::Last)
    })
}

/// The rows that it is given have the registers' values as their columns.
struct Matcher {
    pattern: Pattern,
    start: Targets,
    steps: Vec<(usize, Targets)>,
    decisive: Vec<usize>,
    classifies: bool,
}

#[derive(Clone, PartialEq)]
struct Attempt {
    first: Place,
    /// States of the automaton, each with what was matched on the way to it.
    ways: SmallVec<[(usize, Rc<Matched>); 2]>,
}

#[derive(Clone, PartialEq)]
struct Matched {
    /// `None` until the register's variable has matched.
    registers: SmallVec<[Option<Value>; 4]>,
    /// The variables in turn, each with how many rows it took.
    path: SmallVec<[(u32, u32); 2]>,
}

/// The registers as they would be if `variable` took `row`.
struct Trial<'a> {
    pattern: &'a Pattern,
    matched: &'a Matched,
    variable: usize,
    row: &'a RowRef,
}

impl Row for Trial<'_> {
    fn column(&self, index: usize) -> ValueRef<'_> {
        let (register, new) = (&self.pattern.registers[index], self.row.get(index));
        let old = self.matched.registers[index].as_ref().map(Value::view);
        match (register.keep, old) {
            _ if register.variable != self.variable => old.unwrap_or(ValueRef::Null),
            (_, None) | (Keep::Last, _) => new,
            (Keep::Min, Some(old))
                if old.is_null() || !new.is_null() && new.total_cmp(old).is_lt() =>
            {
                new
            }
            (Keep::Max, Some(old)) if new.total_cmp(old).is_gt() => new,
            (_, Some(old)) => old,
        }
    }

    fn place(&self) -> Place {
        self.row.place()
    }
}

impl Trial<'_> {
    fn passes(&self, context: &Context) -> Result<bool, Fault> {
        let condition = &self.pattern.variables[self.variable].condition;
        condition
            .as_ref()
            .map_or(Ok(true), |condition| Ok(condition.test(self, context)? == Some(true)))
    }

    fn accept(&self, classifies: bool) -> Matched {
        let register = |(at, old): (usize, &Option<Value>)| match self.pattern.registers[at]
            .variable
            == self.variable
        {
            true => Some(self.column(at).to_value()),
            false => old.clone(),
        };
        let mut path = self.matched.path.clone();
        match path.last_mut() {
            Some((last, rows)) if *last as usize == self.variable => *rows += 1,
            _ if classifies => path.push((self.variable as u32, 1)),
            _ => {}
        }
        Matched {
            registers: self.matched.registers.iter().enumerate().map(register).collect(),
            path,
        }
    }
}

impl Matcher {
    /// Moves an attempt over a row, and gives its match if that completes one.
    fn step(
        &self,
        attempt: &mut Attempt,
        row: &RowRef,
        context: &Context,
        fault: &mut Option<Fault>,
    ) -> Option<Rc<Matched>> {
        for (state, matched) in std::mem::take(&mut attempt.ways) {
            let (variable, targets) = &self.steps[state];
            let trial =
                Trial { pattern: &self.pattern, matched: &matched, variable: *variable, row };
            if trial.passes(context).map_err(|cause| *fault = Some(cause)) != Ok(true) {
                continue;
            }
            let matched = Rc::new(trial.accept(self.classifies));
            if targets.contains(&Automaton::DONE) {
                return Some(matched);
            }
            // Of two ways with the same future, only the preferred one can ever be chosen.
            let same_future = |other: &Matched| {
                self.decisive.iter().all(|at| other.registers[*at] == matched.registers[*at])
            };
            for target in targets {
                if !attempt.ways.iter().any(|(state, other)| state == target && same_future(other))
                {
                    attempt.ways.push((*target, matched.clone()));
                }
            }
            if attempt.ways.len() > MAX_WAYS.0 {
                attempt.ways.clear();
                *fault = Some(self.too_many(MAX_WAYS.0, "from one event"));
                break;
            }
        }
        None
    }

    fn too_many(&self, limit: usize, place: &str) -> Fault {
        Fault::new(format!(
            "the pattern has more than {limit} partial matches {place}, which were given up"
        ))
        .at(self.pattern.span)
    }

    fn emit(&self, attempt: &Attempt, matched: &Matched, time: Timestamp, out: &mut Out) {
        let names = matched.path.iter().flat_map(|(variable, rows)| {
            let name = &self.pattern.variables[*variable as usize].name;
            std::iter::repeat_n(Value::Text(name.clone()), *rows as usize)
        });
        let path = self.classifies.then(|| Value::Array(names.collect()));
        let values = matched.registers.iter().chain([&path]);
        for (column, value) in out.row(time, attempt.first.1).iter_mut().zip(values) {
            column.push(value.as_ref().map_or(ValueRef::Null, Value::view));
        }
    }
}

impl Machine for Matcher {
    type Entry = RowRef;
    /// In order of their first rows.
    type State = VecDeque<Attempt>;

    fn start(&self) -> VecDeque<Attempt> {
        VecDeque::new()
    }

    fn take(&self, attempts: &mut VecDeque<Attempt>, row: RowRef, _: &Owner, out: &mut Out) {
        let registers = SmallVec::from_elem(None, self.pattern.registers.len());
        let nothing = Rc::new(Matched { registers, path: SmallVec::new() });
        let ways = self.start.iter().map(|state| (*state, nothing.clone())).collect();
        attempts.push_back(Attempt { first: row.place(), ways });

        let (mut fault, mut open) = (None, 0);
        attempts.retain_mut(|attempt| match self.step(attempt, &row, out.context(), &mut fault) {
            Some(matched) => {
                self.emit(attempt, &matched, row.time, out);
                false
            }
            None => {
                open += attempt.ways.len();
                !attempt.ways.is_empty()
            }
        });
        if open > MAX_WAYS.1 {
            attempts.clear();
            fault = Some(self.too_many(MAX_WAYS.1, "in one partition"));
        }
        fault.iter().for_each(|fault| out.reject(row.place(), fault));
    }

    fn due(&self, attempts: &VecDeque<Attempt>) -> Timestamp {
        attempts
            .front()
            .map_or(Timestamp::NEVER, |attempt| attempt.first.0.plus(self.pattern.duration))
    }

    fn wake(&self, attempts: &mut VecDeque<Attempt>, _: Timestamp, _: &Owner, _: &mut Out) {
        attempts.pop_front();
    }

    fn weight(&self, attempts: &VecDeque<Attempt>) -> usize {
        attempts.len()
    }
}
