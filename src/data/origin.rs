//! Where a row came from.
//!
//! An origin breaks ties between rows of one time, tells equal rows apart, and is the same in every
//! run over the same input, whatever the number of workers. A retraction carries the time and
//! origin of the row that it takes back.

use serde::{Deserialize, Serialize};

use super::{Timestamp, ValueRef};

/// The stable identity of a row among those of its timestamp.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Origin {
    /// The position in the input of the event that led to this row, or a group's place in order.
    pub position: u64,
    /// Tells apart the rows that come from one event or group.
    pub branch: u64,
}

/// Set in the position of rows that no single event led to.
const GROUPED: u64 = 1 << 63;

/// Leaves room for a million children at each of three levels before branches wrap around, after
/// which they still differ, but no longer sort in the order that they were made.
const FAN_OUT: u64 = 1_048_583;

impl Origin {
    /// The event at `position`, which is below 2^63.
    #[inline]
    pub fn event(position: u64) -> Origin {
        Origin { position, branch: 0 }
    }

    /// The position of the event that led to this row, unless it stands for a group.
    pub fn event_position(self) -> Option<u64> {
        (self.position & GROUPED == 0).then_some(self.position)
    }

    /// The group whose key has this hash, in the window that ends at `end`. Groups sort roughly by
    /// `leading`, their first key. A group's windows have different origins because a join or a
    /// pattern can bring them to one time.
    #[inline]
    pub fn group(leading: ValueRef<'_>, hash: u64, end: Timestamp) -> Origin {
        let place = match leading {
            ValueRef::Bit(bit) => u64::from(bit) << 1,
            ValueRef::Int(int) => float_place(int as f64),
            ValueRef::Float(float) => float_place(float),
            ValueRef::Time(time) => time.0 as u64,
            ValueRef::Text(text) => (0..8)
                .fold(0, |sum, at| sum << 8 | text.as_bytes().get(at).map_or(0, |&b| b.into())),
            _ => 0,
        };
        Origin { position: GROUPED | place >> 1, branch: hash.wrapping_add_signed(end.0) }
    }

    /// Two bigints that sort as origins do.
    #[inline]
    pub fn sortable(self) -> [i64; 2] {
        [self.position, self.branch].map(|bits| (bits ^ 1 << 63) as i64)
    }

    /// This origin of another query's row, marked so that it is not taken for an event's here.
    pub fn derived(self) -> Origin {
        Origin { position: self.position | GROUPED, ..self }
    }

    /// The `index`th of the rows made from this one.
    #[inline]
    pub fn child(self, index: u64) -> Origin {
        Origin { branch: self.branch.wrapping_mul(FAN_OUT).wrapping_add(index), ..self }
    }

    /// This row joined to `right`, or to nothing. Pairs sort by the left row, then by the right.
    #[inline]
    pub fn paired(self, right: Option<Origin>) -> Origin {
        let scatter = |bits: u64| bits.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
        let partner =
            right.map_or(0, |r| scatter(r.branch).wrapping_add(r.position).wrapping_add(1));
        Origin { branch: scatter(scatter(self.branch)).wrapping_add(partner), ..self }
    }
}

fn float_place(float: f64) -> u64 {
    if float.is_sign_negative() { !float.to_bits() } else { float.to_bits() | 1 << 63 }
}
