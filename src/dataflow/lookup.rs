//! The join to reference data.
//!
//! The reference rows are indexed once and shared by all workers, so stream rows are not exchanged.
//! The operator keeps no other state, and emits at once.

use std::ops::Range;
use std::sync::Arc;

use super::operator::{Site, expand_rows, only};
use super::{Program, ROWS_PER_TURN, Reason, Reject, Rows};
use crate::data::{Batch, Column, KeyTable, Type, Value, key};
use crate::expr::functions::geo::{ShapeIndex, spatial_operands};
use crate::expr::{BatchRow, Context, Evaluator, Expr, Unary};
use crate::plan::{Lookup, NodeId};

/// The rows of a reference input, found by key or by shape.
pub(super) struct ReferenceIndex {
    /// What each row brings, and then what the conditions have had worked out beforehand.
    columns: Vec<Arc<Column>>,
    conditions: Vec<Expr>,
    keys: KeyTable,
    /// The rows, key after key.
    rows: Vec<u32>,
    /// Where each key's rows start, and then where the last one's end.
    bounds: Vec<u32>,
    /// The shape of a stream row, and the reference rows' shapes that it must touch to match.
    shapes: Option<(Expr, ShapeIndex)>,
}

impl ReferenceIndex {
    pub(super) fn new(
        program: &Program,
        id: NodeId,
        lookup: &Lookup,
        table: &[Batch],
        rejects: &mut Vec<Reject>,
    ) -> ReferenceIndex {
        let exprs: Vec<_> =
            lookup.keys.iter().map(|[_, key]| key).chain(&lookup.columns).cloned().collect();
        let parts: Vec<_> =
            table.iter().map(|part| program.select(id, part, (&[], &exprs), rejects)).collect();
        let mut all = Batch::concat(exprs.len(), &parts);
        let keys: Vec<_> = all.columns.drain(..lookup.keys.len()).collect();

        let hashes = key::hash_rows(&keys, all.len());
        let is_null = |row: usize| keys.iter().any(|key| key.get(row).is_null());
        let rows: Vec<_> = (0..all.len() as u32).filter(|&row| !is_null(row as usize)).collect();
        let mut table = KeyTable::new(keys.len(), rows.len());
        let mut pairs: Vec<_> =
            table.insert_rows((&keys, &hashes), &rows).into_iter().zip(rows).collect();
        pairs.sort_unstable();
        let mut bounds = vec![0];
        for same in pairs.chunk_by(|a, b| a.0 == b.0) {
            bounds.push(bounds[bounds.len() - 1] + same.len() as u32);
        }
        let rows = pairs.into_iter().map(|(_, row)| row).collect();

        let width = program.plan.width(lookup.input);
        let conditions = (lookup.conditions.iter())
            .map(|condition| convert_once(condition, width, &mut all, &program.contexts[id]))
            .collect();
        let shapes = (lookup.conditions.iter().filter(|_| keys.is_empty()))
            .find_map(|condition| index_shapes(program, id, condition, width, &all));
        ReferenceIndex { columns: all.columns, conditions, keys: table, rows, bounds, shapes }
    }

    /// The rows of the key with this number.
    #[inline(always)]
    fn with_key(&self, number: u32) -> &[u32] {
        match self.bounds.get(number as usize..) {
            // Where each key has one row, the bounds need not be read.
            Some([_, _, ..]) if self.bounds.len() > self.rows.len() => {
                &self.rows[number as usize..][..1]
            }
            Some([start, end, ..]) => &self.rows[*start as usize..*end as usize],
            _ => &[],
        }
    }
}

/// Gives `reference` a column for each number that `condition` makes of one of its values, as it must
/// if they come from CSV, and has the condition read that. One that can fail is left to each pair.
fn convert_once(
    condition: &Expr,
    stream_width: usize,
    reference: &mut Batch,
    context: &Context,
) -> Expr {
    condition.replace(&mut |part| {
        let Expr::Unary(Unary::Cast(Type::Int | Type::Float), operand, _) = part else {
            return None;
        };
        matches!(**operand, Expr::Column(at) if at >= stream_width).then_some(())?;
        let own = part.substitute(|at| Expr::Column(at - stream_width));
        let (numbers, faults) = Evaluator::new(reference, context).project(&[own]);
        faults.is_empty().then(|| {
            reference.columns.extend(numbers.columns);
            Expr::Column(stream_width + reference.columns.len() - 1)
        })
    })
}

fn is_tested(conditions: &[Expr], column: usize) -> bool {
    conditions.iter().any(|condition| condition.any(&mut |part| *part == Expr::Column(column)))
}

/// Indexes the reference side of a condition that holds only for shapes that touch.
fn index_shapes(
    program: &Program,
    id: NodeId,
    condition: &Expr,
    stream_width: usize,
    reference: &Batch,
) -> Option<(Expr, ShapeIndex)> {
    let reads_only = |expr: &Expr, stream: bool| {
        !expr.any(&mut |part| match part {
            Expr::Column(at) => (*at < stream_width) != stream,
            Expr::Timestamp | Expr::Origin => !stream,
            _ => false,
        })
    };
    let [a, b] = spatial_operands(condition)?;
    let (probe, shape) =
        [(a, b), (b, a)].into_iter().find(|(p, s)| reads_only(p, true) && reads_only(s, false))?;
    let shape = shape.substitute(|at| Expr::Column(at - stream_width));
    let (shapes, faults) = Evaluator::new(reference, &program.contexts[id]).project(&[shape]);
    let index = || ShapeIndex::new((0..shapes.len()).map(|row| shapes.columns[0].get(row)));
    faults.is_empty().then(|| (probe.clone(), index()))
}

