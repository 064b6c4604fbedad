//! `test`, on case folders and timelines.

use crate::{Folder, assert_has, windows};

const COUNT: &str =
    "SELECT COUNT(*) AS n INTO counts FROM s TIMESTAMP BY t GROUP BY Tumbling(second, 10)";

#[test]
fn a_failing_case_shows_its_rows_and_the_others_still_run() {
    let folder = Folder::with(&[
        ("a<&>/query.sql", "SELECT id, n INTO out FROM s"),
        ("a<&>/s.json", r#"[{"id": "<\u0001>", "n": 1}]"#),
        ("a<&>/expected/out.json", r#"{"id": "<\u0001>", "n": 2}"#),
        ("b/query.sql", "SELECT FROM"),
        ("b/expected/output.json", ""),
        (
            "c/query.sql",
            "SELECT s.Id, s.run INTO out FROM s JOIN r ON s.id = r.id SELECT * INTO rest FROM s",
        ),
        ("c/S.csv", "id,run\nx,1\ny,2\n"),
        ("c/r.ref.csv", "id\nx\n"),
        ("c/expected/OUT.json", &windows("[{\"id\": \"x\", \"run\": 9},\n]")),
        (
            "c/case.json",
            r#"{"compatibility_level": "1.0", "ignore_fields": ["run"], "unchecked_outputs": ["rest"]}"#,
        ),
    ]);
    let printed = folder.run("test . --junit reports/junit.xml", 1);
    assert_has(&printed.out, &["differs in  n", "query.sql:1:8", "c (out: 1 row)"]);
    assert!(printed.out.ends_with("\n1 passed, 2 failed\n"));
    let xml = folder.read("reports/junit.xml");
    assert_has(&xml, &[r#"tests="3" failures="2""#, "a&lt;&amp;&gt;", "&quot;&lt;"]);
    assert!(!xml.contains('\u{1}'));
}

#[test]
fn a_case_cannot_pass_by_checking_less_than_its_author_meant() {
    for (file, text, cause) in [
        ("expected/typo.json", "", "no output `typo`"),
        ("expected/out.json", "{\"n\": 1}\n{oops}\n", "out.json:2"),
        ("query.sql", "SELECT n INTO out FROM s SELECT n INTO more FROM s", "output `more`"),
        ("query.sql", "SELECT n INTO out FROM other", "no file for the input `other`"),
        ("case.json", r#"{"ignore_feilds": []}"#, "ignore_feilds"),
        ("timeline.txt", "at 2031-03-09", "either"),
    ] {
        let folder = Folder::with(&[
            ("query.sql", "SELECT n INTO out FROM s"),
            ("s.json", r#"{"n": 1}"#),
            ("expected/out.json", r#"{"n": 1}"#),
        ]);
        assert_has(&folder.run("test query.sql", 0).out, &["ok    . (out: 1 row)"]);
        folder.write(file, text);
        assert_has(&folder.run("test .", 1).out, &[cause]);
    }
}

#[test]
fn finding_no_case_is_an_error() {
    let folder = Folder::with(&[("notes/todo.txt", "")]);
    assert_has(&folder.run("test notes", 2).err, &["no case"]);
    assert_has(&folder.run("test absent", 2).err, &["absent"]);
}

#[test]
fn a_timeline_runs_under_the_jobs_own_time_settings() {
    let timeline = r#"at 2031-03-09T07:00:25Z
        send
        {"t": "2031-03-09T07:00:25Z"}
        send
        {"t": "2031-03-09T07:00:01Z"}
        wait 1m
        expect counts
        {"n": 2}
        rejected 0"#;
    let folder = Folder::with(&[("case/case.json", r#"{"job": "../job.toml"}"#)]);
    folder.write("case/timeline.txt", windows(timeline));
    let job = |on_late| format!("query = '{COUNT}'\ntime.on_late = '{on_late}'");
    folder.write("job.toml", job("adjust"));
    folder.run("test case", 0);
    folder.write("job.toml", job("reject"));
    assert_has(&folder.run("test case", 1).out, &["timeline.txt:7", "but got", "set aside"]);
}

#[test]
fn a_timeline_fails_at_the_line_that_is_wrong() {
    let start = "at 2031-03-09T07:00:01Z\nsend s\n{\"t\": \"2031-03-09T07:00:01Z\"}\n";
    for (rest, cause) in [
        ("expect\n{\"n\": 1}", "timeline.txt:4: output `counts`"),
        ("wait 1m\nexpect nothing", "timeline.txt:5: output `counts`"),
        ("wait 1m", "after the last step"),
        ("rejected 1", "timeline.txt:4: 0 set aside"),
        ("at 2031-03-09T07:00:00Z", "timeline.txt:4: the clock is already"),
        ("sleep 5s", "timeline.txt:4: `sleep` is not a step"),
        ("send other", "timeline.txt:4: name one of the query's inputs: s"),
        ("{\"t\": ", "timeline.txt:4: "),
    ] {
        let folder =
            Folder::with(&[("query.sql", COUNT), ("timeline.txt", &format!("{start}{rest}"))]);
        assert_has(&folder.run("test .", 1).out, &[cause]);
    }
}
