//! `freshet serve`

mod demo;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;

use tokio_rustls::TlsAcceptor;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::client::variable;
use super::{Failure, Status, console};
use crate::api::{Listening, Settings, local, tls};
use crate::connect::{Allowed, split_host};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where hubs, jobs and results are kept [default: ~/.local/share/freshet]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The address and port. Port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7410", value_parser = address)]
    listen: SocketAddr,
    /// Also take Event Hubs clients, over AMQP 1.0. They expect port 5671 with TLS, 5672 without
    #[arg(long, value_name = "ADDR", value_parser = address)]
    amqp_listen: Option<SocketAddr>,
    /// Also take IoT Hub devices, over MQTT 3.1.1. They expect port 8883, with TLS
    #[arg(long, value_name = "ADDR", value_parser = address)]
    mqtt_listen: Option<SocketAddr>,
    /// Take workers at this address and port. Needs FRESHET_CLUSTER_SECRET
    #[arg(long, value_name = "ADDR", value_parser = address)]
    cluster_listen: Option<SocketAddr>,
    /// The only folder that jobs may read and write [default: none]
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    /// A host that jobs may reach: NAME or *.DOMAIN, with or without :PORT [default: none]
    #[arg(long, value_name = "HOST", value_parser = host)]
    allow_host: Vec<String>,
    /// A secret that jobs may use: the name of a variable, or file:PATH [default: none]
    #[arg(long, value_name = "SECRET")]
    allow_secret: Vec<String>,
    /// Serve TLS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Allow plain connections beyond loopback, because a proxy in front does TLS
    #[arg(long)]
    behind_proxy: bool,
    /// Feed made-up sensors through the example jobs, in a temporary folder unless --data is given
    #[arg(long)]
    demo: bool,
}

pub fn main(arguments: Arguments) -> Result<Status, Failure> {
    let failed = |cause: &dyn std::fmt::Display| Failure::new(Status::Failed, cause);
    let (tls, token) = (arguments.tls()?, variable("FRESHET_TOKEN"));
    let allowed =
        Allowed { hosts: arguments.allow_host.clone(), secrets: arguments.allow_secret.clone() };
    let identity = arguments.cluster_listen.map(|_| super::worker::identity()).transpose()?;
    let cluster = arguments.cluster_listen.zip(identity);
    let Arguments {
        data,
        listen,
        amqp_listen: amqp,
        mqtt_listen: mqtt,
        behind_proxy,
        files,
        demo,
        ..
    } = arguments;
    let stage = demo.then(demo::Stage::new).transpose().map_err(|error| failed(&error))?;
    let data = data.or(stage.as_ref().map(demo::Stage::data));
    let data = data.or_else(|| local::user_folder("XDG_DATA_HOME", ".local/share"));
    let data = data.ok_or_else(|| Failure::new(Status::BadUsage, "give a folder with --data"))?;
    let has_demo_files = files.is_none();
    let files = files.or(stage.as_ref().map(demo::Stage::files));
    log_to_standard_error();
    let server = Listening::start(Settings {
        data,
        listen,
        amqp,
        mqtt,
        behind_proxy,
        files,
        allowed,
        cluster,
        tls,
        token,
    });
    let server = server.map_err(|error| failed(&error))?;
    let advice = demo.then(|| demo::start(&server, has_demo_files)).transpose();
    let advice = advice.map_err(|error| failed(&error))?.unwrap_or_default();
    console::print(format!("listening on {}\n{}{advice}", server.url(), server.other_listeners()))?;
    server.serve();
    Ok(Status::Done)
}

impl Arguments {
    fn tls(&self) -> Result<Option<TlsAcceptor>, Failure> {
        let addresses = [Some(self.listen), self.amqp_listen, self.mqtt_listen];
        let exposed =
            addresses.into_iter().flatten().find(|it| !it.ip().to_canonical().is_loopback());
        match (self.tls_cert.as_ref().zip(self.tls_key.as_ref()), exposed) {
            (Some((certificate, key)), _) => tls::acceptor(certificate, key).map(Some),
            (None, Some(address)) if !self.behind_proxy => Err(format!(
                "{address} is beyond loopback, where a plain connection would expose tokens; add \
                 --tls-cert and --tls-key, or --behind-proxy if a proxy in front does TLS"
            )),
            (None, _) => Ok(None),
        }
        .map_err(|cause| Failure::new(Status::BadUsage, cause))
    }
}

fn host(text: &str) -> Result<String, &'static str> {
    split_host(text).map(|_| text.into()).ok_or("give a name such as db, db:5432 or *.example.com")
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let numeric = text.replacen("localhost:", "127.0.0.1:", 1);
    numeric.parse().map_err(|_| "give an IP address and a port, such as 127.0.0.1:7410")
}

/// Text for a person, and JSON Lines for a collector.
pub fn log_to_standard_error() {
    let logs = tracing_subscriber::fmt().with_writer(io::stderr).log_internal_errors(false);
    // The clients of services tell of every retry, and their errors are logged where they surface.
    let own = Targets::new().with_target("freshet", tracing::Level::INFO);
    if io::stderr().is_terminal() {
        logs.with_target(false).finish().with(own).init();
    } else {
        logs.json().flatten_event(true).finish().with(own).init();
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "this is a bug in Freshet")));
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::cli::Command;

    fn is_allowed(options: &str) -> bool {
        let words = ["freshet", "serve"].into_iter().chain(options.split_whitespace());
        let Command::Serve(arguments) = Command::parse_from(words) else { unreachable!() };
        arguments.tls().is_ok()
    }

    #[test]
    fn a_plain_listener_goes_beyond_loopback_only_behind_a_proxy() {
        assert!(["", "--listen [::1]:1", "--listen localhost:1"].into_iter().all(is_allowed));
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
            for option in ["--listen", "--amqp-listen", "--mqtt-listen"] {
                assert!(!is_allowed(&format!("{option} {address}")));
                assert!(is_allowed(&format!("{option} {address} --behind-proxy")));
            }
        }
    }
}
