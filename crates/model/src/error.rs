//! The errors that clients see, and their form on the wire.

use std::fmt;

use serde::Serialize;

use crate::{Item, ObjectWriter, wire_enum};

pub type Result<T, E = Error> = std::result::Result<T, E>;

wire_enum! {
    pub enum ErrorKind {
        AccessDenied = "AccessDeniedException",
        BackupInUse = "BackupInUseException",
        BackupNotFound = "BackupNotFoundException",
        ConditionalCheckFailed = "ConditionalCheckFailedException",
        ContinuousBackupsUnavailable = "ContinuousBackupsUnavailableException",
        DuplicateItem = "DuplicateItemException",
        ExpiredIterator = "ExpiredIteratorException",
        ExportConflict = "ExportConflictException",
        ExportNotFound = "ExportNotFoundException",
        GlobalTableNotFound = "GlobalTableNotFoundException",
        IdempotentParameterMismatch = "IdempotentParameterMismatchException",
        ImportConflict = "ImportConflictException",
        ImportNotFound = "ImportNotFoundException",
        IncompleteSignature = "IncompleteSignatureException",
        Internal = "InternalServerError",
        InvalidExportTime = "InvalidExportTimeException",
        InvalidRestoreTime = "InvalidRestoreTimeException",
        InvalidSignature = "InvalidSignatureException",
        ItemCollectionSizeLimitExceeded = "ItemCollectionSizeLimitExceededException",
        LimitExceeded = "LimitExceededException",
        MissingAuthenticationToken = "MissingAuthenticationTokenException",
        PointInTimeRecoveryUnavailable = "PointInTimeRecoveryUnavailableException",
        PolicyNotFound = "PolicyNotFoundException",
        ProvisionedThroughputExceeded = "ProvisionedThroughputExceededException",
        RequestEntityTooLarge = "RequestEntityTooLargeException",
        RequestLimitExceeded = "RequestLimitExceeded",
        ResourceInUse = "ResourceInUseException",
        ResourceNotFound = "ResourceNotFoundException",
        Serialization = "SerializationException",
        ServiceUnavailable = "ServiceUnavailableException",
        TableAlreadyExists = "TableAlreadyExistsException",
        TableInUse = "TableInUseException",
        TableNotFound = "TableNotFoundException",
        Throttling = "ThrottlingException",
        TransactionCanceled = "TransactionCanceledException",
        TrimmedDataAccess = "TrimmedDataAccessException",
        UnknownOperation = "UnknownOperationException",
        UnrecognizedClient = "UnrecognizedClientException",
        Validation = "ValidationException",
    }
}

impl ErrorKind {
    pub fn http_status(self) -> u16 {
        match self {
            Self::Internal => 500,
            Self::ServiceUnavailable => 503,
            Self::RequestEntityTooLarge => 413,
            _ => 400,
        }
    }

    fn namespace(self) -> &'static str {
        match self {
            Self::Throttling => "com.amazon.coral.availability",
            Self::Validation => "com.amazon.coral.validate",
            Self::AccessDenied
            | Self::IncompleteSignature
            | Self::InvalidSignature
            | Self::UnrecognizedClient
            | Self::MissingAuthenticationToken
            | Self::RequestEntityTooLarge
            | Self::Serialization
            | Self::ServiceUnavailable
            | Self::UnknownOperation => "com.amazon.coral.service",
            _ => "com.amazonaws.dynamodb.v20120810",
        }
    }

    /// The name of this error where it is the outcome of one action among several.
    pub fn reason_code(self) -> &'static str {
        match self {
            Self::AccessDenied => "AccessDenied",
            Self::ConditionalCheckFailed => "ConditionalCheckFailed",
            Self::DuplicateItem => "DuplicateItem",
            Self::Internal | Self::ServiceUnavailable => "InternalServerError",
            Self::ItemCollectionSizeLimitExceeded => "ItemCollectionSizeLimitExceeded",
            Self::ProvisionedThroughputExceeded => "ProvisionedThroughputExceeded",
            Self::RequestLimitExceeded => "RequestLimitExceeded",
            Self::ResourceNotFound => "ResourceNotFound",
            Self::Throttling => "ThrottlingError",
            _ => "ValidationError",
        }
    }
}

