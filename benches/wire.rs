//! How fast a batch becomes the bytes that cross between processes and a batch again, beside serde.

use std::hint::black_box;
use std::time::Instant;

use freshet::data::{Batch, BatchBuilder, Origin, Timestamp, Value};
use freshet::dataflow::Flat;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One of two workers' share of a chunk of the standard data.
const ROWS: u64 = 3_400;

fn readings() -> Batch {
    let (mut random, mut rows) = (fastrand::Rng::with_seed(1), BatchBuilder::new(2, 0));
    for row in 0..ROWS {
        let time = Timestamp::UNIX_EPOCH.plus(2_000 * row as i64);
        let columns = rows.row(time, Origin::event(156 * row), 1);
        columns[0].push_owned(format!("sensor{}", random.u16(..10_000)).into());
        columns[1].push_owned(Value::Float(f64::from(random.u16(600..1020)) / 10.0));
    }
    rows.finish()
}

/// The median of many runs of `work`.
fn nanoseconds_a_row<T>(work: impl Fn() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    let mut times: Vec<_> = (0..2001).map(once).collect();
    times.sort_unstable();
    times[1000].as_nanos() as f64 / ROWS as f64
}

/// timely takes whatever crosses through bincode.
fn time<T: Serialize + DeserializeOwned>(name: &str, batch: &T) {
    let encode = || {
        let mut bytes = Vec::with_capacity(1 << 18);
        bincode::serialize_into(&mut bytes, batch).map(|()| bytes).unwrap()
    };
    let bytes = encode();
    let decoding = nanoseconds_a_row(|| bincode::deserialize::<T>(&bytes).unwrap());
    let (size, encoding) = (bytes.len() as f64 / ROWS as f64, nanoseconds_a_row(encode));
    println!(
        "{name}: {size:.1} bytes a row, {encoding:.1} ns to encode, {decoding:.1} ns to decode"
    );
}

fn main() {
    time("flat", &Flat(readings()));
    time("serde", &readings());
}
