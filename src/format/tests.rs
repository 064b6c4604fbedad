//! Whole texts in, records out.

use super::json::{parse_value, write_value};
use super::*;
use crate::data::{BatchBuilder, Name, Origin, Timestamp, Value};

fn json(value: crate::data::ValueRef) -> String {
    let mut text = Vec::new();
    write_value(value, &mut text);
    String::from_utf8(text).unwrap()
}

/// The events as JSON with single quotes, and the reasons for the bad ones.
fn read_with(text: impl AsRef<[u8]>, options: Options) -> Result<(String, Vec<String>), String> {
    let events = Decoder::new(&[vec![]]).decode_all(text.as_ref(), &options)?;
    let rows = (0..events.positions.len()).map(|row| json(events.columns[0].get(row)));
    let reasons = events.bad.into_iter().map(|(_, reason)| reason);
    Ok((rows.collect::<String>().replace('"', "'"), reasons.collect()))
}

#[track_caller]
fn check(text: impl AsRef<[u8]>, events: &str, reasons: &[&str]) {
    let (read, bad) = read_with(&text, Options::default()).unwrap();
    let text = String::from_utf8_lossy(text.as_ref());
    assert_eq!(read, events, "{text}");
    assert_eq!(bad.len(), reasons.len(), "{text}: {bad:?}");
    bad.iter().zip(reasons).for_each(|(bad, part)| assert!(bad.contains(part), "{text}: {bad}"));
}

#[test]
fn every_json_layout_gives_the_same_events() {
    for text in [
        "{'a':1}\n{'a':2}",
        "\u{feff}{'a':1}\r\n\r\n  {'a':2}\r\n",
        "{'a':1}{'a':2}",
        "{'a':1},\n{'a':2},\n",
        "[{'a':1},{'a':2},]",
        "[\n  {\n    'a': 1\n  },\n  {\n    'a': 2\n  }\n",
        "[{'a':1}]\n[]\n\u{feff}[{'a':2}]",
    ] {
        check(text.replace('\'', "\""), "{'a':1}{'a':2}", &[]);
    }
}

#[test]
fn a_bad_json_line_costs_only_itself() {
    let deep = format!("{{'a':{}{}}}", "[".repeat(128), "]".repeat(128));
    for (line, reason) in [
        ("{'a':", "cut short"),
        ("{'a':[", "cut short"),
        ("{'a':[{'b':1},", "cut short"),
        ("{'a':'x", "cut short"),
        ("{", "cut short"),
        ("{'a':x,'b':[{'c':1},{'c':2}]}", "expected a value"),
        ("1},{'c':2}]}", "must be an object"),
        ("[1,2]", "not an array"),
        ("{'a':9223372036854775808}", "64 bits"),
        ("{'a':1e999}", "too large"),
        ("{'a':NaN}", "finite"),
        ("{'a':01}", "invalid number"),
        ("{'b':{'id':1,'ID':2}}", "'ID' appears twice"),
        (&deep, "nested more than 128"),
    ] {
        let text = format!("{{'a':1}}\n{line}\n{{'a':2}}\n{{'a':3}}\n").replace('\'', "\"");
        check(&text, "{'a':1}{'a':2}{'a':3}", &[reason]);
        let unread = Decoder::new(&[]).decode_all(text.as_bytes(), &Options::default()).unwrap();
        assert_eq!((unread.positions.len(), unread.bad.len()), (3, 1), "{line}");
    }
    check(b"{\"a\":\"\xe9\"}\n{\"a\":\"\xc3\xa9\"}", "{'a':'é'}", &["?encoding="]);
}

#[test]
fn a_bad_event_in_an_array_costs_only_itself() {
    for text in [
        "[{'a':1},{'a':x,'b':[{'a':7},{'a':8}]},{'a':2}]",
        "[{'a':1},{'a':5,{'a':2}]",
        "[{'a':1},{'a':'x},{'a':2}]",
        "[{'a':1},null,{'a':2}]",
        "[\n {\n  'a': 1\n },\n {\n  'a': x,\n  'b': [\n   {\n    'a': 7\n   }\n  ]\n },\n {\n  'a': 2\n }\n]",
        "[\n {\n  'a': 1\n },\n {\n  'b': [\n   {\n    'a': 7\n {\n  'a': 2\n }\n]",
        "{\n'a': 1\n}\n{\n'a': x,\n'b': [\n{\n'a': 7\n}\n]\n}\n{\n'a': 2\n}",
    ] {
        check(text.replace('\'', "\""), "{'a':1}{'a':2}", &[""]);
    }
}

