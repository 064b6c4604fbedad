use std::io::Cursor;

use super::*;
use crate::format::{Encoder, Style};

const FORMATS: [Format; 2] = [Format::Avro, Format::Parquet];

fn lines(count: usize) -> Vec<u8> {
    let line = |n: usize| {
        let (list, at) =
            [("null", "null"), ("[]", r#"{"x":0.5}"#), ("[[1,null],[]]", r#"{"x":null}"#)][n % 3];
        format!("{{\"n\":{n},\"name\":\"é{}\",\"list\":{list},\"at\":{at}}}\n", n % 7)
    };
    (0..count).map(line).collect::<String>().into()
}

fn packed(lines: &[u8], format: Format) -> Vec<u8> {
    let mut file = Vec::new();
    Encoder::new(Style::Packed(format), None, None).finish(Cursor::new(lines), &mut file).unwrap();
    file
}

/// The good events and the bad, with these paths decoded.
fn count(file: Vec<u8>, format: Format, paths: &[Vec<Name>]) -> Result<(usize, usize), String> {
    let stored = Stored::Memory(file.into());
    let packed = Packed::open(&stored, format)?;
    let mut decoder = packed.decoder(stored, paths);
    let decoded = packed.parts().iter().take(10).map(|part| decoder.decode(&part.rows).unwrap());
    Ok(decoded.fold((0, 0), |(good, bad), events| {
        assert!(events.columns.iter().all(|column| column.stored() == events.positions.len()));
        (good + events.positions.len(), bad + events.bad.len())
    }))
}

#[test]
fn what_is_written_comes_back_within_a_limit() {
    let lines = lines(100);
    for format in FORMATS {
        assert_eq!(Packed::to_lines(packed(&lines, format), format, lines.len()).unwrap(), lines);
        let refusal = Packed::to_lines(packed(&lines, format), format, lines.len() - 1);
        assert!(refusal.unwrap_err().contains("more than"));
    }
}

#[test]
fn a_message_is_unpacked_unless_it_is_damaged() {
    let (lines, mut body) = (lines(3), Vec::new());
    Compression::Gzip.write(&mut body, |out| out.write_all(&packed(&lines, Format::Avro))).unwrap();
    assert_eq!(message_text(body.clone()), lines);
    assert_eq!(message_text(body[..20].into()), body[..20]);
}

#[test]
fn damage_to_avro_costs_one_block() {
    let mut file = packed(&lines(60_000), Format::Avro);
    let cut = file[..file.len() - 100].to_vec();
    file[1000..1100].fill(0xff);
    for damaged in [file, cut] {
        let (good, bad) = count(damaged, Format::Avro, &[vec!["n".into()]]).unwrap();
        assert!((40_000..60_000).contains(&good) && bad == 1, "{good} and {bad}");
    }
}

#[test]
fn no_damage_escapes_as_a_panic_or_a_ragged_batch() {
    let (mut dice, paths) = (fastrand::Rng::with_seed(8), [vec![], vec!["at".into(), "x".into()]]);
    for format in FORMATS {
        let (file, mut noticed) = (packed(&lines(12), format), 0);
        for _ in 0..1000 {
            let mut file = file.clone();
            let at = dice.usize(..file.len());
            file[at] ^= dice.u8(1..);
            noticed += usize::from(count(file, format, &paths) != Ok((12, 0)));
        }
        assert!(noticed > 300, "{format:?}: {noticed}");
    }
}

#[test]
fn avro_that_never_ends_is_stopped() {
    let endless = r#"{"type":"record","name":"A","fields":[{"name":"a","type":"A"}]}"#;
    let header =
        [b"Obj\x01\x02\x16avro.schema", &[endless.len() as u8 * 2][..], endless.as_bytes(), b"\0"];
    let file = [&header.concat()[..], &[7; 16], b"\x02\0", &[7; 16]].concat();
    assert!(Packed::to_lines(file, Format::Avro, 1000).unwrap_err().contains("nested more than"));
}

#[test]
fn a_parquet_schema_too_deep_for_the_stack_is_refused() {
    // 131,072 elements: groups of one child each, and then a column.
    let groups = b"\x35\0\x18\x01a\x15\x02\0".repeat((1 << 17) - 1);
    let footer =
        [b"\x15\x02\x19\xfc\x80\x80\x08", &groups[..], b"\x15\x02\x25\0\x18\x01a\0"].concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert!(
        Packed::to_lines(file, Format::Parquet, 1000).unwrap_err().contains("nested more than")
    );
}
