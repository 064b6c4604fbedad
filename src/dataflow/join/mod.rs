//! The join of two streams within a range of time.
//!
//! Emits a pair once the watermark passes the later of its two times, and an unmatched left row
//! once it passes that row's deadline. Frees a row once no partner can come for it. A join that
//! wants only unmatched rows builds no pairs, and frees a left row at its first match.

mod screen;

use std::collections::VecDeque;

use timely::dataflow::operators::Concat;

use self::screen::{screen, screens};
use super::operator::Site;
use super::sequencer::Placed;
use super::shard::{RowRef, Side, split};
use super::timeline::{self, Machine, Out, Owner};
use super::{Place, Rows};
use crate::data::{Timestamp, Value, ValueRef};
use crate::expr::{Expr, Row};
use crate::plan::{Join, JoinKind};

pub(super) fn join<'scope>(
    left: Rows<'scope>,
    right: Rows<'scope>,
    site: &Site,
    join: &Join,
) -> Rows<'scope> {
    let plan = &site.program.plan;
    let screens = screens(plan, site.id, join);
    let keyed = |rows, side, which: usize, node| {
        let (screens, context) = (screens.clone(), site.context().clone());
        let keys: Vec<_> = join.keys.iter().map(|pair| pair[which].clone()).collect();
        let columns: Vec<_> = (0..plan.width(node)).map(Expr::Column).collect();
        split(rows, site, side, (&keys, &columns), move |_, batch| {
            let own = [Side::Left, Side::Right].map(|own| side == own || side == Side::Both);
            let verdict =
                |at: usize| screen(batch, if own[at] { &screens[at] } else { &[] }, &context);
            let verdicts = [verdict(0), verdict(1)];
            batch.columns.extend(verdicts);
        })
    };
    let shards = match join.left == join.right && join.keys.iter().all(|[a, b]| a == b) {
        true => keyed(left, Side::Both, 0, join.left),
        false => {
            keyed(left, Side::Left, 0, join.left).concat(keyed(right, Side::Right, 1, join.right))
        }
    };
    let left_width = plan.width(join.left);
    let (left, right) = site.live().iter().partition::<Vec<usize>, _>(|&&at| at < left_width);
    let right = right.iter().map(|at| at - left_width).collect();
    let machine =
        Joiner { join: join.clone(), left_width, left_columns: left, right_columns: right };
    timeline::over_rows(shards, site, site.live().to_vec(), machine)
}

/// Its rows end with two more columns, which say if each passed the screen of each side.
struct Joiner {
    join: Join,
    left_width: usize,
    /// The columns of each side that something reads.
    left_columns: Vec<usize>,
    right_columns: Vec<usize>,
}

/// The rows of one key that a partner could still come for.
#[derive(Clone, Default, PartialEq)]
struct Waiting {
    /// In order of deadline, which is the order of time unless the join has a deadline of its own.
    left: VecDeque<Left>,
    /// In order of time.
    right: VecDeque<RowRef>,
}

#[derive(Clone, PartialEq)]
struct Left {
    row: RowRef,
    deadline: Timestamp,
    matched: bool,
}

struct Pair<'a> {
    left: &'a RowRef,
    right: &'a RowRef,
    left_width: usize,
}

impl Row for Pair<'_> {
    fn column(&self, index: usize) -> ValueRef<'_> {
        index
            .checked_sub(self.left_width)
            .map_or_else(|| self.left.get(index), |at| self.right.get(at))
    }

    fn place(&self) -> Place {
        (
            self.left.time.max(self.right.time),
            self.left.place().1.paired(Some(self.right.place().1)),
        )
    }
}

impl Joiner {
    /// Whether two rows that are in range of each other match. Emits the pair if pairs are wanted.
    #[inline]
    fn meet(&self, left: &RowRef, right: &RowRef, out: &mut Out) -> bool {
        let pair = Pair { left, right, left_width: self.left_width };
        for condition in &self.join.conditions {
            match condition.test(&pair, out.context()) {
                Ok(Some(true)) => continue,
                Ok(_) => {}
                Err(fault) => out.reject(pair.place(), &fault),
            }
            return false;
        }
        if self.join.kind != JoinKind::Absent {
            let (time, origin) = pair.place();
            let columns = out.row(time, origin);
            left.copy(&self.left_columns, columns);
            right.copy(&self.right_columns, &mut columns[self.left_columns.len()..]);
        }
        true
    }

