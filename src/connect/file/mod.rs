//! Files, folders, globs and the standard streams, as finite inputs and outputs.

mod access;
mod clash;
mod input;
mod listing;
mod output;
mod pieces;
mod place;
mod reader;
mod source;
mod tail;

pub use access::FileAccess;
pub use clash::check_outputs;
pub use input::{Chunk, FileInput};
pub(super) use listing::Wildcards;
pub use output::FileOutput;
pub(super) use pieces::Pieces;
pub use place::{Locator, Place};
pub use reader::Reader;
pub use source::Fetched;
pub use source::identity;
pub use tail::{News, Piece, Tail};

/// A temporary file with no name, so that nothing is left behind however the process ends.
pub(super) fn spool() -> std::io::Result<std::fs::File> {
    tempfile::tempfile().map_err(|error| {
        let folder = std::env::temp_dir();
        let cause = format!("cannot make a temporary file in {} (TMPDIR)", folder.display());
        std::io::Error::new(error.kind(), format!("{cause}: {error}"))
    })
}

#[cfg(test)]
mod tests;
