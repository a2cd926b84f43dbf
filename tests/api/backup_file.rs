//! `statordb backup`, `restore` and `check`, as a user runs them.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use statordb::{Config, Server, Storage};
use statordb_testing::{Client, eventually};
use tempfile::tempdir;

use crate::support::{self, gzip, printed};

fn statordb(folder: &Path, arguments: &[&str]) -> Result<String, (i32, String)> {
    printed(support::statordb(folder).args(arguments))
}

fn against(client: &Client, folder: &Path, arguments: &[&str]) -> Result<String, (i32, String)> {
    statordb(folder, &[arguments, &["--endpoint-url", client.endpoint()]].concat())
}

fn serve(storage: Storage) -> (Server, Client) {
    let mut config = Config::default();
    config.storage = storage;
    let server = Server::start(config).expect("the server starts");
    let client = Client::new(server.endpoint());
    (server, client)
}

fn fill(client: &Client, table: &str, count: usize) {
    client.create_table(table, "pk:N gsi by_balance balance:N");
    let put = |pk: usize| json!({"PutRequest": {"Item": {"pk": {"N": pk.to_string()}, "balance": {"N": "100"}}}});
    for puts in Vec::from_iter((0..count).map(put)).chunks(25) {
        client.call("BatchWriteItem", json!({"RequestItems": {table: puts}}));
    }
}

fn items(client: &Client, table: &str) -> Vec<Value> {
    client.all_items("Scan", json!({"TableName": table, "ConsistentRead": true}))
}

fn table_names(client: &Client) -> Value {
    client.call("ListTables", json!({}))["TableNames"].take()
}

#[test]
fn a_backup_made_during_transfers_keeps_the_total() {
    const ACCOUNTS: usize = 1500;
    let scratch = tempdir().unwrap();
    let folder = scratch.path();
    let (_source, client) = serve(Storage::Folder(folder.join("source")));
    ["east", "west"].into_iter().for_each(|table| fill(&client, table, ACCOUNTS));
    let add = |table: &str, pk: usize, amount: &str| {
        json!({"Update": {"TableName": table, "Key": {"pk": {"N": (pk % ACCOUNTS).to_string()}},
            "UpdateExpression": "ADD balance :a", "ExpressionAttributeValues": {":a": {"N": amount}}}})
    };
    let transfer = |at: usize| {
        let actions = [add("east", at * 7, "-1"), add("west", at * 13, "1")];
        client.call("TransactWriteItems", json!({"TransactItems": actions}));
    };
    let done = AtomicBool::new(false);
    let backed_up = std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| (0..).take_while(|_| !done.load(Ordering::SeqCst)).for_each(transfer));
        }
        transfer(0);
        let backed_up = against(&client, folder, &["backup", "file"]);
        done.store(true, Ordering::SeqCst);
        backed_up
    });
    assert!(backed_up.unwrap().contains("Tables: 2. Items: 3000."));

    statordb(folder, &["restore", "file", "--data-dir", "copy"]).unwrap();
    assert!(statordb(folder, &["check", "--data-dir", "copy"]).unwrap().contains("Items: 3000."));
    let (_copy, copy) = serve(Storage::Folder(folder.join("copy")));
    let [east, west] = ["east", "west"].map(|table| {
        let balance = |item: Value| item["balance"]["N"].as_str().unwrap().parse::<i64>().unwrap();
        items(&copy, table).into_iter().map(balance).sum::<i64>()
    });
    assert!(east < west);
    assert_eq!(east + west, 2 * 100 * ACCOUNTS as i64);
}

