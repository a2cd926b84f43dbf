//! A region whose data is put back from an older copy.

use serde_json::json;

use super::world::{EAST, MINUTE, SOUTH, TABLE, WEST, World, key};
use crate::support::{HOUR, SECOND};

const ALL: [usize; 3] = [EAST, WEST, SOUTH];

#[tokio::test]
async fn it_gets_back_a_single_write_whoever_made_it() {
    for writer in [EAST, WEST] {
        let mut world = World::with_replicas(&[WEST]).await;
        let copy = world.copy_disk(WEST).await;
        world.put(writer, "a", "forgotten").await;
        world.step(writer).await;
        world.advance(MINUTE);
        world.put_back(WEST, &copy).await;
        world.put(WEST, "b", "since").await;
        world.settle().await;
        world.assert_items(&[EAST, WEST], &["a=forgotten", "b=since"]).await;
    }
}

#[tokio::test]
async fn it_forgets_no_deletion_even_if_the_tombstone_has_gone() {
    for apart in [SECOND, 48 * HOUR] {
        let mut world = World::with_replicas(&[WEST, SOUTH]).await;
        for name in ["a", "b", "c"] {
            world.put(EAST, name, "old").await;
        }
        world.wait(SECOND).await;
        let copy = world.copy_disk(WEST).await;
        world.delete(EAST, "a").await;
        world.put(WEST, "b", "changed").await;
        world.put(SOUTH, "d", "added").await;
        world.collect_tombstones().await;
        assert_eq!(world.tombstones(EAST).await, 0);

        for _ in 0..2 {
            world.isolate(WEST);
            world.put_back(WEST, &copy).await;
            world.put(WEST, "e", "since").await;
            world.wait(apart).await;
            world.heal();
            world.wait(MINUTE).await;
            world.assert_items(&ALL, &["b=changed", "c=old", "d=added", "e=since"]).await;
        }
        world.collect_tombstones().await;
        assert_eq!(world.tombstones(WEST).await, 0);
        world.take_sent();
        world.restart(WEST).await;
        world.wait(MINUTE).await;
        assert_eq!(world.take_sent(), 0);
    }
}

#[tokio::test]
async fn a_merge_of_many_pages_deletes_only_what_was_deleted() {
    let mut world = World::with_replicas(&[WEST]).await;
    for batch in 0..100 {
        let put = |number| json!({"PutRequest": {"Item": key(&format!("{number}-{batch}"))}});
        let items = json!({"RequestItems": {TABLE: Vec::from_iter((0..25).map(put))}});
        world.at(EAST).call("BatchWriteItem", items).await;
    }
    world.wait(SECOND).await;
    let copy = world.copy_disk(WEST).await;
    for number in 0..25 {
        world.delete(EAST, &format!("{number}-7")).await;
    }
    world.collect_tombstones().await;
    world.put_back(WEST, &copy).await;
    world.wait(MINUTE).await;
    assert_eq!(world.describe(EAST).await["ItemCount"], 2475);
    assert_eq!(world.items(WEST).await, world.items(EAST).await);
}

#[tokio::test]
async fn a_write_that_it_had_sent_to_only_one_region_reaches_all() {
    let mut world = World::with_replicas(&[WEST, SOUTH]).await;
    let copy = world.copy_disk(WEST).await;
    world.network.lock().cut.insert((WEST, SOUTH));
    world.put(WEST, "a", "red").await;
    world.wait(SECOND).await;
    world.put_back(WEST, &copy).await;
    world.wait(MINUTE).await;
    world.assert_items(&ALL, &["a=red"]).await;
}
