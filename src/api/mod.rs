//! The server's HTTP interface.

pub mod local;
pub mod tls;
