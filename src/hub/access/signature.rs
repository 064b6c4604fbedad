//! Shared access signatures: `SharedAccessSignature sr=RESOURCE&sig=DIGEST&se=EXPIRY&skn=POLICY`.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::hmac::{self, HMAC_SHA256, Key};

use crate::hub::HubError;

const SCHEME: &str = "SharedAccessSignature ";
const MAX_TOKEN: usize = 4096;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A token that has been read, but not checked. It has no `Debug`, so that it cannot be logged.
pub struct Signature {
    /// The resource and the expiry as they came, since clients differ in how they escape.
    signed: String,
    digest: Vec<u8>,
    /// The segments of the resource. Its host is ignored: a server goes by many names.
    pub(super) path: Vec<String>,
    pub(super) host: String,
    pub(super) policy: Option<String>,
    /// In seconds since 1970.
    expires: u64,
}

impl Signature {
    /// Whether an `Authorization` header claims to be a signature.
    pub fn is_one(text: &str) -> bool {
        text.get(..SCHEME.len()).is_some_and(|scheme| scheme.eq_ignore_ascii_case(SCHEME))
    }

    /// The token for a resource, valid until `expires` seconds after 1970.
    pub fn write(resource: &str, key: &[u8], policy: Option<&str>, expires: u64) -> String {
        let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let resource = escape(resource);
        let signed = format!("{resource}\n{expires}");
        let digest = hmac::sign(&Key::new(HMAC_SHA256, key), signed.as_bytes());
        let digest = escape(&BASE64_STANDARD.encode(digest));
        let policy = policy.map(|name| format!("&skn={}", escape(name))).unwrap_or_default();
        format!("{SCHEME}sr={resource}&sig={digest}&se={expires}{policy}")
    }

    /// Reads a token. An error never quotes it.
    pub fn parse(token: &str) -> Result<Signature, HubError> {
        if !Signature::is_one(token) || token.len() > MAX_TOKEN {
            return Err(denied(format!("a token starts with `{SCHEME}`, and has at most 4 KiB")));
        }
        let fields = token[SCHEME.len()..].trim().split('&').filter_map(|it| it.split_once('='));
        let field = |wanted| fields.clone().find(|(name, _)| *name == wanted).map(|(_, it)| it);
        let unescape = |text| percent_decode_str(text).decode_utf8().ok().map(String::from);
        let lacking = |name| denied(format!("the token has no valid `{name}`"));
        let (resource, expiry) = (field("sr").unwrap_or_default(), field("se").unwrap_or_default());
        let uri = unescape(resource).filter(|uri| !uri.is_empty()).ok_or_else(|| lacking("sr"))?;
        let (host, path) = host_and_path(&uri);
        let digest = field("sig").and_then(|text| BASE64_STANDARD.decode(unescape(text)?).ok());
        Ok(Signature {
            signed: format!("{resource}\n{expiry}"),
            digest: digest.ok_or_else(|| lacking("sig"))?,
            path: path_of(path),
            host: host.into(),
            policy: field("skn").and_then(unescape).filter(|name| !name.is_empty()),
            expires: expiry.parse().map_err(|_| lacking("se"))?,
        })
    }

    /// Whether it is a renewal of `other`.
    pub fn replaces(&self, other: &Signature) -> bool {
        (&self.path, &self.policy) == (&other.path, &other.policy)
    }

    /// Fails unless it is still valid and its resource is `path` or lies above it. `same` compares
    /// the segments at one depth.
    pub(super) fn check_scope(
        &self,
        path: &[impl AsRef<str>],
        same: impl Fn(usize, &str, &str) -> bool,
    ) -> Result<(), HubError> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut pairs = self.path.iter().zip(path).enumerate();
        if self.expires <= now.as_secs() {
            Err(denied("the token has expired"))
        } else if self.path.len() > path.len()
            || !pairs.all(|(depth, (own, other))| same(depth, own, other.as_ref()))
        {
            Err(denied(format!("the token is for `/{}` only", self.path.join("/"))))
        } else {
            Ok(())
        }
    }

    /// Compares in constant time.
    pub(super) fn is_signed_with(&self, key: impl AsRef<[u8]>) -> bool {
        let key = Key::new(HMAC_SHA256, key.as_ref());
        hmac::verify(&key, self.signed.as_bytes(), &self.digest).is_ok()
    }
}

/// The segments of a path, or of the path in a URI that has a scheme.
pub fn path_of(address: &str) -> Vec<String> {
    let path = if address.contains("://") { host_and_path(address).1 } else { address };
    path.split('/').filter(|segment| !segment.is_empty()).map(String::from).collect()
}

fn host_and_path(uri: &str) -> (&str, &str) {
    let rest = uri.split_once("://").map_or(uri, |(_, rest)| rest);
    rest.split_once('/').unwrap_or((rest, ""))
}

pub(super) fn denied(cause: impl Into<String>) -> HubError {
    HubError::Denied(cause.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "c2VjcmV0LWtleQ==";

    #[test]
    fn tokens_are_signed_as_each_service_signs_them() {
        let resource = "sb://hub.example/fleet/publishers/truck-1";
        assert_eq!(
            Signature::write(resource, KEY.as_bytes(), Some("p"), 1_900_000_000),
            "SharedAccessSignature sr=sb%3A%2F%2Fhub.example%2Ffleet%2Fpublishers%2Ftruck-1\
             &sig=Yvihm92do80LE6Wm2Z5hxNPXgyDiH2p6KgSiBLVsokY%3D&se=1900000000&skn=p"
        );
        let key = BASE64_STANDARD.decode(KEY).unwrap();
        assert_eq!(
            Signature::write("hub.example/devices/truck-1", &key, None, 1_900_000_000),
            "SharedAccessSignature sr=hub.example%2Fdevices%2Ftruck-1\
             &sig=5txBYbrKhHp01jwWLBSH%2BGnLE2QgFMSt8gUiQMgxARw%3D&se=1900000000"
        );
    }

    #[test]
    fn fields_come_in_any_order_and_the_resource_is_signed_as_it_came() {
        let token = "SharedAccessSignature se=1900000000\
             &sig=5txBYbrKhHp01jwWLBSH+GnLE2QgFMSt8gUiQMgxARw%3d&sr=hub.example%2Fdevices%2Ftruck-1";
        let signature = Signature::parse(token).unwrap();
        assert!(signature.is_signed_with("secret-key") && !signature.is_signed_with(KEY));
        assert_eq!(signature.path, ["devices", "truck-1"]);
        let respelt = Signature::parse(&token.replace("%2F", "%2f")).unwrap();
        assert!(!respelt.is_signed_with("secret-key"));
    }
}
