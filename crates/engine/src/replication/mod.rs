//! Global tables: each region takes writes, and sends them to each of the others.
//!
//! **Items.** Every write gives its item a version, a deletion leaves a tombstone, and the higher
//! version wins (`write::replicated`). So a change can arrive late, twice or out of order.
//!
//! **Links.** A [`link`] follows the table's log for one other region. It passes over the records
//! that replication made, so nothing echoes. Where the log is not enough it also *copies*: it sends
//! every item and tombstone, and the receiver keeps the newer. That happens for a new replica, when
//! records were trimmed before they were sent, and when a region has gone, whose last writes may
//! have reached only some of the others, or has forgotten writes ([`lapse`]).
//!
//! **Members and settings** are a `Group` in each region's definition of the table. Links carry it
//! both ways, and each side merges it ([`group`]).
//!
//! **Tombstones** go once no write that they beat can still arrive: see [`tombstones`].

mod gather;
mod group;
mod lapse;
mod link;
mod links;
mod members;
mod message;
mod overrides;
mod progress;
mod receive;
mod settings;
mod status;
mod tombstones;

use async_trait::async_trait;
use statordb_model::{Error, Result};

pub use links::Links;
pub(crate) use members::{check_can_leave, update};
pub use message::REPLICATE_TARGET;
pub(crate) use progress::release_log;
pub(crate) use receive::receive;
pub(crate) use settings::share_settings;
pub use status::LinkStatus;
pub(crate) use status::{Replicas, link_statuses};
pub(crate) use tombstones::{Tombstones, grave_key};

use crate::Engine;

/// Another region.
#[async_trait]
pub trait Peer: Send + Sync {
    /// Runs [`REPLICATE_TARGET`] there, from JSON to JSON. A region that cannot be reached gives
    /// `ServiceUnavailable`.
    async fn call(&self, request: Vec<u8>) -> Result<Vec<u8>>;
}

impl Engine {
    /// Fails if the data holds a replica that belongs to a region of another name.
    pub fn check_region(&self) -> Result<()> {
        for table in self.catalog.tables().by_name.values() {
            if let Some(replica) = table.global().filter(|it| it.region != self.options.region) {
                return Err(Error::validation(format!(
                    "{} is the replica of a global table in {1}: give --region {1}",
                    table.name, replica.region
                )));
            }
        }
        Ok(())
    }
}
