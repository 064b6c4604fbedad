//! An MQTT broker as a source: `mqtt://HOST:PORT/FILTER`.
//!
//! Invariant: a message is acknowledged only once it is stored, and the broker keeps the session
//! while Freshet is away. So the broker always has whatever Freshet has not.

mod link;
mod session;
mod v3;
mod v5;

use std::sync::Arc;

use super::{Error, Resume, Source, Subscription, Url, join_host};
use crate::data::DateOrder;
use link::{Link, Settings};
use session::Session;

const OPTIONS: &[&str] = &["also", "client_id", "version", "tls", "ca", "dates"];
/// How long the broker is asked to keep the session of a job, and that of `run --follow`.
const SESSION_SECONDS: [u32; 2] = [7 * 24 * 3600, 300];

struct Broker {
    url: Url,
    host: (String, u16),
    uses_tls: bool,
    filters: Vec<String>,
    client_id: Option<String>,
    connect: fn(Settings) -> Box<dyn Link>,
    dates: Option<DateOrder>,
}

pub fn source(url: &Url) -> Result<Box<dyn Source>, String> {
    url.check_options(OPTIONS)?;
    let uses_tls = url.scheme() == "mqtts" || url.asks_for_tls()?;
    let [host] = <[_; 1]>::try_from(url.hosts(if uses_tls { 8883 } else { 1883 })?)
        .map_err(|_| "give one broker, as in mqtt://HOST:PORT/TOPIC")?;
    let mut filters = vec![url.path()?];
    filters.extend(url.option("also")?.iter().flat_map(|more| more.split(',')).map(String::from));
    let is_valid =
        |filter: &str| rumqttc::valid_filter(filter) && filter.len() <= usize::from(u16::MAX);
    if let Some(filter) = filters.iter().find(|filter| !is_valid(filter)) {
        return Err(format!(
            "`{filter}` is not a topic filter such as `fleet/+/telemetry` or `fleet/#`"
        ));
    }
    let connect = match url.option("version")?.as_deref() {
        None | Some("5") => v5::link,
        Some("3.1.1") => v3::link,
        Some(other) => return Err(format!("`version` must be 5 or 3.1.1, not `{other}`")),
    };
    let client_id = url.option("client_id")?.filter(|id| !id.is_empty());
    let dates = url.dates()?;
    Ok(Box::new(Broker { url: url.clone(), host, uses_tls, filters, client_id, connect, dates }))
}

impl Broker {
    fn settings(&self, resume: &Resume) -> Result<Settings, String> {
        let (user, password) = (self.url.user()?, self.url.password()?);
        Ok(Settings {
            host: self.host.clone(),
            // Every broker must take 23 letters and digits.
            client_id: self.client_id.clone().unwrap_or(format!("freshet{:x}", resume.id)),
            login: user.map(|user| (user, password.unwrap_or_default())),
            tls: self.uses_tls.then(|| self.url.tls().map(Arc::new)).transpose()?,
            session_seconds: SESSION_SECONDS[usize::from(resume.is_temporary)],
            is_temporary: resume.is_temporary,
            filters: self.filters.clone(),
        })
    }
}

impl Source for Broker {
    fn name(&self) -> String {
        format!("mqtt://{}/{}", join_host(&self.host.0, self.host.1), self.filters.join(","))
    }

    fn dates(&self) -> Option<DateOrder> {
        self.dates
    }

    fn open(&self, resume: Resume) -> Result<Box<dyn Subscription>, Error> {
        let (name, url) = (self.name(), self.url.clone());
        let failure = move |cause: String| Error::io(&name, url.scrub(&cause));
        let link = (self.connect)(self.settings(&resume).map_err(&failure)?);
        // A session that the user names may have subscriptions of an earlier job.
        let only = self.client_id.as_ref().map(|_| self.filters.clone());
        Ok(Box::new(Session::open(link, &self.name(), resume.marks, only, Box::new(failure))?))
    }
}
