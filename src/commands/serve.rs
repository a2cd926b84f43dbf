//! `statordb serve`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use statordb::{Config, Server, Storage, TlsFiles};
use tracing::level_filters::LevelFilter;

use super::signals::Signals;
use super::transfer::init::InitOptions;
use super::{Outcome, regions, rehearsal};

pub const DEFAULT_FOLDER: &str = "./statordb-data";
pub const DEFAULT_PORT: u16 = 8000;
/// For data files, and for connections that are being refused.
const SPARE_DESCRIPTORS: u64 = 512;

#[derive(clap::Args)]
pub struct Arguments {
    /// The name or address to listen on
    #[arg(long, env = "STATORDB_HOST", default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, env = "STATORDB_PORT", default_value_t = DEFAULT_PORT)]
    port: u16,
    /// The folder that holds the data [default: ./statordb-data]
    #[arg(long, env = "STATORDB_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Keep nothing: the data ends with the server
    #[arg(long, env = "STATORDB_IN_MEMORY", value_parser = BoolishValueParser::new())]
    in_memory: bool,
    /// Stop when standard input is closed, so as not to outlive the program that holds that pipe
    #[arg(long, env = "STATORDB_STOP_WITH_STDIN", value_parser = BoolishValueParser::new())]
    stop_with_stdin: bool,
    #[cfg(feature = "cluster")]
    #[command(flatten)]
    cluster: super::cluster::Membership,
    /// The memory that copies of vector indexes may take together
    #[arg(long, env = "STATORDB_VECTOR_CACHE_MB", value_name = "MB",
        default_value_t = Config::default().vector_cache_bytes >> 20)]
    vector_cache_mb: usize,
    /// The least time that a vector index added by UpdateTable spends in each of its two phases
    #[arg(long, env = "STATORDB_VECTOR_INDEX_PHASE_SECONDS", value_name = "SECONDS",
        default_value_t = Config::default().vector_index_phase.as_secs())]
    vector_index_phase_seconds: u64,
    #[command(flatten)]
    rehearsal: rehearsal::Flags,
    #[command(flatten)]
    init: InitOptions,
    #[command(flatten)]
    s3: super::s3::S3Flags,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    regions: regions::Flags,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    logs: Logs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
struct Access {
    /// Accept only requests signed with a key in this file (see `statordb keys add`)
    #[arg(long, env = "STATORDB_KEYS", value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Listen beyond loopback without keys
    #[arg(long, env = "STATORDB_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    allow_anonymous: bool,
    /// A name that a server without keys answers to, or *; may be repeated
    #[arg(long, env = "STATORDB_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// An origin whose web pages may call the server, or *; may be repeated
    #[arg(long, env = "STATORDB_CORS", value_name = "ORIGIN", value_delimiter = ',')]
    cors: Vec<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, env = "STATORDB_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "STATORDB_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Declare that the disks are encrypted, so that a server with keys accepts SSESpecification
    #[arg(long, env = "STATORDB_ENCRYPTED_AT_REST", value_parser = BoolishValueParser::new())]
    encrypted_at_rest: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Memory for the data folder's pages, such as 512M or 4G; recent writes take up to 128M more
    /// [default: 256M]
    #[arg(long, env = "STATORDB_CACHE_SIZE", value_name = "SIZE", value_parser = parse_size)]
    cache_size: Option<usize>,
    /// Memory for large requests and replies under way [default: 256M]
    #[arg(long, env = "STATORDB_REQUEST_MEMORY", value_name = "SIZE", value_parser = parse_size)]
    request_memory: Option<usize>,
    /// Further connections are told to try again
    #[arg(long, env = "STATORDB_MAX_CONNECTIONS", value_name = "COUNT")]
    #[arg(default_value_t = Config::default().max_connections)]
    max_connections: u32,
    /// How long a client may idle, or take to send a request or to read a reply
    #[arg(long, env = "STATORDB_CLIENT_TIMEOUT", value_name = "SECONDS")]
    #[arg(default_value_t = Config::default().client_timeout.as_secs())]
    client_timeout: u64,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logs")]
struct Logs {
    /// The form of the lines on standard error
    #[arg(long, env = "STATORDB_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// off, error, warn, info, or debug for a line for each request
    #[arg(long, env = "STATORDB_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Access {
    fn apply(self, config: &mut Config) {
        config.keys = self.keys;
        config.allow_anonymous = self.allow_anonymous;
        config.allowed_hosts = self.allow_host;
        config.cors_origins = self.cors;
        config.tls =
            self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key });
        config.encrypted_at_rest = self.encrypted_at_rest;
    }
}

