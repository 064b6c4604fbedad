//! Keys, endpoints, and what a server allows.

use serde_json::json;

use super::place::KEY;
use super::{Kind, Place, numbered};
use crate::sink_when;
use crate::support::finish;

const COPY: &str = "SELECT * INTO out FROM s";

#[test]
#[ignore = "needs .ci/services"]
fn a_wrong_key_or_bucket_is_named_and_no_key_is_shown() {
    for (kind, wrong_key, no_bucket) in [
        (Kind::S3, "SignatureDoesNotMatch", "NoSuchBucket"),
        (Kind::Azure, "Authorization", "ContainerNotFound"),
    ] {
        let place = Place::new(kind);
        let url = place.url("in/").replace("${KEY}", "d3Jvbmcta2V5");
        let error = place.run(COPY, &format!("--input {url}"), 1).1;
        assert!(error.contains(wrong_key) && !error.contains("d3Jvbmcta2V5"), "{error}");

        let url = place.url("out/").replace("//data/", "//absent/");
        place.server.ok("PUT /v1/jobs/j", json!({ "query": COPY, "outputs": { "out": url } }));
        place.server.ok("POST /v1/hubs/s/events", "{}");
        sink_when(&place.server, |sink| {
            sink["error"].as_str().is_some_and(|it| it.contains(no_bucket))
        });
        assert!(!(place.server.get("/v1/jobs/j").to_string() + &place.server.log()).contains(KEY));
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn the_usual_variables_serve_a_run_but_never_a_servers_job() {
    let mut place = Place::new(Kind::S3);
    place.put(&[("in/a.jsonl", numbered(0..1).as_bytes())]);
    place.server.write("files/copy.sql", COPY);
    let url = format!("s3://data/in/?endpoint={}", place.endpoint());
    let mut run = place.command(&format!("run copy.sql --input {url}"));
    assert!(finish(&mut run, 1).1.contains("AccessDenied"));
    run.env("AWS_ACCESS_KEY_ID", "freshet").env("AWS_SECRET_ACCESS_KEY", KEY);
    assert_eq!(finish(&mut run, 0).0, numbered(0..1));

    place.server.stop();
    place.server.prelude = "export AWS_ACCESS_KEY_ID=freshet AWS_SECRET_ACCESS_KEY=bWFkZS11cA==";
    place.server.start();
    place.server.ok("PUT /v1/jobs/j", json!({ "query": COPY, "inputs": { "s": url } }));
    place.server.status_when("j", |status| status.to_string().contains("AccessDenied"));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_connection_string_names_an_endpoint_that_must_be_allowed_too() {
    let mut place = Place::new(Kind::Azure);
    place.put(&[("in/a.jsonl", numbered(0..1).as_bytes())]);
    let settings =
        format!("AccountName=freshet;AccountKey={KEY};BlobEndpoint={};", place.endpoint());
    place.server.write("settings", settings);
    let secret = format!("file:{}", place.server.path("settings").display());
    let url = format!("az://data/in?connection_string=${{{secret}}}");
    assert_eq!(place.run(COPY, &format!("--input {url}"), 0).0, numbered(0..1));

    place.server.stop();
    place.server.options = vec![format!("--allow-secret={secret}")];
    place.server.start();
    place.server.ok("PUT /v1/jobs/j", json!({ "query": COPY, "inputs": { "s": url } }));
    place.server.status_when("j", |status| status.to_string().contains("--allow-host 127.0.0.1:"));
    let direct = json!({ "query": COPY, "outputs": { "out": format!("s3://data?endpoint={}", place.endpoint()) } });
    place.server.call("PUT /v1/jobs/k", direct.to_string()).refused(400, "--allow-host");
}