#[test]
fn the_text_of_a_good_json_event_has_nothing_that_follows_it() {
    for after in [&b", {\"a\":2}"[..], b",\n", b"\"\n{", b"}}", b"\xff\xff", b"\x1a"] {
        let text = [br#"{"a":1}"#, after].concat();
        let layout = Layout::of(&text, true, &Options::default()).unwrap();
        assert_eq!(layout.event(&text, 0), br#"{"a":1}"#, "{}", text.escape_ascii());
    }
}

#[test]
fn paths_match_in_any_case_and_may_overlap() {
    let paths = [vec![], vec!["A"], vec!["a", "B"], vec!["a", "b"], vec!["a", "b", "c"]];
    let paths = paths.map(|path| path.into_iter().map(Name::from).collect());
    let text = r#"{"a":{"b":{"C":1}}} {"a":{"b":null}} {"z":0} "#.repeat(3);
    let events = Decoder::new(&paths).decode_all(text.as_bytes(), &Options::default()).unwrap();
    let row: Vec<_> = events.columns.iter().map(|column| json(column.get(3))).collect();
    assert_eq!(
        row,
        [r#"{"a":{"b":{"C":1}}}"#, r#"{"b":{"C":1}}"#, r#"{"C":1}"#, r#"{"C":1}"#, "1"]
    );
    assert_eq!(events.missing[3], [2, 5, 8]);
    assert_eq!(events.missing[4], [1, 2, 4, 5, 7, 8]);
    let shape = |row| match events.columns[0].get(row) {
        crate::data::ValueRef::Record(record) => record.shape().as_ptr(),
        other => panic!("{other}"),
    };
    assert_eq!(shape(0), shape(3));
}

#[test]
fn csv_as_people_save_it_gives_the_clean_events() {
    for text in [
        "id,t\nx,1.5\ny,1234.25\n",
        "\u{feff}id,t\r\nx,1.5\r\n\r\n,\r\ny,1234.25",
        "id,t\rx,1.5\ry,1234.25\r",
        "\"id\",\"t\"\n\"x\",\"1.5\"\n\"y\",\"1234.25\"\n",
        "id , t\nx , 1.5\n\"y\", \"1234.25\"\n",
        "id,t,,\nx,1.5,,\ny,1234.25,,\n",
        "id,t\nx,1.5,\ny,1234.25,\n",
        "id|t\nx|1.5\ny|1234.25\n",
        "sep=;\nid;t\nx;1,5\ny;1.234,25\n",
        "id\tt\nx\t1,5\ny\t1\u{a0}234,25\n",
        "id;t\nx;1.5\ny;1,234.25\n",
        "Readings\nid,t\nx,1.5\ny,1234.25\n",
        "Readings, March\n\nid,t\nx,1.5\ny,1234.25\n",
        "Readings;\nExported 2024-01-01;\n;\nid;t\nx;1,5\ny;1234,25\n",
    ] {
        check(text, "{'id':'x','t':'1.5'}{'id':'y','t':'1234.25'}", &[]);
    }
    check(",a\n0,x\n", "{'column1':'0','a':'x'}", &[]);
    check("a,b\n\"x,\"\"\ny\",5\" tall\n", r"{'a':'x,\'\ny','b':'5\' tall'}", &[]);
}

#[test]
fn a_number_that_could_be_two_is_settled_by_its_file_or_refused() {
    check("a;b\n1,234;0,5\n", "{'a':'1.234','b':'0.5'}", &[]);
    check("a;b\n1.234;0,5\n", "{'a':'1234','b':'0.5'}", &[]);
    check("a;b\n1.234;0.5\n", "{'a':'1.234','b':'0.5'}", &[]);
    check("a;b\n192.168.100.200;0,5\n", "{'a':'192.168.100.200','b':'0.5'}", &[]);
    check("a;b\n\"1,5\";2\n", "{'a':'1,5','b':'2'}", &[]);
    check("\"a\";\"b\"\n\"1,5\";\"2\"\n", "{'a':'1.5','b':'2'}", &[]);
    check("a;b\n123 456 789;0,5\n", "{'a':'123 456 789','b':'0.5'}", &[]);
    check("a;b\n1 234;1'234\n5;6\n", "{'a':'1234','b':'1234'}{'a':'5','b':'6'}", &[]);
    check("a;b\n1,234;x\n", "", &["?decimal=comma"]);
    check("a;b\n987;x\n1.234;x\n", "{'a':'987','b':'x'}", &["?decimal=comma"]);
    let comma = Options { decimal: Some(Decimal::Comma), ..Options::default() };
    assert_eq!(read_with("a;b\n1,234;x\n", comma).unwrap().0, "{'a':'1.234','b':'x'}");
}

#[test]
fn a_bad_csv_row_costs_only_itself() {
    for (row, reason) in [("3", "1 field,"), ("3,4,5", "3 fields"), ("3,\"x", "quote")] {
        let text = format!("a,b\n1,x\n{row}\n2,y\n3,\"z\"\n");
        check(text, "{'a':'1','b':'x'}{'a':'2','b':'y'}{'a':'3','b':'z'}", &[reason]);
    }
    check("a,b\nx,1,5\ny,2,5\n", "", &["3 fields", "3 fields"]);
    check("a,b\n1,2,3,4,5\n6,7,8,9,0\n", "", &["5 fields", "5 fields"]);
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    for (text, cause) in [
        (&b"PK\x03\x04\x14\0"[..], ".xlsx"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"a\0,\0b\0\n\x001\0", "utf-16le"),
        (b"id,t,ID\n1,2,3", "two columns named 'ID'"),
        (b"id,\"t\n1,2\n3,4\n", "quote in the header"),
        (b"caf\xe9,t\n1,2", "?encoding="),
    ] {
        let error = read_with(text, Options::default()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

fn write(encoder: &Encoder, rows: &[Vec<Value>]) -> String {
    let mut batch = BatchBuilder::new(rows[0].len(), rows.len());
    for row in rows {
        let columns = batch.row(Timestamp(0), Origin::default(), 1);
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value.view()));
    }
    let (batch, mut draft, mut text) = (batch.finish(), encoder.header(), Vec::new());
    (0..rows.len()).for_each(|row| encoder.encode(&batch, row, &mut draft));
    encoder.finish(std::io::Cursor::new(draft), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn csv_style() -> Style {
    Style::of(&Options { format: Some(Format::Csv), ..Options::default() }).unwrap()
}

#[test]
fn records_of_any_shapes_are_written_in_each_style() {
    let rows = [r#"{"a":2.0,"b":"=1\u001b"}"#, r#"{"c":[1,"x"],"A":-5.2}"#];
    let rows = rows.map(|row| vec![parse_value(row).unwrap()]);
    let written = |style, label| write(&Encoder::new(style, label, None), &rows);
    assert_eq!(written(csv_style(), None), "a,b,c\n2,'=1\x1b,\n-5.2,,\"[1,\"\"x\"\"]\"\n");
    assert_eq!(
        written(Style::Array, Some("o")).replace('"', "'"),
        "[\n{'_output':'o','a':2.0,'b':'=1\\u001b'},\n{'_output':'o','c':[1,'x'],'A':-5.2}\n]\n"
    );
    let table = "   a  b         c\n────  ────────  ───────\n 2.0  =1\\u{1b}  NULL\n-5.2  NULL      [1,\"x\"]\n";
    assert_eq!(written(Style::Table, None), table);
}

#[test]
fn any_text_survives_csv_and_none_is_a_formula() {
    let mut random = fastrand::Rng::with_seed(1);
    let symbols: Vec<_> = "'=+-@\t\r\n\", ;|5.xé".chars().collect();
    for _ in 0..2000 {
        let names = [Name::from("=a"), "b".into(), "c".into()];
        let names = &names[..random.usize(1..=3)];
        let mut text = || -> String {
            (0..random.usize(..4)).map(|_| symbols[random.usize(..symbols.len())]).collect()
        };
        let rows = [(); 3].map(|()| names.iter().map(|_| text().into()).collect::<Vec<Value>>());
        let written = write(&Encoder::new(csv_style(), None, Some(names)), &rows);
        let paths: Vec<_> = names.iter().map(|name| vec![name.clone()]).collect();
        let read = |keep_formulas| {
            let options =
                Options { format: Some(Format::Csv), keep_formulas, ..Options::default() };
            let paths = if keep_formulas { &[vec!["b".into()]] } else { &paths[..] };
            let events = Decoder::new(paths).decode_all(written.as_bytes(), &options).unwrap();
            let row = |row| events.columns.iter().map(|own| own.get(row).to_value()).collect();
            (0..events.positions.len()).map(row).collect::<Vec<Vec<Value>>>()
        };
        assert_eq!(read(false), rows, "{written:?}");
        for value in read(true).concat() {
            let Value::Text(text) = value else { continue };
            assert!(
                !text.starts_with(['=', '+', '-', '@']) || text.parse::<f64>().is_ok(),
                "{text}"
            );
        }
    }
}
