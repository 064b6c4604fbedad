//! Times each family of functions and operators on one generated file, from bytes in to bytes out.
//!
//! Compare each with `windows/tumbling`, a plain average. Scalar functions run under the same
//! window, so what they add to it is their own cost. `EVENTS` sets the size of the file.

use std::fmt::Write;
use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use freshet::job::{FileRun, run_files};
use freshet::{CompileOptions, Functions, JavaScript, MILLISECOND, Timestamp, saql};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEVICES: u32 = 1000;
/// The zones are a square grid, with this many on a side.
const GRID: u32 = 20;
const FROM: &str = "FROM input TIMESTAMP BY at";
const TUMBLING: &str = "TumblingWindow(second, 30)";

const WINDOWS: &[(&str, &str)] = &[
    ("tumbling", TUMBLING),
    ("hopping", "HoppingWindow(second, 60, 10)"),
    ("sliding", "SlidingWindow(second, 10)"),
    ("session", "SessionWindow(second, 3, 600) OVER (PARTITION BY device)"),
    ("snapshot", "System.Timestamp()"),
    ("several", "Windows(TumblingWindow(second, 30), HoppingWindow(second, 60, 10))"),
];

const SCALARS: &[(&str, &str)] = &[
    ("arithmetic", "CASE WHEN level > 50 THEN level * 1.8 + 32 ELSE code % 7 END"),
    ("math", "ROUND(SQRT(ABS(level)) + POWER(level, 2), 2)"),
    ("strings", "LEN(CONCAT(UPPER(SUBSTRING(note, 2, 8)), REPLACE(device, '-', '')))"),
    ("dates", "DATEPART(month, DATEADD(day, code, at)) + DATEDIFF(hour, at, System.Timestamp())"),
    ("like", "CASE WHEN note LIKE '%valve_1%open' THEN 1 ELSE 0 END"),
    ("regex", r"REGEXMATCH(note, 'valve \d+ (open|shut)')"),
    ("regex_lookahead", r"REGEXMATCH(note, '\d+(?= open)')"),
    ("arrays_and_records", "GetArrayElement(axes, 1) + GetRecordPropertyValue(spot, 'lat')"),
    ("json_parse", r#"JSON_PARSE(CONCAT('{"n": ', code, '}')).n"#),
    ("casts", "TRY_CAST(CAST(level AS nvarchar(max)) AS float) + CAST(level AS bigint)"),
    ("distance", "ST_DISTANCE(CreatePoint(spot.lat, spot.lon), CreatePoint(10, 10))"),
    ("within", "ST_WITHIN(CreatePoint(spot.lat, spot.lon), 'POLYGON((0 0, 20 0, 9 15, 0 0))')"),
    ("javascript", "udf.fahrenheit(level)"),
];

const AGGREGATES: &[(&str, &str)] = &[
    ("sums", "COUNT(*), SUM(level)"),
    ("extremes", "MIN(level), MAX(level)"),
    ("spread", "STDEV(level)"),
    ("count_distinct", "COUNT(DISTINCT code)"),
    ("percentile", "PERCENTILE_CONT(0.95) OVER (ORDER BY level)"),
    ("collect", "Collect(level)"),
    ("top_one", "TopOne(code) OVER (ORDER BY level DESC)"),
    ("collect_top", "CollectTop(3, code) OVER (ORDER BY level DESC)"),
    ("javascript", "uda.peak(level)"),
];

/// Conditions that few rows meet. `OVER` is short for a minute of the device's history.
const ANALYTICS: &[(&str, &str)] = &[
    ("lag", "level - LAG(level) OVER > 90"),
    ("last", "LAST(level) OVER > 99"),
    ("is_first", "ISFIRST(minute, 1) = 1"),
    ("average", "level - AVG(level) OVER > 55"),
    ("spike", "AnomalyDetection_SpikeAndDip(level, 99, 30, 'spikes') OVER.IsAnomaly = 1"),
    ("change_point", "AnomalyDetection_ChangePoint(level, 80, 30) OVER.IsAnomaly = 1"),
];

const OPERATORS: &[(&str, &str)] = &[
    (
        "apply",
        "SELECT device, AVG(axis.ArrayValue) FROM input TIMESTAMP BY at
         CROSS APPLY GetArrayElements(axes) AS axis GROUP BY device, TumblingWindow(second, 30)",
    ),
    (
        "inner_join",
        "SELECT a.device FROM input a TIMESTAMP BY at JOIN input b TIMESTAMP BY at
         ON a.device = b.device AND DATEDIFF(second, a, b) BETWEEN 1 AND 2
         WHERE b.level - a.level > 90",
    ),
    (
        "absence_join",
        "SELECT a.device FROM input a TIMESTAMP BY at LEFT JOIN input b TIMESTAMP BY at
         ON a.device = b.device AND DATEDIFF(second, a, b) BETWEEN 1 AND 5 WHERE b.device IS NULL",
    ),
    (
        "reference_join",
        "SELECT z.name, AVG(i.level) FROM input i TIMESTAMP BY at JOIN zones z ON z.id = i.code
         GROUP BY z.name, TumblingWindow(second, 30)",
    ),
    (
        "polygon_join",
        "SELECT z.name, AVG(i.level) FROM input i TIMESTAMP BY at
         JOIN zones z ON ST_WITHIN(CreatePoint(i.spot.lat, i.spot.lon), z.shape) = 1
         GROUP BY z.name, TumblingWindow(second, 30)",
    ),
    (
        "match_recognize",
        "SELECT * FROM input TIMESTAMP BY at MATCH_RECOGNIZE (
             PARTITION BY device LIMIT DURATION(minute, 1) MEASURES Max(High.level) AS peak
             AFTER MATCH SKIP TO NEXT ROW PATTERN (High{2,} Low)
             DEFINE High AS High.level > 70, Low AS Low.level < 10) AS drop",
    ),
    ("distinct", "SELECT DISTINCT code % 2 AS odd FROM input TIMESTAMP BY at"),
    (
        "union",
        "WITH either AS (SELECT device, level FROM input TIMESTAMP BY at WHERE code < 200
                   UNION SELECT device, -level AS level FROM input TIMESTAMP BY at WHERE code >= 200)
         SELECT device, AVG(level) FROM either GROUP BY device, TumblingWindow(second, 30)",
    ),
];

