//! A table's definition. The catalog stores these types as JSON, so their fields are part of the
//! data format: a new field needs a default, and an old one is never renamed.

mod backup;
mod billing;
mod index;
mod insights;
mod log;
mod replication;
mod vector;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

pub use backup::{Backup, BackupKind, Filling, Hold, Lease, Recovery, Restored, Snapshot};
pub use billing::{BillingMode, OnDemandLimits, Provisioned, TableClass, Throughput, Warm};
pub use index::{Index, IndexKind, Projection};
pub use insights::{Insights, InsightsMode};
pub use log::{Boundary, Log, Stream, StreamView};
pub use replication::{
    Group, Layout, Mark, Member, Overrides, Reads, Replication, Stamped, Standing,
};
pub use vector::{Distance, SearchRole, VectorIndex};

use crate::Timestamp;
use crate::key::{KeyAttribute, KeyLayout, Space};
use crate::policy::ResourcePolicy;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub id: String,
    /// Counts the changes to this definition.
    pub revision: u64,
    pub created: Timestamp,
    /// A deleted table stays in the catalog for as long as its streams or items can be read.
    pub deleted: Option<Timestamp>,
    pub key: KeyLayout,
    /// The attribute definitions, in the order in which they were given.
    pub attributes: Vec<KeyAttribute>,
    pub indexes: Vec<Index>,
    #[serde(default)]
    pub vector_indexes: Vec<VectorIndex>,
    /// The spaces, of indexes or of expiry, that do not yet cover the items written before them.
    pub backfilling: Vec<Space>,
    /// Holds the size of each item collection. Only a table with local indexes has one.
    pub collections: Option<Space>,
    pub expiry: Option<Expiry>,
    pub log: Option<Log>,
    #[serde(default)]
    pub recovery: Option<Recovery>,
    #[serde(default)]
    pub holds: Vec<Hold>,
    /// Present until a backup or a restored table has all its items.
    #[serde(default)]
    pub filling: Option<Filling>,
    #[serde(default)]
    pub restored: Option<Restored>,
    /// Only a deleted table has one.
    #[serde(default)]
    pub backup: Option<Backup>,
    pub throughput: Throughput,
    /// When the table last became on-demand, if it ever has.
    pub on_demand_since: Option<Timestamp>,
    /// The class and when it was changed, once it has been named.
    pub class: Option<(TableClass, Option<Timestamp>)>,
    pub deletion_protection: bool,
    /// The KMS key that was asked for. It is echoed, and nothing is encrypted with it.
    pub encryption_key: Option<String>,
    pub tags: Tags,
    #[serde(default)]
    pub insights: Vec<Insights>,
    /// Governs the table and its indexes.
    #[serde(default)]
    pub policy: Option<ResourcePolicy>,
    /// By the label of the stream that each governs.
    #[serde(default)]
    pub stream_policies: BTreeMap<String, ResourcePolicy>,
    /// Present if the table is, or once was, a replica of a global table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replication: Option<Box<Replication>>,
}

pub type Tags = BTreeMap<String, String>;

/// Time to live: the attribute that holds each item's expiry, and the space that orders by it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expiry {
    pub attribute: String,
    pub space: Space,
    pub lanes: u32,
}

impl Table {
    /// An on-demand table with nothing but its key.
    pub fn new(name: String, key: KeyLayout, created: Timestamp) -> Self {
        let unique = [name.as_bytes(), &key.space.bytes(), &created.0.to_le_bytes()].concat();
        let id = uuid::Builder::from_random_bytes(XxHash3_128::oneshot(&unique).to_le_bytes())
            .into_uuid();
        Self {
            name,
            id: id.to_string(),
            revision: 0,
            created,
            deleted: None,
            attributes: key.declared().cloned().collect(),
            key,
            indexes: Vec::new(),
            vector_indexes: Vec::new(),
            backfilling: Vec::new(),
            collections: None,
            expiry: None,
            log: None,
            recovery: None,
            holds: Vec::new(),
            filling: None,
            restored: None,
            backup: None,
            throughput: Throughput::default(),
            on_demand_since: None,
            class: None,
            deletion_protection: false,
            encryption_key: None,
            tags: BTreeMap::new(),
            insights: Vec::new(),
            policy: None,
            stream_policies: BTreeMap::new(),
            replication: None,
        }
    }

