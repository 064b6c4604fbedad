//! TLS towards a service.

use std::sync::Arc;
use std::time::Duration;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{Error, Url};

/// The ciphers of every client and server.
#[expect(deprecated, reason = "it lacks post-quantum key exchange, but builds in seconds")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

impl Url {
    /// The certificates in the file that `?ca=` names, if it names one.
    pub fn roots(&self) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        let Some(path) = self.option("ca")? else { return Ok(None) };
        let file = self.access().files.open_read(path.as_ref());
        let file = file.map_err(|error| Error::io(&path, error).to_string())?;
        match CertificateDer::pem_reader_iter(file).collect::<Result<Vec<_>, _>>() {
            Ok(roots) if !roots.is_empty() => Ok(Some(roots)),
            _ => Err(format!("{path}: no certificate in PEM")),
        }
    }

    /// Whether it has `?tls=true`, or names certificates to trust.
    pub fn asks_for_tls(&self) -> Result<bool, String> {
        match (self.option("tls")?.as_deref(), self.option("ca")?) {
            (Some("true"), _) | (None, Some(_)) => Ok(true),
            (Some("false") | None, None) => Ok(false),
            _ => Err("`tls` must be true, or else false with no `ca`".into()),
        }
    }

    /// An HTTP client with the same trust, whose requests may each take `timeout`.
    pub(super) fn agent(&self, timeout: Duration) -> Result<Agent, String> {
        let roots = self.roots()?.map_or(RootCerts::WebPki, |roots| {
            roots.iter().map(|root| Certificate::from_der(root).to_owned()).into()
        });
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider());
        // A redirect or a proxy would lead to a host that nobody has allowed.
        let config = Agent::config_builder().max_redirects(0).proxy(None).user_agent("freshet");
        let config = config.http_status_as_error(false).timeout_global(Some(timeout));
        let config = config.timeout_connect(Some(timeout.min(Duration::from_secs(10))));
        let config = config.max_idle_connections_per_host(8);
        Ok(config.tls_config(tls.root_certs(roots).build()).build().into())
    }

    /// A client that trusts those certificates, or else the public authorities.
    pub fn tls(&self) -> Result<ClientConfig, String> {
        let mut store = RootCertStore::empty();
        match self.roots()? {
            Some(roots) => _ = store.add_parsable_certificates(roots),
            None => store.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        let config = ClientConfig::builder_with_provider(provider());
        let config = config.with_safe_default_protocol_versions().map_err(|it| it.to_string())?;
        Ok(config.with_root_certificates(store).with_no_client_auth())
    }
}