impl Limits {
    fn apply(self, config: &mut Config) {
        config.cache_bytes = self.cache_size.unwrap_or(config.cache_bytes);
        config.request_memory_bytes = self.request_memory.unwrap_or(config.request_memory_bytes);
        config.max_connections = self.max_connections;
        config.client_timeout = Duration::from_secs(self.client_timeout);
    }
}

impl Logs {
    fn start(self) {
        let logs = tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(self.log_level);
        // Reporting a line that a full disk refused would panic, on the thread that is to recover.
        let logs = logs.log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => logs.with_target(false).init(),
            LogFormat::Json => logs.json().flatten_event(true).with_target(false).init(),
        }
    }
}

/// The unit is required, since a bare 512 is more likely meant as megabytes than as bytes.
fn parse_size(text: &str) -> Result<usize, &'static str> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let unit_bytes = match unit.trim().to_ascii_uppercase().as_str() {
        "K" | "KB" | "KIB" => Some(1 << 10),
        "M" | "MB" | "MIB" => Some(1 << 20),
        "G" | "GB" | "GIB" => Some(1 << 30),
        _ => None,
    };
    let bytes =
        unit_bytes.and_then(|unit_bytes| count.parse::<usize>().ok()?.checked_mul(unit_bytes));
    bytes.ok_or("a size is a whole number and a unit, such as 512M or 4G")
}

/// Many systems start a process with room for only 1,024 descriptors.
fn allow_descriptors(connections: u32) {
    let wanted = u64::from(connections) + SPARE_DESCRIPTORS;
    if let Ok(allowed) = rlimit::increase_nofile_limit(wanted)
        && allowed < wanted
    {
        tracing::warn!(allowed, wanted, "the limit on open files is too low for --max-connections");
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let mut config = Config::default();
    config.host = arguments.host;
    config.port = arguments.port;
    config.vector_cache_bytes = arguments.vector_cache_mb.saturating_mul(1 << 20);
    config.vector_index_phase = Duration::from_secs(arguments.vector_index_phase_seconds);
    #[cfg(feature = "cluster")]
    let cluster = arguments.cluster.storage(arguments.in_memory || arguments.data_dir.is_some())?;
    config.storage = match (arguments.in_memory, arguments.data_dir) {
        (true, Some(_)) => {
            return Err(
                "give --data-dir (STATORDB_DATA_DIR) or --in-memory (STATORDB_IN_MEMORY), not both"
                    .into(),
            );
        }
        (true, None) => Storage::Memory,
        (false, folder) => Storage::Folder(folder.unwrap_or_else(|| DEFAULT_FOLDER.into())),
    };
    #[cfg(feature = "cluster")]
    if let Some(cluster) = cluster {
        config.storage = cluster;
    }
    config.s3 = arguments.s3.s3()?;
    arguments.rehearsal.apply(&mut config);
    arguments.access.apply(&mut config);
    arguments.regions.apply(&mut config);
    arguments.limits.apply(&mut config);
    arguments.logs.start();
    allow_descriptors(config.max_connections);
    let signals = Signals::listen()?;
    let init = arguments.init;
    let server = Server::start_with(config.clone(), move |setup| {
        init.apply(setup).map_err(|error| error.to_string())
    })?;
    // A closed standard output is no reason to stop serving.
    drop(greet(&server.endpoint(), &config));
    if arguments.stop_with_stdin {
        signals.wait_or(|| drop(io::copy(&mut io::stdin(), &mut io::sink())));
    } else {
        signals.wait();
    }
    drop(server);
    Ok(ExitCode::SUCCESS)
}

fn greet(endpoint: &str, config: &Config) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "statordb {} is listening on {endpoint}", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "The console is at {endpoint}{}", statordb_console::ROOT)?;
    match &config.storage {
        Storage::Folder(path) => writeln!(out, "Data is kept in {}", path.display())?,
        #[cfg(feature = "cluster")]
        Storage::Cluster(..) => writeln!(out, "Data is kept in MongoDB")?,
        _ => writeln!(out, "Data is in memory, and ends with the server")?,
    }
    regions::announce(config, &mut out)?;
    rehearsal::announce(config, &mut out)?;
    if let Some(keys) = &config.keys {
        return writeln!(out, "Requests must be signed with a key from {}", keys.display());
    }
    writeln!(out, "Try it:\n  AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local \\")?;
    let region = &config.region;
    writeln!(out, "    aws dynamodb list-tables --region {region} --endpoint-url {endpoint}")
}
