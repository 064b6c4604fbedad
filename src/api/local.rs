//! How a server hands its admin token to its owner's commands on the same machine.
//!
//! The server writes the token to an owner-only file that is named for its address, and holds a
//! lock on that file for as long as it listens there.
//!
//! Invariant: a token is found only for the address in its file's name, and only while the lock is
//! held. So it never reaches a program that took the port after the server had gone.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// The folder that an XDG variable names, or else `usual` in the home folder, plus `freshet`.
pub fn user_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(usual)))?.join("freshet"))
}

/// Where the files are kept.
pub fn folder() -> Option<PathBuf> {
    Some(user_folder("XDG_STATE_HOME", ".local/state")?.join("servers"))
}

/// Makes a folder, and any above it, for the owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The address at which this machine reaches a server that listens on `address`.
pub fn reachable(address: SocketAddr) -> SocketAddr {
    let ip = match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, address.port())
}

/// A token that commands can find until this is dropped, or the process ends.
pub struct Published {
    path: PathBuf,
    _locked: File,
}

/// Leaves `token` for the clients of the server that has just bound `address`.
pub fn publish(address: SocketAddr, token: &str) -> io::Result<Published> {
    let folder = folder().ok_or_else(|| io::Error::other("there is no home folder"))?;
    create_private_folder(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    draft.write_all(token.as_bytes())?;
    draft.as_file().lock()?;
    let path = folder.join(reachable(address).to_string());
    Ok(Published { _locked: draft.persist(&path)?, path })
}

impl Drop for Published {
    fn drop(&mut self) {
        // A file that stays is unlocked, and so ignored.
        let _ = fs::remove_file(&self.path);
    }
}

/// The admin token of this user's server at `address`, if one is running.
pub fn find(address: SocketAddr) -> Option<String> {
    let file = File::open(folder()?.join(address.to_string())).ok()?;
    let is_served = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    io::read_to_string(file).ok().filter(|_| is_served)
}