    #[inline]
    fn take_right(&self, waiting: &mut Waiting, row: &RowRef, out: &mut Out) {
        let (least, most) = self.join.range;
        let mut at = 0;
        while let Some(left) = waiting.left.get_mut(at) {
            let distance = row.time.0 - left.row.time.0;
            if distance < least && self.join.deadline.is_none() {
                break;
            }
            if (least..=most).contains(&distance) && self.meet(&left.row, row, out) {
                left.matched = true;
                if self.join.kind == JoinKind::Absent {
                    drop(if at == 0 { waiting.left.pop_front() } else { waiting.left.remove(at) });
                    continue;
                }
            }
            at += 1;
        }
        if least <= 0 {
            waiting.right.push_back(row.clone());
        }
    }

    #[inline]
    fn take_left(&self, waiting: &mut Waiting, row: RowRef, out: &mut Out) {
        let (most, mut matched) = (self.join.range.1, false);
        for right in waiting.right.iter().take_while(|right| right.time.0 - row.time.0 <= most) {
            matched |= self.meet(&row, right, out);
            if matched && self.join.kind == JoinKind::Absent {
                return;
            }
        }
        let deadline = row.time.max(match self.join.deadline {
            None => row.time.plus(most),
            Some((at, ticks)) if let ValueRef::Time(time) = row.get(at) => time.plus(ticks),
            Some(_) => row.time,
        });
        let left = Left { row, deadline, matched };
        match waiting.left.back().is_some_and(|last| last.deadline > deadline) {
            true => {
                waiting.left.insert(waiting.left.partition_point(|l| l.deadline <= deadline), left)
            }
            false => timeline::enqueue(&mut waiting.left, left),
        }
    }

    /// The last time at which a left row can come for `right`.
    #[inline]
    fn expiry(&self, right: &RowRef) -> Timestamp {
        right.time.plus(-self.join.range.0)
    }
}

impl Machine for Joiner {
    type Entry = RowRef;
    type State = Waiting;

    fn start(&self) -> Waiting {
        Waiting::default()
    }

    #[inline]
    fn take(&self, waiting: &mut Waiting, row: RowRef, owner: &Owner, out: &mut Out) {
        let verdicts = row.shard.batch.columns.len() - 2;
        let [left, right] = [0, 1].map(|at| matches!(row.get(verdicts + at), ValueRef::Bit(true)));
        // A NULL key matches nothing, so its right rows are not even kept.
        if right && row.shard.side != Side::Left && !owner.key.iter().any(Value::is_null) {
            self.take_right(waiting, &row, out);
        }
        if left && row.shard.side != Side::Right {
            self.take_left(waiting, row, out);
        }
    }

    #[inline]
    fn due(&self, waiting: &Waiting) -> Timestamp {
        let left = waiting.left.front().map_or(Timestamp::NEVER, |left| left.deadline);
        left.min(waiting.right.front().map_or(Timestamp::NEVER, |right| self.expiry(right)))
    }

    fn wake(&self, waiting: &mut Waiting, time: Timestamp, _: &Owner, out: &mut Out) {
        while waiting.right.pop_front_if(|right| self.expiry(right) <= time).is_some() {}
        while let Some(left) = waiting.left.pop_front_if(|left| left.deadline <= time) {
            if !left.matched && self.join.kind != JoinKind::Inner {
                let columns = out.row(time, left.row.place().1.paired(None));
                left.row.copy(&self.left_columns, columns);
                columns[self.left_columns.len()..].iter_mut().for_each(|c| c.push(ValueRef::Null));
            }
        }
    }

    #[inline(always)]
    fn prefetch(&self, waiting: &Waiting) {
        timeline::prefetch_ends(&waiting.left);
        timeline::prefetch_ends(&waiting.right);
    }

    fn weight(&self, waiting: &Waiting) -> usize {
        waiting.left.len() + waiting.right.len()
    }
}
