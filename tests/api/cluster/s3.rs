//! Exports and imports while nodes die.

use serde_json::json;

use super::{Rig, batch, eventually, write_all};
use crate::s3::{create_recoverable, data_prefix, ended, import_request, run, sorted_items, start};

#[test]
#[ignore = "needs MongoDB"]
fn an_export_and_an_import_outlast_the_nodes() {
    let mut rig = Rig::start();
    std::fs::create_dir(rig.folder.path().join("s3/bucket")).unwrap();
    let [one, other] = rig.clients();
    create_recoverable(&one, "things", "pk:S");
    let write = |first, value: &str| {
        eventually(|| write_all(&one, batch("things", first, &json!({"S": value})))).unwrap();
    };
    (0..1000).step_by(25).for_each(|first| write(first, "before"));
    let before = sorted_items(&one, "things");

    let export = start(&other, "Export", json!({"TableArn": "things", "S3Bucket": "bucket"}));
    write(0, "after");
    for which in [0, 1] {
        rig.nodes[which].signal("KILL");
        rig.revive(which);
    }
    let export = ended(&one, "Export", &export);
    let mut request = import_request(&data_prefix(&export), "pk:S gsi by_v v:S", "DYNAMODB_JSON");
    request["InputCompressionType"] = json!("GZIP");
    assert_eq!(run(&one, "Import", request)["ImportedItemCount"], 1000);
    assert_eq!(sorted_items(&other, "copy"), before);
    assert_eq!(
        other.all_items("Scan", json!({"TableName": "copy", "IndexName": "by_v"})).len(),
        1000
    );
}
