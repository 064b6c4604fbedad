//! Where events come from and where results go.

mod error;
mod file;
pub mod generate;
mod location;

pub use error::Error;
pub use file::{Chunk, FileInput, FileOutput, Locator, Place, Reader, check_outputs, identity};
pub use file::{News, Piece, Tail};
pub use location::Location;
