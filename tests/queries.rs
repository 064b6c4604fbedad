//! Plays the cases in `tests/queries/*.txt`, each on one worker and on three.
//!
//! A line that starts with a lower-case letter is a command. The lines after it are its body.
//!
//! | Command | Does |
//! |---|---|
//! | `case TITLE` | Starts a case |
//! | `reference NAME`, `function NAME` | Supplies the rows or the JavaScript in the body |
//! | `compat LEVEL`, `step NAME` | Sets an option |
//! | `query TEXT` | Compiles the text, which runs on into the body |
//! | `error CODE TEXT \| WORDS` | It is refused, with this text underlined, saying these words |
//! | `warning TEXT \| WORDS` | It gets this warning. It may get no other |
//! | `send INPUT` | Pushes the events in the body |
//! | `advance TIME` | Moves the watermark |
//! | `expect so far` | The body has the rows given since the last `expect`, in any order |
//! | `expect` | Ends the input, then does the same |
//! | `aside COUNT` | So many rows were set aside. Without this, none may be |
//!
//! `@1.5` is the time 1.5 seconds into 2024-05-01, as JSON text. An expected row starts with
//! `[NAME]` unless it is for `output`, and with `-` if it is taken back.

#[path = "queries/processes.rs"]
mod processes;

use std::time::Duration;

use freshet::data::{Record, SECOND, Timestamp, Value};
use freshet::diagnostic::{Code, Diagnostic};
use freshet::expr::functions::JavaScript;
use freshet::format::json::{parse_value, write_value};
use freshet::job::{Changes, Query, Session, SessionOptions};
use freshet::plan::{ExplainFormat, NodeStats, explain};
use freshet::saql::{self, Options, limits};

struct Command {
    word: String,
    argument: String,
    body: Vec<String>,
}

fn cases(text: &str) -> Vec<Vec<Command>> {
    let mut cases: Vec<Vec<Command>> = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with("case ") {
            cases.push(Vec::new());
        }
        let case = cases.last_mut().expect("a file starts with a case");
        if line.starts_with(|c: char| c.is_ascii_lowercase()) {
            let (word, argument) = line.split_once(' ').unwrap_or((line, ""));
            case.push(Command { word: word.into(), argument: argument.into(), body: vec![] });
        } else {
            case.last_mut().unwrap().body.push(line.into());
        }
    }
    cases
}

fn time(seconds: &str) -> Timestamp {
    let midnight = Timestamp::from_iso("2024-05-01T00:00:00Z").unwrap();
    midnight.plus((seconds.parse::<f64>().unwrap() * SECOND as f64).round() as i64)
}

fn record(line: &str) -> Record {
    let mut pieces = line.split('@');
    let mut json = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        match &piece[..piece.len() - rest.len()] {
            "" => json += &format!("@{rest}"),
            seconds => json += &format!("\"{}\"{rest}", time(seconds)),
        }
    }
    match parse_value(&json) {
        Ok(Value::Record(record)) => record,
        other => panic!("{line} is no JSON object: {other:?}"),
    }
}

/// A row as text, so that the order and case of its names and the types of its numbers all count.
fn shown(marks: &str, row: Record) -> String {
    let mut json = Vec::new();
    write_value(Value::Record(row).view(), &mut json);
    marks.to_owned() + &String::from_utf8(json).unwrap()
}

/// The state of a case that is being played.
#[derive(Default)]
struct Player {
    options: Options,
    session_options: SessionOptions,
    text: String,
    session: Option<Session>,
    /// The error or the warnings that have not been expected yet.
    diagnostics: Vec<Diagnostic>,
    rows: Vec<String>,
    aside: Vec<String>,
}

impl Player {
    fn play(commands: &[Command], workers: usize) -> Result<(), String> {
        let mut player = Player::default();
        player.session_options.workers = workers;
        commands.iter().try_for_each(|command| player.obey(command))?;
        player.expect_no_diagnostic()?;
        agree(player.aside, vec![])
    }

    fn obey(&mut self, Command { word, argument, body }: &Command) -> Result<(), String> {
        let records = || body.iter().map(|line| record(line));
        match word.as_str() {
            "case" => {}
            "compat" => self.options.compat = argument.parse()?,
            "step" => self.options.step = Some(argument.into()),
            "reference" => {
                self.options.references.push(argument.into());
                self.session_options.references.push((argument.into(), records().collect()));
            }
            "function" => {
                let (name, source) = (argument.clone(), body.join("\n"));
                let script = JavaScript { name, source, ..JavaScript::default() };
                self.options.functions.add_javascript(script).unwrap();
            }
            "query" => self.compile(format!("{argument}\n{}", body.join("\n"))),
            "error" => return self.expect_diagnostic(argument),
            "warning" => return self.expect_diagnostic(&format!("doubtful {argument}")),
            "send" => {
                let session = self.session()?;
                records().for_each(|event| drop(session.push(argument, event).unwrap()));
            }
            "advance" => {
                let changes = self.session()?.advance_to(time(&argument[1..]));
                self.note(changes.unwrap());
            }
            "expect" => return self.expect_rows(body, argument != "so far"),
            "aside" => return agree(self.aside.drain(..).count().to_string(), argument.clone()),
            _ => return Err(format!("`{word}` is no command")),
        }
        Ok(())
    }

