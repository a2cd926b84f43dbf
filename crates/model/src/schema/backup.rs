//! What a table's definition holds for backups, restores and recovery to a point in time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::StreamView;
use crate::key::Space;
use crate::{Timestamp, wire_enum};

const DAY: Duration = Duration::from_secs(86_400);

/// Point-in-time recovery, which keeps the table's log for its period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovery {
    /// The log is whole from here on, as far as the period reaches.
    pub since: Timestamp,
    pub days: u32,
}

impl Recovery {
    pub const DAYS_MAX: u32 = 35;

    /// The earliest moment that the table can be restored to.
    pub fn earliest(self, now: Timestamp) -> Timestamp {
        self.since.max(now - DAY * self.days)
    }
}

wire_enum! {
    pub enum BackupKind {
        User = "USER",
        System = "SYSTEM",
    }
}

/// Makes a catalog entry a backup: the definition of a table that is not served, and its items.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    pub name: String,
    pub kind: BackupKind,
    pub created: Timestamp,
    /// The stream that the table had open.
    pub stream: Option<StreamView>,
}

impl Backup {
    pub fn expires(&self) -> Option<Timestamp> {
        (self.kind == BackupKind::System).then(|| self.created + DAY * Recovery::DAYS_MAX)
    }
}

/// Keeps a table readable as of one moment, even once it is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// Holds the items that have changed since the moment, as they were.
    pub space: Space,
    pub taken: Timestamp,
    /// The revision that added the hold. Writes under it and later ones are after the moment.
    pub revision: u64,
    /// A time before the hold was taken. Writes later than that are after the moment too.
    pub rewind_to: Option<Timestamp>,
    /// Absent if the reader is a job of the server.
    pub lease: Option<Lease>,
    /// Whether the reader is an export, which ends the hold itself.
    #[serde(default)]
    pub is_exported: bool,
}

/// Names a hold and its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub table: Space,
    pub hold: Space,
}

/// Keeps something for a client that may never come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub id: u64,
    pub until: Timestamp,
}

/// Where the items come from that a table or backup does not have yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Filling {
    Copy(Snapshot),
    /// A job reads them from S3.
    Import,
    /// A client sends them. The stream and recovery start when it has finished.
    Upload {
        lease: Lease,
        stream: Option<StreamView>,
        recovery_days: Option<u32>,
    },
}

/// What a table was restored from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restored {
    pub table_arn: String,
    pub backup_arn: Option<String>,
    pub moment: Timestamp,
}
