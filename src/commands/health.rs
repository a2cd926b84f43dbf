//! `statordb health`

use std::process::ExitCode;
use std::time::Duration;

use statordb_insight::text::printable;
use statordb_server::Tls;
use ureq::Agent;
use ureq::tls::TlsConfig;

use super::Outcome;
use super::serve::DEFAULT_PORT;

const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// The server's port on this machine
    #[arg(long, env = "STATORDB_PORT", default_value_t = DEFAULT_PORT)]
    port: u16,
}

pub fn run(arguments: &Arguments) -> Outcome {
    // A certificate is for the server's public name, and this request holds no secret.
    let tls = TlsConfig::builder()
        .disable_verification(true)
        .unversioned_rustls_crypto_provider(Tls::cryptography());
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .tls_config(tls.build())
        .timeout_global(Some(TIMEOUT));
    let agent = Agent::from(config.build());
    let address = format!("127.0.0.1:{}", arguments.port);
    let ask = |scheme| agent.get(format!("{scheme}://{address}/")).call();
    // Trying both spares a container's health check from knowing the server's flags.
    let mut reply = ask("http")
        .or_else(|error| ask("https").map_err(|_| error))
        .map_err(|cause| format!("cannot reach {address}: {cause}"))?;
    if reply.status() == 200 {
        return Ok(ExitCode::SUCCESS);
    }
    let cause = reply.body_mut().read_to_string().unwrap_or_default();
    Err(format!("{address} answers {}: {}", reply.status(), printable(cause.trim())).into())
}
