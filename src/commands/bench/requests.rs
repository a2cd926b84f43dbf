//! Each kind of request: how it is written, and what a right answer to it holds.

use fastrand::Rng;
use serde_json::Value;

use super::data::{self, Data, LINE_BYTES, LINES, PER_PARTITION, Table, key_members, key_number};

const SCAN_LIMIT: u64 = 1000;
/// One invoice in a hundred costs less.
const CHEAP: f64 = 10.0;
/// A page that ends early must hold at least this, which is well short of DynamoDB's 1 MB.
const FULL_PAGE_BYTES: u64 = 500_000;
const BATCH_GET_KEYS: usize = 100;
pub const BATCH_WRITE_ITEMS: usize = 25;
const TRANSACTION_ITEMS: usize = 4;

pub struct Kind {
    pub operation: &'static str,
    pub table: Table,
    pub body: fn(&mut Draw<'_>) -> String,
    /// Is given the number of the item that the request was about.
    pub is_right: fn(&Data, u64, &Value) -> bool,
}

/// What one request is made from.
pub struct Draw<'a> {
    pub data: &'a Data,
    pub table: Table,
    pub table_name: &'a str,
    /// The item that the request is about.
    pub number: u64,
    pub rng: &'a mut Rng,
}

impl Draw<'_> {
    fn request(&self, members: &str) -> String {
        format!(r#"{{"TableName":"{}",{members}}}"#, self.table_name)
    }

    /// `more` is empty, or members that each follow a comma.
    fn keyed(&self, more: &str) -> String {
        self.request(&format!(r#""Key":{{{}}}{more}"#, key_members(self.number)))
    }

    fn query(&self, name: &str, value: &str, more: &str) -> String {
        self.request(&format!(
            r#""KeyConditionExpression":"{name} = :k AND begins_with(sk, :s)","ExpressionAttributeValues":{{":k":{value},":s":{{"S":"invoice#"}}}}{more}"#
        ))
    }

    /// A read that sees every earlier write.
    pub fn consistent(&mut self, kind: &Kind) -> String {
        (kind.body)(self).replacen('{', r#"{"ConsistentRead":true,"#, 1)
    }

    fn put(&mut self, number: u64) -> String {
        let item = self.data.item(self.table, number, self.rng);
        self.request(&format!(r#""Item":{item}"#))
    }

    pub fn batch_write(&mut self, numbers: impl IntoIterator<Item = u64>) -> String {
        let puts = list(numbers, |number| {
            let item = self.data.item(self.table, number, self.rng);
            format!(r#"{{"PutRequest":{{"Item":{item}}}}}"#)
        });
        format!(r#"{{"RequestItems":{{"{}":[{puts}]}}}}"#, self.table_name)
    }

    /// The request's own item and others, since a batch may not name one twice.
    fn distinct(&mut self, count: usize) -> Vec<u64> {
        let mut numbers = vec![self.number];
        while numbers.len() < count {
            let number = self.rng.u64(..self.data.items);
            if !numbers.contains(&number) {
                numbers.push(number);
            }
        }
        numbers
    }
}

fn list(numbers: impl IntoIterator<Item = u64>, write: impl FnMut(u64) -> String) -> String {
    Vec::from_iter(numbers.into_iter().map(write)).join(",")
}

pub const GET: Kind = Kind {
    operation: "GetItem",
    table: Table::Plain,
    body: |draw| draw.keyed(""),
    is_right: |data, number, answer| data.recognise(&answer["Item"]) == Some(number),
};

pub const GET_LARGE: Kind = Kind {
    table: Table::Large,
    is_right: |_, number, answer| has_lines(&answer["Item"], number, 0..LINES),
    ..GET
};

const TWO_PATHS: &str = r#","ProjectionExpression":"price, address.street""#;

pub const GET_PROJECTED: Kind = Kind {
    body: |draw| draw.keyed(TWO_PATHS),
    is_right: |_, number, answer| projected_number(&answer["Item"]) == Some(number),
    ..GET
};

pub const GET_LARGE_PROJECTED: Kind = Kind {
    body: |draw| {
        draw.keyed(
            r##","ProjectionExpression":"pk, sk, #l[500]","ExpressionAttributeNames":{"#l":"lines"}"##,
        )
    },
    is_right: |_, number, answer| has_lines(&answer["Item"], number, 500..501),
    ..GET_LARGE
};

pub const QUERY: Kind = Kind {
    operation: "Query",
    table: Table::Plain,
    body: |draw| draw.query("pk", &data::key_values(draw.number).0, ""),
    is_right: |data, number, answer| {
        is_partition(data, number, answer, |item| data.recognise(item))
    },
};

pub const QUERY_PROJECTED: Kind = Kind {
    body: |draw| draw.query("pk", &data::key_values(draw.number).0, TWO_PATHS),
    is_right: |data, number, answer| is_partition(data, number, answer, projected_number),
    ..QUERY
};

pub const QUERY_INDEX: Kind = Kind {
    table: Table::Indexed,
    body: |draw| {
        let office = format!(r#"{{"S":"office#{}"}}"#, draw.data.office(draw.number));
        draw.query("gpk", &office, r#","IndexName":"by_office""#)
    },
    is_right: |data, number, answer| {
        let (items, office) = (array(&answer["Items"]), Some(data.office(number)));
        items.iter().all(|item| data.recognise(item).map(|each| data.office(each)) == office)
            && is_full(data, answer, items.len() as u64, PER_PARTITION)
    },
    ..QUERY
};

pub const SCAN: Kind = Kind {
    operation: "Scan",
    table: Table::Plain,
    body: |draw| {
        draw.request(&format!(
            r#""Limit":{SCAN_LIMIT},"ExclusiveStartKey":{{{}}},"FilterExpression":"price < :p","ExpressionAttributeValues":{{":p":{{"N":"{CHEAP}"}}}}"#,
            key_members(draw.number)
        ))
    },
    is_right: |data, _, answer| {
        let items = array(&answer["Items"]);
        let is_last = answer["LastEvaluatedKey"].is_null();
        let scanned = answer["ScannedCount"].as_u64();
        items.iter().all(|item| data.recognise(item).is_some() && data::price(item) < Some(CHEAP))
            && answer["Count"] == items.len()
            && scanned.is_some_and(|count| is_last || is_full(data, answer, count, SCAN_LIMIT))
    },
};

pub const BATCH_GET: Kind = Kind {
    operation: "BatchGetItem",
    table: Table::Plain,
    body: |draw| {
        let keys = list(draw.distinct(BATCH_GET_KEYS), |each| format!("{{{}}}", key_members(each)));
        format!(r#"{{"RequestItems":{{"{}":{{"Keys":[{keys}]}}}}}}"#, draw.table_name)
    },
    is_right: |data, number, answer| {
        let tables = answer["Responses"].as_object().into_iter().flat_map(|each| each.values());
        let found = Vec::from_iter(tables.flat_map(array).filter_map(|item| data.recognise(item)));
        found.len() == BATCH_GET_KEYS && found.contains(&number)
    },
};

pub const SELECT: Kind = Kind {
    operation: "ExecuteStatement",
    table: Table::Plain,
    body: |draw| {
        let (table, (partition, sort)) = (draw.table_name, data::key_values(draw.number));
        format!(
            r#"{{"Statement":"SELECT * FROM \"{table}\" WHERE pk = ? AND sk = ?","Parameters":[{partition},{sort}]}}"#
        )
    },
    is_right: |data, number, answer| {
        array(&answer["Items"]).iter().map(|item| data.recognise(item)).eq([Some(number)])
    },
};

pub const PUT: Kind = Kind {
    operation: "PutItem",
    table: Table::Plain,
    body: |draw| draw.put(draw.number),
    is_right: |_, _, answer| answer.is_object(),
};
pub const PUT_INDEXED: Kind = Kind { table: Table::Indexed, ..PUT };
pub const PUT_STREAMED: Kind = Kind { table: Table::Streamed, ..PUT };

pub const UPDATE: Kind = Kind {
    operation: "UpdateItem",
    body: |draw| {
        draw.keyed(
            r#","ConditionExpression":"attribute_exists(pk)","UpdateExpression":"SET paid = :p ADD visits :one","ExpressionAttributeValues":{":p":{"BOOL":true},":one":{"N":"1"}}"#,
        )
    },
    ..PUT
};

pub const UPDATE_LARGE: Kind = Kind {
    table: Table::Large,
    body: |draw| {
        let (line, text) = (draw.rng.usize(..LINES), data::text(LINE_BYTES, draw.rng));
        draw.keyed(&format!(
            r##","UpdateExpression":"SET #l[{line}].#t = :t","ExpressionAttributeNames":{{"#l":"lines","#t":"text"}},"ExpressionAttributeValues":{{":t":{{"S":"{text}"}}}}"##
        ))
    },
    ..UPDATE
};

pub const BATCH_WRITE: Kind = Kind {
    operation: "BatchWriteItem",
    body: |draw| {
        let numbers = draw.distinct(BATCH_WRITE_ITEMS);
        draw.batch_write(numbers)
    },
    ..PUT
};

pub const TRANSACT: Kind = Kind {
    operation: "TransactWriteItems",
    body: |draw| {
        let numbers = draw.distinct(TRANSACTION_ITEMS);
        let puts = list(numbers, |number| format!(r#"{{"Put":{}}}"#, draw.put(number)));
        format!(r#"{{"TransactItems":[{puts}]}}"#)
    },
    ..PUT
};

/// A batch that was throttled in part still has the status of a success.
pub fn has_unprocessed(operation: &str, answer: &[u8]) -> bool {
    let sign: &[u8] = match operation {
        "BatchGetItem" => br#""Keys""#,
        "BatchWriteItem" => br#""PutRequest""#,
        _ => return false,
    };
    memchr::memmem::find(answer, sign).is_some()
}

fn array(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn has_lines(item: &Value, number: u64, ids: std::ops::Range<usize>) -> bool {
    let id = |line: &Value| {
        line["M"]["text"]["S"].as_str().filter(|text| text.len() == LINE_BYTES)?;
        line["M"]["id"]["N"].as_str()?.parse().ok()
    };
    key_number(item) == Some(number) && array(&item["lines"]["L"]).iter().map(id).eq(ids.map(Some))
}

fn projected_number(item: &Value) -> Option<u64> {
    data::street_number(item).filter(|_| data::price(item).is_some() && item["note"].is_null())
}

/// Whether a page is the partition that holds `number`, in order.
fn is_partition(
    data: &Data,
    number: u64,
    answer: &Value,
    recognise: impl Fn(&Value) -> Option<u64>,
) -> bool {
    let (items, first) = (array(&answer["Items"]), number - number % PER_PARTITION);
    items.iter().zip(first..).all(|(item, expected)| recognise(item) == Some(expected))
        && is_full(data, answer, items.len() as u64, PER_PARTITION)
}

/// Whether a page went through all the items it should, or stopped for their size.
fn is_full(data: &Data, answer: &Value, count: u64, wanted: u64) -> bool {
    let is_large = count.saturating_mul(data.item_bytes as u64) >= FULL_PAGE_BYTES;
    count == wanted || (count < wanted && is_large && answer["LastEvaluatedKey"].is_object())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DATA: Data = Data { items: 1000, item_bytes: 300, seed: 1 };

    fn page(numbers: impl IntoIterator<Item = u64>) -> Value {
        let items = list(numbers, |number| DATA.item(Table::Plain, number, &mut DATA.rng("")));
        serde_json::from_str(&format!(r#"{{"Items":[{items}],"LastEvaluatedKey":{{}}}}"#)).unwrap()
    }

    #[test]
    fn an_empty_answer_is_right_for_no_read() {
        let gets = [GET, GET_LARGE, GET_PROJECTED, GET_LARGE_PROJECTED, BATCH_GET, SELECT];
        for kind in gets.iter().chain(&[QUERY, QUERY_PROJECTED, QUERY_INDEX, SCAN]) {
            assert!(!(kind.is_right)(&DATA, 7, &json!({})), "{}", kind.operation);
        }
    }

    #[test]
    fn a_query_must_give_its_whole_partition_in_order_and_as_projected() {
        assert!((QUERY.is_right)(&DATA, 57, &page(50..100)));
        for wrong in [page(50..99), page(50..101), page(0..50), page((50..100).rev())] {
            assert!(!(QUERY.is_right)(&DATA, 57, &wrong));
        }
        assert!(!(QUERY_PROJECTED.is_right)(&DATA, 57, &page(50..100)));
    }

    #[test]
    fn a_batch_that_was_served_in_part_is_noticed() {
        assert!(!has_unprocessed("BatchGetItem", br#"{"Responses":{},"UnprocessedKeys":{}}"#));
        assert!(has_unprocessed("BatchGetItem", br#"{"UnprocessedKeys":{"t":{"Keys":[]}}}"#));
        assert!(!has_unprocessed("BatchWriteItem", br#"{"UnprocessedItems":{}}"#));
        let partial = br#"{"UnprocessedItems":{"t":[{"PutRequest":{}}]}}"#;
        assert!(has_unprocessed("BatchWriteItem", partial));
    }
}
