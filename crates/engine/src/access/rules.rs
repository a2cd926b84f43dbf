//! What each operation needs a policy to allow.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::METRICS_ACTION;
use crate::operations::TARGETS;
use crate::streams::ShardIterator;
use crate::write::Action;

#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// An action for each item or range that the operation turns out to reach.
    Items(&'static ItemActions),
    /// The operation's own action, on each resource that these members name.
    Named(fn(&Members) -> Vec<&str>),
    /// Its own action, on `table/*`.
    Listing,
    /// Its own action, on every resource.
    Everything,
}

/// The members that name resources. They are read as the operations read them.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Members {
    table_name: Option<String>,
    resource_arn: Option<String>,
    stream_arn: Option<String>,
    shard_iterator: Option<String>,
    backup_arn: Option<String>,
    source_table_name: Option<String>,
    source_table_arn: Option<String>,
    target_table_name: Option<String>,
    table_arn: Option<String>,
    export_arn: Option<String>,
    import_arn: Option<String>,
    bulk_operation_arn: Option<String>,
    table_creation_parameters: Option<NewTable>,
    pub index_name: Option<String>,
    pub resource_policy: Option<IgnoredAny>,
    pub tags: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NewTable {
    table_name: Option<String>,
}

/// The actions of an operation on items. It has one for each thing that it can do.
pub(super) struct ItemActions {
    pub read: Option<&'static str>,
    put: Option<&'static str>,
    update: Option<&'static str>,
    delete: Option<&'static str>,
    check: Option<&'static str>,
}

impl ItemActions {
    const NONE: Self = Self { read: None, put: None, update: None, delete: None, check: None };

    const fn reading(action: &'static str) -> Self {
        Self { read: Some(action), ..Self::NONE }
    }

    pub fn of_write(&self, action: &Action) -> Option<&'static str> {
        match action {
            Action::Put => self.put,
            Action::Update(_) => self.update,
            Action::Delete => self.delete,
            Action::Check => self.check,
            Action::Expire(_) | Action::Replicate => None,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        [self.read, self.put, self.update, self.delete, self.check].into_iter().flatten()
    }
}

const WRITES: ItemActions = ItemActions {
    read: None,
    put: Some("dynamodb:PutItem"),
    update: Some("dynamodb:UpdateItem"),
    delete: Some("dynamodb:DeleteItem"),
    check: Some("dynamodb:ConditionCheckItem"),
};
const BATCH_WRITE: Option<&str> = Some("dynamodb:BatchWriteItem");
const PARTIQL: ItemActions = ItemActions {
    read: Some("dynamodb:PartiQLSelect"),
    put: Some("dynamodb:PartiQLInsert"),
    update: Some("dynamodb:PartiQLUpdate"),
    delete: Some("dynamodb:PartiQLDelete"),
    check: Some("dynamodb:PartiQLSelect"),
};

macro_rules! named {
    ($($member:ident),+) => {
        Rule::Named(|members| [$(members.$member.as_deref()),+].into_iter().flatten().collect())
    };
}

macro_rules! items {
    ($actions:expr) => {
        Rule::Items(&const { $actions })
    };
}

pub(super) fn rule(target: &str) -> Rule {
    if target == "Statordb.DeleteExactItem" {
        return rule("DynamoDB_20120810.DeleteItem");
    }
    let Some(("DynamoDB_20120810" | "DynamoDBStreams_20120810", operation)) =
        target.split_once('.')
    else {
        return Rule::Everything;
    };
    match operation {
        "GetItem" | "TransactGetItems" => items!(ItemActions::reading("dynamodb:GetItem")),
        "BatchGetItem" => items!(ItemActions::reading("dynamodb:BatchGetItem")),
        "Query" => items!(ItemActions::reading("dynamodb:Query")),
        "Scan" => items!(ItemActions::reading("dynamodb:Scan")),
        "PutItem" => items!(ItemActions { put: WRITES.put, ..ItemActions::NONE }),
        "UpdateItem" => items!(ItemActions { update: WRITES.update, ..ItemActions::NONE }),
        "DeleteItem" => items!(ItemActions { delete: WRITES.delete, ..ItemActions::NONE }),
        "BatchWriteItem" => {
            items!(ItemActions { put: BATCH_WRITE, delete: BATCH_WRITE, ..ItemActions::NONE })
        }
        "TransactWriteItems" => items!(WRITES),
        "ExecuteStatement" | "BatchExecuteStatement" | "ExecuteTransaction" => items!(PARTIQL),

        "CreateTable"
        | "DescribeTable"
        | "UpdateTable"
        | "DeleteTable"
        | "SearchVectors"
        | "DescribeTimeToLive"
        | "UpdateTimeToLive"
        | "CreateBackup"
        | "StartBulkPutItems"
        | "DescribeContinuousBackups"
        | "UpdateContinuousBackups"
        | "DescribeContributorInsights"
        | "UpdateContributorInsights"
        | "DescribeKinesisStreamingDestination"
        | "DescribeTableReplicaAutoScaling" => {
            named!(table_name)
        }
        "TagResource"
        | "UntagResource"
        | "ListTagsOfResource"
        | "GetResourcePolicy"
        | "PutResourcePolicy"
        | "DeleteResourcePolicy" => {
            named!(resource_arn)
        }
        "DescribeStream" | "GetShardIterator" => {
            named!(stream_arn)
        }
        "DescribeBackup" | "DeleteBackup" => {
            named!(backup_arn)
        }
        "RestoreTableFromBackup" => {
            named!(backup_arn, target_table_name)
        }
        "RestoreTableToPointInTime" => {
            named!(source_table_name, source_table_arn, target_table_name)
        }
        "ExportTableToPointInTime" => named!(table_arn),
        "DescribeExport" => named!(export_arn),
        "DescribeImport" => named!(import_arn),
        "DescribeBulkOperation" | "CancelBulkOperation" => named!(bulk_operation_arn),
        "ImportTable" => Rule::Named(|members| {
            let table = members.table_creation_parameters.as_ref();
            Vec::from_iter(table.and_then(|table| table.table_name.as_deref()))
        }),
        "GetRecords" => Rule::Named(|members| {
            Vec::from_iter(members.shard_iterator.as_deref().and_then(ShardIterator::stream_arn))
        }),
        "ListTables"
        | "ListStreams"
        | "ListBackups"
        | "ListBulkOperations"
        | "ListExports"
        | "ListImports"
        | "ListContributorInsights"
        | "DescribeEndpoints"
        | "DescribeLimits" => Rule::Listing,
        _ => Rule::Everything,
    }
}

/// The action that has an operation's name.
pub(super) fn own_action(target: &str) -> String {
    let (service, operation) = target.split_once('.').unwrap_or_default();
    let prefix = if service.starts_with("DynamoDB") { "dynamodb" } else { "statordb" };
    format!("{prefix}:{operation}")
}

/// Every action that a policy may name: those checked here, and the rest of AWS's, which no request
/// can perform.
pub(super) static ACTIONS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut actions = Vec::from_iter(include_str!("other_actions.txt").lines());
    actions.push(METRICS_ACTION);
    for target in TARGETS {
        match rule(target) {
            Rule::Items(of_items) => actions.extend(of_items.all()),
            _ => actions.push(own_action(target).leak()),
        }
    }
    actions
});
