//! A DynamoDB you can run yourself. This library starts one inside your process:
//!
//! ```
//! let server = statordb::Server::in_memory()?;
//! assert!(server.endpoint().starts_with("http://127.0.0.1:"));
//! # Ok::<(), statordb::StartError>(())
//! ```
//!
//! Give [`Server::endpoint`] to any AWS SDK. Each server has its own tables, and stops when dropped.

mod config;
mod exposure;
mod http_client;
#[cfg(feature = "cluster")]
mod local_cluster;
mod peers;
mod s3;
mod server;
mod setup;

pub use config::{Config, S3, S3Endpoint, Storage, TlsFiles};
#[doc(hidden)]
pub use http_client::http_client;
#[cfg(feature = "cluster")]
pub use local_cluster::LocalCluster;
pub use server::{Server, StartError};
pub use setup::Setup;
pub use statordb_server::sigv4::Credentials;
#[cfg(feature = "cluster")]
pub use statordb_store::ClusterOptions;
