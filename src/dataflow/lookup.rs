//! The join to reference data.
//!
//! The reference rows are indexed once and shared by all workers, so stream rows are not exchanged.
//! The operator keeps no other state, and emits at once.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashTable;

use super::operator::{Site, expand_rows, only};
use super::{Program, ROWS_PER_TURN, Reason, Reject, Rows};
use crate::data::key::{self, Key};
use crate::data::prefetch::{BLOCK, prefetch};
use crate::data::{Batch, Column, Value};
use crate::expr::functions::geo::{ShapeIndex, spatial_operands};
use crate::expr::{BatchRow, Evaluator, Expr};
use crate::plan::{Lookup, NodeId};

/// The rows of a reference input, found by key or by shape.
pub(super) struct ReferenceIndex {
    columns: Vec<Arc<Column>>,
    table: HashTable<Matches>,
    /// The rows of each key but its first, key after key.
    further: Vec<u32>,
    /// The shape of a stream row, and the reference rows' shapes that it must touch to match.
    shapes: Option<(Expr, ShapeIndex)>,
}

/// The rows of one key. There is usually one, so that takes no second look into memory.
struct Matches {
    hash: u64,
    key: Key,
    first: u32,
    further: Range<u32>,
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
        let mut rows: Vec<_> =
            (0..all.len() as u32).filter(|&row| !is_null(row as usize)).collect();
        let key_of = |row: u32| key::of_row(&keys, row as usize);
        let order = |a: u32, b: u32| {
            (hashes[a as usize].cmp(&hashes[b as usize])).then_with(|| key_of(a).cmp(&key_of(b)))
        };
        rows.sort_by(|a, b| order(*a, *b));
        let (mut table, mut further) = (HashTable::new(), Vec::new());
        for same in rows.chunk_by(|a, b| order(*a, *b).is_eq()) {
            let (hash, start) = (hashes[same[0] as usize], further.len() as u32);
            further.extend(&same[1..]);
            let matches = Matches {
                hash,
                key: key_of(same[0]),
                first: same[0],
                further: start..further.len() as u32,
            };
            table.insert_unique(hash, matches, |matches| matches.hash);
        }

        let shapes = (lookup.conditions.iter().filter(|_| keys.is_empty())).find_map(|condition| {
            index_shapes(program, id, condition, program.plan.width(lookup.input), &all)
        });
        ReferenceIndex { columns: all.columns, table, further, shapes }
    }

    /// Starts to load what rows with these hashes probably match.
    fn prefetch(&self, hashes: &[u64]) {
        hashes.iter().filter_map(|hash| self.table.find(*hash, |_| true)).for_each(prefetch);
    }

    #[inline(always)]
    fn with_key(&self, hash: u64, keys: &[Arc<Column>], row: usize, found: &mut Vec<u32>) {
        if let Some(Matches { first, further, .. }) =
            self.table.find(hash, |own| key::row_has(keys, row, &own.key))
        {
            found.push(*first);
            if !further.is_empty() {
                found.extend(&self.further[further.start as usize..further.end as usize]);
            }
        }
    }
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
    let tested =
        |at: &usize| lookup.conditions.iter().any(|c| c.any(&mut |e| *e == Expr::Column(*at)));
    let carried: Vec<_> = (0..width).filter(|at| site.live().contains(at) || tested(at)).collect();
    let lookup = Arc::new(lookup.clone());
    expand_rows(rows, site, move |site, batch| {
        let parts = site.program.by_version(site.id, site.select(&batch, &[], &columns));
        let probe = |(mut batch, index): (Batch, _)| {
            let keys = batch.columns.split_off(width);
            batch.columns = only(&batch.columns, &carried);
            let (hashes, rows) = (key::hash_rows(&keys, batch.len()), 0..batch.len());
            Probe { site: site.clone(), lookup: lookup.clone(), index, batch, keys, hashes, rows }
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
    keys: Vec<Arc<Column>>,
    hashes: Vec<u64>,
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
        pairs.columns.extend(self.index.columns.iter().map(|column| Arc::new(column.take(&right))));

        let mut evaluator = Evaluator::new(&pairs, self.site.context());
        self.lookup.conditions.iter().for_each(|condition| evaluator.filter(condition));
        let mut unmatched = Batch::default();
        if self.lookup.outer {
            let mut matched = evaluator.rows().map(|pair| left[pair as usize]).peekable();
            let lacks = |row: &u32| std::iter::from_fn(|| matched.next_if_eq(row)).count() == 0;
            let rows: Vec<_> = (first as u32..self.rows.start as u32).filter(lacks).collect();
            unmatched = self.batch.take(&rows).into_children(std::iter::repeat(0));
            unmatched.columns.resize(pairs.columns.len(), Arc::new(Column::Constant(Value::Null)));
        }
        let (matched, faults) =
            evaluator.project(&(0..pairs.columns.len()).map(Expr::Column).collect::<Vec<_>>());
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
        if row.is_multiple_of(BLOCK) {
            self.index.prefetch(&self.hashes[row..self.hashes.len().min(row + BLOCK)]);
        }
        self.index.with_key(self.hashes[row], &self.keys, row, found);
    }
}