    /// An empty table like this one, in spaces of its own, without a log or a history.
    pub fn copy(&self, name: String, now: Timestamp, mut new_space: impl FnMut() -> Space) -> Self {
        let key = KeyLayout { space: new_space(), ..self.key.clone() };
        let mut own = vec![key.space];
        let Self { name, id, revision, created, deleted, key, .. } = Self::new(name, key, now);
        let mut copy = Self { name, id, revision, created, deleted, key, ..self.clone() };
        (copy.backfilling, copy.holds, copy.replication) = Default::default();
        (copy.log, copy.recovery, copy.filling, copy.restored, copy.backup) = Default::default();
        let derived = (copy.collections.iter_mut())
            .chain(copy.expiry.iter_mut().map(|expiry| &mut expiry.space))
            .chain(copy.indexes.iter_mut().map(|index| &mut index.key.space))
            .chain(copy.vector_indexes.iter_mut().map(|index| &mut index.key.space));
        for space in derived {
            *space = new_space();
            own.push(*space);
        }
        let indexes = self.indexes.iter().zip(&copy.indexes).map(|(old, new)| (&old.key, &new.key));
        let moved = indexes.chain([(&self.key, &copy.key)]).filter_map(|(old, new)| {
            let setting = self.insights.iter().find(|setting| setting.space == old.space)?;
            Some(Insights { space: new.space, ..*setting })
        });
        copy.insights = moved.collect();
        assert_eq!(copy.spaces().len(), own.len(), "a copy shares no space with its original");
        copy
    }

    /// The snapshot that the server is filling this table or backup from.
    pub fn copied_from(&self) -> Option<Snapshot> {
        match self.filling? {
            Filling::Copy(snapshot) => Some(snapshot),
            Filling::Import | Filling::Upload { .. } => None,
        }
    }

    /// The table's place in a global table, for as long as it has one.
    pub fn global(&self) -> Option<&Replication> {
        self.replication.as_deref().filter(|it| it.standing() != Standing::Gone)
    }

    /// False until a restored table, a backup or a new replica has all its items.
    pub fn is_whole(&self) -> bool {
        self.filling.is_none()
            && self.replication.as_ref().is_none_or(|it| it.standing() != Standing::Creating)
    }

    pub fn index(&self, name: &str) -> Option<&Index> {
        self.indexes.iter().find(|index| index.name == name)
    }

    pub fn vector_index(&self, name: &str) -> Option<&VectorIndex> {
        self.vector_indexes.iter().find(|index| index.name == name)
    }

    pub fn indexes_of(&self, kind: IndexKind) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(move |index| index.kind == kind)
    }

    pub fn billing_mode(&self) -> BillingMode {
        if self.throughput.provisioned.is_some() {
            BillingMode::Provisioned
        } else {
            BillingMode::PayPerRequest
        }
    }

    pub fn is_backfilling(&self, space: Space) -> bool {
        self.backfilling.contains(&space)
    }

    /// The stream that takes new records.
    pub fn open_stream(&self) -> Option<&Stream> {
        self.latest_stream().filter(|stream| stream.closed.is_none())
    }

    pub fn latest_stream(&self) -> Option<&Stream> {
        self.log.as_ref()?.streams.last()
    }

    /// Whether a key of the table or of an index, or a search schema, uses the attribute.
    pub fn uses_attribute(&self, name: &str) -> bool {
        self.key.declares(name)
            || self.indexes.iter().any(|index| index.key.declares(name))
            || self.vector_indexes.iter().any(|index| index.searchable(name).is_some())
    }

    /// The spaces that hold this table's data. One that leaves the list is emptied.
    pub fn spaces(&self) -> Vec<Space> {
        let mut spaces = Vec::from_iter(self.log.as_ref().map(|log| log.space));
        spaces.extend(self.holds.iter().map(|hold| hold.space));
        if self.deleted.is_none() || self.backup.is_some() || !self.holds.is_empty() {
            spaces.push(self.key.space);
        }
        // A deleted replica still sends what its log holds.
        if self.deleted.is_none() || self.log.is_some() {
            spaces.extend(self.replication.as_ref().map(|replication| replication.space));
        }
        if self.deleted.is_none() {
            spaces.extend(self.collections);
            spaces.extend(self.expiry.as_ref().map(|expiry| expiry.space));
            spaces.extend(self.indexes.iter().map(|index| index.key.space));
            spaces.extend(self.vector_indexes.iter().map(|index| index.key.space));
        }
        spaces
    }
}
