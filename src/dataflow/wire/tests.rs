use std::sync::Arc;

use super::{Flat, Packer, Unpacker};
use crate::data::{Batch, BatchBuilder, Column, Origin, Record, Timestamp, Value};

fn batch(random: &mut fastrand::Rng) -> Batch {
    let (rows, bits, middle) = (random.usize(0..40), random.u32(0..64), random.i64(..));
    let mut builder = BatchBuilder::new(6, rows);
    for _ in 0..rows {
        let mut near = || middle.wrapping_add(random.i64(..) >> bits);
        let origin = Origin { position: near() as u64, branch: near() as u64 };
        let (time, int) = (Timestamp(near()), near());
        let text = Value::from("é,x".repeat(int.rem_euclid(4) as usize));
        let record = Value::Record(Record::from_iter([("a", text.clone())]));
        let values = [
            Value::Bit(int % 2 == 0),
            Value::Int(int),
            Value::Float(int as f64 / 7.0),
            Value::Time(time),
            text,
            if int % 3 == 0 { Value::Null } else { record },
        ];
        let columns = builder.row(time, origin, if int % 5 == 0 { -1 } else { 1 });
        columns.iter_mut().zip(values).for_each(|(column, value)| column.push_owned(value));
    }
    let mut batch = builder.finish();
    batch.columns.extend([batch.columns[4].clone(), Arc::new(Column::Constant(Value::Int(7)))]);
    batch
}

fn rows(batch: &Batch) -> Vec<impl PartialEq + std::fmt::Debug + use<>> {
    (0..batch.len()).map(|row| (batch.place(row), batch.diffs[row], batch.values(row))).collect()
}

#[test]
fn batches_arrive_as_they_were_sent() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..500 {
        let sent = batch(&mut random);
        let bytes = postcard::to_stdvec(&Flat(sent.clone())).unwrap();
        assert_eq!(rows(&postcard::from_bytes::<Flat>(&bytes).unwrap().0), rows(&sent));
    }
}

#[test]
fn a_frame_that_is_cut_short_or_too_long_is_refused() {
    let sent = std::iter::repeat_with({
        let mut random = fastrand::Rng::with_seed(6);
        move || batch(&mut random)
    });
    for sent in sent.filter(|batch| batch.len() > 2).take(5) {
        let mut frame = Packer::frame(|packer| packer.batch(&sent, &[2, 0]));
        let unpack = |frame: &[u8]| Unpacker::whole(frame, |rest| rest.batch());
        assert_eq!(rows(&unpack(&frame).unwrap()), rows(&sent.take(&[2, 0])));
        assert!((0..frame.len()).all(|length| unpack(&frame[..length]).is_none()));
        frame.push(0);
        assert!(unpack(&frame).is_none());
    }
}

#[test]
fn text_that_is_cut_inside_a_character_is_refused() {
    let with_lengths = |lengths: [i64; 2]| {
        let frame = Packer::frame(|packer| {
            packer.word(2);
            (0..4).for_each(|_| packer.integers([1, 1].into_iter()));
            packer.words.extend([1, 5]);
            packer.integers(lengths.into_iter());
            packer.bytes(|bytes| bytes.extend("éa".as_bytes()));
        });
        Unpacker::whole(&frame, |rest| rest.batch()).is_some()
    };
    assert!(with_lengths([2, 1]));
    assert!(![[1, 2], [2, 2], [2, 0], [-1, 4]].into_iter().any(with_lengths));
}
