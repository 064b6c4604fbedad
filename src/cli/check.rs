//! `freshet check`

use super::target::Target;
use super::{Failure, Status, console};

pub fn main(target: Target) -> Result<Status, Failure> {
    let (_, plan) = target.compile()?;
    let inputs: Vec<&str> = plan.inputs.iter().map(|input| input.name.as_str()).collect();
    let outputs: Vec<&str> = plan.outputs.iter().map(|output| output.name.as_str()).collect();
    console::print(format!("ok: reads {}; writes {}\n", inputs.join(", "), outputs.join(", ")))?;
    Ok(Status::Done)
}