    fn compile(&mut self, text: String) {
        match Query::compile_with(&text, &self.options) {
            Ok(query) => {
                self.diagnostics = query.warnings().to_vec();
                self.session = Some(query.start(self.session_options.clone()).unwrap());
            }
            Err(error) => self.diagnostics = vec![error],
        }
        self.text = text;
    }

    fn session(&mut self) -> Result<&mut Session, String> {
        self.expect_no_diagnostic()?;
        self.session.as_mut().ok_or("there is no query".into())
    }

    fn note(&mut self, changes: Changes) {
        for change in changes.rows {
            let sign = if change.diff < 0 { "-" } else { "" };
            let output = format!("[{}] ", change.output).replace("[output] ", "");
            let row = shown(&format!("{sign}{output}"), change.row);
            self.rows.extend(std::iter::repeat_n(row, change.diff.unsigned_abs() as usize));
        }
        self.aside.extend(changes.rejects.into_iter().map(|reject| reject.message));
    }

    fn expect_rows(&mut self, lines: &[String], at_end: bool) -> Result<(), String> {
        if at_end {
            let changes = self.session()?.advance_to(Timestamp::NEVER);
            self.note(changes.unwrap());
        }
        let split = lines.iter().map(|line| line.split_at(line.find('{').unwrap()));
        let mut expected: Vec<_> = split.map(|(marks, row)| shown(marks, record(row))).collect();
        expected.sort();
        self.rows.sort();
        agree(std::mem::take(&mut self.rows), expected)
    }

    fn expect_diagnostic(&mut self, expected: &str) -> Result<(), String> {
        if self.diagnostics.is_empty() {
            return Err(format!("the query did not get `{expected}`"));
        }
        let diagnostic = self.diagnostics.remove(0);
        let (code, said) = (serde_json::to_value(diagnostic.code).unwrap(), diagnostic.to_string());
        let underlined = diagnostic.place.as_ref().map_or("", |(span, _)| span.text(&self.text));
        let (place, words) = expected.split_once(" | ").unwrap();
        let found = format!("{} {underlined}", code.as_str().unwrap());
        match found.trim_end() == place && said.contains(words) {
            true => Ok(()),
            false => Err(format!("expected `{expected}`, found `{found} | {said}`")),
        }
    }

    fn expect_no_diagnostic(&self) -> Result<(), String> {
        self.diagnostics.first().map_or(Ok(()), |found| Err(found.render("query", &self.text)))
    }
}

fn agree<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Result<(), String> {
    let difference = || format!("expected {expected:#?}\nfound {found:#?}").replace("\\\"", "\"");
    if found == expected { Ok(()) } else { Err(difference()) }
}

/// Plays every case in `text`, and describes those that fail.
fn failures(text: &str) -> Vec<String> {
    let failure = |case: Vec<Command>| {
        [1, 3].into_iter().find_map(|workers| {
            let why = Player::play(&case, workers).err()?;
            Some(format!("{}, on {workers} workers:\n{why}", case[0].argument))
        })
    };
    cases(text).into_iter().filter_map(failure).collect()
}

fn check(text: &str) {
    let failures = failures(text);
    assert!(failures.is_empty(), "{} cases failed\n\n{}", failures.len(), failures.join("\n\n"));
}

fn recorded() -> String {
    let files = glob::glob("tests/queries/*.txt").unwrap().map(Result::unwrap);
    let texts: Vec<_> = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(!texts.is_empty());
    texts.join("\n")
}

#[test]
fn queries_give_their_recorded_answers() {
    check(&recorded());
}

/// The case in which `query` makes the row `{"v": value}` of the one event `{"n": 1}`.
fn gives(query: &str, value: &str) -> String {
    let title = &query[..query.floor_char_boundary(60)];
    format!("case {title}\nquery {query}\nsend s\n{{\"n\": 1}}\nexpect\n{{\"v\": {value}}}\n")
}

fn is_over_a_limit(query: &str) -> bool {
    saql::compile(query, &Options::default()).is_err_and(|error| error.code == Code::Limit)
}

#[test]
fn a_script_may_be_saved_as_windows_and_word_processors_save_it() {
    let text = "\u{feff}-- a comment\r\nSELECT\u{a0}n AS v -- another\rFROM\u{2003}s\r\n";
    let plan = |text| saql::compile(text, &Options::default()).unwrap().nodes;
    assert_eq!(plan(text), plan("SELECT n AS v FROM s"));
}

