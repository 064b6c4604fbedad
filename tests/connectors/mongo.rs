//! MongoDB, with `mongoexport` at the far end, and the example that writes to it.

use std::path::Path;
use std::process::Command;

use mongodb::bson::{Document, doc};
use serde_json::{Value, json};

use crate::database::{self, Database, send, start};
use crate::service::{Service, tool};
use crate::support::{Server, eventually, finish};
use crate::{server, sink_when};

struct Mongo(Service);

impl Mongo {
    fn start() -> Mongo {
        let mongo = Mongo(Service::start("mongodb"));
        mongo.run("admin", doc! { "createUser": "freshet", "pwd": "made-up", "roles": ["root"] });
        mongo
    }

    fn run(&self, database: &str, command: Document) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let client =
                mongodb::Client::with_uri_str(format!("mongodb://127.0.0.1:{}", self.0.port));
            client.await.unwrap().database(database).run_command(command).await.unwrap();
        });
    }

    fn documents(&self, collection: &str) -> Vec<Value> {
        let mut export = Command::new(tool("mongodb/bin/mongoexport"));
        export.args([
            "--quiet",
            "--host=127.0.0.1",
            "--port",
            &self.0.port.to_string(),
            "--db=fleet",
        ]);
        let lines = finish(export.args(["--collection", collection]), 0).0;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Database for Mongo {
    fn url(&self, collection: &str) -> String {
        format!(
            "mongodb://freshet:${{PASSWORD}}@127.0.0.1:{}/fleet?collection={collection}",
            self.0.port
        )
    }

    fn rows(&self, collection: &str, fields: &[&str]) -> Vec<Value> {
        let pick = |document: &Value| fields.iter().map(|name| document[name].clone()).collect();
        self.documents(collection).iter().map(pick).collect()
    }

    fn outage(&mut self, during: &mut dyn FnMut()) {
        self.0.stop();
        during();
        self.0.restart();
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn it_holds_the_current_rows() {
    let (mut server, mut mongo) = (server(), Mongo::start());
    database::check(&mut server, &mut mongo);

    mongo.run("fleet", doc! { "create": "checked", "validator": { "n": { "$gt": 0 } } });
    mongo.run("fleet", doc! { "createIndexes": "checked", "indexes": [{ "key": { "n": 1 }, "name": "n", "unique": true }] });
    start(&server, "SELECT * INTO o FROM s", &mongo.url("checked"));
    send(
        &server,
        json!([{ "n": 1, "r": { "a": [true] } }, { "n": -2 }, { "n": 1 }, { "n": 4, "$set": 1 }, { "n": 5 }]),
    );
    sink_when(&server, |sink| sink["set_aside"] == 3);
    mongo.await_rows("checked", &["n", "r"], json!([[1, { "a": [true] }], [5, null]]));

    server.write("q.sql", "SELECT n FROM s");
    server.write("in.csv", "n\n1\n");
    let told = server
        .run(
            &format!("run q.sql -i in.csv -o {}", mongo.url("c").replace("${PASSWORD}", "hunter2")),
            1,
        )
        .1;
    assert!(told.contains("Authentication failed") && !told.contains("hunter2"), "{told}");
}

#[test]
#[ignore = "needs .ci/services"]
fn tls_is_verified() {
    let (server, mut service) = (Server::new(), Service::prepare("mongodb"));
    let authority = service.certify();
    service.restart();
    server.write("q.sql", "SELECT n FROM s");
    server.write("in.csv", "n\n1\n");
    let run = format!("run q.sql -i in.csv -o mongodb://127.0.0.1:{}/d?collection=c", service.port);
    assert!(server.run(&format!("{run}&ca={}", authority.display()), 0).1.contains("1 row"));
    let told = server.run(&format!("{run}&tls=true"), 1).1;
    assert!(told.contains("certificate"), "{told}");
}

#[test]
#[ignore = "needs .ci/services"]
fn the_truck_departures_example_survives_a_kill_and_a_restart_of_the_store() {
    const EXAMPLE: &str = "examples/truck-departures";
    let (mut server, mut mongo) = (Server::prepare(), Mongo(Service::start("mongodb")));
    let address = format!("127.0.0.1:{}", mongo.0.port);
    let read = |name: &str| {
        let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name));
        text.unwrap().replace("127.0.0.1:27017", &address)
    };
    let own = ["job.toml", "more.csv"].map(|name| format!("{EXAMPLE}/{name}"));
    for name in ["queries/truck-departures.sql", "examples/data/trucks.csv", &own[0], &own[1]] {
        server.write(name, read(name));
    }
    let readme = read(&format!("{EXAMPLE}/README.md"));
    let commands: Vec<_> =
        readme.lines().filter_map(|line| line.strip_prefix("freshet ")).collect();
    let [serve, first @ .., more] = &commands[..] else { panic!("{commands:?}") };
    server.options =
        serve.split(' ').skip_while(|word| *word != "--allow-host").map(String::from).collect();
    server.start();
    first.iter().for_each(|command| _ = server.run(command, 0));
    let before = eventually(|| mongo.documents("departures"), |documents| !documents.is_empty());

    mongo.0.stop();
    server.run(more, 0);
    eventually(
        || server.run("job status departures", 0).0,
        |status| status.contains("cannot write to mongodb://"),
    );
    server.kill();
    server.start();
    mongo.0.restart();

    let all = "run queries/truck-departures.sql --input all";
    server.write("all/1.csv", read("examples/data/trucks.csv"));
    server.write("all/2.csv", read(&own[1]));
    let as_document = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        let end = row["window_end"].as_str().unwrap().replace(".0000000", "");
        json!([{ "$date": end }, row["plant"], row["customer"], row["trucks"]])
    };
    let expected: Vec<_> = server.run(all, 0).0.lines().map(as_document).collect();
    assert_eq!(expected.iter().filter_map(|row| row[3].as_u64()).sum::<u64>(), 202);
    mongo.await_rows("departures", &["window_end", "plant", "customer", "trucks"], expected.into());
    let after = mongo.documents("departures");
    assert!(before.iter().all(|old| after.iter().any(|new| new["_id"] == old["_id"])));
}
