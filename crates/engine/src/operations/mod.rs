//! The operations of the API, a file each. Every one has a `Request` and a `run` that gives JSON.

mod abort_restore;
mod batch_execute_statement;
mod batch_get_item;
mod batch_write_item;
mod begin_backup;
mod begin_restore;
mod contributor_insights;
mod create_backup;
pub(crate) mod create_table;
mod delete_backup;
mod delete_exact_item;
mod delete_item;
mod delete_resource_policy;
mod delete_table;
mod describe_backup;
mod describe_continuous_backups;
mod describe_endpoints;
mod describe_limits;
mod describe_replication;
mod describe_stream;
mod describe_table;
mod describe_time_to_live;
mod describe_usage;
mod end_backup;
mod execute_statement;
mod execute_transaction;
mod finish_restore;
mod get_item;
mod get_records;
mod get_resource_policy;
mod get_shard_iterator;
mod inside_aws;
mod list_backups;
mod list_streams;
mod list_tables;
mod paged_read;
mod partiql;
mod put_item;
mod put_resource_policy;
mod query;
mod read_backup;
mod replicate;
mod reset;
mod restore_table_from_backup;
mod restore_table_to_point_in_time;
mod s3_transfers;
mod scan;
mod search_vectors;
mod single_write;
mod table_entries;
mod tagging;
mod transact;
mod transact_get_items;
mod transact_write_items;
mod update_continuous_backups;
mod update_item;
mod update_table;
mod update_time_to_live;
mod write_request;
mod write_restore;

use std::pin::Pin;

use statordb_model::{Error, ErrorKind, Result};

use crate::Call;
use crate::request::parse;

/// The operations whose requests have a member marked `flatten`, or are kept. Serde buffers the
/// whole of such a request, unknown members too, in up to forty times its size.
const BUFFERED: [&str; 8] = [
    ".CreateTable",
    ".ExportTableToPointInTime",
    ".ImportTable",
    ".RestoreTableFromBackup",
    ".RestoreTableToPointInTime",
    ".StartBulkPutItems",
    ".UpdateContributorInsights",
    ".UpdateTable",
];
const BUFFERED_BYTES_MAX: usize = 1 << 20;

fn check_length(target: &str, body: &[u8]) -> Result<()> {
    if body.len() > BUFFERED_BYTES_MAX && BUFFERED.iter().any(|name| target.ends_with(name)) {
        let message = format!("Request size exceeded {BUFFERED_BYTES_MAX} bytes");
        return Err(Error::new(ErrorKind::RequestEntityTooLarge, message));
    }
    Ok(())
}

/// A module's `run`, or another of its functions where several small operations share it.
macro_rules! handler {
    ($module:ident) => {
        $module::run
    };
    ($module:ident $function:ident) => {
        $module::$function
    };
}

/// Boxing spares each request the size of the largest operation's state. With the type hidden, the
/// operations are compiled once, here, and not again in each crate that awaits them.
type Running<'a> = Pin<Box<dyn Future<Output = Result<Vec<u8>>> + Send + 'a>>;

/// Declares the function that starts the operation with a given name.
macro_rules! operations {
    ($($service:literal { $($name:literal => $module:ident $(::$function:ident)?,)+ })+) => {
        /// The `X-Amz-Target` of every operation.
        pub const TARGETS: &[&str] = &[$($(concat!($service, ".", $name),)+)+];

        pub(crate) fn start<'a>(call: &'a Call<'a>, target: &str, body: &[u8]) -> Result<Running<'a>> {
            check_length(target, body)?;
            match target.split_once('.') {
                $($(Some(($service, $name)) => Ok(Box::pin(handler!($module $($function)?)(call, parse(body)?))),)+)+
                _ => Err(Error::new(ErrorKind::UnknownOperation, format!("Unknown operation: {target}"))),
            }
        }
    };
}

