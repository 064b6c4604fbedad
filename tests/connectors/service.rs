//! One of the services of `.ci/services.d`, with a folder and a port of its own.

#![allow(dead_code, reason = "which parts are used depends on the features")]

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::support::until;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Where `.ci/services` has installed `path`.
pub fn tool(path: &str) -> PathBuf {
    let default = Path::new(ROOT).join("target/services");
    std::env::var_os("FRESHET_SERVICES").map_or(default, PathBuf::from).join(path)
}

/// A port that is free at present.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Service {
    name: &'static str,
    pub port: u16,
    folder: TempDir,
    process: Option<Child>,
}

impl Service {
    /// A service that has not been started, so that files can be put into its folder.
    pub fn prepare(name: &'static str) -> Service {
        Service { name, port: free_port(), folder: tempfile::tempdir().unwrap(), process: None }
    }

    /// A service that takes connections.
    pub fn start(name: &'static str) -> Service {
        let mut service = Service::prepare(name);
        service.restart();
        service
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Stops it if it runs, and starts it with the same port and data.
    pub fn restart(&mut self) {
        self.stop();
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = Command::new(Path::new(ROOT).join(".ci/services"));
        command.args(["start", self.name, &self.port.to_string()]).arg(self.folder.path());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let process = self.process.insert(command.process_group(0).spawn().unwrap());
        until("the service listens", || {
            assert_eq!(process.try_wait().unwrap(), None, "the service ended");
            TcpStream::connect(("127.0.0.1", self.port)).ok()
        });
    }

    /// Interrupts it, and waits for its end.
    pub fn stop(&mut self) {
        if let Some(process) = &mut self.process {
            kill_process(Pid::from_child(process), Signal::INT).unwrap();
            until("the service ends", || process.try_wait().unwrap());
        }
        self.process = None;
    }

    /// Gives it `server.crt` and `server.key`, for 127.0.0.1, and says where the certificate of
    /// their authority is.
    pub fn certify(&self) -> PathBuf {
        let mut authority = rcgen::CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
        let [own_key, key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
        let issuer = rcgen::CertifiedIssuer::self_signed(authority, own_key).unwrap();
        let server = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
        fs::write(self.path("server.crt"), server.signed_by(&key, &issuer).unwrap().pem()).unwrap();
        fs::write(self.path("server.key"), key.serialize_pem()).unwrap();
        fs::write(self.path("ca.crt"), issuer.pem()).unwrap();
        self.path("ca.crt")
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return self.stop();
        }
        if let Some(mut process) = self.process.take() {
            let _ = (kill_process_group(Pid::from_child(&process), Signal::KILL), process.wait());
        }
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        eprintln!(
            "The end of the log of {}:\n{}",
            self.name,
            &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
        );
    }
}
