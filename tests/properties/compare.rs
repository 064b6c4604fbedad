//! When the engine's answer counts as the reference's.

use std::collections::BTreeSet;
use std::fmt::Debug;

use freshet::data::Value;
use freshet::format::json::write_value;

use crate::case::{Case, Failure};
use crate::generate::APPROXIMATE;

pub fn json(value: &Value) -> String {
    let mut bytes = Vec::new();
    write_value(value.view(), &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether two rows have the same names, types and values.
pub fn same_row(got: &Value, wanted: &Value) -> bool {
    let (Value::Record(got), Value::Record(wanted)) = (got, wanted) else { return false };
    got.shape() == wanted.shape()
        && got.iter().zip(wanted.values()).all(|((name, got), wanted)| match (got, wanted) {
            (Value::Float(got), Value::Float(wanted)) if name.starts_with(APPROXIMATE) => {
                (got - wanted).abs() <= 1e-9 * wanted.abs().max(1e-6)
            }
            _ => got == wanted,
        })
}

/// Fails with the first place at which two lists differ.
pub fn lists<T>(
    got: &[T],
    wanted: &[T],
    same: impl Fn(&T, &T) -> bool,
    show: impl Fn(&T) -> String,
) -> Result<(), Failure> {
    let agreed = got.iter().zip(wanted).take_while(|(got, wanted)| same(got, wanted)).count();
    if agreed == got.len() && agreed == wanted.len() {
        return Ok(());
    }
    let rest = |rows: &[T]| rows[agreed..].iter().take(4).map(&show).collect::<Vec<_>>().join("\n");
    let (got, wanted) = (rest(got), rest(wanted));
    Err(format!("after {agreed} equal rows the engine gives\n{got}\nand the reference\n{wanted}")
        .into())
}

/// The engine may spare a row whose failing expression is not needed, but may set no other aside.
pub fn rejects<T: Ord + Debug>(
    case: &Case,
    got: &BTreeSet<T>,
    wanted: &BTreeSet<T>,
) -> Result<(), Failure> {
    match got == wanted || !case.script.sure_of_rejects() && got.is_subset(wanted) {
        true => Ok(()),
        false => Err(format!("the engine sets aside {got:?}\nand the reference {wanted:?}").into()),
    }
}
