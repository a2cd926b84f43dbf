//! Deletes the items whose time to live has run out, through the write path.

use std::collections::BTreeMap;
use std::sync::Arc;

use statordb_model::key::Space;
use statordb_model::{ErrorKind, ItemRef, Result};
use statordb_store::KeyRange;

use super::Progress;
use crate::catalog::TableRef;
use crate::failure::OrFail;
use crate::write::{self, Action, Intent};
use crate::{Call, Engine, expiry};

/// Each deletion holds its old item, so this bounds memory as well as the wait of other writes.
const ITEMS_PER_STEP: usize = 128;

#[derive(Default)]
pub(super) struct Expire {
    /// Items fall due by the second, so every lane is looked at once in each.
    swept_second: u64,
    /// The last row handled in each lane that may have more.
    cursors: BTreeMap<(Space, u32), Vec<u8>>,
}

impl Expire {
    pub async fn step(&mut self, engine: &Engine) -> Result<Progress> {
        let now = engine.clock.now();
        let second = now.whole_seconds();
        let is_new_second = std::mem::replace(&mut self.swept_second, second) != second;
        if !is_new_second && self.cursors.is_empty() {
            return Ok(Progress::Idle);
        }
        let mut cursors = std::mem::take(&mut self.cursors);
        let mut outcome = Ok(Progress::Idle);
        for table in engine.catalog.tables().by_name.values() {
            let Some(expiry) = table.expiry.as_ref().filter(|_| table.is_whole()) else { continue };
            for lane in 0..expiry.lanes {
                let mut due = expiry::due_rows(expiry, lane, now);
                match cursors.remove(&(expiry.space, lane)) {
                    Some(cursor) => due.resume_after(cursor),
                    None if is_new_second => {}
                    None => continue,
                }
                match delete_first(engine, table, &due, Action::Expire(now)).await {
                    Ok(last) => self.cursors.extend(last.map(|last| ((expiry.space, lane), last))),
                    // The table was deleted meanwhile.
                    Err(error) if error.kind() == ErrorKind::ResourceNotFound => {}
                    Err(error) => outcome = Err(error),
                }
            }
        }
        if self.cursors.is_empty() { outcome } else { Ok(Progress::Busy) }
    }
}

/// Deletes the items of the first rows in `due`, and gives the key of the last of those rows.
async fn delete_first(
    engine: &Engine,
    table: &TableRef,
    due: &KeyRange,
    action: Action,
) -> Result<Option<Vec<u8>>> {
    let rows = engine.store.rows(due, ITEMS_PER_STEP).await.or_fail()?;
    let Some((last, _)) = rows.last() else { return Ok(None) };
    let plan = |(_, row): &(_, Vec<u8>)| {
        let key = ItemRef::parse(row)?.decode()?;
        Ok(Intent::unconditional(action.clone(), key).plan(Arc::clone(table))?)
    };
    let writes = rows.iter().map(plan).collect::<Result<Vec<_>>>()?;
    for outcome in write::each(&Call::own(engine), writes).await {
        outcome?.result?;
    }
    Ok(Some(last.clone()))
}
