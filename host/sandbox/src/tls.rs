//! Whom outgoing connections trust.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// TLS that trusts the system's authorities, and those in the PEM text `extra_ca`.
pub fn client_tls(extra_ca: Option<&str>) -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(pem) = extra_ca {
        let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>()?;
        if certificates.is_empty() {
            return Err("it holds no PEM certificate".into());
        }
        certificates.into_iter().try_for_each(|certificate| roots.add(certificate))?;
    }
    #[allow(deprecated, reason = "ring has no post-quantum algorithms, but it builds with nothing but a C compiler")]
    let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth())
}
