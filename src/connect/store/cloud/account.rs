//! From the URL of a bucket or a container to its endpoint and its keys.
//!
//! Invariant: keys come from the URL or, for the user who runs the program, from the usual
//! variables. With none, requests go unsigned. The library is never left to look for its own.

use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::{ObjectStore, RetryConfig};
use ureq::http::Uri;

use super::Bucket;
use super::transport::{Transport, origin};
use crate::connect::{Location, Url};

const S3_OPTIONS: [&str; 6] =
    ["endpoint", "ca", "region", "access_key_id", "secret_access_key", "session_token"];
const AZURE_OPTIONS: [&str; 6] =
    ["endpoint", "ca", "account", "account_key", "sas", "connection_string"];
/// For one request, which may carry a file of 64 MiB.
const TIMEOUT: Duration = Duration::from_secs(300);

/// Refuses what is wrong with a URL, as far as that shows without its secrets.
pub fn check(url: &Url) -> Result<(), String> {
    let own = if url.scheme() == "s3" { S3_OPTIONS } else { AZURE_OPTIONS };
    url.check_options(&[&own[..], &Location::options()].concat())?;
    word("the name of the bucket or container", url.authority().trim_start_matches('$'))?;
    if url.user()?.is_some() {
        return Err(format!("give keys as options: {}", own[3..].join(", ")));
    }
    // On a server, all that decides the host is known by now, unless it is in a secret.
    let is_settled = !url.access().is_unlimited() && !url.has_option("connection_string");
    match url.scheme() {
        "s3" if is_settled => endpoint(url, &s3_endpoint(url)?.0).map(drop),
        _ if is_settled => endpoint(url, &azure_endpoint(url, "")?.0).map(drop),
        _ => Ok(()),
    }
}

pub fn connect(url: &Url) -> Result<Bucket, String> {
    let store = if url.scheme() == "s3" { s3(url) } else { azure(url) };
    Ok(Bucket { store: store.map_err(|cause| url.scrub(cause))?, url: url.clone() })
}

fn s3(url: &Url) -> Result<Box<dyn ObjectStore>, String> {
    let (address, region) = s3_endpoint(url)?;
    let builder = AmazonS3Builder::new().with_bucket_name(url.authority()).with_region(region);
    let builder = builder.with_http_connector(transport(url, &address)?).with_retry(retries());
    // TLS protects the content already, so it need not be hashed.
    let builder = builder.with_unsigned_payload(address.starts_with("https:"));
    let builder = builder.with_endpoint(address).with_allow_http(true);
    let given = [
        url.secret("access_key_id")?,
        url.secret("secret_access_key")?,
        url.secret("session_token")?,
    ];
    let usual = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    let keys =
        if given == [None, None, None] { usual.map(|name| ambient(url, name)) } else { given };
    if keys.iter().flatten().any(|key| key.contains(char::is_control)) {
        return Err("a key must be one line".into());
    }
    let builder = match keys {
        [None, None, None] => builder.with_skip_signature(true),
        [Some(id), Some(key), token] => {
            let builder = builder.with_access_key_id(id).with_secret_access_key(key);
            token.into_iter().fold(builder, AmazonS3Builder::with_token)
        }
        _ => return Err("give both `access_key_id` and `secret_access_key`".into()),
    };
    Ok(Box::new(builder.build().map_err(|error| error.to_string())?))
}

/// The endpoint and the region.
fn s3_endpoint(url: &Url) -> Result<(String, String), String> {
    let usual = || ambient(url, "AWS_REGION").or_else(|| ambient(url, "AWS_DEFAULT_REGION"));
    let region = url.option("region")?.or_else(usual).unwrap_or("us-east-1".into());
    word("`region`", &region)?;
    let address = url.option("endpoint")?.or_else(|| ambient(url, "AWS_ENDPOINT_URL"));
    Ok((address.unwrap_or(format!("https://s3.{region}.amazonaws.com")), region))
}

