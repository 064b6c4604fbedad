//! PostgreSQL, with `psql` at the far end.

use std::process::Command;

use serde_json::{Value, json};

use crate::database::{self, Database, send, start};
use crate::service::Service;
use crate::support::until;
use crate::{server, sink_when};

pub struct Postgres(pub Service);

impl Postgres {
    pub fn start() -> Postgres {
        let mut postgres = Postgres(Service::prepare("postgres"));
        postgres.restart();
        postgres
    }

    /// It listens a little before it lets anyone in.
    pub fn restart(&mut self) {
        self.0.restart();
        until("PostgreSQL is ready", || self.psql("SELECT 1").ok());
    }

    pub fn psql(&self, sql: &str) -> Result<String, String> {
        let mut psql = Command::new("psql");
        psql.args([
            "-XqAt",
            "-U",
            "freshet",
            "-d",
            "postgres",
            "-p",
            &self.0.port.to_string(),
            "-c",
            sql,
        ]);
        let output = psql.arg("-h").arg(self.0.path("")).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }
}

impl Database for Postgres {
    fn url(&self, table: &str) -> String {
        format!("postgres://freshet:${{PASSWORD}}@127.0.0.1:{}/postgres?table={table}", self.0.port)
    }

    fn rows(&self, table: &str, columns: &[&str]) -> Vec<Value> {
        let quote = |name: &&str| format!("\"{}\"", name.replace('"', "\"\""));
        let columns = columns.iter().map(quote).collect::<Vec<_>>().join(", ");
        let lines =
            self.psql(&format!("SELECT json_build_array({columns}) FROM {}", quote(&table)));
        lines.unwrap_or_default().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn outage(&mut self, during: &mut dyn FnMut()) {
        self.0.stop();
        during();
        self.restart();
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn it_holds_the_current_rows() {
    database::check(&mut server(), &mut Postgres::start());
}

#[test]
#[ignore = "needs .ci/services"]
fn reference_data_is_refreshed() {
    let postgres = Postgres::start();
    database::check_reference(&mut server(), &postgres.url("sites"), &|sql| {
        drop(postgres.psql(sql).unwrap())
    });
}

#[test]
#[ignore = "needs .ci/services"]
fn columns_get_their_types_and_one_that_cannot_be_added_pauses_the_sink() {
    let (server, postgres) = (server(), Postgres::start());
    let typed =
        "SELECT n, 0.5 AS f, System.Timestamp() AS at, r, CAST(1 AS bit) AS b INTO o FROM s";
    start(&server, typed, &postgres.url("public.t"));
    send(&server, json!([{ "n": 1, "r": { "a": [1] } }, { "n": "one" }, { "n": 3, "r": "text" }]));
    postgres.await_rows("t", &["n", "r"], json!([[1, { "a": [1] }], [3, "text"]]));
    let types = "SELECT DISTINCT pg_typeof(n), pg_typeof(f), pg_typeof(at), pg_typeof(r), pg_typeof(b) FROM t";
    assert_eq!(
        postgres.psql(types).unwrap(),
        "bigint|double precision|timestamp with time zone|jsonb|boolean"
    );
    sink_when(&server, |sink| sink["set_aside"] == 1);
    assert!(server.get("/v1/jobs/j/rejects").to_string().contains("in the column `n`"));

    let setup = "CREATE ROLE clerk LOGIN PASSWORD 'made-up';
        CREATE TABLE u (_id uuid PRIMARY KEY, _time timestamptz, n int); GRANT ALL ON u TO clerk";
    postgres.psql(setup).unwrap();
    server.ok("DELETE /v1/jobs/j", "");
    start(
        &server,
        "SELECT n, 5 AS extra INTO o FROM s",
        &postgres.url("u").replace("freshet:", "clerk:"),
    );
    let sink = sink_when(&server, |sink| sink["paused"] == true);
    assert!(sink["error"].as_str().unwrap().contains("cannot add the column `extra`"), "{sink}");
    postgres.psql("ALTER TABLE u ADD extra int").unwrap();
    postgres.await_rows("u", &["n", "extra"], json!([[1, 5], [3, 5]]));
}

#[test]
#[ignore = "needs .ci/services"]
fn tls_is_verified_and_a_wrong_password_is_not_shown() {
    let (server, mut postgres) = (server(), Postgres(Service::prepare("postgres")));
    let authority = postgres.0.certify();
    postgres.restart();
    postgres.psql("CREATE VIEW secure AS SELECT 1 AS n, ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").unwrap();
    server.write("q.sql", "SELECT r.ssl FROM s JOIN r ON s.n = r.n");
    server.write("in.csv", "n\n1\n");
    let run = |password, options: &str, status| {
        let url = postgres.url("secure").replace("${PASSWORD}", password);
        server.run(&format!("run q.sql -i s=in.csv -r r={url}&{options}"), status)
    };
    let trusting = format!("ca={}", authority.display());
    assert_eq!(run("made-up", &trusting, 0).0, "{\"ssl\":true}\n");
    assert!(run("made-up", "sslmode=require", 1).1.contains("certificate"));
    let told = run("hunter2", &trusting, 1).1;
    assert!(told.contains("password authentication failed") && !told.contains("hunter2"), "{told}");
}
