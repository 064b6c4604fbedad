//! The scenario of `examples/kafka-to-postgres`.

use serde_json::Value;

use crate::kafka::Cluster;
use crate::postgres::Postgres;
use crate::sink_when;
use crate::support::{Server, eventually};

const JOB: &str = "examples/kafka-to-postgres/silent.toml";
const ROWS: &str = "SELECT sensor, last_seen FROM silent ORDER BY 1, 2";

#[test]
#[ignore = "needs .ci/services"]
fn the_table_ends_up_right_after_a_kill_and_a_restart_of_the_database() {
    let (cluster, mut postgres) = (Cluster::start(&["sensors"]), Postgres::start());
    let mut server = Server::prepare();
    server.options = ["--allow-host=127.0.0.1", "--allow-secret=PGPASSWORD"].map(Into::into).into();
    server.prelude = "export PGPASSWORD=made-up";
    server.start();
    let job = include_str!("../../examples/kafka-to-postgres/silent.toml")
        .replace("kafka://127.0.0.1:9092/", &cluster.url(""))
        .replace(":5432/", &format!(":{}/", postgres.0.port));
    let events: Vec<_> = include_str!("../../examples/data/sensors.jsonl").lines().collect();
    server.write(JOB, job);
    server.write("queries/absence.sql", include_str!("../../queries/absence.sql"));
    server.write("events.jsonl", events.join("\n"));
    let line = |row: Value| format!("{}|{}", row["sensor"], row["last_seen"]).replace('"', "");
    let (rows, _) = server.run("run queries/absence.sql --input events.jsonl", 0);
    let mut expected: Vec<_> = rows.lines().map(|row| line(row.parse().unwrap())).collect();
    expected.sort();

    server.run(&format!("job create j {JOB}"), 0);
    cluster.produce("sensors", &events[..200].join("\n"));
    // The pause is a silence of every sensor, which the later events show to have been none.
    let is_false = |row: &str| !expected.iter().any(|own| own == row);
    eventually(|| postgres.psql(ROWS).unwrap_or_default(), |rows| rows.lines().any(is_false));
    postgres.0.stop();
    cluster.produce("sensors", &events[200..300].join("\n"));
    sink_when(&server, |sink| sink["error"].is_string());
    server.kill();
    cluster.produce("sensors", &events[300..].join("\n"));
    server.start();
    postgres.restart();
    server.status_when("j", |status| status["events_in"] == events.len());
    eventually(|| postgres.psql(ROWS).unwrap_or_default(), |rows| *rows == expected.join("\n"));
}
