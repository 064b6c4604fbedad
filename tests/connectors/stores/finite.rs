//! `freshet run`

use super::{Place, encoded, numbered};

const COPY: &str = "SELECT CAST(n AS bigint) AS n FROM s";
pub const PRICED: &str =
    "SELECT s.n, r.price INTO out FROM s TIMESTAMP BY t LEFT JOIN r ON s.id = r.id";
pub const SNAPSHOTS: &str = "rates/{date}/{time}/r.csv?date_format=yyyy-MM-dd&time_format=HH-mm";

pub fn at(n: u64, time: &str) -> String {
    format!("{{\"n\":{n},\"id\":\"a\",\"t\":\"2020-03-09T{time}:00Z\"}}\n")
}

fn sorted(lines: &str) -> Vec<&str> {
    let mut lines: Vec<_> = lines.lines().collect();
    lines.sort();
    lines
}

pub fn a_run_reads_what_a_pattern_matches(place: Place) {
    place.put(&[
        ("in/2020/03/09/23/a b.csv", b"n\n0\n1,extra\n"),
        ("in/2020/03/10/00/b.parquet", &encoded(&place, &numbered(1..3), "b.parquet")),
        ("in/2020/03/10/00/c.avro", &encoded(&place, &numbered(3..4), "c.avro")),
        ("in/2020/03/10/01/d.jsonl.zst", &encoded(&place, &numbered(4..5), "d.jsonl.zst")),
        ("in/2020/03/10/01/.hidden", b"{\"n\":-1}"),
        ("in/2020/03/10/01/_SUCCESS", b""),
        ("in/notes/e.json", b"{\"n\":5}"),
        ("input/f.json", b"{\"n\":-1}"),
    ]);
    let read = |path, status| place.run(COPY, &format!("--input {}", place.url(path)), status);
    let (rows, warnings) = read("in/{date}/{time}", 3);
    assert_eq!(sorted(&rows), sorted(&numbered(0..5)));
    assert!(warnings.contains("data/in/2020/03/09/23/a b.csv:3: the row has 2"), "{warnings}");
    assert_eq!(sorted(&read("in", 3).0), sorted(&numbered(0..6)));
    assert_eq!(read("in/**/*.parquet", 0).0, numbered(1..3));
    assert_eq!(read("in/notes/e.json", 0).0, numbered(5..6));
    assert!(read("in/*.xml", 1).1.contains("no file matches"));
}

pub fn a_run_sorts_its_rows_into_paths_and_replaces_them(place: Place) {
    let event = |site, time| format!("{{\"site\":{site},\"t\":\"2020-03-{time}:00Z\"}}\n");
    let events = [
        event("\"north\"", "09T23:59"),
        event("\"north\"", "10T00:00"),
        event("\"../../up\"", "10T00:00"),
        event("null", "10T00:01"),
        event("[1]", "10T00:02"),
    ];
    place.server.write("files/in.jsonl", events.concat());
    let output = format!("--input in.jsonl --output {}", place.url("out/{SITE}/{date}/rows.csv"));
    for _ in 0..2 {
        let warnings = place.run("SELECT site, 1 AS n FROM s TIMESTAMP BY t", &output, 3).1;
        assert!(warnings.contains("`SITE` cannot be part of a path"), "{warnings}");
        let expected = [
            ("%2E.%2F..%2Fup/2020/03/10/rows.csv", "site,n\n../../up,1\n"),
            ("(null)/2020/03/10/rows.csv", "site,n\n,1\n"),
            ("north/2020/03/09/rows.csv", "site,n\nnorth,1\n"),
            ("north/2020/03/10/rows.csv", "site,n\nnorth,1\n"),
        ];
        assert_eq!(
            place.files("out"),
            expected.map(|(name, text)| (name.into(), text.into())).into()
        );
    }
    assert!(place.run("SELECT t FROM s", &output, 1).1.contains("{SITE}, which is no column"));
    let inside = format!("--input {} --output {}", place.url("out"), place.url("out/{date}/"));
    assert!(place.run("SELECT * FROM s", &inside, 1).1.contains("part of the input"));
}

pub fn a_large_file_goes_out_and_comes_back(place: Place) {
    let line = |n| format!("{{\"n\":{n},\"padding\":\"{}\"}}\n", "x".repeat(10_000));
    let lines: String = (0..2000).map(line).collect();
    place.server.write("files/in.jsonl", &lines);
    for (path, folder) in [("one/all.jsonl", "one"), ("many/{date}", "many")] {
        place.run("SELECT * FROM s", &format!("--input in.jsonl --output {}", place.url(path)), 0);
        assert!(place.files(folder).into_values().eq([lines.clone()]));
        assert!(place.run(COPY, &format!("--input {}", place.url(path)), 0).0 == numbered(0..2000));
    }
}

pub fn each_row_meets_the_snapshot_of_its_time(place: Place) {
    place.put(&[
        ("rates/2020-03-09/06-45/r.csv", b"id,price\na,low\n"),
        ("rates/2020-03-09/07-00/r.csv", b"id,price\na,high\n"),
    ]);
    place.server.write("files/in.jsonl", [at(0, "06:44"), at(1, "06:45"), at(2, "07:00")].concat());
    let rows = place.run(PRICED, &format!("-i in.jsonl -r r={}", place.url(SNAPSHOTS)), 0).0;
    let expected =
        [r#"{"n":0,"price":null}"#, r#"{"n":1,"price":"low"}"#, r#"{"n":2,"price":"high"}"#];
    assert_eq!(sorted(&rows), expected);
}
