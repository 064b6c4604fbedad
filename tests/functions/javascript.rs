//! JavaScript functions and aggregates.

use freshet::data::Type;
use freshet::{Functions, JavaScript};

use crate::{fits, run};

const CALL: &str = "SELECT udf.f(x) AS v FROM input";

fn script(source: &str) -> JavaScript {
    JavaScript { name: "f".into(), source: source.into(), ..JavaScript::default() }
}

fn with(script: JavaScript) -> Functions {
    let mut functions = Functions::default();
    functions.add_javascript(script).unwrap();
    functions
}

fn main_of(body: &str) -> Functions {
    with(script(&format!("function main(x) {{ {body} }}")))
}

/// Each case is the body of `main(x)`, and its outcome when `x` is 2.
fn check(cases: &[(&str, &str)]) {
    for (body, expected) in cases {
        let outcomes = run(CALL, &main_of(body), &[r#"{"x": 2}"#]);
        assert!(fits(&outcomes, expected), "{body} gave {outcomes:?}");
    }
}

#[test]
fn the_function_to_call_is_found_however_it_is_written() {
    for source in [
        "function half(x) { return x / 2 }\nfunction main(x) { return half(x) * 6 }",
        "var k = 3; function triple(x) { return k * x } function other() {} // the end",
        "\u{feff}// Triples.\r\nfunction (x) { return 3 * x; }; // the end",
        "x => 3 * x",
        "'use strict'; const main = (x) => 3 * x;",
    ] {
        assert_eq!(run(CALL, &with(script(source)), &[r#"{"x": 2}"#]), ["6"], "{source}");
    }
}

#[test]
fn a_script_that_does_not_load_is_refused_with_its_line() {
    for (source, expected) in [
        ("function main(x) {\n\n  return x +* 1;\n}", "line 3"),
        ("function (x) {\n  return x +* 1;\n}", "line 2"),
        ("\nrequire('fs');", "require is not defined (line 2"),
        ("", "defines no function"),
        ("while (true) {}", "limit of 5000000 steps"),
        (&"(".repeat(100_000), "stack"),
    ] {
        let refusal = Functions::default().add_javascript(script(source)).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn values_come_back_as_they_went_in() {
    let value = r#"{"Aa":[1,2.5,null,true,"é😀"],"__proto__":{"b":{}}}"#;
    assert_eq!(run(CALL, &main_of("return x"), &[&format!(r#"{{"x": {value}}}"#)]), [value]);
    let query = "SELECT udf.f(CAST(x AS datetime)) AS v FROM input";
    let outcomes = run(query, &main_of("return x"), &[r#"{"x": "1969-12-31T23:59:59.9999Z"}"#]);
    assert_eq!(outcomes, [r#""1969-12-31T23:59:59.9990000Z""#]);
}

#[test]
fn results_take_the_nearest_type() {
    check(&[
        ("return [x / 2, x / 4, 1e19, -0]", "[1,0.5,1e+19,0]"),
        ("return [NaN, 1 / 0, undefined, new Date(NaN)]", "[null,null,null,null]"),
        ("return [3, 1].concat(x, null).slice(0, 3).sort().join('-')", r#""1-2-3""#),
        ("return new (class { a = x })", r#"{"a":2}"#),
        ("console.log(x); return '😀'.slice(1)", "\"\u{fffd}\""),
        ("return { a: 1, A: 2 }", "error: has the field 'A' twice"),
        ("return [main]", "error: of type 'Function'"),
        ("return new Map()", "error: of type 'Map'"),
        ("return (async () => x)()", "error: of type 'Promise'"),
        ("return new Date(8e15)", "error: outside the years 1 to 9999"),
        ("\nreturn x.y.z", "error: udf.f failed: TypeError"),
        ("\nthrow new Error('no\\nway')", "error: Error: no way (line 2 of the script)"),
        ("throw Object.create(null)", "error: an exception"),
    ]);
}

#[test]
fn declared_types_are_applied() {
    let functions = with(JavaScript {
        parameters: Some(vec![Some(Type::Text), None]),
        returns: Some(Type::Float),
        ..script("function main(a, b) { return a + b }")
    });
    assert_eq!(run("SELECT udf.f(1, 2) AS v FROM input", &functions, &["{}"]), ["12.0"]);
    assert!(fits(&run(CALL, &functions, &["{}"]), "error: udf.f takes 2 arguments, not 1"));
}

#[test]
fn a_runaway_script_costs_only_its_row() {
    for (body, expected) in [
        ("for (;;) try { for (;;); } catch (e) {}", "limit of 5000000 steps"),
        ("/^(a+)+$/.test('a'.repeat(60) + '!')", "limit of 5000000 steps"),
        ("for (const all = []; ; ) try { all.push(new ArrayBuffer(1e6)) } catch (e) {}", "64 MB"),
        ("try { new ArrayBuffer(1e9) } catch (e) {}", "64 MB"),
        ("for (;;) new ArrayBuffer(1e7)", "512 MB allocated"),
        ("main(x)", "stack size"),
        ("const o = {}; o.o = o; return o", "contains itself"),
        ("let s = ['a'.repeat(1e5)]; for (let i = 0; i < 60; i++) s = [s, s]; return s", "16 MB"),
        ("return new Array(4e9)", "16 MB"),
        ("new Array(4e9).join('')", "limit of 4194304 elements"),
        ("[].concat(new Array(4e9))", "limit of 4194304 elements"),
        ("return 'a'.repeat(2e6)", "limit of 1048576 bytes"),
        ("return { get a() { for (;;); } }", "limit of 5000000 steps"),
    ] {
        let functions = main_of(&format!("if (x != 2) return x; {body}"));
        let outcomes = run(CALL, &functions, &[r#"{"x": 1}"#, r#"{"x": 2}"#, r#"{"x": 3}"#]);
        assert_eq!(outcomes[..2], ["1", "3"], "{body}");
        assert!(fits(&outcomes[2..], &format!("error: {expected}")), "{body} gave {outcomes:?}");
    }
}

#[test]
fn a_call_does_not_depend_on_earlier_ones() {
    let source = "var total = 0;
        function main(x) {
            leaked = (typeof leaked == 'undefined' ? 0 : leaked) + 1;
            main.calls = (main.calls || 0) + 1;
            for (let i = 0; i < x; i++);
            return ++total + leaked + main.calls;
        }";
    let events = [r#"{"x": 1}"#, r#"{"x": 1}"#, r#"{"x": 2000000}"#, r#"{"x": 1}"#];
    assert_eq!(run(CALL, &with(script(source)), &events), ["3"; 4]);
}

#[test]
fn the_clock_and_random_numbers_follow_the_row() {
    check(&[
        ("return new Date()", r#""2031-03-09T07:05:00.0000000Z""#),
        ("return Date.now()", "1930806300000"),
        ("return Date['now']()", "error: there is no clock"),
        ("return Math.random() != Math.random()", "true"),
        ("return [typeof performance, typeof WeakRef] + ''", r#""undefined,undefined""#),
    ]);
    let draw = || run(CALL, &main_of("return Math.random()"), &["{}", "{}"]);
    let first = draw();
    assert!(first.iter().all(|number| (0.0..1.0).contains(&number.parse::<f64>().unwrap())));
    assert_ne!(first[0], first[1]);
    assert_eq!(first, draw());
}

#[test]
fn dates_are_in_utc() {
    let instant = r#""2031-03-09T19:05:00.0000000Z""#;
    check(&[
        ("return new Date(2031, 2, 9, 19, 5)", instant),
        ("return new Date('2031-03-09T19:05')", instant),
        ("return new Date('2031-03-09 19:05:00')", instant),
        ("return new Date('2031-03-09T21:05:00+02:00')", instant),
        ("return new Date('3/9/2031 7:05:00 PM')", instant),
        ("return new Date('Mar 9 2031 14:05 EST')", instant),
        ("const d = new Date('March 9, 2031'); d.setHours(19, 5); return new Date(d)", instant),
        ("return new Date(Date.parse(String(new Date('2031-03-09T19:05Z'))))", instant),
        ("const d = new Date('2031-03-09'); return [d.getDate(), d.getTimezoneOffset()]", "[9,0]"),
        ("return new Date(0).toLocaleString()", r#""1/1/1970, 12:00:00 AM""#),
        ("return new Date(0) instanceof Date", "true"),
    ]);
}

#[test]
fn dates_are_in_utc_on_a_host_in_another_zone() {
    let mut test = std::process::Command::new(std::env::current_exe().unwrap());
    let output = test.args(["--exact", "javascript::dates_are_in_utc"]).env("TZ", "XYZ+7").output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
}

#[test]
fn an_aggregate_sees_each_window_in_order_of_time() {
    let query = "SELECT uda.f(x) AS v FROM input TIMESTAMP BY t GROUP BY TumblingWindow(minute, 1)";
    let events = [
        r#"{"t": "2031-03-09T07:00:20Z", "x": null}"#,
        r#"{"t": "2031-03-09T07:01:30Z", "x": "c"}"#,
        r#"{"t": "2031-03-09T07:00:10Z", "x": "a"}"#,
    ];
    let functions = main_of(
        "this.init = function () { this.seen = []; };
         this.accumulate = function (x, time) { this.seen.push(x, time.getSeconds()); };
         this.computeResult = function () { return this.seen; };",
    );
    assert_eq!(run(query, &functions, &events), [r#"["a",10,null,20]"#, r#"["c",30]"#]);
    assert!(fits(&run(query, &main_of(""), &events[..1]), "error: must set `this.init`"));
}
