//! `freshet hub policy`, `device` and `publisher`

use serde_json::{Value, json};

use super::without_nulls;
use crate::cli::client::{Client, PAGE, route};
use crate::cli::{Failure, console};

#[derive(clap::Subcommand)]
pub enum Policy {
    /// Make or change a policy, and print its connection string
    Set {
        #[command(flatten)]
        policy: Named,
        /// Manage includes the other two
        #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = ["send", "listen", "manage"])]
        rights: Option<Vec<String>>,
        #[command(flatten)]
        keys: Keys,
    },
    /// List a hub's policies, or with no hub those of the whole server
    List { hub: Option<String> },
    /// Print a policy's connection string, or a token
    Connect {
        #[command(flatten)]
        policy: Named,
        /// For this one publisher: it holds a token, and not the policy's key
        #[arg(long, value_name = "NAME")]
        publisher: Option<String>,
        #[command(flatten)]
        wanted: Wanted,
    },
    /// Delete a policy, which ends all its tokens
    Delete {
        #[command(flatten)]
        policy: Named,
    },
}

#[derive(clap::Subcommand)]
pub enum Device {
    /// Register or change a device, and print its connection string
    Set {
        hub: String,
        device: String,
        /// Whether it may send [default: true]
        #[arg(long, value_name = "BOOL")]
        enabled: Option<bool>,
        #[command(flatten)]
        keys: Keys,
    },
    /// List a hub's devices
    List { hub: String },
    /// Print a device's connection string, or a token
    Connect {
        hub: String,
        device: String,
        #[command(flatten)]
        wanted: Wanted,
    },
    /// Delete a device, and close its connection
    Delete { hub: String, device: String },
}

#[derive(clap::Subcommand)]
pub enum Publisher {
    /// Refuse a publisher whatever its token, on open connections too
    Revoke { hub: String, publisher: String },
    /// Take a revocation back
    Restore { hub: String, publisher: String },
    /// List the publishers that are revoked
    Revoked { hub: String },
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Named {
    /// Left out for a policy of the whole server, which covers every hub
    hub: Option<String>,
    policy: String,
}

#[derive(clap::Args)]
pub struct Keys {
    /// Use this key, such as the one that senders have now [default: generated, then kept]
    #[arg(long, value_name = "KEY")]
    primary_key: Option<String>,
    /// The same, for the other key
    #[arg(long, value_name = "KEY")]
    secondary_key: Option<String>,
    /// Replace one key with a new one, which ends the tokens that it signed
    #[arg(long, value_name = "WHICH", value_parser = ["primary", "secondary"])]
    regenerate: Option<String>,
}

#[derive(clap::Args, Default)]
pub struct Wanted {
    /// Print only a token, for the header `Authorization` or an MQTT password
    #[arg(long)]
    token: bool,
    /// How long a token lasts [default: 365d]
    #[arg(long, value_name = "DURATION")]
    valid_for: Option<String>,
    /// Which key to use [default: primary]
    #[arg(long, value_name = "WHICH", value_parser = ["primary", "secondary"])]
    key: Option<String>,
    /// The server's name as senders know it [default: that in FRESHET_URL]
    #[arg(long, value_name = "HOST[:PORT]")]
    host: Option<String>,
}

impl Policy {
    pub fn run(self, client: &Client) -> Result<(), Failure> {
        match self {
            Policy::Set { policy, rights, keys } => {
                let rights =
                    rights.map(|all| Vec::from_iter(all.iter().map(|it| it.to_lowercase())));
                keys.set(client, &policy.path(), "rights", json!(rights))
            }
            Policy::List { hub } => {
                let list: Value = client.get(&route(&policies_of(hub.as_deref()), &[]))?;
                console::print_rows(list["policies"].as_array().into_iter().flatten()).map(drop)
            }
            Policy::Connect { policy, publisher, wanted } => {
                wanted.print(client, &policy.path(), publisher)
            }
            Policy::Delete { policy } => Ok(client.delete(&policy.path())?),
        }
    }
}

impl Device {
    pub fn run(self, client: &Client) -> Result<(), Failure> {
        match self {
            Device::Set { hub, device, enabled, keys } => {
                keys.set(client, &["hubs", &hub, "devices", &device], "enabled", json!(enabled))
            }
            Device::List { hub } => {
                let (mut devices, mut after) = (Vec::new(), None);
                loop {
                    let parameters = [("limit", Some(PAGE.to_string())), ("after", after)];
                    let page: Value =
                        client.get(&route(&["hubs", &hub, "devices"], &parameters))?;
                    devices.extend(page["devices"].as_array().into_iter().flatten().cloned());
                    after = page["next"].as_str().map(String::from);
                    if after.is_none() {
                        return console::print_rows(devices).map(drop);
                    }
                }
            }
            Device::Connect { hub, device, wanted } => {
                wanted.print(client, &["hubs", &hub, "devices", &device], None)
            }
            Device::Delete { hub, device } => {
                Ok(client.delete(&["hubs", &hub, "devices", &device])?)
            }
        }
    }
}

impl Publisher {
    pub fn run(self, client: &Client) -> Result<(), Failure> {
        const REVOKED: &str = "revoked-publishers";
        match self {
            Publisher::Revoke { hub, publisher } => {
                client.call("PUT", &route(&["hubs", &hub, REVOKED, &publisher], &[]), &[], &[])?;
            }
            Publisher::Restore { hub, publisher } => {
                client.delete(&["hubs", &hub, REVOKED, &publisher])?
            }
            Publisher::Revoked { hub } => {
                let list: Value = client.get(&route(&["hubs", &hub, REVOKED], &[]))?;
                let names = list["publishers"].as_array().into_iter().flatten();
                console::print_rows(names.map(|name| json!({ "name": name })))?;
            }
        }
        Ok(())
    }
}

fn policies_of(hub: Option<&str>) -> Vec<&str> {
    hub.map_or(vec!["policies"], |hub| vec!["hubs", hub, "policies"])
}

impl Named {
    fn path(&self) -> Vec<&str> {
        [policies_of(self.hub.as_deref()), vec![&self.policy]].concat()
    }
}

impl Keys {
    /// Puts these keys and one more field, and prints the connection string of a key that is new.
    fn set(self, client: &Client, path: &[&str], field: &str, value: Value) -> Result<(), Failure> {
        let Keys { primary_key, secondary_key, regenerate } = self;
        let change = json!({
            field: value, "primary_key": primary_key, "secondary_key": secondary_key,
            "regenerate": regenerate,
        });
        client.send::<Value>("PUT", &route(path, &[]), &without_nulls(change))?;
        Wanted { key: regenerate, ..Wanted::default() }.print(client, path, None)
    }
}

impl Wanted {
    fn print(
        self,
        client: &Client,
        path: &[&str],
        publisher: Option<String>,
    ) -> Result<(), Failure> {
        let Wanted { token, valid_for, key, host } = self;
        let wanted =
            json!({ "valid_for": valid_for, "key": key, "host": host, "publisher": publisher });
        let route = route(&[path, &["credentials"]].concat(), &[]);
        let given: Value = client.send("POST", &route, &without_nulls(wanted))?;
        let text = given[if token { "token" } else { "connection_string" }].as_str();
        console::print(format!("{}\n", text.unwrap_or_default())).map(drop)
    }
}
