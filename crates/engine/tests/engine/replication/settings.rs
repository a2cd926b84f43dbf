//! The settings that follow a table into its other regions.

use serde_json::{Value, json};

use super::world::{EAST, MINUTE, SOUTH, WEST, World, assert_refused, key, list, text};

fn new_index(name: &str) -> Value {
    let index = json!({"IndexName": name, "KeySchema": [{"AttributeName": "sk", "KeyType": "HASH"}], "Projection": {"ProjectionType": "KEYS_ONLY"}});
    json!({
        "AttributeDefinitions": [{"AttributeName": "sk", "AttributeType": "S"}],
        "GlobalSecondaryIndexUpdates": [{"Create": index}],
    })
}

fn index_names(table: &Value) -> Vec<&str> {
    list(&table["GlobalSecondaryIndexes"]).iter().map(|index| text(&index["IndexName"])).collect()
}

#[tokio::test]
async fn indexes_and_expiry_follow_from_any_region() {
    let mut world = World::with_replicas(&[WEST, SOUTH]).await;
    world.put(EAST, "a", "red").await;
    world.settle().await;
    world.isolate(SOUTH);
    world.call(WEST, "UpdateTable", new_index("added")).await;
    let drop_one = json!({"GlobalSecondaryIndexUpdates": [{"Delete": {"IndexName": "global"}}]});
    world.call(WEST, "UpdateTable", drop_one).await;
    let expiry = json!({"TimeToLiveSpecification": {"Enabled": true, "AttributeName": "until"}});
    world.call(SOUTH, "UpdateTimeToLive", expiry).await;
    world.heal();
    world.settle().await;
    for at in [EAST, WEST, SOUTH] {
        assert_eq!(index_names(&world.describe(at).await), ["added"]);
        assert_eq!(
            world.call(at, "Scan", json!({"IndexName": "added"})).await["Items"],
            json!([key("a")])
        );
        let expiry = world.call(at, "DescribeTimeToLive", json!({})).await;
        assert_eq!(expiry["TimeToLiveDescription"]["AttributeName"], "until");
    }
    world.assert_items(&[EAST, WEST, SOUTH], &["a=red"]).await;
}

#[tokio::test]
async fn of_two_changes_to_the_indexes_the_later_wins() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.isolate(WEST);
    world.call(EAST, "UpdateTable", new_index("earlier")).await;
    world.wait(MINUTE).await;
    world.call(WEST, "UpdateTable", new_index("later")).await;
    world.heal();
    world.settle().await;
    for at in [EAST, WEST] {
        assert_eq!(index_names(&world.describe(at).await), ["global", "later"]);
    }
}

#[tokio::test]
async fn a_vector_index_follows_and_finds_replicated_items() {
    let mut world = World::with_replicas(&[WEST]).await;
    for (name, x) in [("a", "1"), ("b", "2")] {
        let mut item = key(name);
        item["at"] = json!({"L": [{"N": x}, {"N": "0"}]});
        world.call(EAST, "PutItem", json!({"Item": item})).await;
    }
    let index = json!({
        "IndexName": "near", "VectorAttribute": {"AttributeName": "at"}, "Dimensions": 2,
        "DistanceFunction": "EUCLIDEAN", "Projection": {"ProjectionType": "KEYS_ONLY"},
    });
    world.call(EAST, "UpdateTable", json!({"VectorIndexUpdates": [{"Create": index}]})).await;
    world.wait(MINUTE).await;
    let search = json!({"IndexName": "near", "SearchVector": [{"N": "0"}, {"N": "0"}], "TopK": 5});
    for expected in [2, 1] {
        let found = world.call(WEST, "SearchVectors", search.clone()).await;
        assert_eq!(list(&found["SearchResults"]).len(), expected, "{found}");
        world.delete(EAST, "a").await;
        world.delete(EAST, "absent").await;
        world.settle().await;
    }
}

