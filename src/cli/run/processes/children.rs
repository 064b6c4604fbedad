//! The processes that `--processes` starts: this same command, each with a port and a secret.
//!
//! Invariant: none outlives its parent, however that ends.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use crate::cluster::{ClusterError, Hosts, Identity};
use crate::job::FileRun;

const VARIABLE: &str = "FRESHET_INHERITANCE";
/// How long they have to remove their drafts.
const GRACE: Duration = Duration::from_secs(2);

type Door = (TcpListener, Identity);

/// What a child finds in its environment. Its port is its standard input.
#[derive(Serialize, Deserialize)]
pub struct Inheritance {
    hosts: Hosts,
    own: usize,
    secret: String,
    /// For each input that only the parent could read, where it has been saved.
    saved: Vec<Option<PathBuf>>,
}

impl Inheritance {
    /// `None` unless this process is a child.
    pub fn take_up(run: &mut FileRun) -> Result<Option<(Hosts, usize, Door)>, ClusterError> {
        let Ok(text) = std::env::var(VARIABLE) else { return Ok(None) };
        let Inheritance { hosts, own, secret, saved } =
            serde_json::from_str(&text).map_err(io::Error::from)?;
        set_parent_process_death_signal(Some(Signal::TERM)).map_err(io::Error::from)?;
        for (input, path) in run.inputs.iter_mut().zip(saved) {
            path.iter().for_each(|path| *input = input.with_path(path));
        }
        let listener = io::stdin().as_fd().try_clone_to_owned()?.into();
        Ok(Some((hosts, own, (listener, Identity::on_one_machine(&secret)?))))
    }
}

#[derive(Default)]
pub struct Children {
    /// Processes 1 and up, each with the file of its standard error.
    all: Mutex<Vec<(Child, File)>>,
    /// What was read from pipes.
    saved: Vec<File>,
}

impl Children {
    /// Starts all but the first of `processes`, which is this one.
    pub fn start(
        &mut self,
        processes: usize,
        run: &mut FileRun,
    ) -> Result<(Hosts, Door), ClusterError> {
        let saved: Vec<_> =
            run.inputs.iter_mut().map(|input| self.save(input)).collect::<io::Result<_>>()?;
        let ports = (0..processes).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let mut ports = ports.collect::<io::Result<Vec<_>>>()?;
        let hosts = ports.iter().map(|port| Ok(port.local_addr()?.to_string()));
        let (hosts, secret) = (Hosts(hosts.collect::<io::Result<_>>()?), Identity::new_secret()?);
        for (own, port) in (1..).zip(ports.drain(1..)) {
            let (hosts, secret, saved) = (hosts.clone(), secret.clone(), saved.clone());
            let inheritance = serde_json::to_string(&Inheritance { hosts, own, secret, saved });
            let (mut command, errors) = (Command::new("/proc/self/exe"), tempfile::tempfile()?);
            command.arg0("freshet").args(std::env::args_os().skip(1));
            command.env(VARIABLE, inheritance.map_err(io::Error::from)?).stdin(OwnedFd::from(port));
            let child = command.stdout(Stdio::null()).stderr(errors.try_clone()?).spawn()?;
            self.all.get_mut().push((child, errors));
        }
        Ok((hosts, (ports.swap_remove(0), Identity::on_one_machine(&secret)?)))
    }

    /// Where a child can open an input that is this process's alone, if it is.
    fn save(&mut self, input: &mut crate::connect::Location) -> io::Result<Option<PathBuf>> {
        let theirs =
            |fd: &Path| Path::new("/proc").join(std::process::id().to_string()).join("fd").join(fd);
        let path = input.path();
        if input.is_standard() || path == Path::new("/dev/stdin") {
            rustix::stdio::dup2_stdin(copy(io::stdin())?)?;
            return Ok(Some(theirs("0".as_ref())));
        }
        if path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) {
            let fd = self.saved.push_mut(copy(File::open(path)?)?).as_raw_fd();
            *input = input.with_path(format!("/dev/fd/{fd}").as_ref());
        }
        Ok(input.path().strip_prefix("/dev/fd").ok().map(theirs))
    }

    /// Fails once one has ended, with its last words.
    pub fn check(&self) -> Result<(), ClusterError> {
        for (process, (child, errors)) in (1..).zip(self.all.lock().iter_mut()) {
            if let Some(status) = child.try_wait()? {
                let words = errors.rewind().and_then(|()| io::read_to_string(errors))?;
                let cause = format!("{status}\n{words}").trim().into();
                return Err(ClusterError::Lost { peer: format!("process {process}"), cause });
            }
        }
        Ok(())
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        let deadline = Instant::now() + GRACE;
        for (child, _) in self.all.get_mut() {
            while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
            drop((child.kill(), child.wait()));
        }
    }
}

/// A temporary file with all that `pipe` gives, ready to be read.
fn copy(mut pipe: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut file)?;
    file.rewind().map(|()| file)
}
