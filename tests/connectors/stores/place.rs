//! A folder, a bucket or a container, and a client of it that is not Freshet.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::service::{Service, tool};
use crate::support::{Server, finish};

pub const KEY: &str = "bWFkZS11cA==";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Folder,
    S3,
    Azure,
}

pub struct Place {
    kind: Kind,
    pub server: Server,
    pub service: Option<Service>,
}

impl Place {
    /// An empty one called `data`, and a running server with the hub `s` that may use it.
    pub fn new(kind: Kind) -> Place {
        let mut server = Server::prepare();
        server.options.extend(["--allow-host=127.0.0.1", "--allow-secret=KEY"].map(String::from));
        server.prelude = "export KEY=bWFkZS11cA==";
        server.start();
        server.ok("PUT /v1/hubs/s", r#"{"partitions": 1}"#);
        let service = match kind {
            Kind::Folder => None,
            Kind::S3 => Some(Service::start("minio")),
            Kind::Azure => Some(Service::start("azurite")),
        };
        let place = Place { kind, server, service };
        match kind {
            Kind::Folder => fs::create_dir(place.folder()).unwrap(),
            _ => place.rclone(&["mkdir", "store:data"]),
        }
        place
    }

    pub fn endpoint(&self) -> String {
        let account = if self.kind == Kind::Azure { "/freshet" } else { "" };
        format!("http://127.0.0.1:{}{account}", self.service.as_ref().unwrap().port)
    }

    /// The URL of `path`, which may have options.
    pub fn url(&self, path: &str) -> String {
        let (scheme, login) = match self.kind {
            Kind::Folder => return format!("data/{path}"),
            Kind::S3 => ("s3", "access_key_id=freshet&secret_access_key=${KEY}"),
            Kind::Azure => ("az", "account=freshet&account_key=${KEY}"),
        };
        let mark = if path.contains('?') { '&' } else { '?' };
        format!("{scheme}://data/{path}{mark}endpoint={}&{login}", self.endpoint())
    }

    /// `freshet`, where the URLs mean what they do to the server.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.server.command(line);
        command.current_dir(self.server.path("files")).env("KEY", KEY);
        command
    }

    #[track_caller]
    pub fn run(&self, query: &str, options: &str, status: i32) -> (String, String) {
        self.server.write("files/query.sql", query);
        finish(&mut self.command(&format!("run query.sql {options}")), status)
    }

    pub fn put(&self, files: &[(&str, &[u8])]) {
        let staged = tempfile::tempdir().unwrap();
        let root = if self.kind == Kind::Folder { &self.folder() } else { staged.path() };
        for (name, content) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), content).unwrap();
        }
        if self.kind != Kind::Folder {
            self.rclone(&["copy", "--no-check-dest", root.to_str().unwrap(), "store:data"]);
        }
    }

    /// The text of each file below `folder` that is not hidden, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        let copy = tempfile::tempdir().unwrap();
        let root = if self.kind == Kind::Folder { &self.folder() } else { copy.path() };
        if self.kind != Kind::Folder {
            let wanted = format!("--include=/{folder}/**");
            self.rclone(&["copy", &wanted, "store:data", root.to_str().unwrap()]);
        }
        let (root, hidden) =
            (root.join(folder), |path: &Path| path.to_string_lossy().contains("/."));
        let paths = walkdir::WalkDir::new(&root).into_iter().flatten().map(|it| it.into_path());
        let read = |path: PathBuf| {
            let name =
                path.strip_prefix(&root).ok().filter(|name| !hidden(&Path::new("/").join(name)))?;
            Some((
                name.display().to_string(),
                String::from_utf8_lossy(&fs::read(&path).ok()?).into(),
            ))
        };
        paths.filter_map(read).collect()
    }

    fn folder(&self) -> PathBuf {
        self.server.path("files/data")
    }

    fn rclone(&self, arguments: &[&str]) {
        let settings: &[_] = match self.kind {
            Kind::S3 => &[
                ("TYPE", "s3"),
                ("PROVIDER", "Minio"),
                ("ACCESS_KEY_ID", "freshet"),
                ("SECRET_ACCESS_KEY", KEY),
            ],
            _ => &[("TYPE", "azureblob"), ("ACCOUNT", "freshet"), ("KEY", KEY)],
        };
        let (mut command, endpoint) = (Command::new(tool("rclone/bin/rclone")), self.endpoint());
        command.env_clear().env("HOME", self.server.path("")).arg("--config=").args(arguments);
        for (name, value) in settings.iter().chain(&[("ENDPOINT", &endpoint[..])]) {
            command.env(format!("RCLONE_CONFIG_STORE_{name}"), value);
        }
        finish(&mut command, 0);
    }
}
