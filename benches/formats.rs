//! How fast files are decoded and rows are encoded, on one thread.

#![allow(missing_docs, reason = "Criterion's macros make public functions")]

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use fastrand::Rng;
use freshet::connect::FileInput;
use freshet::data::{Batch, Name};
use freshet::format::{Decoder, Encoder, Format, Options, Style};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EVENTS: usize = 50_000;
const NAMES: [&str; 4] = ["time", "dspl", "temp", "hmdt"];

/// A reading's values, as JSON.
fn reading(random: &mut Rng) -> [String; 4] {
    [
        format!("\"2026-01-01T00:00:{:02}.{:03}Z\"", random.u8(..60), random.u16(..1000)),
        format!("\"sensor{}\"", random.u16(..10_000)),
        format!("{:.1}", 60.0 + random.f64() * 42.0),
        random.u8(10..90).to_string(),
    ]
}

fn fields(random: &mut Rng, colon: &str) -> Vec<String> {
    NAMES
        .iter()
        .zip(reading(random))
        .map(|(name, value)| format!("\"{name}\"{colon}{value}"))
        .collect()
}

fn flat(random: &mut Rng) -> String {
    format!("{{{}}}\n", fields(random, ":").join(","))
}

fn pretty(random: &mut Rng) -> String {
    format!("  {{\n    {}\n  }},\n", fields(random, ": ").join(",\n    "))
}

/// Keys in any order, one of them optional, with spaces and escapes.
fn varying(random: &mut Rng) -> String {
    let mut fields = fields(random, ": ");
    fields.extend(random.bool().then(|| r#""note": "said \"ok\"\n""#.into()));
    random.shuffle(&mut fields);
    format!("{{{}}}\n", fields.join(", "))
}

/// About 1 KB, with 40 values.
fn nested(random: &mut Rng) -> String {
    let own = fields(random, ":").join(",");
    let parts = (0..9)
        .map(|part| format!("\"component_number_{part}\":{{{}}}", fields(random, ":").join(",")));
    format!("{{{own},{}}}\n", parts.collect::<Vec<_>>().join(","))
}

/// No two events have the same keys, so no template helps.
fn unique(random: &mut Rng) -> String {
    let mut fields = fields(random, ":");
    fields.insert(0, format!("\"tag{}\":1", random.u16(..5000)));
    format!("{{{}}}\n", fields.join(","))
}

fn csv(random: &mut Rng) -> String {
    reading(random).join(",").replace('"', "") + "\n"
}

fn semicolons(random: &mut Rng) -> String {
    let [time, name, temperature, humidity] = reading(random);
    format!("{time};{name};{};{humidity}\r\n", temperature.replace('.', ","))
}

fn text(head: &str, event: fn(&mut Rng) -> String) -> String {
    let random = &mut Rng::with_seed(1);
    (0..EVENTS).fold(head.into(), |text, _| text + &event(random))
}

fn paths(names: &[&str]) -> Vec<Vec<Name>> {
    names.iter().map(|name| vec![Name::from(*name)]).collect()
}

fn decode(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("decode");
    for (name, text) in [
        ("lines", text("", flat)),
        ("pretty", text("[\n", pretty)),
        ("varying", text("", varying)),
        ("nested", text("", nested)),
        ("unique", text("", unique)),
        ("csv", text("time,dspl,temp,hmdt\n", csv)),
        ("semicolons", text("time;dspl;temp;hmdt\r\n", semicolons)),
    ] {
        let file = tempfile::NamedTempFile::new().expect("a temporary file");
        std::fs::write(&file, &text).expect("room for the events");
        let input = FileInput::open(&file.path().to_owned().into(), 0).expect("a readable file");
        group.throughput(Throughput::Bytes(text.len() as u64));
        for (wanted, paths) in [("three fields", paths(&NAMES[..3])), ("whole", vec![vec![]])] {
            let mut reader = input.reader(&paths);
            group.bench_function(format!("{name}/{wanted}"), |bencher| {
                bencher.iter(|| {
                    let chunks = (0..input.chunks().len()).map(|chunk| reader.read(chunk, None));
                    let counts = chunks.map(|events| events.expect("events").positions.len());
                    assert_eq!(counts.sum::<usize>(), EVENTS);
                });
            });
        }
    }
}

fn encode(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("encode");
    group.throughput(Throughput::Elements(EVENTS as u64));
    let (text, names) = (text("", flat), NAMES.map(Name::from));
    let csv = Style::of(&Options { format: Some(Format::Csv), ..Options::default() });
    for (name, style, paths, columns) in [
        ("lines/columns", Style::Lines, paths(&NAMES), Some(&names[..])),
        ("lines/whole", Style::Lines, vec![vec![]], None),
        ("csv/columns", csv.expect("a style"), paths(&NAMES), Some(&names[..])),
    ] {
        let events = Decoder::new(&paths).decode_all(text.as_bytes(), &Options::default());
        let values = events.expect("events").columns.into_iter().map(Arc::new);
        let batch = Batch::default().with_columns(values.collect());
        let (encoder, mut out) = (Encoder::new(style, None, columns), Vec::new());
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                out.clear();
                (0..EVENTS).for_each(|row| encoder.encode(&batch, row, &mut out));
                black_box(out.len())
            });
        });
    }
}

criterion_group!(benches, decode, encode);
criterion_main!(benches);
