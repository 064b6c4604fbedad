//! A server's workers, when all goes well or one is not what it should be.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::assert_has;
use crate::support::workers::{SECRET, Worker};
use crate::support::{Server, eventually, finish};

/// An address that leads to `target`, and all that has passed through it.
fn tap(target: String) -> (String, Arc<Mutex<Vec<u8>>>) {
    let (listener, seen) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(vec![])));
    let (address, tapped) = (listener.local_addr().unwrap().to_string(), seen.clone());
    std::thread::spawn(move || {
        for near in listener.incoming().map(Result::unwrap) {
            let Ok(far) = TcpStream::connect(&target) else { return };
            for (mut from, mut to) in
                [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
            {
                let (seen, mut bytes) = (tapped.clone(), [0; 4096]);
                std::thread::spawn(move || {
                    while let Ok(length @ 1..) = from.read(&mut bytes) {
                        seen.lock().unwrap().extend(&bytes[..length]);
                        drop(to.write_all(&bytes[..length]));
                    }
                });
            }
        }
    });
    (address, seen)
}

#[test]
fn a_worker_decodes_its_partitions_with_the_jobs_functions_and_reference_data_in_private() {
    let (server, address) = Server::with_cluster("127.0.0.1");
    let (address, wire) = tap(address);
    let _worker = Worker::start(&server, "", &format!("--join {address} --name lent --workers 1"));
    server.ok("PUT /v1/hubs/s", json!({"partitions": 2}));
    server.write("files/sites.csv", "id,site\npump,Lisbon\n");
    let query = "SELECT udf.loud(r.site) AS site, s.PartitionId AS part, System.Timestamp() AS at \
                 FROM s TIMESTAMP BY t JOIN sites r ON s.id = r.id WHERE s.unheard IS NULL";
    let functions = json!({"loud": "function main(text) { return text.toUpperCase(); }"});
    let time = json!({"on_late": "adjust", "out_of_order": "0s"});
    server.ok("PUT /v1/jobs/j", json!({"query": query, "references": {"sites": "sites.csv"}, "functions": functions, "time": time}));

    let status = server.await_workers("j", &["lent"]);
    let share = json!({"member": "lent", "process": 1, "workers": 1, "partitions": {"s": [0]}});
    assert_eq!(status["processes"][1], share);
    let member = &server.get("/v1/cluster")["members"][1];
    assert_eq!(
        (&member["name"], &member["jobs"][0]["partitions"]),
        (&json!("lent"), &share["partitions"])
    );
    assert_has(
        &server.run("job status j", 0).0,
        &["runs on      lent: 1 thread; partitions 0 of s"],
    );

    let send = |lines: &str| server.ok("POST /v1/hubs/s/events?partition=0", lines);
    let event = |time: &str| json!({"id": "pump", "t": time}).to_string();
    send(&format!("{}\n{{oops\n{}", event("2024-05-01T00:00:00Z"), event("2999-01-01T00:00:00Z")));
    server.await_rows(
        "j",
        "output",
        json!([{"site": "LISBON", "part": 0, "at": "2024-05-01T00:00:00.0000000Z"}]),
    );
    server.write("files/sites.csv", "id,site\npump,Bergen\n");
    server.ok("POST /v1/jobs/j/refresh", "");
    send(&event("2020-01-01T00:00:00Z"));
    let rows = eventually(|| server.rows("j", "output"), |rows| rows.len() == 2);
    assert!(rows[1]["site"] == "BERGEN" && rows[1]["at"].as_str() > Some("2024-05-01"), "{rows:?}");
    let status =
        server.status_when("j", |status| status["warnings"].to_string().contains("unheard"));
    assert_eq!(
        (&status["rejected"], &status["adjusted"]),
        (&json!({"malformed": 1, "early": 1}), &json!(1))
    );
    assert_eq!(status["warnings"].as_array().unwrap().len(), 1, "{status}");

    let wire = String::from_utf8_lossy(&wire.lock().unwrap()).into_owned();
    assert!(
        wire.len() > 1000
            && !["pump", "Lisbon", "SELECT", SECRET].iter().any(|it| wire.contains(it))
    );
    assert!(!server.log().contains(SECRET));
}

#[test]
fn only_a_worker_with_the_secret_gets_in() {
    let (server, address) = Server::with_cluster("127.0.0.1");
    let mut strays: Vec<_> = (0..3).map(|_| TcpStream::connect(&address).unwrap()).collect();
    strays[0].write_all(&[0xff; 1000]).unwrap();
    let mut stranger = server.command(&format!("worker --join {address}"));
    let said = finish(stranger.env("FRESHET_CLUSTER_SECRET", "not-the-secret-of-the-server"), 1).1;
    assert_has(&said, &["the server at", "another FRESHET_CLUSTER_SECRET"]);
    assert_has(
        &finish(stranger.env_remove("FRESHET_CLUSTER_SECRET"), 2).1,
        &["set FRESHET_CLUSTER_SECRET"],
    );

    let _twins =
        [(); 2].map(|()| Worker::start(&server, "", &format!("--join {address} --name twin")));
    let names = || {
        server.get("/v1/cluster")["members"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].clone())
            .collect::<Vec<_>>()
    };
    eventually(names, |names| *names == ["server", "twin", "twin-2"]);
}
