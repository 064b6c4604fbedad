//! Where events come from and where results go.

mod access;
#[cfg(any(feature = "mongodb", feature = "postgres", feature = "sqlite"))]
mod database;
mod error;
mod file;
pub mod generate;
#[cfg(feature = "kafka")]
mod kafka;
mod location;
mod mqtt;
mod registry;
mod secret;
mod sink;
mod source;
mod store;
mod table;
pub mod tls;
mod url;
mod webhook;

pub use access::{Access, Allowed, join_host, split_host};
pub use error::Error;
pub use file::{Chunk, FileInput, FileOutput, Locator, Place, Reader, check_outputs, identity};
pub use file::{FileAccess, News, Piece, Tail};
pub use location::Location;
pub use registry::Connector;
pub use sink::{Destination, Manner, Note, OutputInfo, RETRY, Refusal, Sink, SinkError};
pub use sink::{Refused, Row, RowBuffer, RowId, Rows, SpooledOutput};
pub use source::{Delivery, Marks, Received, Resume, Source, Subscription};
pub use store::{Entry, OpenShelf, Shelf, Snapshot};
pub use table::Table;
pub use url::Url;

pub use crate::data::as_datetime;
