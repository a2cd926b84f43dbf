//! UpdateTable

use serde::Deserialize;
use serde::de::IgnoredAny;
use statordb_model::key::KeyAttribute;
use statordb_model::schema::Table;
use statordb_model::{Error, ErrorKind, Result};

use crate::catalog::Edit;
use crate::constraints::{self, Constraints, refuse_present};
use crate::jobs::backfill;
use crate::tables::ONE_ACCOUNT;
use crate::tables::description::Description;
use crate::tables::index_updates::{IndexUpdateRequest, IndexUpdates};
use crate::tables::keys::{self, AttributeDefinition};
use crate::tables::replica_updates::{ReplicaRequest, ReplicaUpdates};
use crate::tables::settings::{Settings, SettingsRequest};
use crate::tables::vector_updates::{self, VectorUpdate, VectorUpdateRequest};
use crate::tables::{throughput, vectors};
use crate::{Call, Options, backups, replication};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Request {
    table_name: Option<String>,
    attribute_definitions: Option<Vec<AttributeDefinition>>,
    global_secondary_index_updates: Option<Vec<IndexUpdateRequest>>,
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    settings: SettingsRequest,
    vector_index_updates: Option<Vec<VectorUpdateRequest>>,
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    replicas: ReplicaRequest,
    global_table_settings_replication_mode: Option<IgnoredAny>,
}

/// Changes whose members meet their constraints.
struct Changes {
    attributes: Vec<KeyAttribute>,
    indexes: IndexUpdates,
    vector: Option<VectorUpdate>,
    settings: Settings,
    replicas: Option<ReplicaUpdates>,
}

pub(super) async fn run(call: &Call<'_>, mut request: Request) -> Result<Vec<u8>> {
    let table_name = constraints::managed_table(request.table_name.take())?;
    let mut changes = request.check()?;
    let table = call.managed_table(&table_name)?;
    backups::check_is_whole(&table, ErrorKind::ResourceInUse)?;
    if let Some(updates) = changes.replicas.take() {
        let table = replication::update(call, &table, updates).await?;
        return Ok(Description::of(call, &table).await?.reply("TableDescription", "ACTIVE"));
    }
    let online = changes.indexes.online().map(str::to_owned);
    let table = call
        .engine
        .catalog
        .alter(&table, |table, edit| changes.apply(table, &call.engine.options, edit))
        .await?;
    let reply = Description::of(call, &table).await?.reply("TableDescription", "ACTIVE");
    if let Some(created) = online.and_then(|name| table.index(&name)) {
        // The update stands even if this fails. The job then tries again, and reports why.
        drop(backfill::fill_if_small(call.engine, &table, created.key.space).await);
    }
    Ok(reply)
}

impl Request {
    fn check(self) -> Result<Changes> {
        let mut constraints = Constraints::default();
        let attributes = keys::check_definitions(
            self.attribute_definitions.unwrap_or_default(),
            &mut constraints,
        );
        let settings = self.settings.check(&mut constraints);
        let indexes = IndexUpdates::check(
            self.global_secondary_index_updates.unwrap_or_default(),
            &mut constraints,
        );
        let vector =
            VectorUpdate::check(self.vector_index_updates.unwrap_or_default(), &mut constraints);
        let replicas = self.replicas.check(&mut constraints);
        constraints.finish()?;
        let mode = self.global_table_settings_replication_mode.is_some();
        refuse_present(&[("GlobalTableSettingsReplicationMode", mode)], ONE_ACCOUNT)?;
        keys::check_distinct(&attributes)?;
        let (indexes, vector, replicas) = (indexes?, vector?, replicas?);
        let is_empty = settings.is_empty() && indexes.is_empty() && vector.is_none();
        if replicas.is_some() && !is_empty {
            return Err(Error::invalid_parameter(
                "Replica modification must be the only operation in the request",
            ));
        }
        if replicas.is_none() && is_empty {
            return Err(Error::validation(
                "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates is required",
            ));
        }
        Ok(Changes { attributes, indexes, vector, settings, replicas })
    }
}

impl Changes {
    fn apply(mut self, table: &mut Table, options: &Options, edit: &mut Edit) -> Result<()> {
        if let Some(units) = self
            .settings
            .throughput
            .provisioned()
            .filter(|units| Some(*units) == table.throughput.provisioned)
            && self.indexes.is_empty()
        {
            return Err(throughput::unchanged("table", units));
        }
        if self.settings.is_empty() {
            self.indexes.check_changes(table)?;
        }
        self.settings.apply(table, options, edit)?;
        // An attribute that the table defines keeps its type, whatever the request says.
        for attribute in &mut self.attributes {
            let known = table.attributes.iter().find(|known| known.name == attribute.name);
            attribute.key_type = known.map_or(attribute.key_type, |known| known.key_type);
        }
        vector_updates::check_alone(table, self.vector.as_ref(), &self.indexes)?;
        self.indexes.apply(table, &self.attributes, edit)?;
        if let Some(update) = self.vector {
            let definitions = [table.attributes.as_slice(), &self.attributes].concat();
            update.apply(table, &definitions, options, edit)?;
        }
        vectors::admit(table, options, edit)?;
        let mut attributes = std::mem::take(&mut table.attributes);
        self.attributes.retain(|attribute| !attributes.contains(attribute));
        attributes.append(&mut self.attributes);
        attributes.retain(|attribute| table.uses_attribute(&attribute.name));
        table.attributes = attributes;
        replication::share_settings(table, edit);
        Ok(())
    }
}