#[tokio::test]
async fn throughput_and_class_follow_unless_a_replica_overrides_them() {
    let mut world = World::with_replicas(&[WEST]).await;
    let units = |read, write| json!({"ReadCapacityUnits": read, "WriteCapacityUnits": write});
    let index = json!([{"Update": {"IndexName": "global", "ProvisionedThroughput": units(5, 5)}}]);
    let provision = json!({"BillingMode": "PROVISIONED", "ProvisionedThroughput": units(10, 10), "GlobalSecondaryIndexUpdates": index});
    world.call(EAST, "UpdateTable", provision).await;
    let update = |action: Value| json!({"ReplicaUpdates": [action]});
    let capped =
        json!({"RegionName": "west", "OnDemandThroughputOverride": {"MaxReadRequestUnits": 7}});
    let refused = world.try_call(EAST, "UpdateTable", update(json!({"Update": capped}))).await;
    assert_refused(refused, "OnDemandThroughputOverride cannot be specified");
    let south = json!({
        "RegionName": "south",
        "TableClassOverride": "STANDARD_INFREQUENT_ACCESS",
        "ProvisionedThroughputOverride": {"ReadCapacityUnits": 2},
        "GlobalSecondaryIndexes": [{"IndexName": "global", "ProvisionedThroughputOverride": {"ReadCapacityUnits": 1}}],
    });
    world.call(EAST, "UpdateTable", update(json!({"Create": south}))).await;
    world.settle().await;
    world.call(SOUTH, "UpdateTable", json!({"ProvisionedThroughput": units(3, 20)})).await;
    world.settle().await;

    let (standard, infrequent) = (Value::Null, json!("STANDARD_INFREQUENT_ACCESS"));
    for (at, reads, class) in
        [(EAST, [10, 5], &standard), (WEST, [10, 5], &standard), (SOUTH, [3, 1], &infrequent)]
    {
        let table = world.describe(at).await;
        let found =
            [&table, &table["GlobalSecondaryIndexes"][0]].map(|it| &it["ProvisionedThroughput"]);
        assert_eq!(found.map(|it| it["ReadCapacityUnits"].clone()), reads.map(Value::from));
        assert_eq!(
            (&found[0]["WriteCapacityUnits"], &table["TableClassSummary"]["TableClass"]),
            (&json!(20), class)
        );
    }
    let described = &world.describe(WEST).await["Replicas"][1];
    assert_eq!(described["ProvisionedThroughputOverride"], json!({"ReadCapacityUnits": 3}));
    assert_eq!(described["GlobalSecondaryIndexes"], south["GlobalSecondaryIndexes"]);
}

#[tokio::test]
async fn an_item_that_does_not_fit_a_new_index_holds_up_nothing() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.isolate(WEST);
    let mut index = new_index("added");
    index["AttributeDefinitions"][0]["AttributeName"] = "odd".into();
    index["GlobalSecondaryIndexUpdates"][0]["Create"]["KeySchema"][0]["AttributeName"] =
        "odd".into();
    world.call(WEST, "UpdateTable", index).await;
    world.wait(MINUTE).await;
    let vectors = json!({
        "IndexName": "near", "VectorAttribute": {"AttributeName": "at"}, "Dimensions": 2,
        "DistanceFunction": "EUCLIDEAN", "Projection": {"ProjectionType": "KEYS_ONLY"},
    });
    world.call(WEST, "UpdateTable", json!({"VectorIndexUpdates": [{"Create": vectors}]})).await;
    let mut item = key("a");
    (item["odd"], item["at"]) = (json!({"N": "1"}), json!({"S": "no vector"}));
    world.call(EAST, "PutItem", json!({"Item": item})).await;
    world.put(EAST, "b", "red").await;
    world.heal();
    world.wait(MINUTE).await;
    world.assert_items(&[EAST, WEST], &["a=", "b=red"]).await;
}
