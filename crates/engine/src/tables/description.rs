//! Writes a `TableDescription`.

use std::collections::HashMap;

use serde_json::json;
use statordb_model::key::{KeyLayout, Space};
use statordb_model::schema::{
    Index, IndexKind, OnDemandLimits, Projection, Table, Throughput, VectorIndex,
};
use statordb_model::{ObjectWriter, Result, Timestamp};
use statordb_store::Tally;

use super::indexes::ProjectionType;
use super::keys::Role;
use super::vector_updates::Phase;
use crate::Call;
use crate::failure::OrFail;
use crate::replication::Replicas;

/// A table, with the counts that its description needs.
pub(crate) struct Description<'a> {
    table: &'a Table,
    arn: String,
    tallies: HashMap<Space, Tally>,
    replicas: Option<Replicas<'a>>,
    now: Timestamp,
    claims_encryption: bool,
}

impl<'a> Description<'a> {
    pub async fn of(call: &Call<'_>, table: &'a Table) -> Result<Self> {
        let mut tallies = HashMap::new();
        for space in table.spaces() {
            tallies.insert(space, call.engine.store.tally(space.bytes()).await.or_fail()?);
        }
        Ok(Self {
            table,
            arn: call.table_arn(&table.name),
            tallies,
            replicas: Replicas::of(call.engine, table).await?,
            now: call.engine.clock.now(),
            claims_encryption: call.engine.options.claims_encryption,
        })
    }

    /// A reply whose one member is the description.
    pub fn reply(&self, member: &str, status: &str) -> Vec<u8> {
        ObjectWriter::to_vec(|reply| self.write(status, &mut reply.object(member)))
    }

    fn write(&self, status: &str, out: &mut ObjectWriter<'_>) {
        let table = self.table;
        out.value("TableName", &table.name);
        out.value("TableArn", &self.arn);
        out.value("TableId", &table.id);
        let is_allocating = |index| Phase::of(index, table, self.now) == Phase::Allocating;
        let is_updating = table.vector_indexes.iter().any(is_allocating)
            || status == "ACTIVE" && self.replicas.as_ref().is_some_and(Replicas::are_changing);
        out.value("TableStatus", if is_updating { "UPDATING" } else { status });
        out.value("CreationDateTime", &table.created.seconds());
        let definitions = table
            .attributes
            .iter()
            .map(|key| json!({"AttributeName": key.name, "AttributeType": key.key_type}));
        out.value("AttributeDefinitions", &Vec::from_iter(definitions));
        self.write_keys(&table.key, "TableSizeBytes", out);
        self.write_throughput(&table.throughput, "ACTIVE", out);
        for (member, kind) in [
            ("LocalSecondaryIndexes", IndexKind::Local),
            ("GlobalSecondaryIndexes", IndexKind::Global),
        ] {
            if table.indexes_of(kind).next().is_some() {
                let mut list = out.array(member);
                table
                    .indexes_of(kind)
                    .for_each(|index| self.write_index(index, &mut list.object()));
            }
        }
        if !table.vector_indexes.is_empty() {
            let mut list = out.array("VectorIndexes");
            for index in &table.vector_indexes {
                self.describe_vector_index(index, &mut list.object());
            }
        }
        self.write_settings(out);
        self.replicas.iter().for_each(|replicas| replicas.write(out));
    }

    fn write_settings(&self, out: &mut ObjectWriter<'_>) {
        let table = self.table;
        if let Some(since) = table.on_demand_since {
            let summary = json!({"BillingMode": table.billing_mode(), "LastUpdateToPayPerRequestDateTime": since.seconds()});
            out.value("BillingModeSummary", &summary);
        }
        if let Some(stream) = table.open_stream() {
            out.value(
                "StreamSpecification",
                &json!({"StreamEnabled": true, "StreamViewType": stream.view}),
            );
        }
        if let Some(label) = table.latest_stream().map(|stream| stream.label()) {
            out.value("LatestStreamArn", &format!("{}/stream/{label}", self.arn));
            out.value("LatestStreamLabel", &label);
        }
        write_encryption(table, self.claims_encryption, out);
        if let Some(restored) = &table.restored {
            let mut summary = out.object("RestoreSummary");
            summary.optional("SourceBackupArn", restored.backup_arn.as_ref());
            summary.value("SourceTableArn", &restored.table_arn);
            summary.value("RestoreDateTime", &restored.moment.seconds());
            summary.value("RestoreInProgress", &table.filling.is_some());
        }
        if let Some((class, changed)) = table.class {
            let mut summary = out.object("TableClassSummary");
            summary.value("TableClass", &class);
            summary.optional("LastUpdateDateTime", changed.map(Timestamp::seconds));
        }
        out.value("DeletionProtectionEnabled", &table.deletion_protection);
    }

