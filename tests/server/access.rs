//! Tokens, TLS, the data folder, and the files that jobs may touch.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{Server, TOKEN, finish};
use crate::{COPY, Changes, assert_has, json_lines, with_hub, with_job};

fn with_own_token() -> Server {
    let mut server = Server::prepare();
    server.token = None;
    server.start();
    server
}

/// The files of the server's user that hold `secret`.
fn holders(server: &Server, secret: &str) -> Vec<String> {
    let files = WalkDir::new(server.path("")).sort_by_file_name().into_iter().flatten();
    let holds = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(secret);
    let files = files.filter(|file| fs::read(file.path()).is_ok_and(holds));
    files
        .map(|file| file.path().strip_prefix(server.path("")).unwrap().display().to_string())
        .collect()
}

fn was_called(listener: &TcpListener) -> bool {
    listener.set_nonblocking(true).unwrap();
    listener.accept().is_ok()
}

#[test]
fn every_route_needs_the_right_that_its_description_names() {
    let server = Server::new();
    let token = |right| server.ok("POST /v1/tokens", json!({ "name": right, "right": right }));
    let limited =
        ["send", "read"].map(|it| (it, server.with_token(token(it)["token"].as_str().unwrap())));
    assert_eq!(server.with_token("").get("/healthz"), json!({ "status": "ok" }));
    let mut paths = server.get("/openapi.json")["paths"].take();
    paths.as_object_mut().unwrap().remove("/healthz");
    for (path, item) in paths.as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap().iter().filter(|it| it.1.is_object()) {
            let request = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            server.with_token("").call(&request, "").refused(401, "Authorization");
            server.with_token(&TOKEN[1..]).call(&request, "").refused(401, "token");
            for (right, client) in &limited {
                let is_allowed = operation["x-right"] == *right || operation["x-right"] == "any";
                let status = client.call(&request, "").status;
                assert_eq!(
                    ![401, 403].contains(&status),
                    is_allowed,
                    "{request} to {right}: {status}"
                );
            }
        }
    }
}

