//! What a server is started with.

use std::path::PathBuf;
use std::time::Duration;

use statordb_engine::Options;
use statordb_store::EmbeddedOptions;

/// The default is a server in memory, on a free loopback port, that accepts any credentials.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The name or address to listen on.
    pub host: String,
    /// Port 0 picks a free one.
    pub port: u16,
    pub storage: Storage,
    /// The memory that copies of vector indexes may take together.
    pub vector_cache_bytes: usize,
    /// The least time that a vector index added to a table spends allocating, and then backfilling.
    pub vector_index_phase: Duration,
    /// A file made by `statordb keys add`. With one, every request must be signed.
    pub keys: Option<PathBuf>,
    /// Lets a server without keys listen beyond loopback.
    pub allow_anonymous: bool,
    /// The names by which a server without keys may be reached, besides addresses and `localhost`.
    pub allowed_hosts: Vec<String>,
    /// The origins whose web pages may call the server, such as `http://localhost:3000`.
    pub cors_origins: Vec<String>,
    pub tls: Option<TlsFiles>,
    /// Declares that the disks are encrypted, so that a server with keys may say so of its tables.
    pub encrypted_at_rest: bool,
    /// The most memory that the pages of a data folder take.
    pub cache_bytes: usize,
    /// The most memory that large requests and replies take while they are under way.
    pub request_memory_bytes: usize,
    pub max_connections: u32,
    /// How long a client may idle, or take to send a request or to read a reply.
    pub client_timeout: Duration,
    /// Refuses requests beyond a table's, index's or partition's throughput, as AWS does.
    pub throttle: bool,
    /// Makes eventually consistent reads lag, by between half of this and all of it.
    pub stale_reads: Option<Duration>,
    /// Decides the lag of each stale read.
    pub seed: u64,
    /// The name that ARNs hold, and by which the other regions know this one.
    pub region: String,
    /// The name and URL of each other region in which tables may have replicas.
    pub peers: Vec<(String, String)>,
    /// Without it, exports, imports and bulk puts are refused.
    pub s3: Option<S3>,
}

#[derive(Clone)]
#[non_exhaustive]
pub enum Storage {
    /// The data ends with the server.
    Memory,
    /// A data folder, which is made if it is missing.
    Folder(PathBuf),
    /// The MongoDB deployment with this connection string, which other servers may share.
    #[cfg(feature = "cluster")]
    Cluster(String, crate::ClusterOptions),
}

/// Leaves out the connection string, which may hold a password.
impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Memory => f.write_str("Memory"),
            Self::Folder(path) => f.debug_tuple("Folder").field(path).finish(),
            #[cfg(feature = "cluster")]
            Self::Cluster(..) => f.debug_tuple("Cluster").finish_non_exhaustive(),
        }
    }
}

/// Where the buckets are that exports, imports and bulk puts name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum S3 {
    /// Each folder in this one is a bucket.
    Folder(PathBuf),
    Endpoint(S3Endpoint),
}

#[derive(Clone)]
pub struct S3Endpoint {
    /// Such as `https://s3.us-east-1.amazonaws.com`.
    pub url: String,
    pub region: String,
    /// Without any, requests go unsigned.
    pub credentials: Option<crate::Credentials>,
}

/// Leaves out the credentials.
impl std::fmt::Debug for S3Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("S3Endpoint").field("url", &self.url).finish_non_exhaustive()
    }
}

/// Both are PEM files.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The server's certificate, then any intermediates.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Default for Config {
    fn default() -> Self {
        let Options { region, vector_cache_bytes, vector_index_phase, .. } = Options::default();
        Self {
            host: "127.0.0.1".to_owned(),
            port: 0,
            storage: Storage::Memory,
            vector_cache_bytes,
            vector_index_phase,
            keys: None,
            allow_anonymous: false,
            allowed_hosts: Vec::new(),
            cors_origins: Vec::new(),
            tls: None,
            encrypted_at_rest: false,
            cache_bytes: EmbeddedOptions::default().cache_bytes,
            request_memory_bytes: 256 << 20,
            max_connections: 4096,
            client_timeout: Duration::from_secs(60),
            throttle: false,
            stale_reads: None,
            seed: 0,
            region,
            peers: Vec::new(),
            s3: None,
        }
    }
}
