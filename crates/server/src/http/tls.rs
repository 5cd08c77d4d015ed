//! The certificate: the operator's, or a self-signed one for a trial on the local network.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::config::ServerConfig;

type TlsIdentity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

/// `None` for plain http. `host` is the name in a self-signed certificate.
pub(crate) fn create_tls_acceptor(
    config: &ServerConfig,
    host: &str,
) -> Result<Option<TlsAcceptor>, String> {
    let (chain, key) = match (&config.tls_cert, &config.tls_key) {
        (Some(cert), Some(key)) => read_identity(cert, key)?,
        (None, None) if config.lan => {
            create_self_signed_identity(host).map_err(|error| format_error("--lan", error))?
        }
        (None, None) => return Ok(None),
        _ => return Err("--tls-cert and --tls-key must be set together".into()),
    };
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let provider = rustls::crypto::ring::default_provider();
    let tls_config = rustls::ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    Ok(Some(
        Arc::new(tls_config.map_err(|error| format_error("--tls-cert with --tls-key", error))?)
            .into(),
    ))
}

fn read_identity(cert: &Path, key: &Path) -> Result<TlsIdentity, String> {
    let chain =
        CertificateDer::pem_file_iter(cert).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|error| format_error(cert.display(), error))?;
    if chain.is_empty() {
        return Err(format!("{} holds no PEM certificate", cert.display()));
    }
    Ok((
        chain,
        PrivateKeyDer::from_pem_file(key).map_err(|error| format_error(key.display(), error))?,
    ))
}

fn create_self_signed_identity(host: &str) -> Result<TlsIdentity, rcgen::Error> {
    let mut params = rcgen::CertificateParams::new([host.into(), "localhost".into()])?;
    params.distinguished_name.push(rcgen::DnType::CommonName, "Gaptcha trial");
    // Apple's systems require this extended key usage and a short validity period.
    params.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
    params.not_before = time::OffsetDateTime::now_utc() - time::Duration::DAY;
    params.not_after = params.not_before + time::Duration::days(365);
    let key = rcgen::KeyPair::generate()?;
    Ok((vec![params.self_signed(&key)?.into()], key.into()))
}

fn format_error(source: impl std::fmt::Display, error: impl Error) -> String {
    format!("{source}: {error}")
}
