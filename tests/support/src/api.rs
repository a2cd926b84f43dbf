//! DynamoDB's API, whether over HTTP or straight to an engine.

use serde_json::{Value, json};

use crate::Refusal;

const STREAM_OPERATIONS: [&str; 4] =
    ["DescribeStream", "GetRecords", "GetShardIterator", "ListStreams"];

/// The `X-Amz-Target` of an operation, which is given by name or as a whole target.
pub fn target(operation: &str) -> String {
    match operation {
        _ if operation.contains('.') => operation.to_owned(),
        _ if STREAM_OPERATIONS.contains(&operation) => {
            format!("DynamoDBStreams_20120810.{operation}")
        }
        _ => format!("DynamoDB_20120810.{operation}"),
    }
}

pub trait Api {
    fn try_call(&self, operation: &str, request: Value) -> Result<Value, Refusal>;

    /// The server's time, in seconds since 1970.
    fn now_seconds(&self) -> u64;

    /// Panics if the request is refused.
    #[track_caller]
    fn call(&self, operation: &str, request: Value) -> Value {
        match self.try_call(operation, request) {
            Ok(reply) => reply,
            Err(refusal) => panic!("{operation} was refused: {refusal:?}"),
        }
    }

    /// The items of every page of a Query or Scan.
    #[track_caller]
    fn all_items(&self, operation: &str, mut request: Value) -> Vec<Value> {
        let mut items = Vec::new();
        loop {
            let mut page = self.call(operation, request.clone());
            items.append(page["Items"].as_array_mut().expect("a page has items"));
            match page["LastEvaluatedKey"].take() {
                Value::Null => return items,
                key => request["ExclusiveStartKey"] = key,
            }
        }
    }

    /// The records so far of a table's latest stream, which must have one shard.
    #[track_caller]
    fn all_records(&self, table: &str) -> Vec<Value> {
        let table = self.call("DescribeTable", json!({"TableName": table}));
        let mut request = json!({"StreamArn": table["Table"]["LatestStreamArn"]});
        let stream = self.call("DescribeStream", request.clone());
        request["ShardId"] = stream["StreamDescription"]["Shards"][0]["ShardId"].clone();
        request["ShardIteratorType"] = "TRIM_HORIZON".into();
        let mut iterator = self.call("GetShardIterator", request)["ShardIterator"].take();
        let mut records = Vec::new();
        loop {
            let mut page = self.call("GetRecords", json!({"ShardIterator": iterator}));
            iterator = page["NextShardIterator"].take();
            match page["Records"].as_array_mut().expect("a page has records") {
                more if more.is_empty() => return records,
                more => records.append(more),
            }
        }
    }
}