const SCRIPTS: [(&str, &str); 2] = [
    ("fahrenheit", "function main(celsius) { return celsius * 1.8 + 32; }"),
    (
        "peak",
        "function main() {
             this.init = function () { this.peak = 0; };
             this.accumulate = function (x) { this.peak = Math.max(this.peak, x); };
             this.computeResult = function () { return this.peak; };
         }",
    ),
];

/// A thousand events a second, in order of time.
fn events(count: u64) -> String {
    let (mut random, mut lines) = (fastrand::Rng::with_seed(1), String::new());
    for index in 0..count as i64 {
        let at = Timestamp::UNIX_EPOCH.plus(index * MILLISECOND);
        let (device, code) = (random.u32(..DEVICES), random.u32(..GRID * GRID));
        let state = if random.bool() { "open" } else { "shut" };
        let [level, lat, lon] = [100, GRID, GRID].map(|most| random.f64() * f64::from(most));
        let axes = [(); 3].map(|()| random.i8(..));
        writeln!(
            lines,
            r#"{{"at":"{at}","device":"pump-{device}","level":{level:.2},"code":{code},"note":"inlet valve {code} {state}","axes":{axes:?},"spot":{{"lat":{lat:.5},"lon":{lon:.5}}}}}"#
        )
        .unwrap();
    }
    lines
}

/// A round polygon of 32 corners in each square of the grid.
fn zones() -> String {
    let zone = |id: u32| {
        let corner = |step: u32| {
            let (sin, cos) = (f64::from(step % 32) / 32.0 * std::f64::consts::TAU).sin_cos();
            [f64::from(id % GRID) + (1.0 + cos) / 2.0, f64::from(id / GRID) + (1.0 + sin) / 2.0]
        };
        let ring: Vec<_> = (0..=32).map(corner).collect();
        let shape = serde_json::json!({ "type": "Polygon", "coordinates": [ring] });
        format!(
            "{}\n",
            serde_json::json!({ "id": id, "name": format!("zone {id}"), "shape": shape })
        )
    };
    (0..GRID * GRID).map(zone).collect()
}

fn prepare(query: &str, folder: &Path) -> FileRun {
    let mut functions = Functions::default();
    for (name, source) in SCRIPTS {
        let script = JavaScript { name: name.into(), source: source.into(), ..Default::default() };
        functions.add_javascript(script).unwrap();
    }
    let options =
        CompileOptions { references: vec!["zones".into()], functions, ..Default::default() };
    let plan = saql::compile(query, &options).unwrap().optimize();
    let file = |name: &str| folder.join(format!("{name}.json")).into();
    FileRun {
        inputs: plan.inputs.iter().map(|input| file(&input.name)).collect(),
        outputs: vec![file("output")],
        plan: Arc::new(plan),
        workers: std::thread::available_parallelism().map_or(1, usize::from),
        limit: None,
        range: None,
        rejects: None,
    }
}

fn families(criterion: &mut Criterion) {
    let count = std::env::var("EVENTS").map_or(1_000_000, |count| count.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input.json"), events(count)).unwrap();
    std::fs::write(folder.path().join("zones.json"), zones()).unwrap();

    let mut family = |name: &str, cases: &[(&str, &str)], query: &dyn Fn(&str) -> String| {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(count)).sampling_mode(SamplingMode::Flat);
        group.sample_size(10).warm_up_time(Duration::from_millis(1));
        group.measurement_time(Duration::from_secs(2));
        for (case, text) in cases {
            let run = prepare(&query(text), folder.path());
            group.bench_function(*case, |bencher| {
                bencher.iter(|| {
                    let report = run_files(&run, &Arc::default()).unwrap();
                    assert_eq!(report.rejected, 0);
                    black_box(report)
                })
            });
        }
    };
    let grouped = |list: &str, window: &str| {
        format!("SELECT device, {list} {FROM} GROUP BY device, {window}")
    };
    family("windows", WINDOWS, &|window| grouped("AVG(level)", window));
    family("scalars", SCALARS, &|value| grouped(&format!("AVG({value})"), TUMBLING));
    family("aggregates", AGGREGATES, &|list| grouped(list, TUMBLING));
    family("analytics", ANALYTICS, &|condition| {
        let over = "OVER (PARTITION BY device LIMIT DURATION(minute, 1))";
        format!("SELECT device, level {FROM} WHERE {}", condition.replace("OVER", over))
    });
    family("operators", OPERATORS, &str::to_owned);
}

criterion_group!(benches, families);
criterion_main!(benches);
