//! An Azure job's live inputs and outputs, as URLs.
//!
//! Invariant: no key or password is read. A URL names a variable in its place.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode_byte, utf8_percent_encode};
use serde_json::Value as Json;

use super::files::{Fields, spell};
use super::is_reference;
use crate::data::{Name, same_name};

/// What would end a part of a URL, or begin a secret.
const SPECIAL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'&').add(b'#').add(b'@').add(b'$');

/// A live source or sink.
#[derive(Debug)]
pub struct Endpoint {
    pub alias: Name,
    /// Azure's name for the service.
    pub service: String,
    pub is_reference: bool,
    /// Or else why it has none.
    pub link: Result<Link, String>,
}

/// How Freshet reaches one.
#[derive(Debug)]
pub struct Link {
    pub url: String,
    /// What its owner must do first.
    pub advice: String,
    /// Whether a job that writes there must say where it starts.
    pub needs_start: bool,
}

/// An input or an output, as a project or a template describes it.
struct Description<'a> {
    whole: &'a Json,
    /// The part that is particular to the service.
    settings: &'a Json,
    is_output: bool,
    /// What the names of its secrets begin with.
    variable: String,
}

impl Endpoint {
    /// Reads a project's file, or the `properties` in a template.
    pub fn read(alias: &str, whole: &Json, is_output: bool) -> Endpoint {
        let service = whole.text("DataSourceType").or(whole.text("datasource.type"));
        let service = service.unwrap_or("an unnamed service").to_owned();
        let variable =
            alias.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let describe = |sections: &[&str]| {
            let mut all = sections.iter().chain(&["datasource.properties"]).map(|it| whole.at(it));
            let settings = all.find(|it| it.is_object()).unwrap_or(&Json::Null);
            Description { whole, settings, is_output, variable: variable.clone() }
        };
        let link = match &service.to_lowercase().replace(' ', "") {
            kind if kind.contains("eventhub") => describe(&["EventHubProperties"]).event_hub(),
            kind if kind.contains("kafka") => describe(&["KafkaProperties"]).kafka(),
            kind if kind.contains("blob") && is_reference(whole) => {
                describe(&["BlobReferenceProperties", "BlobStorageProperties"]).blobs()
            }
            kind if kind.contains("blob") => describe(&["BlobStorageProperties"]).blobs(),
            kind if kind.contains("postgres") => describe(&["PostgreSQLProperties"]).postgres(),
            kind if kind.contains("documentdb") || kind.contains("cosmos") => {
                describe(&["DocumentDbProperties"]).cosmos()
            }
            kind if kind.contains("function") => describe(&["AzureFunctionProperties"]).function(),
            kind if kind.contains("iothub") => Err(format!(
                "which has no Kafka endpoint to read; on a server the job reads the hub `{alias}`, \
                 which devices can send to as they do to IoT Hub"
            )),
            kind if kind.contains("sql") => {
                Err("which has no connector (postgres:// and sqlite:// are the nearest)".into())
            }
            _ => Err("which has no connector".into()),
        };
        Endpoint { alias: alias.into(), service, is_reference: is_reference(whole), link }
    }

    /// Reference data of which nothing is known but its alias.
    pub fn reference(alias: &str) -> Endpoint {
        Endpoint { is_reference: true, ..Endpoint::read(alias, &Json::Null, false) }
    }
}

