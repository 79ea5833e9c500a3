//! Certificates for `amqps`.
//!
//! lapin's own setup fails on a system that has no authorities, even when it is given a private one.

use std::fmt;
use std::sync::LazyLock;

use lapin::tcp::{RustlsConnector, RustlsConnectorConfig};
use rustls::CertificateError;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Certificates for `amqps`, as PEM text.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tls {
    /// Authorities to trust beside the system's.
    pub ca: Option<String>,
    /// A client certificate chain and its key.
    pub identity: Option<(String, String)>,
}

impl Tls {
    pub(crate) fn connector(&self) -> Result<RustlsConnector, String> {
        static SYSTEM: LazyLock<Vec<CertificateDer<'_>>> =
            LazyLock::new(|| rustls_native_certs::load_native_certs().certs);
        let mut config = RustlsConnectorConfig::default().with_parsable_certificates(SYSTEM.clone());
        if let Some(ca) = &self.ca {
            config.add_parsable_certificates(certificates("ca", ca)?);
        }
        let Some((chain, key)) = &self.identity else {
            return config.connector_with_no_client_auth().map_err(|error| error.to_string());
        };
        // The parser's own error may quote the key.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| "`key` holds no private key in PEM form without a passphrase")?;
        let connector = config.connector_with_single_cert(certificates("cert", chain)?, key);
        connector.map_err(|error| format!("`key` does not go with `cert`: {error}"))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

fn certificates(setting: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let read: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    read.filter(|all| !all.is_empty()).ok_or_else(|| format!("`{setting}` does not hold certificates in PEM form"))
}

/// A failed handshake, and the likely fix.
pub(crate) fn explain(error: &rustls::Error) -> String {
    let advice = match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            "; for a private authority, set `ca` under [broker.tls]"
        }
        rustls::Error::AlertReceived(_) => {
            "; the broker may want a client certificate that it trusts: see `cert` and `key` under [broker.tls]"
        }
        rustls::Error::InvalidMessage(_) => "; that port may not be the one for amqps, which is usually 5671",
        _ => "",
    };
    format!("{error}{advice}")
}
