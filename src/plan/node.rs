//! The operators of a plan. Each says what its rows hold, and what time and origin they have.

use super::NodeId;
use crate::data::Ticks;
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::expr::aggregates::AggregateCall;

/// One operator.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's type has the documentation")]
pub enum Node {
    Source(Source),
    Select(Select),
    /// The rows of every branch, all of one width. Those of branch `i` get the origin `child(i)`.
    Union(Vec<NodeId>),
    Unnest(Unnest),
    Lookup(Lookup),
    Join(Join),
    Group(Group),
    Analytic(Analytic),
    Pattern(Pattern),
}

/// The events of a stream, with the input's fields as columns and the origin `event(position)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The index of the input.
    pub input: usize,
    /// `TIMESTAMP BY`, which gives a datetime or text; without it, rows have their arrival time.
    pub time: Option<(Expr, Span)>,
    /// `OVER`: the keys of the substreams. An event with a NULL one is set aside.
    pub substreams: Vec<Expr>,
}

/// The rows that pass every condition, tried in order, with new columns. Time and origin are kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Select {
    /// The rows to read.
    pub input: NodeId,
    /// What must be true.
    pub conditions: Vec<Expr>,
    /// The new columns.
    pub columns: Vec<Expr>,
}

/// `APPLY`: each row once for every part of a value, with two more columns that hold the part's
/// index or name, and its value. The `i`th gets the origin `child(i)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Unnest {
    /// The rows to read.
    pub input: NodeId,
    /// The array or record to take apart.
    pub value: Expr,
    /// Whether it must be a record rather than an array.
    pub of_record: bool,
    /// Whether a row with no parts is kept, with NULLs and the origin `child(0)`.
    pub outer: bool,
    /// The text to blame for a value of another type.
    pub span: Span,
}

/// A join to reference data: the stream row's columns, then `columns`. Time is kept. A match with
/// the reference row at index `i` gets the origin `child(i)`; an unmatched row gets `child(0)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    /// The stream.
    pub input: NodeId,
    /// The index of the reference input.
    pub reference: usize,
    /// What each reference row brings, from that input's fields.
    pub columns: Vec<Expr>,
    /// Pairs that must be the same key and not NULL: one over the stream row, one over the
    /// reference input's fields. Both go through [`Unary::JoinKey`](crate::expr::Unary) first.
    pub keys: Vec<[Expr; 2]>,
    /// What else must be true of the joined row. A pair on which this fails is no match.
    pub conditions: Vec<Expr>,
    /// Whether a stream row with no match is kept, with NULLs.
    pub outer: bool,
}

/// Which rows a join of two streams gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// The matching pairs.
    Inner,
    /// The matching pairs, and the left rows that have no match, with NULLs.
    LeftOuter,
    /// Only the left rows that have no match, with only their own columns. Made by a rewrite.
    Absent,
}

/// A join of two streams: the left columns, then the right. A pair has the later of its two times,
/// and the origin `left.paired(Some(right))`; an unmatched row has `left.paired(None)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    /// Which rows it gives.
    pub kind: JoinKind,
    /// The left stream.
    pub left: NodeId,
    /// The right stream.
    pub right: NodeId,
    /// Pairs that must be the same key and not NULL: one over the left row, one over the right row
    /// alone. Both go through [`Unary::JoinKey`](crate::expr::Unary) first.
    pub keys: Vec<[Expr; 2]>,
    /// The least and the greatest that the right row's time less the left row's may be, inclusive.
    pub range: (Ticks, Ticks),
    /// What else must be true of the joined row. A pair on which this fails is no match.
    pub conditions: Vec<Expr>,
    /// An unmatched row is stamped with its own time plus the end of `range`, or with its own time
    /// if that is later. In a chain of joins the real bound can be on an earlier source: then this
    /// gives the left column that holds that source's time, and the ticks to add to it instead.
    /// The conditions must rule out any later partner. If the column is NULL, nothing is added.
    pub deadline: Option<(usize, Ticks)>,
}

