//! Backups, restores and recovery to a point in time.
//!
//! A backup is an entry in the catalog that looks like a deleted table, but keeps the space of its
//! items. `jobs::copy` fills it from a snapshot, and fills a restored table in the same way. A
//! system backup needs no copying: it is the deleted table's own entry.

pub(crate) mod description;
pub(crate) mod recovery;
pub(crate) mod restore;
pub(crate) mod transfer;

use std::ops::RangeInclusive;

use statordb_model::arn::{self, Arn};
use statordb_model::key::Space;
use statordb_model::schema::{Backup, BackupKind, Filling, Table};
use statordb_model::{Error, ErrorKind, Result, Timestamp};

use crate::Call;
use crate::catalog::{TableRef, Tables};
use crate::constraints::Constraints;

const ARN_LENGTHS: RangeInclusive<usize> = 37..=1024;

/// The table that a request names. These operations have an error of their own for a missing one.
pub(crate) fn table(call: &Call<'_>, name_or_arn: &str) -> Result<TableRef> {
    call.managed_table(name_or_arn).map_err(|error| match error.kind() {
        ErrorKind::ResourceNotFound => table_not_found(arn::table_name(name_or_arn)),
        _ => error,
    })
}

pub(crate) fn table_not_found(name: &str) -> Error {
    Error::new(ErrorKind::TableNotFound, format!("Table not found: {name}"))
}

/// Refuses a table that is still being filled, with the kind of error that the operation has for that.
pub(crate) fn check_is_whole(table: &Table, kind: ErrorKind) -> Result<()> {
    match table.filling {
        Some(Filling::Import) => {
            Err(Error::new(kind, format!("Table is being imported: {}", table.name)))
        }
        Some(_) => Err(Error::new(kind, format!("Table is being restored: {}", table.name))),
        None if !table.is_whole() => {
            Err(Error::new(kind, format!("Replica is being created: {}", table.name)))
        }
        None => Ok(()),
    }
}

/// What a table has to say about a backup that is made of it now.
pub(crate) fn label(table: &Table, name: String, kind: BackupKind, created: Timestamp) -> Backup {
    Backup { name, kind, created, stream: table.open_stream().map(|stream| stream.view) }
}

/// Keeps a table that is being deleted as a system backup, if it has recovery on.
pub(crate) fn keep_deleted(table: &mut Table, now: Timestamp) {
    let name = format!("{}$DeletedTableBackup", table.name);
    table.backup = table.recovery.map(|_| label(table, name, BackupKind::System, now));
    table.filling = None;
}

/// Deletes a backup. Its items go once nothing holds them.
pub(crate) fn discard(entry: &mut Table) {
    (entry.backup, entry.recovery, entry.filling) = (None, None, None);
}

/// The last part of a backup's ARN. Backups are listed in its order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BackupId {
    millisecond: u64,
    space: Space,
}

impl BackupId {
    pub fn of(entry: &Table) -> Option<Self> {
        Some(Self { millisecond: entry.backup.as_ref()?.created.0 / 1000, space: entry.key.space })
    }

    fn parse(text: &str) -> Option<Self> {
        let (millisecond, space) = text.split_once('-')?;
        let space = Space(u32::from_str_radix(space, 16).ok()?);
        Some(Self { millisecond: millisecond.parse().ok()?, space })
    }

    pub fn arn(self, table_arn: &str) -> String {
        format!("{table_arn}/backup/{:014}-{:08x}", self.millisecond, self.space.0)
    }
}

/// A backup's ARN as a request gave it.
pub(crate) struct BackupArn(String);

impl BackupArn {
    pub fn check(member: &str, text: Option<String>, constraints: &mut Constraints) -> Self {
        Self(constraints.text(member, text, ARN_LENGTHS))
    }

    /// The table's name and the id, which is absent if this server could not have given it.
    pub fn parts(&self) -> Result<(&str, Option<BackupId>)> {
        match Arn::parse(&self.0) {
            Some(Arn { table, child: Some(("backup", id)) }) => {
                // Policies compare text, so a backup has only one spelling.
                Ok((table, BackupId::parse(id).filter(|id| self.0.ends_with(&id.arn("")))))
            }
            _ => Err(Error::validation("Invalid Request: BackupArn is not valid")),
        }
    }

    pub fn find(&self, tables: &Tables) -> Result<TableRef> {
        let (name, id) = self.parts()?;
        let entry = id.and_then(|id| tables.by_space.get(&id.space));
        let entry = entry.filter(|entry| entry.name == name && BackupId::of(entry) == id);
        entry.cloned().ok_or_else(|| {
            Error::new(ErrorKind::BackupNotFound, format!("Backup not found: {}", self.0))
        })
    }

    pub fn in_use(&self, reason: &str) -> Error {
        Error::new(ErrorKind::BackupInUse, format!("Backup is {reason}: {}", self.0))
    }
}
