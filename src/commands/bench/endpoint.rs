//! A server under test: how to reach it, and how a request to it is written.

use std::net::IpAddr;
use std::sync::Arc;

use statordb_server::Tls;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use ureq::http::Uri;
use ureq::tls::RootCerts;

use super::Fallible;
use crate::commands::client::{Client, ClientOptions, TIMEOUT_SECONDS};

pub struct Endpoint {
    pub name: String,
    /// Signs every request, and makes the calls that are not timed.
    pub client: Client,
    pub host: String,
    pub port: u16,
    pub tls: Option<TlsConnector>,
}

impl Endpoint {
    /// Makes no connection. With nothing given, it is the endpoint that the other commands use.
    pub fn all(given: &[String], allow_remote: bool) -> Fallible<Vec<Self>> {
        let given = given.iter().map(|text| match text.split_once('=') {
            Some((name, url)) if !name.contains("://") => (Some(name), Some(url)),
            _ => (None, Some(text.as_str())),
        });
        let default = (given.len() == 0).then_some((None, None));
        let mut endpoints: Vec<Self> = Vec::new();
        for (name, url) in given.chain(default) {
            let endpoint = Self::new(name, url)?;
            if !allow_remote && !is_loopback(&endpoint.host) {
                let host = endpoint.host;
                return Err(format!(
                    "{host} is not a loopback address. A run sends millions of requests, and AWS \
                     bills each one: pass --allow-remote to go ahead"
                )
                .into());
            } else if endpoints.iter().any(|earlier| earlier.name == endpoint.name) {
                return Err(format!("two endpoints are named {}", endpoint.name).into());
            }
            endpoints.push(endpoint);
        }
        Ok(endpoints)
    }

    fn new(name: Option<&str>, url: Option<&str>) -> Fallible<Self> {
        let options =
            ClientOptions { endpoint_url: url.map(str::to_owned), timeout: TIMEOUT_SECONDS };
        let client = options.client()?.always_signing();
        let uri: Uri = client.endpoint().parse()?;
        let authority = uri.authority().ok_or("the endpoint has no host")?;
        let is_secure = uri.scheme_str() == Some("https");
        Ok(Self {
            name: name.unwrap_or(authority.as_str()).to_owned(),
            client,
            host: authority.host().trim_matches(['[', ']']).to_owned(),
            port: authority.port_u16().unwrap_or(if is_secure { 443 } else { 80 }),
            tls: is_secure.then(connector).transpose()?,
        })
    }

    /// A signed request, as it goes on the wire.
    pub fn request(&self, operation: &str, body: &str) -> Fallible<Vec<u8>> {
        let head =
            self.client.head(&["DynamoDB_20120810.", operation].concat(), body.as_bytes())?;
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let start = format!("POST {path} HTTP/1.1\r\ncontent-length: {}\r\n", body.len());
        let headers = (head.headers.iter())
            .flat_map(|(name, value)| [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"]);
        let parts = [start.as_bytes()].into_iter().chain(headers).chain([b"\r\n", body.as_bytes()]);
        Ok(Vec::from_iter(parts).concat())
    }
}

/// Looks no name up: what a name means can change between the check and the connection.
fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}

/// Trusts the servers that the other commands trust.
fn connector() -> Fallible<TlsConnector> {
    let mut roots = RootCertStore::empty();
    if let RootCerts::Specific(bundle) = statordb::http_client()?.build().tls_config().root_certs()
    {
        roots.add_parsable_certificates(bundle.iter().map(|each| CertificateDer::from(each.der())));
    } else {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    let builder = ClientConfig::builder_with_provider(Tls::cryptography());
    let builder = builder.with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_address_or_localhost_counts_as_this_machine() {
        for host in ["localhost", "LocalHost", "127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1"]
        {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "0.0.0.0", "192.0.2.1", ""] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