impl Description<'_> {
    fn event_hub(&self) -> Result<Link, String> {
        let host = host(self.needed("serviceBusNamespace")?, "servicebus.windows.net");
        let (hub, secret) = (self.needed("eventHubName")?, self.secret("CONNECTION_STRING"));
        let address = format!("kafka://$ConnectionString:${{{secret}}}@{host}:9093/{hub}");
        let advice = format!(
            "set {secret} to the namespace's connection string; the Basic tier has no Kafka endpoint"
        );
        self.topic(address, vec![("tls", Some("true".into()))], advice)
    }

    fn kafka(&self) -> Result<Link, String> {
        let (hosts, topic) = (self.needed("bootstrapServers")?, self.needed("topic")?);
        let advice = "add the login and `tls=true`, if the brokers need them".into();
        self.topic(format!("kafka://{}/{topic}", hosts.replace("%20", "")), Vec::new(), advice)
    }

    fn topic(
        &self,
        address: String,
        mut options: Vec<(&str, Option<String>)>,
        mut advice: String,
    ) -> Result<Link, String> {
        let is_deflated = self.format()?.contains(&("compression", Some("deflate".into())));
        if self.is_output {
            options.push(("key", self.given("partitionKey")));
            advice += "; each row becomes one message, in JSON";
        } else if is_deflated {
            advice += "; messages in deflate need the header of zlib";
        }
        Ok(Link { url: with(address, options), advice, needs_start: self.is_output })
    }

    fn blobs(&self) -> Result<Link, String> {
        let account = self.settings.items("storageAccounts").first();
        let account = account.and_then(|it| it.text("accountName")).ok_or(lacks("accountName"))?;
        let (container, secret) = (self.needed("container")?, self.secret("KEY"));
        if container.contains('{') {
            return Err("whose container cannot come from a column here".into());
        }
        let path = self.given("pathPattern").unwrap_or_default();
        let (path, lower) = (path.trim_matches('/'), path.to_lowercase());
        let slash = if path.is_empty() || is_reference(self.whole) { "" } else { "/" };
        let wait = self.whole.text("timeWindow").or(self.whole.text("MaximumTime"));
        let mut options = vec![
            ("account", Some(escape(account))),
            ("account_key", Some(format!("${{{secret}}}"))),
            ("date_format", self.given("dateFormat").filter(|_| lower.contains("{date}"))),
            ("time_format", self.given("timeFormat").filter(|_| lower.contains("{time}"))),
            ("roll", wait.and_then(seconds).map(|seconds| format!("{seconds}s"))),
        ];
        options.extend(self.format()?);
        let url = with(format!("az://{container}/{path}{slash}"), options);
        Ok(Link { url, advice: format!("set {secret} to the account's key"), needs_start: false })
    }

    fn postgres(&self) -> Result<Link, String> {
        let host = host(self.needed("server")?, "postgres.database.azure.com");
        let (user, secret) = (self.needed("user")?, self.secret("PASSWORD"));
        let address =
            format!("postgres://{user}:${{{secret}}}@{host}/{}", self.needed("database")?);
        let options =
            vec![("table", Some(self.needed("table")?)), ("sslmode", Some("verify-full".into()))];
        let advice = format!("set {secret} to the user's password");
        Ok(Link { url: with(address, options), advice, needs_start: false })
    }

    fn cosmos(&self) -> Result<Link, String> {
        let (account, secret) = (self.needed("accountId")?, self.secret("KEY"));
        let collection = self.needed("collectionNamePattern").or(self.needed("containerName"))?;
        let address = format!(
            "mongodb://{account}:${{{secret}}}@{account}.mongo.cosmos.azure.com:10255/{}",
            self.needed("database")?
        );
        let options = vec![
            ("collection", Some(collection)),
            ("key", self.given("documentId")),
            ("tls", Some("true".into())),
        ];
        let advice = format!(
            "Azure writes through the NoSQL API, and Freshet through MongoDB's, so name an account \
             that has that API, and set {secret} to its key"
        );
        Ok(Link { url: with(address, options), advice, needs_start: false })
    }

    fn function(&self) -> Result<Link, String> {
        let host = host(self.needed("functionAppName")?, "azurewebsites.net");
        let (name, secret) = (self.needed("functionName")?, self.secret("KEY"));
        let options =
            vec![("code", Some(format!("${{{secret}}}"))), ("batch", self.given("maxBatchCount"))];
        let advice = format!("set {secret} to the function's key");
        Ok(Link {
            url: with(format!("https://{host}/api/{name}"), options),
            advice,
            needs_start: true,
        })
    }

    /// The options that say how its bytes are laid out.
    fn format(&self) -> Result<Vec<(&'static str, Option<String>)>, String> {
        let own = self.whole.field("serialization");
        let detail = |key| own.text(key).or(own.field("properties").text(key));
        let is_array = self.is_output && detail("format").is_some_and(|it| same_name(it, "Array"));
        let format = match own.text("type").unwrap_or("json").to_lowercase() {
            name if name == "json" && is_array => "json-array".into(),
            name if ["json", "csv", "avro", "parquet"].contains(&&name[..]) => name,
            name => return Err(format!("in the format `{name}`, which Freshet lacks")),
        };
        let delimiter = detail("fieldDelimiter").filter(|it| format == "csv" && *it != ",");
        let compression = ["compression.type", "CompressionType", "CompresssionType"];
        let compression = compression.iter().find_map(|key| self.whole.text(key));
        Ok(vec![
            ("format", Some(format)),
            ("delimiter", delimiter.map(|it| it.bytes().map(percent_encode_byte).collect())),
            (
                "compression",
                compression
                    .filter(|it| !same_name(it, "None"))
                    .map(|it| escape(&it.to_lowercase())),
            ),
        ])
    }

    /// A setting, escaped for a URL.
    fn given(&self, key: &str) -> Option<String> {
        let value = Some(self.settings.field(key)).filter(|value| !value.is_null())?;
        Some(escape(&spell(value))).filter(|text| !text.is_empty())
    }

    fn needed(&self, key: &str) -> Result<String, String> {
        self.given(key).ok_or_else(|| lacks(key))
    }

    fn secret(&self, kind: &str) -> String {
        format!("{}_{kind}", self.variable)
    }
}

fn lacks(key: &str) -> String {
    format!("but its `{key}` is not given")
}

/// A placeholder of a template is left as it is, so that it can be found.
fn escape(text: &str) -> String {
    let escape = |letter: char| match letter.is_ascii() {
        true => utf8_percent_encode(&letter.to_string(), SPECIAL).to_string(),
        false => letter.into(),
    };
    text.chars().map(escape).collect()
}

fn host(name: String, domain: &str) -> String {
    if name.contains('.') { name } else { format!("{name}.{domain}") }
}

/// Reads `hh:mm:ss`, unless it is no time at all.
fn seconds(span: &str) -> Option<u64> {
    let parts: Vec<u16> = span.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [hours, minutes, seconds] = <[u16; 3]>::try_from(parts).ok()?.map(u64::from);
    Some((hours * 60 + minutes) * 60 + seconds).filter(|sum| *sum > 0)
}

fn with(address: String, options: Vec<(&str, Option<String>)>) -> String {
    let pairs = options.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?)));
    let query = pairs.collect::<Vec<_>>().join("&");
    if query.is_empty() { address } else { format!("{address}?{query}") }
}
