//! Freshet runs Azure Stream Analytics SQL on timely and differential dataflow.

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
pub mod job;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod saql;
