//! How fast a batch becomes the bytes that cross between processes and a batch again, beside serde.

#![allow(missing_docs, reason = "Criterion's macros make public functions")]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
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

/// timely takes whatever crosses through bincode.
fn time<T: Serialize + DeserializeOwned>(criterion: &mut Criterion, name: &str, batch: &T) {
    let encode = || {
        let mut bytes = Vec::with_capacity(1 << 18);
        bincode::serialize_into(&mut bytes, batch).map(|()| bytes).unwrap()
    };
    let (bytes, mut group) = (encode(), criterion.benchmark_group(name));
    println!("{name}: {:.1} bytes a row", bytes.len() as f64 / ROWS as f64);
    group.throughput(Throughput::Elements(ROWS));
    group.bench_function("encode", |bencher| bencher.iter(encode));
    group.bench_function("decode", |bencher| {
        bencher.iter(|| bincode::deserialize::<T>(&bytes).unwrap())
    });
}

fn wire(criterion: &mut Criterion) {
    time(criterion, "flat", &Flat(readings()));
    time(criterion, "serde", &readings());
}

criterion_group!(benches, wire);
criterion_main!(benches);
