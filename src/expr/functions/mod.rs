//! Scalar functions: the built-in ones, a file for each family, and those that the user supplies.
//!
//! A built-in is one [`Function`] in its family's table. That entry gives its argument checks, its
//! row on the reference page and a test.

mod arrays;
mod dates;
mod entry;
pub mod geo;
mod like;
mod math;
mod memo;
mod nulls;
mod regex;
mod strings;
mod supplied;
mod units;

pub use dates::DatePart;
pub use entry::Function;
pub use like::like;
pub use supplied::Functions;

pub use super::javascript::{JavaScript, halt_javascript};

/// Every built-in function, under the heading of its family.
pub const FAMILIES: &[(&str, &[Function])] = &[
    ("Types and NULL", nulls::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Dates and times", dates::FUNCTIONS),
    ("Text", strings::FUNCTIONS),
    ("Wildcards", like::FUNCTIONS),
    ("Regular expressions", regex::FUNCTIONS),
    ("Arrays and records", arrays::FUNCTIONS),
    ("Geospatial", geo::FUNCTIONS),
];

fn built_ins() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|(_, functions)| *functions)
}

fn built_in(name: &str) -> Option<&'static Function> {
    built_ins().find(|function| function.name.eq_ignore_ascii_case(name))
}

/// Whether the first argument of the function `name` is a bare word such as `hour`.
pub fn takes_date_part(name: &str) -> bool {
    built_in(name).is_some_and(|f| matches!(f.params, [entry::Param::Part, ..]))
}
