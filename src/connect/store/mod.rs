//! Folders, Azure Blob containers and S3 buckets: places where whole files appear.

mod arrivals;
#[cfg(feature = "object-store")]
mod cloud;
mod filing;
mod folder;
mod pattern;
mod rolled;
mod shelf;
mod shelving;
mod snapshots;
mod sorted;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;

pub use self::pattern::PathPattern;
pub use self::shelf::{OpenShelf, Shelf, fetch_all};
pub use self::shelving::Shelving;
pub use self::snapshots::Snapshot;
use crate::data::Timestamp;

/// How many requests are made at once.
const LANES: usize = 8;
/// How long a file in a folder must have been left alone to be taken for whole.
pub const QUIET: Duration = Duration::from_secs(1);

/// A file, as it was when it was listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its path in its store.
    pub name: String,
    /// Its length.
    pub bytes: u64,
    /// When it was last changed.
    pub modified: Timestamp,
    /// What changes whenever its content does.
    pub version: String,
}

/// An error of the kind [`io::ErrorKind::Other`] may pass by itself.
trait Store: Send + Sync {
    /// The files below `folder`, in any order. Hidden ones may be left out.
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>>;

    fn find(&self, name: &str) -> io::Result<Option<Entry>>;

    /// Fails with [`changed`] if the file is no longer as it was listed.
    fn read(&self, entry: &Entry, range: Range<u64>) -> io::Result<Bytes>;

    /// Makes a file appear whole and durable, unless there is one already. Says whether it did.
    fn create(&self, name: &str, content: Bytes) -> io::Result<bool>;

    /// Makes a file appear whole, in place of any other.
    fn replace(&self, name: &str, content: &File) -> io::Result<()>;
}

fn changed() -> io::Error {
    io::Error::new(io::ErrorKind::Interrupted, "it changed while it was being read")
}

/// The results of `work` on each of `items`, in order. The first failure stops the rest.
fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let lane = || -> io::Result<Vec<(usize, R)>> {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let done = claimed.map_while(|at| Some(work(items.get(at)?).map(|result| (at, result))));
        done.collect::<io::Result<_>>().inspect_err(|_| next.store(items.len(), Relaxed))
    };
    let mut all = std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, lane);
        let others: Vec<_> = (1..LANES.min(items.len())).flat_map(spawn).collect();
        let mut all = lane()?;
        for other in others {
            all.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        io::Result::Ok(all)
    })?;
    all.sort_by_key(|(at, _)| *at);
    Ok(all.into_iter().map(|(_, result)| result).collect())
}
