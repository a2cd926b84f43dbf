//! The members of UpdateTable that concern replicas.

use std::collections::HashSet;
use std::fmt::Display;

use serde::Deserialize;
use serde::de::IgnoredAny;
use statordb_model::schema::{Overrides, Reads};
use statordb_model::{Error, Result, wire_enum};

use crate::constraints::{Constraints, outline, refuse_present};

const EVENTUAL_ONLY: &str = "replicas here are eventually consistent, and the last writer of an item wins. Use MultiRegionConsistency EVENTUAL";

wire_enum! {
    enum Consistency {
        Eventual = "EVENTUAL",
        Strong = "STRONG",
    }
}

wire_enum! {
    enum DisassociationMode {
        Wait = "WAIT_FOR_REPLICATION",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct ReplicaRequest {
    replica_updates: Option<Vec<UpdateRequest>>,
    multi_region_consistency: Option<String>,
    global_table_witness_updates: Option<IgnoredAny>,
    disassociation_protection_enabled: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct UpdateRequest {
    create: Option<SettingsRequest>,
    update: Option<SettingsRequest>,
    delete: Option<Departure>,
    disassociate: Option<Departure>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Departure {
    region_name: Option<String>,
    disassociation_mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SettingsRequest {
    region_name: Option<String>,
    #[serde(rename = "KMSMasterKeyId")]
    key: Option<String>,
    provisioned_throughput_override: Option<Provisioned>,
    on_demand_throughput_override: Option<OnDemand>,
    global_secondary_indexes: Option<Vec<IndexRequest>>,
    table_class_override: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct IndexRequest {
    index_name: Option<String>,
    provisioned_throughput_override: Option<Provisioned>,
    on_demand_throughput_override: Option<OnDemand>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Provisioned {
    read_capacity_units: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct OnDemand {
    max_read_request_units: Option<i64>,
}

/// Updates whose members meet their constraints.
pub(crate) enum ReplicaUpdates {
    /// Each for a different region.
    Regions(Vec<(String, ReplicaAction)>),
    DisassociationProtection(bool),
}

pub(crate) enum ReplicaAction {
    Create(Overrides),
    Update(Overrides),
    Delete,
    Disassociate,
}

impl ReplicaRequest {
    /// Broken constraints are reported before the error that this returns.
    pub fn check(self, constraints: &mut Constraints) -> Result<Option<ReplicaUpdates>> {
        let consistency =
            constraints.choice("multiRegionConsistency", self.multi_region_consistency.as_deref());
        if let Some(list) = &self.replica_updates {
            constraints.length("replicaUpdates", outline(list), list.len(), 1..=usize::MAX);
        }
        let (mut actions, mut has_empty) = (Vec::new(), false);
        for (request, position) in self.replica_updates.into_iter().flatten().zip(1..) {
            let before = actions.len();
            request.check(&format!("replicaUpdates.{position}.member"), &mut actions, constraints);
            has_empty |= actions.len() == before;
        }
        let strong = [
            ("MultiRegionConsistency STRONG", consistency == Some(Consistency::Strong)),
            ("GlobalTableWitnessUpdates", self.global_table_witness_updates.is_some()),
        ];
        refuse_present(&strong, EVENTUAL_ONLY)?;
        let creates = actions.iter().any(|(_, action)| matches!(action, ReplicaAction::Create(_)));
        let leaves =
            actions.iter().any(|(_, action)| matches!(action, ReplicaAction::Disassociate));
        let regions: HashSet<_> = actions.iter().map(|(region, _)| region).collect();
        let protection = self.disassociation_protection_enabled;
        let fault = if has_empty {
            "Each of ReplicaUpdates must have one of Create, Update, Delete and Disassociate"
        } else if regions.len() < actions.len() {
            "ReplicaUpdates can name each region only once"
        } else if consistency.is_some() && !creates {
            "MultiRegionConsistency can be specified only with a Create in ReplicaUpdates"
        } else if leaves && actions.len() > 1 {
            "Disassociate must be the only operation in the request"
        } else if protection.is_some() && !actions.is_empty() {
            "DisassociationProtectionEnabled must be the only change in the request"
        } else {
            let regions = (!actions.is_empty()).then_some(ReplicaUpdates::Regions(actions));
            return Ok(regions.or(protection.map(ReplicaUpdates::DisassociationProtection)));
        };
        Err(Error::invalid_parameter(fault))
    }
}

impl UpdateRequest {
    fn check(
        self,
        path: &str,
        actions: &mut Vec<(String, ReplicaAction)>,
        constraints: &mut Constraints,
    ) {
        if let Some(request) = self.create {
            let (region, overrides) = request.check(&format!("{path}.create"), constraints);
            actions.push((region, ReplicaAction::Create(overrides)));
        }
        if let Some(request) = self.update {
            let (region, overrides) = request.check(&format!("{path}.update"), constraints);
            actions.push((region, ReplicaAction::Update(overrides)));
        }
        if let Some(Departure { region_name, .. }) = self.delete {
            let region =
                constraints.required(format_args!("{path}.delete.regionName"), region_name);
            actions.push((region, ReplicaAction::Delete));
        }
        if let Some(Departure { region_name, disassociation_mode }) = self.disassociate {
            let path = format!("{path}.disassociate");
            let region = constraints.required(format_args!("{path}.regionName"), region_name);
            let (member, mode) = (format!("{path}.disassociationMode"), disassociation_mode);
            let DisassociationMode::Wait = constraints.required_choice(member, mode.as_deref());
            actions.push((region, ReplicaAction::Disassociate));
        }
    }
}

impl SettingsRequest {
    fn check(self, path: &str, constraints: &mut Constraints) -> (String, Overrides) {
        let region = constraints.required(format_args!("{path}.regionName"), self.region_name);
        let class = self.table_class_override.as_deref();
        let limits = (self.provisioned_throughput_override, self.on_demand_throughput_override);
        let mut overrides = Overrides {
            encryption_key: self.key,
            class: constraints.choice(format_args!("{path}.tableClassOverride"), class),
            reads: check_reads(path, limits, constraints),
            indexes: Default::default(),
        };
        for (index, position) in self.global_secondary_indexes.into_iter().flatten().zip(1..) {
            let path = format!("{path}.globalSecondaryIndexes.{position}.member");
            let name =
                constraints.required_name(format_args!("{path}.indexName"), index.index_name);
            let limits =
                (index.provisioned_throughput_override, index.on_demand_throughput_override);
            overrides.indexes.insert(name, check_reads(path, limits, constraints));
        }
        (region, overrides)
    }
}

fn check_reads(
    path: impl Display,
    (provisioned, on_demand): (Option<Provisioned>, Option<OnDemand>),
    constraints: &mut Constraints,
) -> Reads {
    let reads = Reads {
        provisioned: provisioned.and_then(|it| it.read_capacity_units),
        on_demand: on_demand.and_then(|it| it.max_read_request_units),
    };
    let member = format_args!("{path}.provisionedThroughputOverride.readCapacityUnits");
    constraints.number(member, reads.provisioned, 1..=i64::MAX);
    let member = format_args!("{path}.onDemandThroughputOverride.maxReadRequestUnits");
    constraints.number(member, reads.on_demand.filter(|cap| *cap != -1), 1..=i64::MAX);
    reads
}
