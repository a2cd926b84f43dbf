//! Query

use statordb_language::Operation;
use statordb_model::schema::IndexKind;
use statordb_model::{Error, Result};
use statordb_store::Direction;

use super::paged_read::{Request, check_filter_projected};
use crate::Call;
use crate::constraints::Constraints;
use crate::read::{Read, check_filter_spares_keys, key_condition_range};

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let direction = if request.scan_index_forward == Some(false) {
        Direction::Backward
    } else {
        Direction::Forward
    };
    let filter_member =
        if request.query_filter.is_some() { "QueryFilter" } else { "Filter Expression" };
    let request = request.check(Operation::Query, Constraints::default())?;
    let table = call.table_via(&request.table_name, request.index_name.as_deref())?;
    let mut read = request.plan(&table)?;
    let start = request.start_key(&read)?;
    let clauses = request.compiled.key_condition.as_ref().map_or(&[][..], |condition| &condition.0);
    let (partition, range) = key_condition_range(read.layout(), clauses)?;
    check_filter(&read, filter_member)?;
    read.range = range;
    read.range.direction = direction;
    match start {
        Some(start) if read.range.contains(&start) => read.range.resume_after(start),
        Some(start) if start.starts_with(&partition) => {
            return Err(Error::validation(
                "The provided starting key does not match the range key predicate",
            ));
        }
        Some(_) => {
            let message = "The provided starting key is outside query boundaries based on provided conditions";
            return Err(Error::validation(message));
        }
        None => {}
    }
    request.answer(call, &read).await
}

fn check_filter(read: &Read<'_>, member: &str) -> Result<()> {
    check_filter_spares_keys(read.layout(), read.filter, member)?;
    let Some(paths) = read.filter.map(|filter| filter.paths()) else { return Ok(()) };
    let global = read.index.filter(|index| index.kind == IndexKind::Global);
    global.map_or(Ok(()), |index| check_filter_projected(index, &paths))
}
