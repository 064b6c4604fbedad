//! A copy of the data folder, taken while the server runs and streamed as a tar archive.
//!
//! Invariant: jobs are copied before hubs, so the copy holds every event that its jobs have read.
//! The folder's mark comes last, so an archive that was cut short is not a data folder.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use futures_util::stream;
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::error::ApiError;
use super::folder::MARK;
use super::request::{Answer, Request, off_thread, typed};
use super::{HUBS, JOBS, Server};
use crate::log::{self, At};

const CHUNK_BYTES: usize = 256 << 10;

pub async fn stream(request: Request) -> Answer {
    let (share, server) = (request.server.quotas.backups.take(1)?, request.server.clone());
    let (copy, share) = off_thread(move || Ok((copy(&server)?, share))).await?;
    let mark = request.server.folder.path().join(MARK);
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let out = BufWriter::with_capacity(CHUNK_BYTES, Pipe(sender.clone()));
        let archived = archive(copy.path(), &mark, out);
        drop((copy, share));
        // An error breaks off the answer, if anyone is still reading it.
        drop(archived.map_err(|error| sender.blocking_send(Err(error))));
    });
    typed("application/x-tar", warp::reply::stream(stream::poll_fn(move |cx| chunks.poll_recv(cx))))
}

fn copy(server: &Server) -> Result<TempDir, ApiError> {
    let scratch = server.folder.scratch();
    log::create_folder(&scratch)?;
    let copy = tempfile::tempdir_in(&scratch).at(&scratch)?;
    let _catalog = server.catalog.lock();
    server.jobs.copy_to(copy.path().join(JOBS))?;
    server.hubs.copy_to(copy.path().join(HUBS))?;
    server.tokens.copy_to(copy.path())?;
    Ok(copy)
}

fn archive(copy: &Path, mark: &Path, out: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(out);
    archive.append_dir_all("", copy)?;
    archive.append_path_with_name(mark, MARK)?;
    archive.into_inner()?.flush()
}

/// Blocks while the network is behind.
struct Pipe(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.into())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
