//! RestoreTableToPointInTime

use serde::Deserialize;
use statordb_model::schema::{Restored, Table};
use statordb_model::{Error, ErrorKind, Result, Timestamp, arn};

use crate::Call;
use crate::backups::restore::{Source, TargetRequest};
use crate::backups::{recovery, table_not_found};
use crate::catalog::{TableRef, Tables};
use crate::constraints::Constraints;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Request {
    source_table_name: Option<String>,
    source_table_arn: Option<String>,
    use_latest_restorable_time: Option<bool>,
    restore_date_time: Option<f64>,
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    target: TargetRequest,
}

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let mut constraints = Constraints::default();
    request.source_table_name.iter().for_each(|name| constraints.name("sourceTableName", name));
    let target = request.target.check(&mut constraints);
    constraints.finish()?;
    let name = match (&request.source_table_name, &request.source_table_arn) {
        (Some(source), None) | (None, Some(source)) => arn::table_name(source),
        _ => return Err(exactly_one("SourceTableArn", "SourceTableName")),
    };
    let seconds = request.restore_date_time;
    if seconds.is_some() == (request.use_latest_restorable_time == Some(true)) {
        return Err(exactly_one("RestoreDateTime", "UseLatestRestorableTime"));
    }
    let restored = target.restore(call, |tables, now| {
        let table = find(tables, name)?;
        let rewind_to = moment(&table, seconds, now)?;
        let moment = rewind_to.or(table.deleted).unwrap_or(now);
        let summary = Restored { table_arn: call.table_arn(name), backup_arn: None, moment };
        Ok(Source { table, rewind_to, summary })
    });
    restored.await
}

fn exactly_one(first: &str, second: &str) -> Error {
    Error::validation(format!("Invalid Request: Exactly one of {first} and {second} is required"))
}

/// The table with this name, or else the last deleted one whose system backup is still there.
fn find(tables: &Tables, name: &str) -> Result<TableRef> {
    let deleted = || {
        let kept = tables.by_space.values().filter(|table| table.recovery.is_some());
        kept.filter(|table| table.name == name).max_by_key(|table| table.deleted)
    };
    tables.by_name.get(name).or_else(deleted).cloned().ok_or_else(|| table_not_found(name))
}

/// The moment to rewind to, if the request names one.
fn moment(table: &Table, seconds: Option<f64>, now: Timestamp) -> Result<Option<Timestamp>> {
    let period = recovery::period(table, now)?;
    let Some(seconds) = seconds else { return Ok(None) };
    match recovery::millisecond(&period, seconds) {
        Some(millisecond) => Ok(Some(*millisecond.end())),
        None => Err(Error::new(
            ErrorKind::InvalidRestoreTime,
            format!(
                "RestoreDateTime must be between EarliestRestorableDateTime {}Z and LatestRestorableDateTime {}Z",
                period.start().civil(),
                period.end().civil()
            ),
        )),
    }
}
