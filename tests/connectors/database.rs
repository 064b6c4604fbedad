//! What every database must do as a sink. Each runs these against itself.

use serde_json::{Value, json};

use crate::sink_when;
use crate::support::{Server, eventually};

pub trait Database {
    /// The URL of a table.
    fn url(&self, table: &str) -> String;
    /// An array of these columns for each row, in any order; nothing if the table cannot be read.
    fn rows(&self, table: &str, columns: &[&str]) -> Vec<Value>;
    /// Keeps the sink from writing while `during` runs.
    fn outage(&mut self, during: &mut dyn FnMut());

    #[track_caller]
    fn await_rows(&self, table: &str, columns: &[&str], expected: Value) {
        let sorted = |mut rows: Vec<Value>| {
            rows.sort_by_cached_key(Value::to_string);
            rows
        };
        let expected = sorted(serde_json::from_value(expected).unwrap());
        eventually(|| sorted(self.rows(table, columns)), |rows| *rows == expected);
    }
}

const SUMS: &str =
    "SELECT k, SUM(n) AS total INTO o FROM s TIMESTAMP BY t GROUP BY k, TumblingWindow(minute, 10)";

pub fn start(server: &Server, query: &str, url: &str) {
    server.ok("PUT /v1/jobs/j", json!({ "query": query, "outputs": { "o": url } }));
}

pub fn send(server: &Server, events: Value) {
    server.ok("POST /v1/hubs/s/events", events);
}

fn event(minute: u32, k: &str, n: i64) -> Value {
    json!({ "t": format!("2024-05-01T12:{minute:02}:00Z"), "k": k, "n": n })
}

/// All of them, with a server from [`crate::server`].
pub fn check(server: &mut Server, database: &mut impl Database) {
    each_row_is_there_once_through_kills_and_an_outage(server, database);
    a_key_keeps_its_latest_row(server, database);
    a_run_can_be_repeated_and_a_range_replaced(server, database);
    names_and_values_are_only_data(server, database);
}

