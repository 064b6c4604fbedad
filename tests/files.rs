//! The command on files as they are really saved, piped and written.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const TYPED: &str = "SELECT System.Timestamp() AS t, site, CAST(temp AS float) AS temp \
                     FROM s TIMESTAMP BY time";
const ROWS: &str = r#"{"t":"2026-01-13T08:00:01.0000000Z","site":"Süd","temp":-5.2}
{"t":"2026-01-13T08:00:02.0000000Z","site":"Yard, east","temp":1234.25}
"#;
const CSV: &str =
    "time,site,temp\n2026-01-13T08:00:01Z,Süd,-5.2\n2026-01-13T08:00:02Z,\"Yard, east\",1234.25\n";
const LINES: &str = r#"{"time":"2026-01-13T08:00:01Z","site":"Süd","temp":-5.2}
{"time":"2026-01-13T08:00:02Z","site":"Yard, east","temp":1234.25}
"#;
const SPREADSHEET: &str = "Readings;;;\r\n;;;\r\n Time ; Site ; Temp ;\r\n\
    13.01.2026 08:00:01;Süd;-5,2;\r\n;;;\r\n13.01.2026 08:00:02;Yard, east;1.234,25;\r\n";

struct Folder(TempDir);

struct Outcome {
    status: i32,
    out: String,
    messages: String,
}

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Folder {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        Folder(folder)
    }

    fn run(&self, query: &str, arguments: &str, piped: &[u8]) -> Outcome {
        fs::write(self.0.path().join("query.sql"), query).unwrap();
        let mut child = Command::new(env!("CARGO_BIN_EXE_freshet"))
            .args(["run", "query.sql"].into_iter().chain(arguments.split(' ')))
            .current_dir(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(piped).unwrap();
        let output = child.wait_with_output().unwrap();
        let [out, messages] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Outcome { status: output.status.code().unwrap(), out, messages }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_rows_from_a_file_or_a_pipe() {
    let array =
        format!("\u{feff}[\r\n{}", LINES.replace("\",", "\",\r\n  ").replace("}\n", "},\r\n"));
    let latin = encoding_rs::WINDOWS_1252.encode(SPREADSHEET).0.to_vec();
    for (name, options, bytes) in [
        ("s.csv", "", CSV.into()),
        ("s.CSV", "", CSV.replace('\n', "\r").into()),
        ("s.csv", "", SPREADSHEET.into()),
        ("s.txt", "", utf16(&SPREADSHEET.replace(';', "\t"))),
        ("s.csv", "?encoding=windows-1252", latin),
        ("s.jsonl", "", LINES.into()),
        ("s.json", "", array.into()),
        ("s.json", "", utf16(LINES)),
    ] {
        let folder = Folder::with(&[(name, &bytes)]);
        for (input, piped) in [(name, &[][..]), ("-", &bytes)] {
            let run = folder.run(TYPED, &format!("--input={input}{options}"), piped);
            assert_eq!((run.status, &*run.out), (0, ROWS), "{input}: {}", run.messages);
        }
    }
}

#[test]
fn bad_events_are_set_aside_with_their_lines_on_any_number_of_workers() {
    let note = "x".repeat(100);
    let json = |n: usize| match n % 5000 {
        4999 => format!("{{\"n\":{n},\"more\":[\n"),
        _ => format!("{{\"n\":\"{n}\",\"note\":\"{note}\"}}\n"),
    };
    let csv = |n: usize| match n % 5000 {
        4999 => format!("{n},\"open\n"),
        _ if n == 0 => format!("n,note\n0,{note}\n"),
        _ => format!("{n},{note}\n"),
    };
    let good = (0..16_000).filter(|n| n % 5000 != 4999);
    let expected: String = good.map(|n| format!("{{\"n\":\"{n}\"}}\n")).collect();
    for (name, text, line, cause) in [
        ("s.json", (0..16_000).map(json).collect::<String>(), 15_000, "cut short"),
        ("s.csv", (0..16_000).map(csv).collect(), 15_001, "quote is not closed"),
    ] {
        let folder = Folder::with(&[(name, text.as_bytes())]);
        for workers in [1, 3] {
            let run =
                folder.run("SELECT n FROM s", &format!("--input {name} --workers {workers}"), b"");
            assert_eq!((run.status, run.out == expected), (3, true), "{}", run.messages);
            let last = run.messages.lines().find(|own| own.contains(&format!("{name}:{line}:")));
            assert!(last.is_some_and(|last| last.contains(cause)), "{}", run.messages);
        }
    }
}

#[test]
fn csv_output_has_every_column_and_no_formula_and_reads_back() {
    let events = "{\"=a\":\"@SUM(A1)\",\"b\":\"-5.2\"}\n{\"b\":\"'+1x\",\"c\":\"p;q\"}\n";
    let folder = Folder::with(&[("s.json", events.as_bytes())]);
    let copy = |arguments| folder.run("SELECT * FROM s", arguments, b"").out;
    copy("--input s.json --output new/out.csv");
    assert_eq!(folder.read("new/out.csv"), "'=a,b,c\n'@SUM(A1),-5.2,\n,''+1x,\"p;q\"\n");
    let raw = copy("--input s.json --output=-?format=csv&formulas=keep");
    assert_eq!(raw, "=a,b,c\n@SUM(A1),-5.2,\n,'+1x,\"p;q\"\n");
    copy("--input new/out.csv --output out.json.gz?format=json-array");
    assert_eq!(
        copy("--input out.json.gz"),
        "{\"=a\":\"@SUM(A1)\",\"b\":\"-5.2\",\"c\":\"\"}\n{\"=a\":\"\",\"b\":\"'+1x\",\"c\":\"p;q\"}\n"
    );
}

#[test]
fn a_refused_run_names_the_cause_and_changes_no_file() {
    let folder = Folder::with(&[
        ("s.csv", CSV.as_bytes()),
        ("s.xlsx", b"PK\x03\x04\x14\0\x06\0"),
        ("out.csv", b"old"),
    ]);
    let query = "SELECT * INTO x FROM a SELECT * INTO y FROM b";
    for (arguments, cause) in [
        (
            "--input a=s.csv --input b=s.xlsx --output x=out.csv",
            "s.xlsx: this is an Excel workbook",
        ),
        ("--input a=s.csv --input b=s.csv --output x=./s.csv", "would replace an input"),
        ("--input a=s.csv --input b=s.csv --output x=out.csv --output y=out.csv", "two outputs"),
        ("--input a=- --input b=- --output x=out.csv", "only one input"),
    ] {
        let run = folder.run(query, arguments, b"");
        assert!(run.status != 0 && run.messages.contains(cause), "{}", run.messages);
        assert_eq!([folder.read("s.csv"), folder.read("out.csv"), run.out], [CSV, "old", ""]);
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 4);
    }
}
