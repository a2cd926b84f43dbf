//! UpdateTimeToLive

use serde::Deserialize;
use statordb_model::schema::Expiry;
use statordb_model::{Error, ErrorKind, ObjectWriter, Result};

use crate::constraints::{self, Constraints};
use crate::{Call, backups, replication};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Specification {
    enabled: Option<bool>,
    attribute_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Request {
    table_name: Option<String>,
    time_to_live_specification: Option<Specification>,
}

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let table_name = constraints::managed_table(request.table_name)?;
    let mut constraints = Constraints::default();
    let specification = request.time_to_live_specification.map(|given| {
        (
            constraints.required("timeToLiveSpecification.enabled", given.enabled),
            constraints.text(
                "timeToLiveSpecification.attributeName",
                given.attribute_name,
                1..=255,
            ),
        )
    });
    let (enabled, attribute) = constraints.required("timeToLiveSpecification", specification);
    constraints.finish()?;
    let table = call.managed_table(&table_name)?;
    backups::check_is_whole(&table, ErrorKind::ResourceInUse)?;
    let altered = call.engine.catalog.alter(&table, |table, edit| {
        check_change(table.expiry.as_ref(), enabled, &attribute)?;
        table.expiry = enabled.then(|| Expiry {
            attribute: attribute.clone(),
            space: edit.new_space(),
            lanes: call.engine.options.lanes,
        });
        table.backfilling.extend(table.expiry.as_ref().map(|expiry| expiry.space));
        replication::share_settings(table, edit);
        Ok(())
    });
    altered.await?;
    Ok(ObjectWriter::to_vec(|reply| {
        let mut out = reply.object("TimeToLiveSpecification");
        out.value("AttributeName", &attribute);
        out.value("Enabled", &enabled);
    }))
}

fn check_change(current: Option<&Expiry>, enabled: bool, attribute: &str) -> Result<()> {
    match current {
        Some(current) if current.attribute != attribute => Err(Error::validation(format!(
            "TimeToLive is active on a different AttributeName: current AttributeName is {}",
            current.attribute
        ))),
        Some(_) if enabled => Err(Error::validation("TimeToLive is already enabled")),
        None if !enabled => Err(Error::validation("TimeToLive is already disabled")),
        _ => Ok(()),
    }
}
