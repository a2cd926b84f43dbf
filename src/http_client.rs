//! How the server and the commands call other servers.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use statordb_server::{FileError, Tls};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Like AWS's clients, this one follows no redirect: a request is meant for one server.
pub fn http_client() -> Result<ConfigBuilder<AgentScope>, FileError> {
    Ok(Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .tls_config(tls()?)
        .timeout_connect(Some(CONNECT_TIMEOUT)))
}

/// Trusts the authorities in `AWS_CA_BUNDLE`, or else the public ones.
fn tls() -> Result<TlsConfig, FileError> {
    let path = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty());
    let bundle = path.map(|path| read_bundle(path.as_ref())).transpose()?;
    let roots = bundle.map_or(RootCerts::WebPki, |bundle| RootCerts::Specific(Arc::new(bundle)));
    Ok(TlsConfig::builder()
        .root_certs(roots)
        .unversioned_rustls_crypto_provider(Tls::cryptography())
        .build())
}

fn read_bundle(path: &Path) -> Result<Vec<Certificate<'static>>, FileError> {
    let pem = std::fs::read(path).map_err(|cause| FileError::new(path, cause))?;
    let certificates = Vec::from_iter(parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    }));
    if certificates.is_empty() {
        return Err(FileError::new(
            path,
            "AWS_CA_BUNDLE names it, and it holds no PEM certificate",
        ));
    }
    Ok(certificates)
}
