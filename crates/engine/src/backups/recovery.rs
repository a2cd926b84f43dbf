//! A table's setting for point-in-time recovery.

use std::ops::RangeInclusive;

use statordb_model::schema::{Recovery, Table};
use statordb_model::{Error, ErrorKind, ObjectWriter, Result, Timestamp};

use crate::catalog::Edit;
use crate::{Options, log};

/// Keeps the last `days` days restorable, or with none, turns recovery off.
pub(crate) fn set(table: &mut Table, days: Option<u32>, options: &Options, edit: &mut Edit) {
    // A longer period does not bring back what the shorter one has let go.
    let since = table.recovery.map_or(edit.now, |recovery| recovery.earliest(edit.now));
    table.recovery = days.map(|days| Recovery { since, days });
    if days.is_some() {
        log::ensure(table, options, edit);
    }
}

/// The moments that the table can be rewound to.
pub(crate) fn period(table: &Table, now: Timestamp) -> Result<RangeInclusive<Timestamp>> {
    let Some(recovery) = table.recovery else {
        let message = format!("Point in time recovery is not enabled for table '{}'", table.name);
        return Err(Error::new(ErrorKind::PointInTimeRecoveryUnavailable, message));
    };
    Ok(recovery.earliest(now)..=table.deleted.unwrap_or(now))
}

/// The moments of the period that a request's time stands for, if it is in the period.
pub(crate) fn millisecond(
    period: &RangeInclusive<Timestamp>,
    seconds: f64,
) -> Option<RangeInclusive<Timestamp>> {
    let (earliest, latest) = (*period.start(), *period.end());
    // Times are reported to the millisecond, and some clients send only the whole seconds.
    let start = Timestamp(((seconds * 1000.0).round() as u64).saturating_mul(1000));
    if start.whole_seconds() < earliest.whole_seconds() || start > latest || earliest > latest {
        return None;
    }
    Some(start.max(earliest)..=Timestamp(start.0 + 999).clamp(earliest, latest))
}

/// A reply whose one member is the `ContinuousBackupsDescription`.
pub(crate) fn reply(table: &Table, now: Timestamp) -> Vec<u8> {
    ObjectWriter::to_vec(|reply| {
        let mut description = reply.object("ContinuousBackupsDescription");
        description.value("ContinuousBackupsStatus", "ENABLED");
        let mut out = description.object("PointInTimeRecoveryDescription");
        let status = if table.recovery.is_some() { "ENABLED" } else { "DISABLED" };
        out.value("PointInTimeRecoveryStatus", status);
        if let Some(recovery) = table.recovery {
            out.value("RecoveryPeriodInDays", &recovery.days);
            out.value("EarliestRestorableDateTime", &recovery.earliest(now).seconds());
            out.value("LatestRestorableDateTime", &now.max(recovery.since).seconds());
        }
    })
}