#[test]
fn a_file_keeps_every_setting_and_a_restore_from_a_backup_keeps_those_that_aws_does() {
    let scratch = tempdir().unwrap();
    let ((_source, client), (_copy, copy)) = (serve(Storage::Memory), serve(Storage::Memory));
    let created = client.create_table("things", "pk:S sk:N gsi by_x x:S keys lsi by_y y:N +z");
    let arn = &created["TableDescription"]["TableArn"];
    let table = json!({"TableName": "things"});
    let policy = json!({"Statement": {"Effect": "Allow", "Principal": "*", "Action": "dynamodb:Query", "Resource": "*"}});
    let changes = [
        ("PutResourcePolicy", json!({"ResourceArn": arn, "Policy": policy.to_string()})),
        ("TagResource", json!({"ResourceArn": arn, "Tags": [{"Key": "team", "Value": "a"}]})),
        (
            "UpdateTimeToLive",
            json!({"TableName": "things", "TimeToLiveSpecification": {"Enabled": true, "AttributeName": "until"}}),
        ),
        (
            "UpdateContinuousBackups",
            json!({"TableName": "things", "PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": true, "RecoveryPeriodInDays": 3}}),
        ),
        (
            "UpdateTable",
            json!({"TableName": "things", "DeletionProtectionEnabled": true, "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "NEW_IMAGE"}}),
        ),
        (
            "PutItem",
            json!({"TableName": "things", "Item": {"pk": {"S": "a\n"}, "sk": {"N": "1"}, "x": {"S": "x"}, "b": {"BS": ["AA=="]}}}),
        ),
    ];
    changes.into_iter().for_each(|(operation, request)| drop(client.call(operation, request)));
    let settings = |client: &Client, table: &Value| {
        let described = client.call("DescribeTable", table.clone())["Table"].take();
        let mut recovery = client.call("DescribeContinuousBackups", table.clone());
        let policy =
            client.try_call("GetResourcePolicy", json!({"ResourceArn": described["TableArn"]}));
        json!([
            policy.map_or_else(|refusal| refusal.kind.into(), |mut reply| reply["Policy"].take()),
            client.call("ListTagsOfResource", json!({"ResourceArn": described["TableArn"]}))["Tags"],
            client.call("DescribeTimeToLive", table.clone())["TimeToLiveDescription"]["AttributeName"],
            recovery["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]["RecoveryPeriodInDays"].take(),
            described["DeletionProtectionEnabled"],
            described["StreamSpecification"],
        ])
    };

    against(&client, scratch.path(), &["backup", "file"]).unwrap();
    against(&copy, scratch.path(), &["restore", "file"]).unwrap();
    assert_eq!(items(&copy, "things"), items(&client, "things"));
    assert_eq!(settings(&copy, &table), settings(&client, &table));
    let [old, new] =
        [&client, &copy].map(|it| it.call("DescribeTable", table.clone())["Table"].take());
    for member in ["AttributeDefinitions", "GlobalSecondaryIndexes", "LocalSecondaryIndexes"] {
        assert_eq!(new[member], old[member]);
    }

    let request = json!({"SourceTableName": "things", "TargetTableName": "plain", "UseLatestRestorableTime": true});
    copy.call("RestoreTableToPointInTime", request);
    let plain = json!({"TableName": "plain"});
    assert_eq!(eventually(|| copy.try_call("Scan", plain.clone())).unwrap()["Count"], 1);
    assert_eq!(
        settings(&copy, &plain),
        json!(["PolicyNotFoundException", [], null, null, false, null])
    );
}

#[test]
fn an_item_whose_json_is_larger_than_a_request_is_restored() {
    let scratch = tempdir().unwrap();
    let ((_source, client), (_copy, copy)) = (serve(Storage::Memory), serve(Storage::Memory));
    client.create_table("things", "pk:S");
    let item = json!({
        "pk": {"S": "100"},
        "N": {"M": {"N": {"S": "100"}, "NS": {"NS": ["0", "-0.0012", "1E-130", "10.01", "-500"]}}},
        "list": {"L": vec![json!({"N": "1E125"}); 130_000]},
    });
    client.call("PutItem", json!({"TableName": "things", "Item": item}));
    against(&client, scratch.path(), &["backup", "file"]).unwrap();
    against(&copy, scratch.path(), &["restore", "file"]).unwrap();
    let scan = json!({"TableName": "things", "ProjectionExpression": "pk, N, #l[129999]", "ExpressionAttributeNames": {"#l": "list"}});
    assert_eq!(copy.call("Scan", scan.clone()), client.call("Scan", scan));
}

#[test]
fn a_damaged_file_or_a_taken_name_restores_nothing() {
    let scratch = tempdir().unwrap();
    let folder = scratch.path();
    let ((_source, client), (_copy, copy)) = (serve(Storage::Memory), serve(Storage::Memory));
    ["east", "west"].into_iter().for_each(|table| fill(&client, table, 100));
    against(&client, folder, &["backup", "file"]).unwrap();
    let good = fs::read(folder.join("file")).unwrap();
    let flipped = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
    let edited = |edit: fn(String) -> String| {
        let mut text = String::new();
        GzDecoder::new(&*good).read_to_string(&mut text).unwrap();
        gzip(edit(text).as_bytes())
    };
    let files = [
        (Vec::new(), "not a statordb backup"),
        (good[..good.len() - 1].to_vec(), "damaged"),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (flipped(good.len() / 2), "damaged"),
        (flipped(good.len() - 6), "damaged"),
        ([&good[..], &good].concat(), "goes on after"),
        (edited(|text| text.replacen("\"Items\":100", "\"Items\":101", 1)), "lacks items"),
        (edited(|text| text.replacen("\"Version\":1", "\"Version\":2", 1)), "upgrade statordb"),
    ];
    for (bytes, expected) in files {
        fs::write(folder.join("bad"), bytes).unwrap();
        let (_, message) = statordb(folder, &["restore", "bad", "--data-dir", "new"]).unwrap_err();
        assert!(message.contains(expected), "{expected:?} is not in {message:?}");
        assert!(!folder.join("new").exists());
    }

    // Only the server can tell that this item is wrong, and by then it has taken others.
    let keyless =
        edited(|text| text.rsplit_once("\"pk\"").map(|(a, b)| [a, b].join("\"x\"")).unwrap());
    fs::write(folder.join("bad"), keyless).unwrap();
    assert!(against(&copy, folder, &["restore", "bad"]).unwrap_err().1.contains("Missing the key"));
    assert_eq!(table_names(&copy), json!([]));

    fill(&copy, "west", 1);
    assert!(against(&copy, folder, &["restore", "file"]).unwrap_err().1.contains("exists: west"));
    assert_eq!((table_names(&copy), items(&copy, "west").len()), (json!(["west"]), 1));
}

#[test]
fn a_file_is_replaced_only_on_request_and_only_by_a_whole_backup() {
    let scratch = tempdir().unwrap();
    let folder = scratch.path();
    let (_server, client) = serve(Storage::Memory);
    fs::write(folder.join("file"), "precious").unwrap();
    assert!(against(&client, folder, &["backup", "file"]).unwrap_err().1.contains("--force"));

    // This stands in for a server that hangs up.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let broken = Client::new(format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || drop(listener.accept()));
    against(&broken, folder, &["backup", "file", "--force"]).unwrap_err();
    assert_eq!(fs::read(folder.join("file")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);

    against(&client, folder, &["backup", "file", "--force"]).unwrap();
    assert!(statordb(folder, &["restore", "file", "--verify"]).unwrap().contains("Tables: 0."));
}

#[test]
fn check_changes_nothing_and_fails_on_damage() {
    let scratch = tempdir().unwrap();
    let (folder, data) = (scratch.path(), scratch.path().join("data"));
    let check = || statordb(folder, &["check", "--data-dir", "data"]);
    assert_eq!(check().unwrap_err().0, 1);
    assert!(!data.exists());
    let (server, client) = serve(Storage::Folder(data.clone()));
    fill(&client, "things", 50);
    assert!(check().unwrap_err().1.contains("in use"));
    drop(server);

    let contents = || {
        let paths = fs::read_dir(&data).unwrap().map(|entry| entry.unwrap().path());
        Vec::from_iter(paths.map(|path| (fs::read(&path).unwrap(), path)))
    };
    let before = contents();
    assert!(check().unwrap().contains("No damage"));
    assert!(contents() == before);

    for (mut bytes, path) in before {
        let at = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"\"100\"")));
        at.into_iter().for_each(|at| bytes[at + 1] = b'9');
        fs::write(path, bytes).unwrap();
    }
    let (code, message) = check().unwrap_err();
    assert!(code == 3 && message.contains("table things"), "{message}");
}

