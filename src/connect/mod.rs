//! Where events come from and where results go.

mod error;
mod location;

pub use error::Error;
pub use location::Location;
