//! Sending rows to the worker that owns their key.
//!
//! Within a process nothing is copied: each worker gets the batch itself and a list of the rows that
//! are its own. A worker of another process is sent only those rows.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{Exchange, ParallelizationContract};

use super::operator::{Site, expand};
use super::sequencer::{Merged, Placed};
use super::timeline::Entry;
use super::wire::{self, Frame};
use super::{Epoch, Place, Rows};
use crate::data::key::{self, Key};
use crate::data::prefetch::prefetch;
use crate::data::{Batch, Column, Timestamp, Value, ValueRef};
use crate::expr::Expr;

/// Which inputs of a join a row comes in on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Left,
    Right,
    /// Both sides of a self-join, or the only input of another operator.
    Both,
}

/// The rows of a batch whose keys belong to one worker.
#[derive(Clone)]
pub(super) struct Shard {
    worker: u64,
    pub(super) side: Side,
    pub(super) batch: Batch,
    pub(super) keys: Vec<Arc<Column>>,
    hashes: Arc<Vec<u64>>,
    /// In order of place.
    rows: Vec<u32>,
    frame: Frame,
}

impl Serialize for Shard {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.frame.serialize(serializer, |packer| {
            let columns = [&self.keys[..], &self.batch.columns].concat();
            packer.batch(&self.batch.with_columns(columns), &self.rows);
            let facts = [self.worker, self.side as u64, self.keys.len() as u64];
            facts.into_iter().for_each(|fact| packer.word(fact));
        })
    }
}

impl<'de> Deserialize<'de> for Shard {
    /// Hashing the keys again costs less than sending their hashes.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Shard, D::Error> {
        wire::deserialize(deserializer, |unpacker| {
            let (mut batch, worker) = (unpacker.batch()?, unpacker.word()?);
            let side = *[Side::Left, Side::Right, Side::Both].get(unpacker.count()?)?;
            let width = unpacker.count().filter(|width| *width <= batch.columns.len())?;
            let keys: Vec<_> = batch.columns.drain(..width).collect();
            let hashes = Arc::new(key::hash_rows(&keys, batch.len()));
            let rows = (0..batch.len() as u32).collect();
            Some(Shard { worker, side, batch, keys, hashes, rows, frame: Frame::default() })
        })
    }
}

/// Evaluates `keys` and `columns` on each row, lets `finish` add to the columns, and splits the
/// result by key.
pub(super) fn split<'scope>(
    rows: Rows<'scope>,
    site: &Site,
    side: Side,
    (keys, columns): (&[Expr], &[Expr]),
    finish: impl Fn(&[Arc<Column>], &mut Batch) + 'static,
) -> Stream<'scope, Epoch, Vec<Shard>> {
    let (workers, width, exprs) = (rows.scope().peers(), keys.len(), [keys, columns].concat());
    expand(rows, site, move |site, batch| {
        // Rows that lie in order are read from memory in order.
        let mut batch = site.select(&batch, &[], &exprs).in_order();
        let keys: Vec<_> = batch.columns.drain(..width).collect();
        finish(&keys, &mut batch);
        let hashes = Arc::new(key::hash_rows(&keys, batch.len()));
        let mut shares = vec![Vec::new(); workers];
        shares.iter_mut().for_each(|rows| rows.reserve(batch.len() / workers * 9 / 8));
        for row in 0..batch.len() as u32 {
            shares[owner_of(hashes[row as usize], workers)].push(row);
        }
        let shard = |(worker, rows)| Shard {
            worker,
            side,
            batch: batch.clone(),
            keys: keys.clone(),
            hashes: hashes.clone(),
            rows,
            frame: Frame::default(),
        };
        [(0..).zip(shares).filter(|(_, rows)| !rows.is_empty()).map(shard).collect()]
    })
}

/// The worker that owns a key. Hash tables use the lowest and the highest bits of its hash, so this
/// takes the middle ones.
#[inline(always)]
pub(super) fn owner_of(hash: u64, workers: usize) -> usize {
    ((u64::from((hash >> 24) as u32) * workers as u64) >> 32) as usize
}

/// Takes each shard to its worker.
pub(super) fn to_owners() -> impl ParallelizationContract<Epoch, Vec<Shard>> {
    Exchange::new(|shard: &Shard| shard.worker)
}

impl Shard {
    pub(super) fn into_rows(mut self) -> Vec<RowRef> {
        let rows = std::mem::take(&mut self.rows);
        let shard = Rc::new(self);
        let refer =
            |row: u32| RowRef { time: shard.batch.times[row as usize], row, shard: shard.clone() };
        rows.into_iter().map(refer).collect()
    }
}

/// One row of a shard. It keeps the whole batch alive, so state that can outlast most of its
/// neighbours should copy the values that it needs instead.
#[derive(Clone)]
pub(super) struct RowRef {
    pub(super) time: Timestamp,
    row: u32,
    pub(super) shard: Rc<Shard>,
}

impl RowRef {
    #[inline(always)]
    pub(super) fn index(&self) -> usize {
        self.row as usize
    }

    #[inline(always)]
    pub(super) fn get(&self, column: usize) -> ValueRef<'_> {
        self.shard.batch.columns[column].get(self.index())
    }

    /// Appends the values of the `wanted` columns, one to each of `columns`.
    #[inline(always)]
    pub(super) fn copy(&self, wanted: &[usize], columns: &mut [Column]) {
        columns.iter_mut().zip(wanted).for_each(|(column, at)| column.push(self.get(*at)));
    }
}

impl PartialEq for RowRef {
    fn eq(&self, other: &RowRef) -> bool {
        self.row == other.row && Rc::ptr_eq(&self.shard, &other.shard)
    }
}

impl Placed for RowRef {
    #[inline(always)]
    fn time(&self) -> Timestamp {
        self.time
    }

    #[inline(always)]
    fn place(&self) -> Place {
        (self.time, self.shard.batch.origins[self.index()])
    }

    #[inline(always)]
    fn may_merge(&self) -> bool {
        self.shard.batch.diffs[self.index()] < 0
    }

    fn merge(&mut self, other: &RowRef) -> Merged {
        let (own, others) = (&self.shard, &other.shard);
        let cancels = own.side == others.side
            && own.batch.cancels(self.index(), &others.batch, other.index())
            && key::of_row(&own.keys, self.index()) == key::of_row(&others.keys, other.index());
        if cancels { Merged::Cancelled } else { Merged::Apart }
    }
}

impl Entry for RowRef {
    #[inline(always)]
    fn key_hash(&self) -> u64 {
        self.shard.hashes[self.index()]
    }

    #[inline(always)]
    fn has_key(&self, key: &[Value]) -> bool {
        key::row_has(&self.shard.keys, self.index(), key)
    }

    fn key(&self) -> Key {
        key::of_row(&self.shard.keys, self.index())
    }

    fn bytes(&self) -> usize {
        self.shard.batch.row_bytes(self.index())
    }

    /// The processor does this unasked for rows that follow each other in one shard.
    fn prefetch_block(rows: &[RowRef]) {
        if rows.iter().any(|row| !Rc::ptr_eq(&row.shard, &rows[0].shard)) {
            for RowRef { shard, row, .. } in rows {
                prefetch(&shard.batch.origins[*row as usize]);
                let columns = shard.keys.iter().chain(&shard.batch.columns);
                columns.for_each(|column| column.prefetch(*row as usize));
            }
        }
    }
}
