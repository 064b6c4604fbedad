//! The Stream Analytics Query Language: from the text of a script to a [`Plan`].
//!
//! The lexer makes tokens, the parser makes a tree, and the binder resolves its names and writes
//! the plan. Invariant: whatever the text, the plan keeps within [`limits`], so that later stages
//! may recurse on its expressions.

mod ast;
mod bind;
mod glossary;
mod lexer;
pub mod limits;
mod parser;
mod sums;

pub use glossary::{Term, glossary};

use crate::data::Name;
use crate::diagnostic::{Diagnostic, nearest};
use crate::expr::Compat;
use crate::expr::functions::Functions;
use crate::plan::Plan;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// What a script's meaning depends on besides its text.
#[derive(Clone, Default)]
pub struct Options {
    /// The inputs that are reference data. All others are streams.
    pub references: Vec<Name>,
    /// The compatibility level.
    pub compat: Compat,
    /// The functions that the script may call.
    pub functions: Functions,
    /// Makes this `WITH` step the only output, with a leading `_timestamp` column.
    pub step: Option<Name>,
}

/// Compiles a script, stopping at its first error.
pub fn compile(text: &str, options: &Options) -> Result<Plan> {
    let mut plan = bind::bind(text, &parser::parse(text)?, options)?;
    plan.map_exprs(sums::mark);
    Ok(plan)
}

/// A hint that offers the candidate nearest to `wanted`, if any is close.
fn did_you_mean<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(wanted, candidates).map(|name| format!("did you mean `{name}`?"))
}