#[test]
fn the_deepest_nesting_runs_and_any_deeper_is_refused() {
    let shapes = [
        ("(", ")", "1"),
        ("", " * n", "1"),
        ("+ ", "", "1"),
        ("ABS(", ")", "1"),
        ("COALESCE(NULL, ", ")", "1"),
        ("CAST(", " AS bigint)", "1"),
        ("CASE WHEN n = 1 THEN ", " END", "1"),
        ("CASE n WHEN ", " THEN 1 END", "1"),
        ("(n = 1 AND ", ")", "true"),
        ("NULL NOT IN (0, ", ")", "null"),
        ("n BETWEEN 0 AND (", ")", "true"),
        ("(SELECT n FROM ", ")", "1"),
    ];
    for (open, close, value) in shapes {
        let query = |depth: usize| match (open.repeat(depth), close.repeat(depth)) {
            (open, close) if open.contains("FROM") => format!("SELECT n AS v FROM {open}s{close}"),
            (open, close) => format!("SELECT {open}n{close} AS v FROM s"),
        };
        let deepest = (1..).take_while(|depth| !is_over_a_limit(&query(*depth))).last().unwrap();
        assert!((limits::QUERY_DEPTH..=limits::EXPRESSION_DEPTH).contains(&deepest), "{open}");
        assert!(is_over_a_limit(&query(20_000)), "{open}");
        check(&gives(&query(deepest), value));
        let plan = saql::compile(&query(deepest), &Options::default()).unwrap().optimize();
        assert!(explain(&plan, None, ExplainFormat::Text).contains("Write output"));
    }
}

fn series(count: usize, between: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(between)
}

#[test]
fn long_flat_lists_are_accepted() {
    let filtered =
        |condition: String| gives(&format!("SELECT n AS v FROM s WHERE {condition}"), "1");
    check(&filtered(format!("n IN ({})", series(20_000, ",", |i| (20_000 - i).to_string()))));
    check(&filtered(series(5_000, " OR ", |i| format!("n = {}", 5_000 - i))));
    check(&filtered(series(5_000, " AND ", |i| format!("n <> {}", i + 2))));
    check(&gives(&series(500, " UNION ", |i| format!("SELECT n AS v FROM s WHERE n = {i}")), "1"));
    let steps = series(1_000, ",", |i| format!("s{} AS (SELECT n + 1 AS n FROM s{i})", i + 1));
    check(&gives(
        &format!("WITH s0 AS (SELECT n FROM s), {steps} SELECT n AS v FROM s1000"),
        "1001",
    ));
}

#[test]
fn what_would_explode_is_refused() {
    let doubled = |test: &str| format!("SELECT {}n{} FROM s", "(".repeat(40), test.repeat(40));
    let joins = series(40, ",", |i| {
        format!("s{} AS (SELECT * FROM s{i} a JOIN s{i} b ON DATEDIFF(s, a, b) = 0)", i + 1)
    });
    for query in [
        doubled(" BETWEEN 0 AND 1)"),
        doubled(" IN (0, 1))"),
        format!(
            "SELECT {}n{} FROM s",
            "CASE ".repeat(40),
            " WHEN 0 THEN 1 WHEN 1 THEN 0 END".repeat(40)
        ),
        format!("WITH {joins} SELECT * FROM s40"),
        format!("SELECT {} FROM s", series(limits::COLUMNS + 1, ",", |i| format!("c{i}"))),
        format!("SELECT CONCAT({}) FROM s", series(limits::NAMES + 1, ",", |i| format!("c{i}"))),
        series(limits::OPERATORS, " ", |i| format!("SELECT n + {i} INTO o{i} FROM s")),
        format!("SELECT n FROM s{}", " ".repeat(limits::SCRIPT_BYTES)),
    ] {
        assert!(is_over_a_limit(&query), "{}", &query[..80]);
    }
}

#[test]
fn a_plan_is_explained_with_its_fields_exchanges_and_state() {
    let query = r#"SELECT a.id, COUNT(*) AS n FROM s a TIMESTAMP BY t LEFT JOIN s b TIMESTAMP BY t
        ON a.id = b.id AND DATEDIFF(second, a, b) BETWEEN 1 AND 5
        WHERE b.id IS NULL AND a.note <> '"\' GROUP BY a.id, HoppingWindow(minute, 10, 1)"#;
    let plan = saql::compile(query, &Options::default()).unwrap().optimize();
    let stats = vec![NodeStats { rows: 7, busy: Duration::from_millis(2) }; plan.nodes.len()];

    let text = explain(&plan, Some(&stats), ExplainFormat::Text);
    for fact in ["Absence join", "from 1s to 5s", "hopping, 10m every 1m", "7 rows in 2.0 ms"] {
        assert!(text.contains(fact), "{fact} is not in\n{text}");
    }

    let json: serde_json::Value = explain(&plan, None, ExplainFormat::Json).parse().unwrap();
    let mut fields: Vec<String> =
        serde_json::from_value(json["inputs"][0]["fields"].clone()).unwrap();
    fields.sort();
    assert_eq!(fields, ["id", "note", "t"]);
    let exchanging =
        json["nodes"].as_array().unwrap().iter().filter(|it| it["exchange"].is_string());
    let kept: Vec<_> =
        exchanging.map(|it| (it["operator"].as_str(), it["state"]["seconds"].as_f64())).collect();
    assert_eq!(kept, [(Some("join"), Some(5.0)), (Some("group"), Some(600.0))]);

    let dot = explain(&plan, None, ExplainFormat::Dot);
    assert!(dot.starts_with("digraph") && dot.contains(r#"note <> '\"\\'"#), "{dot}");
}
