//! SQLite.

use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::database::{self, Database, send, start};
use crate::{server, sink_when};

struct Sqlite(PathBuf);

impl Sqlite {
    fn run(&self, sql: &str) -> Connection {
        let connection = Connection::open(&self.0).unwrap();
        connection.busy_timeout(crate::support::DEADLINE).unwrap();
        connection.execute_batch(sql).unwrap();
        connection
    }
}

impl Database for Sqlite {
    fn url(&self, table: &str) -> String {
        format!("sqlite://a.db?table={table}")
    }

    fn rows(&self, table: &str, columns: &[&str]) -> Vec<Value> {
        let columns: Vec<_> = columns.iter().map(|name| format!("[{name}]")).collect();
        let sql =
            format!("SELECT json_group_array(json_array({})) FROM [{table}]", columns.join(", "));
        let text = self.run("").query_row(&sql, [], |row| row.get::<_, String>(0));
        text.map_or(Vec::new(), |text| serde_json::from_str(&text).unwrap())
    }

    fn outage(&mut self, during: &mut dyn FnMut()) {
        let _lock = self.run("BEGIN IMMEDIATE");
        during();
    }
}

#[test]
fn it_holds_the_current_rows() {
    let mut server = server();
    let mut file = Sqlite(server.path("files/a.db"));
    database::check(&mut server, &mut file);
}

#[test]
fn reference_data_is_refreshed() {
    let mut server = server();
    let file = Sqlite(server.path("files/a.db"));
    database::check_reference(&mut server, &file.url("sites"), &|sql| drop(file.run(sql)));
}

#[test]
fn a_table_keeps_its_own_rows_and_rules_and_lies_among_the_servers_files() {
    let server = server();
    let file = Sqlite(server.path("files/a.db"));
    file.run("CREATE TABLE t (N INTEGER CHECK (n > 0)); INSERT INTO t VALUES (9)");
    start(&server, "SELECT n INTO o FROM s", &file.url("t"));
    send(&server, json!([{ "n": 1 }, { "n": -2 }, { "n": 3 }]));
    file.await_rows("t", &["N"], json!([[9], [1], [3]]));
    sink_when(&server, |sink| sink["set_aside"] == 1);
    let outside = json!({ "query": "SELECT n INTO o FROM s", "outputs": { "o": "sqlite://../b.db?table=t" } });
    server.call("PUT /v1/jobs/k", outside.to_string()).refused(400, "--files");
}
