//! `freshet token`

use serde_json::{Value, json};

use super::client::{Client, route};
use super::{Failure, Status, console};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token that may only send or only read, and print it. It is not shown again
    Create {
        name: String,
        #[arg(long, value_parser = ["send", "read"])]
        right: String,
    },
    /// List the tokens that were made
    List,
    /// Make a token worthless at once
    Revoke { name: String },
    /// Print the admin token of your server on this machine, for curl or a script
    Admin,
}

pub fn main(command: Command) -> Result<Status, Failure> {
    let (client, tokens) = (Client::new()?, route(&["tokens"], &[]));
    match command {
        Command::Create { name, right } => {
            let made: Value =
                client.send("POST", &tokens, &json!({ "name": name, "right": right }))?;
            console::print(format!("{}\n", made["token"].as_str().unwrap_or_default()))?;
        }
        Command::List => {
            let list: Value = client.get(&tokens)?;
            console::print_rows(list["tokens"].as_array().into_iter().flatten())?;
        }
        Command::Revoke { name } => client.delete(&["tokens", &name])?,
        Command::Admin => _ = console::print(format!("{}\n", client.token()?))?,
    }
    Ok(Status::Done)
}