/// Why one action cancelled a transaction. `None` is an action that was not at fault.
pub type CancellationReason = Option<Error>;

/// A limit that a request ran into, and the ARN of the table or index that has it.
#[derive(Clone, Debug, Serialize)]
pub struct ThrottlingReason {
    pub reason: String,
    pub resource: String,
}

/// Boxed, so that a `Result` on a hot path stays small.
#[derive(Clone, Debug)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    kind: ErrorKind,
    message: String,
    item: Option<Item>,
    reasons: Vec<CancellationReason>,
    throttling: Vec<ThrottlingReason>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (reasons, throttling) = Default::default();
        Self(Box::new(Parts { kind, message: message.into(), item: None, reasons, throttling }))
    }

    pub fn validation(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Validation, message)
    }

    /// A validation error that opens as most of DynamoDB's do.
    pub fn invalid_parameter(detail: impl fmt::Display) -> Self {
        Self::validation(format!("One or more parameter values were invalid: {detail}"))
    }

    /// Stored bytes that passed their checksum but do not decode.
    pub fn damaged(what: &str) -> Self {
        Self::new(ErrorKind::Internal, format!("A stored {what} is damaged"))
    }

    pub fn condition_failed() -> Self {
        Self::new(ErrorKind::ConditionalCheckFailed, "The conditional request failed")
    }

    pub fn transaction_canceled(reasons: Vec<CancellationReason>) -> Self {
        let codes: Vec<_> = reasons
            .iter()
            .map(|reason| reason.as_ref().map_or("None", |error| error.kind().reason_code()))
            .collect();
        let message = format!(
            "Transaction cancelled, please refer cancellation reasons for specific reasons [{}]",
            codes.join(", ")
        );
        let mut error = Self::new(ErrorKind::TransactionCanceled, message);
        error.0.reasons = reasons;
        error
    }

    pub fn throttled(kind: ErrorKind, message: &str, reasons: Vec<ThrottlingReason>) -> Self {
        let mut error = Self::new(kind, message);
        error.0.throttling = reasons;
        error
    }

    pub fn is_throttled(&self) -> bool {
        !self.0.throttling.is_empty()
    }

    /// Attaches the item on which a condition failed.
    pub fn with_item(mut self, item: Option<Item>) -> Self {
        self.0.item = item;
        self
    }

    /// Puts `prefix` before the message.
    pub fn prefixed(mut self, prefix: impl fmt::Display) -> Self {
        self.0.message = format!("{prefix}{}", self.0.message);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The body of the HTTP reply.
    pub fn to_json(&self) -> Vec<u8> {
        let Parts { kind, message, item, reasons, throttling } = &*self.0;
        ObjectWriter::to_vec(|body| {
            body.value("__type", &format!("{}#{kind}", kind.namespace()));
            // The service model capitalises this member for these errors alone.
            let capitalised = matches!(
                kind,
                ErrorKind::TransactionCanceled | ErrorKind::IdempotentParameterMismatch
            );
            body.value(if capitalised { "Message" } else { "message" }, message);
            body.item("Item", item.as_ref());
            match kind {
                _ if throttling.is_empty() => {}
                ErrorKind::Throttling => body.value("throttlingReasons", throttling),
                _ => body.value("ThrottlingReasons", throttling),
            }
            if !reasons.is_empty() {
                let mut list = body.array("CancellationReasons");
                for reason in reasons {
                    match reason {
                        Some(error) => error.write_reason(&mut list.object()),
                        None => list.object().value("Code", "None"),
                    }
                }
            }
        })
    }

    /// Writes this error as the outcome of one action among several.
    pub fn write_reason(&self, out: &mut ObjectWriter<'_>) {
        out.value("Code", self.kind().reason_code());
        out.value("Message", self.message());
        out.item("Item", self.0.item.as_ref());
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind(), self.message())
    }
}

impl std::error::Error for Error {}
