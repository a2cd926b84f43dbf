//! What is stored of a job. These types are JSON in the data format: a new field needs a default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statordb_model::key::Space;
use statordb_model::schema::Table;
use statordb_model::{Timestamp, wire_enum};

use crate::buckets::{Failure, Object};
use crate::snapshot::Position;
use crate::snapshot::changes::Gathered;

wire_enum! {
    /// Spelt as in an ARN.
    pub(crate) enum Kind {
        Export = "export",
        Import = "import",
        Bulk = "bulk-operation",
    }
}

wire_enum! {
    pub(crate) enum Status {
        InProgress = "IN_PROGRESS",
        Completed = "COMPLETED",
        CompletedWithErrors = "COMPLETED_WITH_ERRORS",
        Cancelling = "CANCELLING",
        Cancelled = "CANCELLED",
        Failed = "FAILED",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub kind: Kind,
    /// The last part of its ARN.
    pub id: String,
    /// Of its hold or its new table. No other job has the same.
    pub space: Space,
    pub table: Space,
    pub table_name: String,
    pub table_id: String,
    /// The JSON that started it.
    pub request: String,
    pub token: Option<String>,
    pub is_accelerated: bool,
    /// An export shows the table at `moment`, or else its changes from `since` until then.
    pub since: Option<Timestamp>,
    pub moment: Timestamp,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub status: Status,
    pub failure: Option<Failure>,
    pub progress: Progress,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// Items exported, or records read.
    pub items: u64,
    /// The data files that have been written.
    pub files: u64,
    /// Whether the table or the last object has been read to its end.
    pub is_read: bool,

    pub gathered: Gathered,
    pub position: Position,
    pub billed_bytes: u64,

    /// The object being read, and how many of its records are done.
    pub object: Option<Object>,
    pub records: u64,
    pub is_object_read: bool,
    /// Of the objects before that one, and of the part of it that has been read.
    pub earlier: Sizes,
    pub current: Sizes,
    pub total_bytes: Option<u64>,
    pub failed: u64,
    /// Where and why the first few failed.
    pub errors: Vec<String>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sizes {
    pub stored: u64,
    pub uncompressed: u64,
}

/// The bytes that puts are billed by, for the table and for each index by its name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub table: u64,
    pub local: BTreeMap<String, u64>,
    pub global: BTreeMap<String, u64>,
    pub vector: BTreeMap<String, u64>,
}

impl Progress {
    pub fn sizes(&self) -> Sizes {
        Sizes {
            stored: self.earlier.stored + self.current.stored,
            uncompressed: self.earlier.uncompressed + self.current.uncompressed,
        }
    }
}

impl Record {
    pub fn new(kind: Kind, table: &Table, space: Space, now: Timestamp) -> Self {
        Self {
            kind,
            id: format!("{:014}-{:08x}", now.0 / 1000, space.0),
            space,
            table: table.key.space,
            table_name: table.name.clone(),
            table_id: table.id.clone(),
            request: String::new(),
            token: None,
            is_accelerated: false,
            since: None,
            moment: now,
            started: now,
            ended: None,
            status: Status::InProgress,
            failure: None,
            progress: Progress::default(),
        }
    }

    pub fn name(&self) -> String {
        self.kind.name(&self.table_name, &self.id)
    }

    pub fn arn(&self, region: &str) -> String {
        format!("{}/{}/{}", self.table_arn(region), self.kind, self.id)
    }

    pub fn table_arn(&self, region: &str) -> String {
        statordb_model::arn::table_arn(region, &self.table_name)
    }
}

impl Kind {
    /// What a job is stored under. Lists run backwards through these: AWS orders exports by their
    /// ARNs, and other jobs by their age.
    pub fn name(self, table: &str, id: &str) -> String {
        match self {
            Self::Export => format!("{self}/{table}/{self}/{id}"),
            Self::Import | Self::Bulk => format!("{self}/{id}"),
        }
    }
}