pub(super) fn lookup<'scope>(rows: Rows<'scope>, site: &Site, lookup: &Lookup) -> Rows<'scope> {
    let width = site.program.plan.width(lookup.input);
    let keys = lookup.keys.iter().map(|[key, _]| key.clone());
    let columns: Vec<_> = (0..width).map(Expr::Column).chain(keys).collect();
    let needed = |at: &usize| site.live().contains(at) || is_tested(&lookup.conditions, *at);
    let carried: Vec<_> = (0..width).filter(needed).collect();
    let lookup = Arc::new(lookup.clone());
    expand_rows(rows, site, move |site, batch| {
        let parts = site.program.by_version(site.id, site.select(&batch, &[], &columns));
        let probe = |(mut batch, index): (Batch, Arc<ReferenceIndex>)| {
            let keys = batch.columns.split_off(width);
            batch.columns = only(&batch.columns, &carried);
            let (hashes, rows) = (key::hash_rows(&keys, batch.len()), 0..batch.len());
            let keys = index.keys.find_rows((&keys, &hashes), 0..batch.len() as u32);
            Probe { site: site.clone(), lookup: lookup.clone(), index, batch, keys, rows }
        };
        let probes: Vec<_> = parts.into_iter().map(probe).collect();
        probes
            .into_iter()
            .flat_map(|mut probe| std::iter::from_fn(move || probe.next_rows()).flatten())
    })
}

/// One batch on its way through the join.
struct Probe {
    site: Site,
    lookup: Arc<Lookup>,
    index: Arc<ReferenceIndex>,
    batch: Batch,
    /// The number of each row's key in the index.
    keys: Vec<u32>,
    /// Those still to be joined.
    rows: Range<usize>,
}

impl Probe {
    /// The matched and the unmatched results of the next so many stream rows.
    fn next_rows(&mut self) -> Option<[Batch; 2]> {
        let first = self.rows.clone().next()?;
        let (mut left, mut right) =
            (Vec::with_capacity(self.rows.len()), Vec::with_capacity(self.rows.len()));
        while left.len() < ROWS_PER_TURN
            && let Some(row) = self.rows.next()
        {
            self.candidates(row, &mut right);
            left.resize(right.len(), row as u32);
        }
        let one_each = left.iter().copied().eq(0..self.batch.len() as u32);
        let pairs = if one_each { self.batch.clone() } else { self.batch.take(&left) };
        let mut pairs = pairs.into_children(right.iter().map(|&row| row.into()));
        let (width, ReferenceIndex { columns, conditions, .. }) =
            (pairs.columns.len(), &*self.index);
        let null = Arc::new(Column::Constant(Value::Null));
        let brought = |(column, wanted): (&Arc<Column>, bool), rows: &[u32]| match wanted {
            true => Arc::new(column.take(rows)),
            false => null.clone(),
        };
        let tested = (width..).map(|at| is_tested(conditions, at));
        pairs.columns.extend(columns.iter().zip(tested).map(|column| brought(column, &right)));

        let mut evaluator = Evaluator::new(&pairs, self.site.context());
        conditions.iter().for_each(|condition| evaluator.filter(condition));
        let mut unmatched = Batch::default();
        if self.lookup.outer {
            let mut matched = evaluator.rows().map(|pair| left[pair as usize]).peekable();
            let lacks = |row: &u32| std::iter::from_fn(|| matched.next_if_eq(row)).count() == 0;
            let rows: Vec<_> = (first as u32..self.rows.start as u32).filter(lacks).collect();
            unmatched = self.batch.take(&rows).into_children(std::iter::repeat(0));
            unmatched.columns.resize(width + self.lookup.columns.len(), null.clone());
        }
        // Only now are values fetched, and only those of the pairs that passed.
        let is_live = |at: usize| self.site.live().contains(&at);
        let passed: Vec<_> = evaluator.rows().map(|pair| right[pair as usize]).collect();
        let own = |at| if is_live(at) { Expr::Column(at) } else { Expr::NULL };
        let (mut matched, faults) = evaluator.project(&(0..width).map(own).collect::<Vec<_>>());
        let wanted = columns.iter().zip((width..).take(self.lookup.columns.len()).map(is_live));
        matched.columns.extend(wanted.map(|column| brought(column, &passed)));
        self.site.program.report(
            &pairs,
            faults,
            Reason::Expression,
            &mut self.site.ledger.rejects.borrow_mut(),
        );
        Some([matched, unmatched])
    }

    #[inline]
    fn candidates(&self, row: usize, found: &mut Vec<u32>) {
        if let Some((probe, shapes)) = &self.index.shapes
            && let Ok(shape) = probe.eval(&BatchRow(&self.batch, row), self.site.context())
        {
            let mut near = Vec::new();
            shapes.candidates(shape.view(), &mut near);
            return found.append(&mut near);
        }
        // There is usually one, which a call to copy memory would make slow.
        self.index.with_key(self.keys[row]).iter().for_each(|row| found.push(*row));
    }
}
