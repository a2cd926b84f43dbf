//! Amazon resource names of tables, and of their indexes and streams.

/// The account that AWS's own examples use.
pub const ACCOUNT: &str = "123456789012";

pub const REGION_BYTES_MAX: usize = 64;

/// A region's name goes into ARNs, signatures and the labels of metrics.
pub fn is_region_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=REGION_BYTES_MAX).contains(&name.len()) && name.bytes().all(is_allowed)
}

pub fn table_arn(region: &str, table: &str) -> String {
    format!("arn:aws:dynamodb:{region}:{ACCOUNT}:table/{table}")
}

/// A parsed ARN. Any region and account name this server's tables, so they are not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arn<'a> {
    pub table: &'a str,
    /// What follows the table's name, such as `("stream", label)`.
    pub child: Option<(&'a str, &'a str)>,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix("arn:")?.splitn(5, ':');
        let (_partition, service, _region, _account) =
            (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
        let resource = parts.next().filter(|_| service == "dynamodb")?.strip_prefix("table/")?;
        Some(match resource.split_once('/') {
            Some((table, child)) => Self { table, child: Some(child.split_once('/')?) },
            None => Self { table: resource, child: None },
        })
    }
}

/// The account that an ARN of any service names.
pub fn account(arn: &str) -> Option<&str> {
    arn.split(':').nth(4)
}

/// The name of a table that a request gave by name or by ARN.
pub fn table_name(name_or_arn: &str) -> &str {
    match Arn::parse(name_or_arn) {
        Some(Arn { table, child: None }) => table,
        _ => name_or_arn,
    }
}
