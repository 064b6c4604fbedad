#![doc = include_str!("../docs/library.md")]

#[doc(hidden)]
pub mod api;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod cluster;
#[doc(hidden)]
pub mod connect;
#[doc(hidden)]
pub mod data;
#[doc(hidden)]
pub mod dataflow;
#[doc(hidden)]
pub mod diagnostic;
#[doc(hidden)]
pub mod expr;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod gateway;
#[doc(hidden)]
pub mod hub;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod log;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod saql;

pub use data::{DAY, HOUR, MILLISECOND, MINUTE, SECOND};
pub use data::{Diff, Name, Origin, Record, Ticks, Timestamp, Value};
pub use diagnostic::{Code, Diagnostic, Span};
pub use expr::Compat;
pub use expr::functions::{Functions, JavaScript};
pub use job::{Change, Changes, Reason, Reject};
pub use job::{LiveSession, OnLate, TimeSettings};
pub use job::{Query, Receipt, Session, SessionError, SessionOptions};
pub use saql::Options as CompileOptions;
