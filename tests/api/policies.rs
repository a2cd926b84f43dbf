//! What policies allow and deny, through every way of reaching a table.

use serde_json::{Value, json};
use statordb_engine::TARGETS;
use statordb_testing::{Client, eventually, table_request};

use crate::keyed::{Keyed, allow, arn, assert_denied, deny};

fn key(pk: &str) -> Value {
    json!({"pk": {"S": pk}})
}

fn with_leading_keys(mut statement: Value, operator: &str, values: Value) -> Value {
    statement["Condition"] = json!({operator: {"dynamodb:LeadingKeys": values}});
    statement
}

fn query(table: &str, attribute: &str, value: Value) -> Value {
    let condition = format!("{attribute} = :v");
    json!({"TableName": table, "KeyConditionExpression": condition, "ExpressionAttributeValues": {":v": value}})
}

fn statement(text: &str) -> Value {
    json!({"Statement": text})
}

fn via(index: &str, mut request: Value) -> Value {
    request["IndexName"] = json!(index);
    request
}

/// Turns on the table's stream, and gives its ARN and an iterator.
fn open_stream(admin: &Client, table: &str) -> (String, String) {
    let stream = json!({"StreamEnabled": true, "StreamViewType": "NEW_IMAGE"});
    let updated =
        admin.call("UpdateTable", json!({"TableName": table, "StreamSpecification": stream}));
    let arn = &updated["TableDescription"]["LatestStreamArn"];
    let described = admin.call("DescribeStream", json!({"StreamArn": arn}));
    let shard = &described["StreamDescription"]["Shards"][0]["ShardId"];
    let start = json!({"StreamArn": arn, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON"});
    let iterator = &admin.call("GetShardIterator", start)["ShardIterator"];
    let text = |value: &Value| value.as_str().expect("it is a string").to_owned();
    (text(arn), text(iterator))
}

/// A request that names the table in every way that any operation does.
fn request_for(target: &str, stream: &str, iterator: &str) -> Value {
    let select = statement("SELECT * FROM things WHERE pk = 'a'");
    let one = json!({"TableName": "things", "Key": key("a")});
    match target.split_once('.').map_or(target, |(_, operation)| operation) {
        "Query" => query("things", "pk", json!({"S": "a"})),
        "BatchGetItem" => json!({"RequestItems": {"things": {"Keys": [key("a")]}}}),
        "BatchWriteItem" => {
            json!({"RequestItems": {"things": [{"PutRequest": {"Item": key("a")}}]}})
        }
        "TransactGetItems" => json!({"TransactItems": [{"Get": one}]}),
        "TransactWriteItems" => json!({"TransactItems": [{"Delete": one}]}),
        _ => json!({
            "TableName": "things", "Key": key("a"), "Item": key("a"), "ResourceArn": arn("things"),
            "StreamArn": stream, "ShardIterator": iterator, "BackupArn": arn("things/backup/1"),
            "SourceTableName": "things", "TargetTableName": "copy",
            "TableArn": arn("things"), "TableCreationParameters": {"TableName": "things"},
            "ExportArn": arn("things/export/1"), "ImportArn": arn("things/import/1"),
            "BulkOperationArn": arn("things/bulk-operation/1"),
            "Statement": select["Statement"], "Statements": [select], "TransactStatements": [select],
        }),
    }
}

#[test]
fn every_operation_is_denied_in_the_same_words_whether_or_not_the_table_exists() {
    let keyed = Keyed::start(&[
        ("nobody", deny("*", "elsewhere")),
        ("neighbour", json!([allow("*", "other"), allow("*", "other/*")])),
        ("banned", json!([allow("*", "*"), deny("*", "*")])),
    ]);
    let admin = keyed.client("admin");
    let walk = |stream: &str, iterator: &str| {
        let mut answers = Vec::new();
        for client in ["nobody", "neighbour", "banned"].map(|name| keyed.client(name)) {
            for target in TARGETS {
                let request = request_for(target, stream, iterator);
                answers.push(match client.try_call(target, request.clone()) {
                    // A batch of statements reports on each.
                    Ok(reply) if reply["Responses"][0]["Error"]["Code"] == "AccessDenied" => {
                        reply.to_string()
                    }
                    _ => assert_denied(&client, target, request),
                });
            }
        }
        answers
    };
    admin.create_table("things", "pk:S");
    let (stream, iterator) = open_stream(&admin, "things");
    let with_table = walk(&stream, &iterator);
    admin.call("DeleteTable", json!({"TableName": "things"}));
    assert_eq!(with_table, walk(&stream, &iterator));
}

#[test]
fn a_deny_outweighs_an_allow_and_an_index_is_a_resource_of_its_own() {
    let keyed = Keyed::start(&[
        ("wide", json!([allow("dynamodb:*", "*"), deny("Delete*", "things")])),
        ("table", allow("Query", "things")),
        ("index", allow("Query", "things/index/by_owner")),
    ]);
    let [wide, table, index] = ["wide", "table", "index"].map(|name| keyed.client(name));
    wide.create_table("things", "pk:S gsi by_owner owner_id:S");
    wide.call("PutItem", json!({"TableName": "things", "Item": key("a")}));
    let message =
        assert_denied(&wide, "DeleteItem", json!({"TableName": arn("things"), "Key": key("a")}));
    assert_eq!(
        message,
        format!(
            "User: arn:aws:iam::123456789012:user/wide is not authorized to perform: dynamodb:DeleteItem on resource: {} with an explicit deny in an identity-based policy",
            arn("things")
        )
    );
    assert_denied(&wide, "DeleteTable", json!({"TableName": arn("things")}));
    assert_denied(&wide, "Statordb.Reset", json!({"Items": true}));

    let of_table = query("things", "pk", json!({"S": "a"}));
    let of_index = via("by_owner", query("things", "owner_id", json!({"S": "a"})));
    assert_eq!(table.call("Query", of_table.clone())["Count"], 1);
    assert_eq!(index.call("Query", of_index.clone())["Count"], 0);
    assert_denied(&table, "Query", of_index);
    assert_denied(&index, "Query", of_table);
}

#[test]
fn a_tenant_reaches_only_its_own_partitions() {
    let own = with_leading_keys(
        allow("dynamodb:*", "things*"),
        "ForAllValues:StringLike",
        json!("${aws:username}#*"),
    );
    let keyed = Keyed::start(&[("ann", own)]);
    let (admin, ann) = (keyed.client("admin"), keyed.client("ann"));
    admin.create_table("things", "pk:S gsi by_owner owner_id:S");
    let (_, iterator) = open_stream(&admin, "things");
    let one = |pk| json!({"TableName": "things", "Key": key(pk), "Item": key(pk)});
    let put = |pk| json!({"PutRequest": {"Item": key(pk)}});
    let requests = |pk| {
        [
            ("PutItem", one(pk)),
            ("UpdateItem", one(pk)),
            ("GetItem", one(pk)),
            ("DeleteItem", one(pk)),
            ("Query", query("things", "pk", json!({"S": pk}))),
            ("Query", via("by_owner", query("things", "owner_id", json!({"S": pk})))),
            (
                "BatchGetItem",
                json!({"RequestItems": {"things": {"Keys": [key("ann#0"), key(pk)]}}}),
            ),
            ("BatchWriteItem", json!({"RequestItems": {"things": [put("ann#0"), put(pk)]}})),
            (
                "TransactGetItems",
                json!({"TransactItems": [{"Get": one("ann#0")}, {"Get": one(pk)}]}),
            ),
            (
                "TransactWriteItems",
                json!({"TransactItems": [{"Put": one("ann#0")}, {"Put": one(pk)}]}),
            ),
            ("ExecuteStatement", statement(&format!("SELECT * FROM things WHERE pk = '{pk}'"))),
            (
                "ExecuteStatement",
                statement(&format!("SELECT * FROM things WHERE pk IN ['ann#0', '{pk}']")),
            ),
            ("ExecuteStatement", statement(&format!("UPDATE things SET x = 1 WHERE pk = '{pk}'"))),
            (
                "ExecuteTransaction",
                json!({"TransactStatements": [statement(&format!("DELETE FROM things WHERE pk = '{pk}'"))]}),
            ),
        ]
    };
    for (operation, request) in requests("bob#1") {
        assert_denied(&ann, operation, request);
    }
    assert_eq!(admin.call("Scan", json!({"TableName": "things"}))["Count"], 0);
    for (operation, request) in requests("ann#1") {
        ann.call(operation, request);
    }

    let inserts = ["bob#2", "ann#2"]
        .map(|pk| statement(&format!("INSERT INTO things VALUE {{'pk': '{pk}'}}")));
    let batch = ann.call("BatchExecuteStatement", json!({"Statements": inserts}));
    assert_eq!(batch["Responses"][0]["Error"]["Code"], "AccessDenied");
    assert_eq!(batch["Responses"][1], json!({"TableName": "things"}));
    assert_denied(&ann, "ExecuteStatement", statement("SELECT * FROM things"));
    ann.call("DescribeTable", json!({"TableName": "things"}));
    assert_denied(&ann, "Scan", json!({"TableName": "things", "ExclusiveStartKey": key("ann#1")}));
    assert_denied(&ann, "GetRecords", json!({"ShardIterator": iterator}));
    for operation in ["Scan", "DeleteTable", "UpdateTable", "CreateBackup"] {
        assert_denied(&ann, operation, json!({"TableName": "things"}));
    }
    assert_denied(&ann, "DeleteResourcePolicy", json!({"ResourceArn": arn("things")}));
}

#[test]
fn leading_keys_of_every_type_are_compared_as_replies_spell_them() {
    let values = json!(["0", "-12.5", "0.003", "1200", "AAEA", "a\0b"]);
    let keyed =
        Keyed::start(&[("ann", with_leading_keys(allow("Query", "*"), "StringEquals", values))]);
    let ann = keyed.client("ann");
    for (kind, allowed, denied) in [
        ("N", &["0", "-12.50", "3E-3", "12E2"][..], &["12.5", "120", "0.03"][..]),
        ("B", &["AAEA"], &["AAE=", "AAEAAA=="]),
        ("S", &["a\0b"], &["a", "a\0", "a\0b\0"]),
    ] {
        let table = format!("by-{kind}");
        keyed.client("admin").create_table(&table, &format!("pk:{kind} sk:N"));
        for value in allowed {
            ann.call("Query", query(&table, "pk", json!({kind: value})));
        }
        for value in denied {
            assert_denied(&ann, "Query", query(&table, "pk", json!({kind: value})));
        }
    }
}

#[test]
fn each_part_of_a_transaction_needs_its_own_action() {
    let keyed = Keyed::start(&[(
        "ann",
        json!([allow("PutItem", "things"), allow("ConditionCheckItem", "other")]),
    )]);
    let ann = keyed.client("ann");
    for table in ["things", "other"] {
        keyed.client("admin").create_table(table, "pk:S");
    }
    let part = |kind: &str, table: &str| {
        let part = json!({"TableName": table, "Key": key("b"), "Item": key("b"), "ConditionExpression": "attribute_not_exists(x)"});
        json!({"TransactItems": [{"Put": {"TableName": "things", "Item": key("a")}}, {kind: part}]})
    };
    for (kind, table) in [("Delete", "things"), ("ConditionCheck", "things"), ("Put", "other")] {
        assert_denied(&ann, "TransactWriteItems", part(kind, table));
    }
    ann.call("TransactWriteItems", part("ConditionCheck", "other"));
    let batch = json!({"RequestItems": {"things": [{"PutRequest": {"Item": key("a")}}]}});
    assert_denied(&ann, "BatchWriteItem", batch);
}

#[test]
fn partiql_has_actions_of_its_own() {
    let statements = [
        allow("GetItem Query Scan PutItem PartiQLDelete", "things"),
        allow("PartiQLSelect", "things/index/*"),
    ];
    let keyed = Keyed::start(&[("ann", json!(statements))]);
    keyed.client("admin").create_table("things", "pk:S gsi by_x x:S");
    let ann = keyed.client("ann");
    for text in ["SELECT * FROM things WHERE pk = 'a'", "INSERT INTO things VALUE {'pk': 'a'}"] {
        assert_denied(&ann, "ExecuteStatement", statement(text));
    }
    for text in ["SELECT * FROM things.by_x WHERE x = 'a'", "DELETE FROM things WHERE pk = 'a'"] {
        ann.call("ExecuteStatement", statement(text));
    }
}

#[test]
fn a_restore_needs_its_action_on_the_source_and_on_the_target() {
    let keyed =
        Keyed::start(&[("ann", json!([allow("Restore*", "things*"), allow("Restore*", "copy")]))]);
    let (admin, ann) = (keyed.client("admin"), keyed.client("ann"));
    let [own, other] = ["things", "other"].map(|table| {
        admin.create_table(table, "pk:S");
        let backup =
            admin.call("CreateBackup", json!({"TableName": table, "BackupName": "nightly"}));
        backup["BackupDetails"]["BackupArn"].clone()
    });
    let restore = |backup: &Value, target| json!({"BackupArn": backup, "TargetTableName": target});
    assert_denied(&ann, "RestoreTableFromBackup", restore(&other, "copy"));
    assert_denied(&ann, "RestoreTableFromBackup", restore(&own, "elsewhere"));
    let renamed = json!(other.as_str().unwrap().replace("/other/", "/things/"));
    let refusal = ann.try_call("RestoreTableFromBackup", restore(&renamed, "copy")).unwrap_err();
    assert_eq!(refusal.kind, "BackupNotFoundException");
    assert_denied(
        &ann,
        "RestoreTableToPointInTime",
        json!({"SourceTableArn": arn("other"), "TargetTableName": "copy"}),
    );
    eventually(|| ann.try_call("RestoreTableFromBackup", restore(&own, "copy"))).unwrap();
}

#[test]
fn an_iterator_reads_only_the_stream_that_it_names() {
    let keyed = Keyed::start(&[("ann", allow("GetRecords", "things/stream/*"))]);
    let (admin, ann) = (keyed.client("admin"), keyed.client("ann"));
    let [(own_arn, own), (other_arn, other)] = ["things", "other"].map(|table| {
        admin.create_table(table, "pk:S");
        open_stream(&admin, table)
    });
    ann.call("GetRecords", json!({"ShardIterator": own}));
    assert_denied(&ann, "GetRecords", json!({"ShardIterator": other}));
    let renamed = json!({"ShardIterator": other.replace(&other_arn, &own_arn)});
    assert_eq!(ann.try_call("GetRecords", renamed).unwrap_err().kind, "ResourceNotFoundException");
}

#[test]
fn a_table_s_policy_grants_and_denies_alongside_the_key_s() {
    let keyed =
        Keyed::start(&[("ann", allow("Scan CreateTable", "*")), ("bob", allow("Scan", "*"))]);
    let [admin, ann, bob] = ["admin", "ann", "bob"].map(|name| keyed.client(name));
    admin.create_table("things", "pk:S");
    let mut statements = [allow("GetItem", "things"), deny("Scan", "things")];
    for statement in &mut statements {
        statement["Principal"] = json!({"AWS": "arn:aws:iam::123456789012:user/ann"});
    }
    let policy = json!({"Statement": statements}).to_string();
    admin.call("PutResourcePolicy", json!({"ResourceArn": arn("things"), "Policy": policy}));
    let request = json!({"TableName": "things", "Key": key("a")});
    ann.call("GetItem", request.clone());
    assert_denied(&bob, "GetItem", request.clone());
    assert_denied(&ann, "Scan", request.clone());
    bob.call("Scan", request);
    let message =
        assert_denied(&ann, "CreateTable", json!({"TableName": "new", "ResourcePolicy": policy}));
    assert!(message.contains("dynamodb:PutResourcePolicy"), "{message}");
}

#[test]
fn a_vector_search_needs_its_action_on_the_index_and_on_every_partition() {
    let on_index = allow("SearchVectors", "things/index/near");
    let keyed = Keyed::start(&[
        ("index", on_index.clone()),
        ("table", allow("SearchVectors", "things")),
        ("tenant", with_leading_keys(on_index, "ForAllValues:StringEquals", json!("a"))),
    ]);
    let (admin, vector) = (keyed.client("admin"), json!([{"N": "1"}]));
    let mut table = table_request("things", "pk:S");
    table["VectorIndexes"] = Value::from_iter(["near", "other"].map(|name| {
        json!({"IndexName": name, "VectorAttribute": {"AttributeName": "v"}, "Dimensions": 1,
            "DistanceFunction": "COSINE", "Projection": {"ProjectionType": "ALL"}})
    }));
    admin.call("CreateTable", table);
    let item = json!({"pk": {"S": "a"}, "v": {"L": vector}});
    admin.call("PutItem", json!({"TableName": "things", "Item": item}));
    let search =
        |index| via(index, json!({"TableName": "things", "SearchVector": vector, "TopK": 1}));
    let found = keyed.client("index").call("SearchVectors", search("near"));
    assert_eq!(found["SearchResults"][0]["Item"]["pk"]["S"], "a");
    for (name, index) in [("index", "other"), ("table", "near"), ("tenant", "near")] {
        assert_denied(&keyed.client(name), "SearchVectors", search(index));
    }
}
