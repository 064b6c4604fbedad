//! `freshet backup`
//!
//! Invariant: the folder is marked as a data folder only once all else in it is on disk.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
use walkdir::WalkDir;

use super::client::{Client, route};
use super::{Failure, Status, console};
use crate::api::{MARK, local};

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty folder. To restore it, run `freshet serve --data DIR`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn main(Arguments { folder }: Arguments) -> Result<Status, Failure> {
    let name = folder.display();
    if fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::new(Status::BadUsage, format!("{name}: this folder is not empty")));
    }
    let archive = Client::new()?.call("POST", &route(&["backup"], &[]), &[], &[])?;
    let bytes = unpack(archive.into_body().into_reader(), &folder).map_err(|error| {
        Failure::new(Status::Failed, format!("{name}: the backup is incomplete: {error}"))
    })?;
    console::tell(format!("copied {} to {name}", DecimalBytes(bytes)));
    Ok(Status::Done)
}

/// Gives the size of what was unpacked.
fn unpack(archive: impl Read, folder: &Path) -> io::Result<u64> {
    local::create_private_folder(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    let mut bytes = 0;
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let is_mark = *entry.path()? == *Path::new(MARK);
        if is_mark {
            WalkDir::new(folder).into_iter().try_for_each(|found| sync(found?.path()))?;
        }
        entry.unpack_in(folder)?;
        bytes += entry.size();
        if is_mark {
            return sync(&folder.join(MARK)).and(sync(folder)).map(|()| bytes);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