fn afresh(server: &Server) {
    server.ok("DELETE /v1/jobs/j", "");
    server.ok("DELETE /v1/hubs/s", "");
    server.ok("PUT /v1/hubs/s", r#"{"partitions": 1}"#);
}

fn each_row_is_there_once_through_kills_and_an_outage(
    server: &mut Server,
    database: &mut impl Database,
) {
    start(server, SUMS, &database.url("sums"));
    send(server, json!([event(1, "a", 1), event(2, "b", 1), event(51, "z", 0)]));
    database.await_rows("sums", &["k", "total"], json!([["a", 1], ["b", 1]]));
    database.outage(&mut || {
        send(server, json!([event(3, "a", 10), event(15, "b", 1)]));
        assert_eq!(sink_when(server, |sink| sink["error"].is_string())["paused"], false);
        eventually(|| server.rows("j", "o").len(), |rows| *rows == 3);
    });
    for _ in 0..5 {
        send(server, json!([event(4, "a", 100)]));
        server.kill();
        server.start();
    }
    database.await_rows("sums", &["k", "total"], json!([["a", 511], ["b", 1], ["b", 1]]));
    assert_eq!(sink_when(server, |sink| sink["lag"] == 0)["set_aside"], 0);
    assert!(!server.log().contains("made-up"));
    afresh(server);
}

fn a_key_keeps_its_latest_row(server: &Server, database: &impl Database) {
    start(server, SUMS, &format!("{}&key=k", database.url("latest")));
    let keyless = json!({ "t": "2024-05-01T12:01:00Z", "n": 1 });
    send(
        server,
        json!([event(1, "a", 1), event(11, "a", 2), event(2, "b", 3), keyless, event(51, "z", 0)]),
    );
    database.await_rows("latest", &["k", "total"], json!([["a", 2], ["b", 3]]));
    send(server, json!([event(3, "a", 10), event(3, "b", 10)]));
    database.await_rows("latest", &["k", "total"], json!([["a", 2], ["b", 13]]));
    assert_eq!(sink_when(server, |sink| sink["lag"] == 0)["set_aside"], 1);
    assert!(server.get("/v1/jobs/j/rejects").to_string().contains("its key `k` is NULL"));
    afresh(server);
}

fn a_run_can_be_repeated_and_a_range_replaced(server: &Server, database: &impl Database) {
    server.write("files/sums.sql", SUMS);
    let run = |events: Value, options: &str| {
        server.write("files/in.json", events.to_string());
        let mut command = server
            .command(&format!("run sums.sql -i in.json -o {} {options}", database.url("runs")));
        crate::support::finish(
            command.current_dir(server.path("files")).env("PASSWORD", "made-up"),
            0,
        );
    };
    for _ in 0..2 {
        run(json!([event(1, "a", 1), event(11, "b", 2), event(21, "c", 3)]), "");
        database.await_rows("runs", &["k", "total"], json!([["a", 1], ["b", 2], ["c", 3]]));
    }
    run(
        json!([event(1, "x", 7), event(11, "y", 8)]),
        "--from 2024-05-01T12:20:00Z --to 2024-05-01T12:30:00Z",
    );
    database.await_rows("runs", &["k", "total"], json!([["a", 1], ["y", 8], ["c", 3]]));
}

fn names_and_values_are_only_data(server: &Server, database: &impl Database) {
    let (name, text) = ("x\"); DROP TABLE sums; --", "'); \\.\t\\N\r\n é");
    start(server, "SELECT * INTO o FROM s", &database.url("odd%22%20t"));
    send(server, json!([{ "n": 1, "_id": "mine", "later": null }]));
    database.await_rows("odd\" t", &["n", "__id"], json!([[1, "mine"]]));
    send(server, json!([{ "n": 2.5, name: text, "later": 7 }, { "n": 3, "nul\0": 1 }]));
    database.await_rows("odd\" t", &["n", name, "later"], json!([[1, null, null], [2.5, text, 7]]));
    sink_when(server, |sink| sink["set_aside"] == 1);
    assert_eq!(database.rows("sums", &["k"]).len(), 3);
    afresh(server);
}

/// `change` runs SQL. The table `sites` must not exist.
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub fn check_reference(server: &mut Server, url: &str, change: &dyn Fn(&str)) {
    change("CREATE TABLE sites (k text, site text); INSERT INTO sites VALUES ('a', 'north')");
    let query = "SELECT r.site INTO o FROM s JOIN r ON s.k = r.k";
    server.ok(
        "PUT /v1/jobs/j",
        json!({ "query": query, "references": { "r": format!("{url}&refresh=1s") } }),
    );
    let await_site = |server: &Server, site: &str| {
        let look = || {
            send(server, json!({ "k": "a" }));
            server.rows("j", "o").pop()
        };
        eventually(look, |row| *row == Some(json!({ "site": site })));
    };
    await_site(server, "north");
    change("UPDATE sites SET site = 'south'");
    await_site(server, "south");

    server.write("files/join.sql", query);
    server.write("files/in.json", r#"{"k": "a"}"#);
    let mut run = server.command(&format!("run join.sql -i s=in.json -r r={url}"));
    let rows =
        crate::support::finish(run.current_dir(server.path("files")).env("PASSWORD", "made-up"), 0)
            .0;
    assert_eq!(rows, "{\"site\":\"south\"}\n");

    change("DROP TABLE sites");
    server.kill();
    server.start();
    server.status_when("j", |status| {
        status["warnings"].to_string().contains("cannot read the table")
    });
    let before = server.rows("j", "o").len();
    send(server, json!({ "k": "a" }));
    assert_eq!(
        eventually(|| server.rows("j", "o"), |rows| rows.len() > before)[before]["site"],
        "south"
    );
}
