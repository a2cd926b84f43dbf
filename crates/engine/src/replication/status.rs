//! What users are told of replicas. It is all read from the store, so every node tells the same.

use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::json;
use statordb_model::arn::table_arn;
use statordb_model::schema::{Member, Overrides, Reads, Replication, Standing, Table};
use statordb_model::{ObjectWriter, Result, Timestamp};

use super::group;
use super::progress::{self, Position};
use crate::Engine;
use crate::log::{self, Cause, Record};

/// How far to look in a lane for a write that waits, past those that came from other regions.
/// Beyond that, one is taken to wait.
const RECORDS_SEARCHED_MAX: usize = 1024;

/// How this region's writes to one table are reaching one other region.
#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct LinkStatus {
    pub table_name: String,
    pub region_name: String,
    /// The age of the oldest write that the region has not acknowledged.
    pub lag_seconds: f64,
    /// While all the items are being sent, how far that has come.
    pub copied_percent: Option<u32>,
    /// Why the last attempt failed, if it did.
    pub failure: Option<String>,
}

impl Engine {
    pub async fn link_statuses(&self) -> Result<Vec<LinkStatus>> {
        let (tables, mut statuses) = (self.catalog.tables(), Vec::new());
        for table in tables.by_name.values() {
            statuses.extend(link_statuses(self, table).await?);
        }
        Ok(statuses)
    }
}

pub(crate) async fn link_statuses(engine: &Engine, table: &Table) -> Result<Vec<LinkStatus>> {
    let replicas = Replicas::of(engine, table).await?;
    let mut statuses = Vec::new();
    for Replica { region, position, .. } in replicas.map_or(Vec::new(), |it| it.others) {
        let oldest = match &position {
            Some(position) => oldest_waiting(engine, table, position).await?,
            None => None,
        };
        let lag_micros = oldest.map_or(0, |oldest| engine.clock.now().0.saturating_sub(oldest.0));
        statuses.push(LinkStatus {
            table_name: table.name.clone(),
            region_name: region.to_owned(),
            lag_seconds: lag_micros as f64 / 1e6,
            copied_percent: position.as_ref().map_or(Some(0), copied_percent),
            failure: position.and_then(|position| position.failure),
        });
    }
    Ok(statuses)
}

async fn oldest_waiting(
    engine: &Engine,
    table: &Table,
    at: &Position,
) -> Result<Option<Timestamp>> {
    let Some(log) = &table.log else { return Ok(None) };
    let trimmed = progress::trimmed(engine, group::of(table)).await?;
    let mut waiting = Vec::from_iter(at.missed.or(at.first_missed(table, &trimmed)));
    for (lane, from) in (0..).zip(&at.lanes) {
        let mut searched = 0;
        let visit = |record: Record<'_>| {
            searched += 1;
            if record.cause == Cause::Replication && searched < RECORDS_SEARCHED_MAX {
                return ControlFlow::Continue(());
            }
            waiting.push(record.version.clock);
            ControlFlow::Break(())
        };
        log::read(engine, log, lane, *from, RECORDS_SEARCHED_MAX, visit).await?;
    }
    Ok(waiting.into_iter().min())
}

/// A copy goes in the order of the keys' hashes, which are spread evenly.
fn copied_percent(position: &Position) -> Option<u32> {
    Some(u32::from(position.copy.as_ref()?.first().copied().unwrap_or(0)) * 100 / 256)
}

/// A global table's part of a `TableDescription`.
pub(crate) struct Replicas<'a> {
    table: &'a Table,
    replication: &'a Replication,
    others: Vec<Replica<'a>>,
}

struct Replica<'a> {
    region: &'a str,
    member: &'a Member,
    position: Option<Position>,
}

impl<'a> Replicas<'a> {
    pub async fn of(engine: &Engine, table: &'a Table) -> Result<Option<Self>> {
        let Some(replication) = table.global() else { return Ok(None) };
        let mut others = Vec::new();
        for (region, member) in Vec::from_iter(replication.others()) {
            let position = Position::load(engine, replication, region).await?;
            others.push(Replica { region, member, position });
        }
        Ok(Some(Self { table, replication, others }))
    }

    pub fn are_changing(&self) -> bool {
        self.replication.group.present().any(|(_, member)| member.standing != Standing::Active)
    }

    pub fn write(&self, out: &mut ObjectWriter<'_>) {
        out.value("GlobalTableVersion", "2019.11.21");
        out.value("MultiRegionConsistency", "EVENTUAL");
        out.value("DisassociationProtectionEnabled", &self.replication.disassociation_protection);
        let mut list = out.array("Replicas");
        self.others.iter().for_each(|replica| self.write_replica(replica, &mut list.object()));
    }

    fn write_replica(&self, replica: &Replica<'_>, out: &mut ObjectWriter<'_>) {
        let Replica { region, member, position } = replica;
        let status = match member.standing {
            Standing::Creating => "CREATING",
            Standing::Active => "ACTIVE",
            Standing::Leaving => "UPDATING",
            Standing::Deleting | Standing::Gone => "DELETING",
        };
        out.value("RegionName", region);
        out.value("ReplicaArn", &table_arn(region, &self.table.name));
        out.value("ReplicaStatus", status);
        out.optional(
            "ReplicaStatusDescription",
            position.as_ref().and_then(|it| it.failure.as_ref()),
        );
        let percent = position.as_ref().and_then(copied_percent);
        let percent = percent.filter(|_| member.standing == Standing::Creating);
        out.optional("ReplicaStatusPercentProgress", percent.map(|percent| percent.to_string()));

        let none = Overrides::default();
        let own = self.replication.group.layout.value.overrides.get(*region).unwrap_or(&none);
        out.optional("KMSMasterKeyId", own.encryption_key.as_ref());
        out.optional(
            "ReplicaTableClassSummary",
            own.class.map(|class| json!({"TableClass": class})),
        );
        write_reads(own.reads, out);
        let mut indexes = self.table.indexes.iter().filter(|index| index.is_global()).peekable();
        if indexes.peek().is_some() {
            let mut list = out.array("GlobalSecondaryIndexes");
            for index in indexes {
                let mut out = list.object();
                out.value("IndexName", &index.name);
                write_reads(own.indexes.get(&index.name).copied().unwrap_or_default(), &mut out);
            }
        }
    }
}

fn write_reads(Reads { provisioned, on_demand }: Reads, out: &mut ObjectWriter<'_>) {
    let provisioned = provisioned.map(|units| json!({"ReadCapacityUnits": units}));
    out.optional("ProvisionedThroughputOverride", provisioned);
    let on_demand = on_demand.map(|units| json!({"MaxReadRequestUnits": units}));
    out.optional("OnDemandThroughputOverride", on_demand);
}