#[test]
fn a_token_is_stored_hashed_and_its_revocation_ends_its_streams() {
    let mut server = with_job(json!({ "query": COPY }));
    let token = server.run("token create board --right read", 0).0.trim().to_owned();
    assert_has(&server.run("token create Board --right send", 1).1, &["already"]);
    server.call("POST /v1/tokens", r#"{"name": "a", "right": "admin"}"#).refused(400, "`read`");
    server.kill();
    server.start();
    let listed = server.run("token list", 0).0;
    assert!(listed.contains("board") && !listed.contains(&token));
    assert_eq!([holders(&server, &token), holders(&server, TOKEN)].concat(), [""; 0]);
    let mut changes = Changes::open(&server.with_token(&token), "", &[]);
    server.run("token revoke board", 0);
    assert_eq!(changes.next().unwrap()["error"]["code"], "unauthorized");
    server.kill();
    server.start();
    server.with_token(&token).call("GET /v1/hubs", "").refused(401, "revoked");
}

#[test]
fn the_first_start_makes_a_token_that_only_its_owner_finds() {
    let mut server = with_own_token();
    let token = server.http.token.clone();
    server.run("hub create s", 0);
    let by_name = server.url.replace("127.0.0.1", "localhost");
    assert_eq!(
        finish(server.command("token admin").env("FRESHET_URL", by_name), 0).0.trim(),
        token
    );
    let handed_over = format!(".local/state/freshet/servers/{}", server.address());
    assert_eq!(holders(&server, &token), [&handed_over, "data/admin-token"]);
    for name in [&handed_over, "data/admin-token", "data"] {
        assert_eq!(server.path(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
    server.stop();
    assert_eq!(holders(&server, &token), ["data/admin-token"]);
    assert_eq!(json_lines(&server.log())[0]["message"], "listening");
    server.start();
    assert_eq!(server.http.token, token);
    server.stop();
    server.token = Some(TOKEN);
    server.start();
    server.with_token(&token).call("GET /v1/hubs", "").refused(401, "token");
}

#[test]
fn the_stored_token_goes_to_no_other_listener() {
    let mut server = with_own_token();
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", other.local_addr().unwrap());
    assert_has(
        &finish(server.command("hub list").env("FRESHET_URL", &url), 1).1,
        &["FRESHET_TOKEN"],
    );
    finish(server.command("hub list").env("ALL_PROXY", &url).env("HTTP_PROXY", &url), 0);
    server.kill();
    let successor = TcpListener::bind(server.address()).unwrap();
    server.run("hub list", 1);
    assert!(!was_called(&other) && !was_called(&successor));
}

#[test]
fn a_redirect_is_not_followed() {
    let [first, second] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let mut client = Server::prepare();
    client.http.url = format!("http://{}", first.local_addr().unwrap());
    let target = second.local_addr().unwrap();
    std::thread::spawn(move || {
        let (mut socket, _) = first.accept().unwrap();
        BufReader::new(&socket).lines().map(Result::unwrap).find(String::is_empty);
        let head = format!("HTTP/1.1 307 Moved\r\nlocation: http://{target}/\r\ncontent-length: 0");
        write!(socket, "{head}\r\n\r\n").unwrap();
    });
    assert_has(&client.run("hub list", 1).1, &["307"]);
    assert!(!was_called(&second));
}

#[test]
fn tls_is_served_and_checked() {
    let mut server = Server::prepare();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    server.write("cert.pem", made.cert.pem());
    server.write("key.pem", made.signing_key.serialize_pem());
    let swapped = "serve --data data --listen 127.0.0.1:0 --tls-cert key.pem --tls-key cert.pem";
    assert_has(&server.run(swapped, 2).1, &["no private key"]);
    (server.options, server.token) =
        (vec!["--tls-cert=cert.pem".into(), "--tls-key=key.pem".into()], None);
    server.start();
    assert!(server.url.starts_with("https://"));
    assert_has(&server.run("hub create s", 1).1, &["certificate"]);
    let created = finish(server.command("hub create s").env("FRESHET_CA", "cert.pem"), 0).0;
    assert_eq!(json_lines(&created)[0]["name"], "s");
    server.http.url = server.url.replace("https", "http");
    assert!(server.try_call("GET /healthz", &[], "").is_err());
}

#[test]
fn a_folder_that_is_taken_newer_or_foreign_is_left_untouched() {
    let server = Server::new();
    server.write("newer/FORMAT", "freshet 2\n");
    server.write("photos/cat.jpg", "");
    let state = |folder| {
        let entries = WalkDir::new(server.path(folder)).sort_by_file_name().into_iter().flatten();
        let facts = entries.map(|it| (it.metadata().unwrap(), it.into_path()));
        facts.map(|(it, path)| (path, it.modified().unwrap(), it.permissions())).collect::<Vec<_>>()
    };
    for (folder, words) in
        [("data", "another server"), ("newer", "format 2"), ("photos", "not empty")]
    {
        let before = state(folder);
        assert_has(
            &server.run(&format!("serve --listen 127.0.0.1:0 --data {folder}"), 1).1,
            &[words],
        );
        assert_eq!(state(folder), before);
    }
    let overlapping = "serve --listen 127.0.0.1:0 --data files/inside --files files";
    assert_has(&server.run(overlapping, 1).1, &["overlaps"]);
}

#[test]
fn jobs_touch_no_file_outside_their_folder() {
    let mut server = with_hub();
    server.write("outside/private.csv", "id\n1\n");
    server.write("files/public.csv", "id\n1\n");
    symlink(server.path("outside"), server.path("files/door")).unwrap();
    symlink("../outside/private.csv", server.path("files/link.csv")).unwrap();
    symlink("../outside/new.csv", server.path("files/dangling.csv")).unwrap();
    let query = "SELECT r.id INTO out FROM s JOIN r ON r.id = s.id";
    let reading = |path: &str| json!({ "query": query, "references": { "r": path } });
    let writing = |path: &str| json!({ "query": COPY, "outputs": { "out": path } });
    let put = |server: &Server, job: Value| server.call("PUT /v1/jobs/j", job.to_string());
    let absolute = server.path("outside/private.csv").display().to_string();
    let escapes = ["../outside/private.csv", &absolute, "door/private.csv", "link.csv"];
    for path in escapes.into_iter().chain(["dangling.csv", "*/private.csv", "../out*/*.csv", "-"]) {
        assert_eq!(put(&server, reading(path)).status, 400, "reading {path}");
    }
    for path in
        escapes.into_iter().chain(["dangling.csv", "door/new.csv", "a/../../outside/new.csv"])
    {
        assert_eq!(put(&server, writing(path)).status, 400, "writing {path}");
    }
    assert_eq!(fs::read_dir(server.path("outside")).unwrap().count(), 1);
    assert_eq!(put(&server, reading("public.csv")).status, 201);
    server.ok("DELETE /v1/jobs/j", "");
    server.stop();
    server.options.clear();
    server.start();
    put(&server, reading("files/public.csv")).refused(400, "--files");
    put(&server, writing("out.csv")).refused(400, "--files");
}