operations! {
    "Statordb" {
        "AbortRestore" => abort_restore,
        "BeginBackup" => begin_backup,
        "BeginRestore" => begin_restore,
        "DeleteExactItem" => delete_exact_item,
        "DescribeReplication" => describe_replication,
        "DescribeUsage" => describe_usage,
        "EndBackup" => end_backup,
        "FinishRestore" => finish_restore,
        "ReadBackup" => read_backup,
        "Replicate" => replicate,
        "Reset" => reset,
        "WriteRestore" => write_restore,
    }
    "DynamoDB_20120810" {
        "BatchExecuteStatement" => batch_execute_statement,
        "BatchGetItem" => batch_get_item,
        "BatchWriteItem" => batch_write_item,
        "CancelBulkOperation" => s3_transfers::cancel_bulk,
        "CreateGlobalTable" => inside_aws::global_table,
        "CreateBackup" => create_backup,
        "CreateTable" => create_table,
        "DeleteBackup" => delete_backup,
        "DeleteItem" => delete_item,
        "DeleteResourcePolicy" => delete_resource_policy,
        "DeleteTable" => delete_table,
        "DescribeBulkOperation" => s3_transfers::describe_bulk,
        "DescribeBackup" => describe_backup,
        "DescribeContinuousBackups" => describe_continuous_backups,
        "DescribeContributorInsights" => contributor_insights::describe,
        "DescribeEndpoints" => describe_endpoints,
        "DescribeExport" => s3_transfers::describe_export,
        "DescribeGlobalTable" => inside_aws::describe_global,
        "DescribeGlobalTableSettings" => inside_aws::describe_global,
        "DescribeImport" => s3_transfers::describe_import,
        "DescribeKinesisStreamingDestination" => inside_aws::describe_kinesis,
        "DescribeLimits" => describe_limits,
        "DescribeTable" => describe_table,
        "DescribeTableReplicaAutoScaling" => inside_aws::describe_scaling,
        "DescribeTimeToLive" => describe_time_to_live,
        "DisableKinesisStreamingDestination" => inside_aws::kinesis,
        "EnableKinesisStreamingDestination" => inside_aws::kinesis,
        "ExportTableToPointInTime" => s3_transfers::export,
        "ExecuteStatement" => execute_statement,
        "ExecuteTransaction" => execute_transaction,
        "GetItem" => get_item,
        "ImportTable" => s3_transfers::import,
        "ListBulkOperations" => s3_transfers::list_bulk,
        "ListContributorInsights" => contributor_insights::list,
        "ListExports" => s3_transfers::list_exports,
        "ListGlobalTables" => inside_aws::list_global,
        "ListImports" => s3_transfers::list_imports,
        "ListBackups" => list_backups,
        "GetResourcePolicy" => get_resource_policy,
        "ListTables" => list_tables,
        "ListTagsOfResource" => tagging::list,
        "PutItem" => put_item,
        "PutResourcePolicy" => put_resource_policy,
        "Query" => query,
        "RestoreTableFromBackup" => restore_table_from_backup,
        "RestoreTableToPointInTime" => restore_table_to_point_in_time,
        "Scan" => scan,
        "StartBulkPutItems" => s3_transfers::bulk_put,
        "TagResource" => tagging::tag,
        "SearchVectors" => search_vectors,
        "TransactGetItems" => transact_get_items,
        "TransactWriteItems" => transact_write_items,
        "UntagResource" => tagging::untag,
        "UpdateContinuousBackups" => update_continuous_backups,
        "UpdateContributorInsights" => contributor_insights::update,
        "UpdateGlobalTable" => inside_aws::global_table,
        "UpdateGlobalTableSettings" => inside_aws::global_table,
        "UpdateItem" => update_item,
        "UpdateKinesisStreamingDestination" => inside_aws::kinesis,
        "UpdateTable" => update_table,
        "UpdateTableReplicaAutoScaling" => inside_aws::auto_scaling,
        "UpdateTimeToLive" => update_time_to_live,
    }
    "DynamoDBStreams_20120810" {
        "DescribeStream" => describe_stream,
        "GetRecords" => get_records,
        "GetShardIterator" => get_shard_iterator,
        "ListStreams" => list_streams,
    }
}