/// How rows are gathered in time. A window excludes its start and includes its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// Windows of `size` that end at `offset` plus each multiple of `hop`. Tumbling if equal.
    Hopping {
        /// The length of each window.
        size: Ticks,
        /// The distance between the ends of windows.
        hop: Ticks,
        /// Moves every window.
        offset: Ticks,
    },
    /// The last so many ticks, at each instant at which a row of the group enters or leaves.
    Sliding(Ticks),
    /// Runs of rows with no gap longer than `timeout`.
    Session {
        /// How long after its last row a session ends.
        timeout: Ticks,
        /// A session is cut at the first multiple of this at which it is at least this long.
        max: Ticks,
        /// How many of the group's keys, from the first, have sessions of their own. The other
        /// keys only split each session's rows.
        partition: usize,
    },
    /// The rows that have one and the same time.
    Snapshot,
}

/// One row for each group and window that has any rows: the keys, then the aggregates. It is
/// stamped with the window's end, and has the origin `group(first key, hash of the keys, end)`.
/// Where a group's keys are spelt in several ways (`1` and `1.0`), the greatest spelling is given.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// The rows to read.
    pub input: NodeId,
    /// What they are grouped by.
    pub keys: Vec<Expr>,
    /// How they are gathered in time.
    pub window: Window,
    /// What is computed for each group.
    pub calls: Vec<AggregateCall>,
}

/// Each row with one more column, computed from the rows of its partition that come before it in
/// order of time and origin, and for which `when` was true. Time and origin are kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Analytic {
    /// The rows to read.
    pub input: NodeId,
    /// `PARTITION BY`.
    pub partition: Vec<Expr>,
    /// `WHEN`. The values that `call` remembers are evaluated only on rows for which it is true.
    pub when: Option<Expr>,
    /// `LIMIT DURATION`, or the length of the intervals of `ISFIRST`.
    pub duration: Ticks,
    /// What is computed.
    pub call: AnalyticCall,
}

/// An analytic function.
#[derive(Clone, Debug, PartialEq)]
pub enum AnalyticCall {
    /// `value` of the row `offset` back, if that is at most the duration old; otherwise `default`.
    Lag {
        /// What to remember of each row.
        value: Expr,
        /// 1 is the row before. 0 is `LAST`: the row itself if it passes `when`, or else as 1.
        offset: usize,
        /// Evaluated on every row.
        default: Expr,
    },
    /// 1 for the first row to pass `when` in each tumbling window of the duration; otherwise 0.
    IsFirst,
    /// An aggregate over the rows less than the duration old, the row itself included.
    Aggregate(AggregateCall),
    /// A record of `IsAnomaly` and `Score`, judged against the values less than the duration old.
    Anomaly {
        /// The number to judge.
        value: Expr,
        /// What to look for.
        detector: crate::expr::anomaly::Detector,
    },
}

/// `MATCH_RECOGNIZE`: for each row, the shortest match of at least one row that starts there, over
/// consecutive rows of its partition; of equally short ones, the first by the pattern's order of
/// preference. A match's columns are the registers, then an array of its rows' variable names.
/// It has the time of its last row and the origin of its first.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// The rows to read.
    pub input: NodeId,
    /// `PARTITION BY`.
    pub partition: Vec<Expr>,
    /// The most time from a match's first row to its last, inclusive.
    pub duration: Ticks,
    /// `PATTERN`.
    pub term: Term,
    /// The pattern's variables. `.` is one with no condition.
    pub variables: Vec<Variable>,
    /// What a match remembers of its rows.
    pub registers: Vec<Register>,
    /// The text to blame if the search passes its limit.
    pub span: Span,
}

/// A regular expression over variables.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// One row that meets the condition of the variable with this index.
    Variable(usize),
    /// Each in turn.
    Sequence(Vec<Term>),
    /// Any one, preferring the first.
    Choice(Vec<Term>),
    /// At least and at most so many times, preferring more.
    Repeat(Box<Term>, usize, Option<usize>),
}

/// A variable of a pattern.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// What `Classifier()` calls it.
    pub name: crate::data::Name,
    /// What must be true, with the registers as columns, as they would be with the row taken.
    /// A row on which this fails does not match, and is reported.
    pub condition: Option<Expr>,
}

/// A value kept over the rows that one variable has matched. NULL while there are none.
#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    /// The index of the variable.
    pub variable: usize,
    /// Which of its rows' values is kept.
    pub keep: Keep,
    /// The value, evaluated on every row of the input.
    pub value: Expr,
}

/// Which value a [`Register`] keeps. `Min` and `Max` skip NULLs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the functions of the same names")]
pub enum Keep {
    First,
    Last,
    Min,
    Max,
}
