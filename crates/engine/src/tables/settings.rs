//! The settings that CreateTable and UpdateTable both take.

use serde::Deserialize;
use statordb_model::arn::ACCOUNT;
use statordb_model::schema::{BillingMode, Boundary, Stream, StreamView, Table, TableClass};
use statordb_model::{Error, Result, wire_enum};

use super::throughput::ThroughputRequest;
use crate::catalog::Edit;
use crate::constraints::Constraints;
use crate::{Options, log};

wire_enum! {
    enum EncryptionType {
        Aes256 = "AES256",
        Kms = "KMS",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StreamRequest {
    stream_enabled: Option<bool>,
    stream_view_type: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct EncryptionRequest {
    #[serde(rename = "Enabled")]
    enabled: Option<bool>,
    #[serde(rename = "SSEType")]
    kind: Option<String>,
    #[serde(rename = "KMSMasterKeyId")]
    key: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct SettingsRequest {
    billing_mode: Option<String>,
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    throughput: ThroughputRequest,
    stream_specification: Option<StreamRequest>,
    #[serde(rename = "SSESpecification")]
    encryption: Option<EncryptionRequest>,
    table_class: Option<String>,
    deletion_protection_enabled: Option<bool>,
}

/// Settings whose members meet their constraints. Those that are absent stay as they are.
pub(crate) struct Settings {
    pub billing_mode: Option<BillingMode>,
    pub throughput: ThroughputRequest,
    stream: Option<(bool, Option<StreamView>)>,
    encryption: Option<(EncryptionRequest, Option<EncryptionType>)>,
    class: Option<TableClass>,
    deletion_protection: Option<bool>,
}

impl SettingsRequest {
    pub fn check(self, constraints: &mut Constraints) -> Settings {
        self.throughput.check("", constraints);
        Settings {
            billing_mode: constraints.choice("billingMode", self.billing_mode.as_deref()),
            throughput: self.throughput,
            stream: self.stream_specification.map(|stream| {
                let enabled = constraints
                    .required("streamSpecification.streamEnabled", stream.stream_enabled);
                (
                    enabled,
                    constraints.choice(
                        "streamSpecification.streamViewType",
                        stream.stream_view_type.as_deref(),
                    ),
                )
            }),
            encryption: self.encryption.map(|it| it.check("sSESpecification", constraints)),
            class: constraints.choice("tableClass", self.table_class.as_deref()),
            deletion_protection: self.deletion_protection_enabled,
        }
    }
}

impl Settings {
    /// The settings by which a restore differs from its source.
    pub fn overriding(
        billing_mode: Option<BillingMode>,
        throughput: ThroughputRequest,
        encryption: Option<EncryptionRequest>,
        constraints: &mut Constraints,
    ) -> Self {
        let encryption = encryption.map(|it| it.check("sSESpecificationOverride", constraints));
        Self {
            billing_mode,
            throughput,
            stream: None,
            encryption,
            class: None,
            deletion_protection: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        let switches =
            [self.stream.is_some(), self.encryption.is_some(), self.deletion_protection.is_some()];
        self.billing_mode.is_none()
            && self.throughput.is_empty()
            && self.class.is_none()
            && !switches.contains(&true)
    }

    pub fn apply(self, table: &mut Table, options: &Options, edit: &mut Edit) -> Result<()> {
        let is_new = table.revision == 0;
        let was = if is_new { BillingMode::Provisioned } else { table.billing_mode() };
        let mode = self.billing_mode.unwrap_or(was);
        self.throughput.apply(&mut table.throughput, mode, None, edit.now)?;
        if mode == BillingMode::PayPerRequest && was != mode {
            table.on_demand_since = Some(edit.now);
        }
        match self.stream {
            Some((true, Some(view))) => open_stream(table, view, options, edit)?,
            Some((true, None)) => {
                return Err(Error::invalid_parameter(
                    "StreamViewType must be specified when StreamEnabled is true",
                ));
            }
            Some((false, Some(_))) => {
                return Err(Error::invalid_parameter(
                    "StreamViewType cannot be specified when StreamEnabled is false",
                ));
            }
            Some((false, None)) if table.global().is_some() => {
                return Err(Error::validation(
                    "Disabling Stream is not allowed for a Global Table Version 2019.11.21 replica.",
                ));
            }
            Some((false, None)) if !is_new && !close_stream(table, edit) => {
                return Err(Error::validation(format!(
                    "Table has no stream to disable: TableName: {}",
                    table.name
                )));
            }
            _ => {}
        }
        if let Some((request, kind)) = self.encryption {
            table.encryption_key = request.key_arn(kind, &options.region)?;
            if table.encryption_key.is_some() && !options.claims_encryption {
                return Err(Error::validation(
                    "SSESpecification is not supported: this server encrypts nothing itself. If its disks are encrypted, its operator can declare that with --encrypted-at-rest",
                ));
            }
        }
        table.class =
            self.class.map(|class| (class, (!is_new).then_some(edit.now))).or(table.class);
        table.deletion_protection = self.deletion_protection.unwrap_or(table.deletion_protection);
        Ok(())
    }
}

pub(crate) fn open_stream(
    table: &mut Table,
    view: StreamView,
    options: &Options,
    edit: &mut Edit,
) -> Result<()> {
    if table.open_stream().is_some() {
        return Err(Error::validation(format!(
            "Table already has an enabled stream: TableName: {}",
            table.name
        )));
    }
    // A stream is known by the millisecond of its opening, so no two may share one.
    let earliest = table.latest_stream().map(Stream::next_label_time);
    let opened =
        Boundary { revision: table.revision, time: edit.now.max(earliest.unwrap_or_default()) };
    log::ensure(table, options, edit).streams.push(Stream {
        view,
        opened,
        closed: None,
        sealed: None,
        tags: Default::default(),
    });
    Ok(())
}

/// Says whether there was an open stream.
pub(crate) fn close_stream(table: &mut Table, edit: &Edit) -> bool {
    let latest = table.log.as_mut().and_then(|log| log.streams.last_mut());
    let Some(stream) = latest.filter(|stream| stream.closed.is_none()) else { return false };
    stream.closed = Some(Boundary { revision: table.revision, time: edit.now });
    true
}

impl EncryptionRequest {
    fn check(self, member: &str, constraints: &mut Constraints) -> (Self, Option<EncryptionType>) {
        let kind = constraints.choice(format_args!("{member}.sSEType"), self.kind.as_deref());
        (self, kind)
    }

    fn key_arn(self, kind: Option<EncryptionType>, region: &str) -> Result<Option<String>> {
        match (self.enabled == Some(true), kind, self.key) {
            (false, None, None) => Ok(None),
            (false, ..) => Err(Error::invalid_parameter(
                "SSEType and KMSMasterKeyId can not be specified if Enabled is false",
            )),
            (true, Some(EncryptionType::Aes256), _) => {
                Err(Error::invalid_parameter("SSEType AES256 is not supported"))
            }
            (true, _, key) => Ok(Some(kms_arn(key.as_deref(), region))),
        }
    }
}

/// The ARN of a KMS key that was named in any of its ways, or else of AWS's own.
pub(crate) fn kms_arn(key: Option<&str>, region: &str) -> String {
    match key.unwrap_or("alias/aws/dynamodb") {
        arn if arn.starts_with("arn:") => arn.to_owned(),
        alias if alias.starts_with("alias/") => format!("arn:aws:kms:{region}:{ACCOUNT}:{alias}"),
        id => format!("arn:aws:kms:{region}:{ACCOUNT}:key/{id}"),
    }
}