fn azure(url: &Url) -> Result<Box<dyn ObjectStore>, String> {
    let is_bare = !AZURE_OPTIONS[2..].iter().any(|option| url.has_option(option));
    let usual = || ambient(url, "AZURE_STORAGE_CONNECTION_STRING").filter(|_| is_bare);
    let settings = url.secret("connection_string")?.or_else(usual).unwrap_or_default();
    let (address, account) = azure_endpoint(url, &settings)?;
    let builder = MicrosoftAzureBuilder::new().with_container_name(url.authority());
    let builder = builder.with_http_connector(transport(url, &address)?).with_retry(retries());
    let builder = builder.with_account(account).with_endpoint(address).with_allow_http(true);
    let key = url.secret("account_key")?.or(setting(&settings, "AccountKey"));
    let given = [key, url.secret("sas")?.or(setting(&settings, "SharedAccessSignature"))];
    let usual = ["AZURE_STORAGE_KEY", "AZURE_STORAGE_SAS_TOKEN"];
    let builder =
        match if given == [None, None] { usual.map(|name| ambient(url, name)) } else { given } {
            [Some(key), _] => builder.with_access_key(key),
            [None, Some(sas)] => builder.with_config(AzureConfigKey::SasKey, sas),
            [None, None] => builder.with_skip_signature(true),
        };
    // The library's own words would quote a letter of the key.
    Ok(Box::new(
        builder.build().map_err(|_| "the account key or the SAS token is not well formed")?,
    ))
}

/// The endpoint and the account, given the settings of any connection string.
fn azure_endpoint(url: &Url, settings: &str) -> Result<(String, String), String> {
    let address = url.option("endpoint")?.or(setting(settings, "BlobEndpoint"));
    let account = url.option("account")?.or(setting(settings, "AccountName"));
    let account = match account.or_else(|| ambient(url, "AZURE_STORAGE_ACCOUNT")) {
        // Only a key signs with the account's name.
        None if address.is_some() && !url.has_option("account_key") => "unnamed".into(),
        account => {
            account.ok_or("give the storage account, as `account` or `connection_string`")?
        }
    };
    word("`account`", &account)?;
    let suffix = setting(settings, "EndpointSuffix").unwrap_or("core.windows.net".into());
    Ok((address.unwrap_or(format!("https://{account}.blob.{suffix}")), account))
}

fn setting(settings: &str, name: &str) -> Option<String> {
    let mut pairs = settings.split(';').filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.into())
}

/// A job on a server never acts with the server's own keys.
fn ambient(url: &Url, variable: &str) -> Option<String> {
    url.access().is_unlimited().then(|| std::env::var(variable).ok())?.filter(|it| !it.is_empty())
}

fn word(what: &str, text: &str) -> Result<(), String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
    let fits = text.starts_with(char::is_alphanumeric) && text.chars().all(is_plain);
    fits.then_some(()).ok_or_else(|| format!("{what} must be letters, digits, `-`, `.` and `_`"))
}

/// The address, if it is one that the job may reach.
fn endpoint(url: &Url, address: &str) -> Result<Uri, String> {
    let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    let uri = address.parse().ok().filter(|uri| is_web(uri) && !address.contains(['@', '?', '#']));
    let uri =
        uri.ok_or("the endpoint must be http://HOST[:PORT][/PATH], or the same with https")?;
    let (host, port) = origin(&uri);
    url.access().check_host(&host, port).map(|()| uri)
}

fn transport(url: &Url, address: &str) -> Result<Transport, String> {
    Ok(Transport { endpoint: endpoint(url, address)?, agent: url.agent(TIMEOUT)? })
}

/// Enough for a dropped connection or a busy moment. Longer trouble is for the job to show.
fn retries() -> RetryConfig {
    RetryConfig { max_retries: 3, ..RetryConfig::default() }
}
