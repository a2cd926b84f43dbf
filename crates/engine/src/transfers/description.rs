//! Jobs as replies describe them. What a request gave is echoed from the request itself.

use std::collections::BTreeMap;

use serde_json::Value;
use statordb_model::{ObjectWriter, Result, Timestamp};

use super::bulk::Tier;
use super::export::{Export, ExportType};
use super::output::Output;
use super::record::Usage;
use super::{Kind, Record, Status};
use crate::request::parse;

pub(crate) struct Description<'a> {
    record: &'a Record,
    region: &'a str,
    request: Value,
}

impl<'a> Description<'a> {
    pub fn of(record: &'a Record, region: &'a str) -> Result<Self> {
        Ok(Self { record, region, request: parse(record.request.as_bytes())? })
    }

    /// A reply whose one member is the description.
    pub fn reply(&self) -> Result<Vec<u8>> {
        let Record { kind, request, failure, .. } = self.record;
        let export = (*kind == Kind::Export).then(|| Export::parse(request)).transpose()?;
        Ok(ObjectWriter::to_vec(|reply| {
            let out = &mut reply.object(match kind {
                Kind::Export => "ExportDescription",
                Kind::Import => "ImportTableDescription",
                Kind::Bulk => "BulkOperationDescription",
            });
            self.write_summary(out);
            self.echo(&["ClientToken"], out);
            out.optional("FailureCode", failure.as_ref().map(|failure| &failure.code));
            out.optional("FailureMessage", failure.as_ref().map(|failure| &failure.message));
            match &export {
                Some(export) => self.write_export(export, out),
                None if *kind == Kind::Import => self.write_import(out),
                None => self.write_bulk(out),
            }
        }))
    }

    /// The members that a list shows.
    pub fn write_summary(&self, out: &mut ObjectWriter<'_>) {
        let record = self.record;
        self.write_state(out);
        if record.kind == Kind::Export {
            return out.value("ExportType", &ExportType::of(record));
        }
        self.write_times(out);
        if record.kind == Kind::Import {
            out.value("TableArn", &record.table_arn(self.region));
            self.echo(&["S3BucketSource", "InputFormat"], out);
        }
    }

    /// The ARN and the status.
    pub fn write_state(&self, out: &mut ObjectWriter<'_>) {
        let noun = self.record.kind.noun();
        out.value(&format!("{noun}Arn"), &self.record.arn(self.region));
        out.value(&format!("{noun}Status"), &self.record.status);
    }

    fn write_times(&self, out: &mut ObjectWriter<'_>) {
        out.value("StartTime", &self.record.started.seconds());
        out.optional("EndTime", self.record.ended.map(Timestamp::seconds));
    }

    fn echo(&self, members: &[&str], out: &mut ObjectWriter<'_>) {
        for member in members {
            out.optional(member, self.request.get(member).filter(|value| !value.is_null()));
        }
    }

    fn write_export(&self, export: &Export, out: &mut ObjectWriter<'_>) {
        let record = self.record;
        self.write_times(out);
        out.value("TableArn", &record.table_arn(self.region));
        out.value("TableId", &record.table_id);
        out.value("ExportFormat", &export.format);
        self.echo(&["S3Bucket", "S3BucketOwner", "S3Prefix", "FilterSpecification"], out);
        self.echo(&["S3SseAlgorithm", "S3SseKmsKeyId"], out);
        if let Some(since) = record.since {
            let mut period = out.object("IncrementalExportSpecification");
            period.value("ExportFromTime", &since.seconds());
            period.value("ExportToTime", &record.moment.seconds());
            period.value("ExportViewType", &export.view);
        } else {
            out.value("ExportTime", &record.moment.seconds());
        }
        if record.status == Status::Completed {
            out.value("ExportManifest", &Output::new(&export.location, record).summary_key());
            out.value("BilledSizeBytes", &record.progress.billed_bytes);
            out.value("ItemCount", &record.progress.items);
        }
    }

    fn write_import(&self, out: &mut ObjectWriter<'_>) {
        let progress = &self.record.progress;
        out.value("TableId", &self.record.table_id);
        self.echo(&["InputFormatOptions", "TableCreationParameters"], out);
        out.value(
            "InputCompressionType",
            self.request["InputCompressionType"].as_str().unwrap_or("NONE"),
        );
        out.value("ProcessedSizeBytes", &progress.sizes().uncompressed);
        out.value("ProcessedItemCount", &progress.items);
        out.value("ImportedItemCount", &(progress.items - progress.failed));
        out.value("ErrorCount", &progress.failed);
    }

    fn write_bulk(&self, out: &mut ObjectWriter<'_>) {
        let Record { table_name, table_id, progress, is_accelerated, .. } = self.record;
        self.echo(&["InputS3Configuration", "OutputS3Configuration", "MaxWriteRequestUnits"], out);
        let tier = if *is_accelerated { Tier::Accelerated } else { Tier::Standard };
        out.value("PerformanceTier", &tier);
        out.value(
            "TableDetails",
            &[BTreeMap::from([("TableName", table_name), ("TableId", table_id)])],
        );
        out.value("ProcessedItemCount", &progress.items);
        out.value("FailedItemCount", &progress.failed);
        out.value("ProcessedInputBytes", &progress.sizes().stored);
        out.optional("TotalInputBytes", progress.total_bytes);
        progress.usage.write(table_name, &mut out.array("BulkOperationUsage").object());
    }
}

impl Usage {
    fn write(&self, table_name: &str, out: &mut ObjectWriter<'_>) {
        let on_indexes: u64 = self.local.values().chain(self.global.values()).sum();
        out.value("TableName", table_name);
        out.value("BulkPutBytes", &(self.table + on_indexes));
        out.object("Table").value("BulkPutBytes", &self.table);
        for (member, sums, measure) in [
            ("LocalSecondaryIndexes", &self.local, "BulkPutBytes"),
            ("GlobalSecondaryIndexes", &self.global, "BulkPutBytes"),
            ("VectorIndexes", &self.vector, "BulkPutVectorBytes"),
        ] {
            if !sums.is_empty() {
                let mut indexes = out.object(member);
                sums.iter().for_each(|(name, bytes)| indexes.object(name).value(measure, bytes));
            }
        }
    }
}

impl Kind {
    /// As the API's members spell it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Export => "Export",
            Self::Import => "Import",
            Self::Bulk => "BulkOperation",
        }
    }
}