#[test]
fn a_file_keeps_contributor_insights_on_the_table_or_index_that_had_them() {
    let scratch = tempdir().unwrap();
    let ((_source, client), (_copy, copy)) = (serve(Storage::Memory), serve(Storage::Memory));
    client.create_table("things", "pk:S gsi by_x x:S gsi by_y y:S");
    for index in [None, Some("by_y")] {
        let enable = json!({"TableName": "things", "IndexName": index, "ContributorInsightsAction": "ENABLE"});
        client.call("UpdateContributorInsights", enable);
    }
    against(&client, scratch.path(), &["backup", "file"]).unwrap();
    against(&copy, scratch.path(), &["restore", "file"]).unwrap();
    let [before, after] = [client, copy].map(|it| it.call("ListContributorInsights", json!({})));
    assert_eq!(before["ContributorInsightsSummaries"][1]["IndexName"], "by_y");
    assert_eq!(before, after);
}

#[test]
fn a_silent_server_is_given_up_on() {
    let scratch = tempdir().unwrap();
    let (_server, client) = serve(Storage::Memory);
    against(&client, scratch.path(), &["backup", "whole"]).unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = Client::new(format!("http://{}", listener.local_addr().unwrap()));
    for [command, file] in [["backup", "new"], ["restore", "whole"]] {
        let (_, error) =
            against(&silent, scratch.path(), &[command, file, "--timeout", "1"]).unwrap_err();
        assert!(error.contains("See --timeout"), "{error}");
    }
    assert!(!scratch.path().join("new").exists());
}