    fn write_index(&self, index: &Index, out: &mut ObjectWriter<'_>) {
        out.value("IndexName", &index.name);
        out.value("IndexArn", &format!("{}/index/{}", self.arn, index.name));
        self.write_keys(&index.key, "IndexSizeBytes", out);
        write_projection(&index.projection, out);
        if index.kind == IndexKind::Global {
            let backfilling = self.table.is_backfilling(index.key.space);
            let creating = backfilling || !self.table.is_whole();
            let status = if creating { "CREATING" } else { "ACTIVE" };
            out.value("IndexStatus", status);
            out.optional("Backfilling", backfilling.then_some(true));
            self.write_throughput(&index.throughput, status, out);
        }
    }

    fn describe_vector_index(&self, index: &VectorIndex, out: &mut ObjectWriter<'_>) {
        write_vector_index(index, out);
        out.value("IndexArn", &format!("{}/index/{}", self.arn, index.name));
        self.write_tally(index.key.space, "IndexSizeBytes", out);
        let phase = Phase::of(index, self.table, self.now);
        let is_active = phase == Phase::Active && self.table.is_whole();
        out.value("IndexStatus", if is_active { "ACTIVE" } else { "CREATING" });
        out.optional(
            "Backfilling",
            (phase != Phase::Active).then_some(phase == Phase::Backfilling),
        );
    }

    fn write_keys(&self, layout: &KeyLayout, size_member: &str, out: &mut ObjectWriter<'_>) {
        write_key_schema(layout, out);
        self.write_tally(layout.space, size_member, out);
    }

    fn write_tally(&self, space: Space, size_member: &str, out: &mut ObjectWriter<'_>) {
        let tally = self.tallies.get(&space).copied().unwrap_or_default();
        out.value("ItemCount", &tally.rows);
        out.value(size_member, &tally.weight);
    }

    fn write_throughput(&self, throughput: &Throughput, status: &str, out: &mut ObjectWriter<'_>) {
        let units = throughput.provisioned.unwrap_or_default();
        let mut provisioned = out.object("ProvisionedThroughput");
        provisioned.value("ReadCapacityUnits", &units.read);
        provisioned.value("WriteCapacityUnits", &units.write);
        provisioned.value("NumberOfDecreasesToday", &throughput.decreases_today(self.now));
        provisioned
            .optional("LastIncreaseDateTime", throughput.last_increase.map(Timestamp::seconds));
        provisioned.optional(
            "LastDecreaseDateTime",
            throughput.last_decrease.map(|(time, _)| time.seconds()),
        );
        drop(provisioned);
        write_caps(throughput.on_demand, out);
        let warm = throughput.warm;
        out.value("WarmThroughput", &json!({"ReadUnitsPerSecond": warm.read, "WriteUnitsPerSecond": warm.write, "Status": status}));
    }
}

/// A table can have asked for encryption before its server was given keys.
pub(crate) fn write_encryption(table: &Table, claimed: bool, out: &mut ObjectWriter<'_>) {
    if let Some(key) = table.encryption_key.as_ref().filter(|_| claimed) {
        out.value(
            "SSEDescription",
            &json!({"Status": "ENABLED", "SSEType": "KMS", "KMSMasterKeyArn": key}),
        );
    }
}

pub(crate) fn write_caps(caps: OnDemandLimits, out: &mut ObjectWriter<'_>) {
    if caps != OnDemandLimits::default() {
        let [read, write] = [caps.read, caps.write].map(|cap| cap.unwrap_or(-1));
        out.value(
            "OnDemandThroughput",
            &json!({"MaxReadRequestUnits": read, "MaxWriteRequestUnits": write}),
        );
    }
}

pub(crate) fn write_key_schema(layout: &KeyLayout, out: &mut ObjectWriter<'_>) {
    let mut list = out.array("KeySchema");
    for (keys, role) in [(&layout.partition, Role::Hash), (&layout.sort, Role::Range)] {
        keys.iter()
            .for_each(|key| list.value(&json!({"AttributeName": key.name, "KeyType": role})));
    }
}

pub(crate) fn write_projection(projection: &Projection, out: &mut ObjectWriter<'_>) {
    let (kind, names) = match projection {
        Projection::All => (ProjectionType::All, None),
        Projection::KeysOnly => (ProjectionType::KeysOnly, None),
        Projection::Include(names) => (ProjectionType::Include, Some(names)),
    };
    let mut out = out.object("Projection");
    out.value("ProjectionType", &kind);
    out.optional("NonKeyAttributes", names);
}

/// The members with which a vector index was defined.
pub(crate) fn write_vector_index(index: &VectorIndex, out: &mut ObjectWriter<'_>) {
    out.value("IndexName", &index.name);
    out.object("VectorAttribute").value("AttributeName", &index.attribute);
    out.value("Dimensions", &index.dimensions);
    out.value("DistanceFunction", &index.distance);
    write_projection(&index.projection, out);
    if !index.search_schema.is_empty() {
        let mut list = out.array("SearchSchema");
        for (attribute, role) in &index.search_schema {
            list.value(&json!({"AttributeName": attribute.name, "SearchSchemaElementType": role}));
        }
    }
}
