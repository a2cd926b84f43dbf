//! What the cluster store promises across nodes. `scripts/test-cluster` runs these.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use statordb_store::{
    Cluster, ClusterOptions, Consistency, EPOCH_KEY, KeyRange, Mutation, Store, Visibility,
};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::model::exercise;
use crate::support::{SPACE, eventually, get, put, tally, write};
use crate::workload::Workload;

const INDEX: [u8; 4] = [0, 0, 0, 2];
const LANE: [u8; 8] = [0, 0, 0, 3, 0, 0, 0, 0];

pub fn new_database() -> Option<String> {
    let url = std::env::var("STATORDB_TEST_MONGODB").ok()?;
    Some(format!("{url}/store{}", fastrand::u64(..)))
}

pub async fn join(url: &str) -> Arc<dyn Store> {
    Arc::new(Cluster::connect(url, &ClusterOptions::default()).await.unwrap())
}

async fn two_nodes() -> [Arc<dyn Store>; 2] {
    let url = new_database().expect("STATORDB_TEST_MONGODB names a deployment");
    tokio::join!(join(&url), join(&url)).into()
}

/// Keys with odd and even numbers lie on different shards.
fn key(number: u8) -> Vec<u8> {
    vec![0, 0, 0, 1, number.reverse_bits(), 0, 0, 0]
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn the_store_agrees_with_a_map() {
    let ([first, second], mut workload) = (two_nodes().await, Workload::new(1));
    exercise(&*first, &mut workload, 1).await;
    workload.verify(&*second, 1).await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn two_groups_that_each_need_the_other_row_absent_never_both_commit() {
    let [first, second] = two_nodes().await;
    let claim = async |store: &Arc<dyn Store>, mine: u8, other: u8| {
        let claimed = store.update(vec![key(mine), key(other)], move |found, changes| {
            if found[1].is_none() {
                changes.put(key(mine), "taken");
            }
            found[1].is_none()
        });
        claimed.await.unwrap()
    };
    for pair in (0..40).step_by(2) {
        let claims = tokio::join!(claim(&first, pair, pair + 1), claim(&second, pair + 1, pair));
        assert!(claims.0 != claims.1, "{claims:?}");
    }
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn what_follows_arrives_once_and_in_order_through_deletions() {
    let nodes = two_nodes().await;
    let mut writers = JoinSet::new();
    for store in nodes.iter().cycle().take(4).map(Arc::clone) {
        writers.spawn(async move {
            for _ in 0..25 {
                let toggled = store.update(vec![key(1)], |found, changes| {
                    let entry = [&INDEX[..], b"entry"].concat();
                    let (row, index) = match found[0] {
                        Some(_) => {
                            (Mutation::Delete { key: key(1) }, Mutation::Delete { key: entry })
                        }
                        None => (put(key(1), "on"), put(entry, "on")),
                    };
                    let value = vec![u8::from(found[0].is_some())].into();
                    let record = Mutation::Append { lane: LANE.to_vec(), floor: 0, value };
                    changes.push(row, Visibility::AtCommit);
                    changes.push(index, Visibility::MayFollow);
                    changes.push(record, Visibility::MayFollow);
                });
                toggled.await.unwrap();
            }
        });
    }
    writers.join_all().await;
    nodes[0].await_followers().await.unwrap();
    let records = nodes[1].rows(&KeyRange::prefix(LANE.to_vec()), 999).await.unwrap();
    assert_eq!(records.iter().map(|(_, value)| value[0]).collect::<Vec<_>>(), [0, 1].repeat(50));
    assert_eq!(nodes[1].rows(&KeyRange::prefix(INDEX.to_vec()), 9).await.unwrap(), []);
    assert_eq!(get(&*nodes[1], key(1)).await.unwrap(), None);
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn a_snapshot_sees_whole_groups_and_all_that_was_acknowledged() {
    let [writer, reader] = two_nodes().await;
    let read = async || {
        let mut seen = [0; 2];
        let mut visit = |at: usize, value: Option<&[u8]>| seen[at] = value.map_or(0, |v| v[0]);
        reader.get(&[key(0), key(1)], Consistency::Snapshot, &mut visit).await.unwrap();
        assert_eq!(seen[0], seen[1]);
        seen[0]
    };
    for count in 1..30 {
        let both = write(&*writer, vec![put(key(0), [count]), put(key(1), [count])]);
        let (written, during) = tokio::join!(both, read());
        written.unwrap();
        assert!(during + 1 >= count);
        assert_eq!(read().await, count);
    }
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn a_value_larger_than_a_document_is_kept() {
    let [store, _] = two_nodes().await;
    let value = br#"{"N":"100000000000000000000"},"#.repeat(700_000);
    write(&*store, vec![put(key(1), &value)]).await.unwrap();
    assert!(get(&*store, key(1)).await.unwrap() == Some(value));
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn an_epoch_is_outwaited_only_when_every_node_has_advanced() {
    let [first, second] = two_nodes().await;
    let (changer, other) = (first.node().unwrap(), second.node().unwrap());
    write(&*first, vec![put(EPOCH_KEY.to_vec(), 1u64.to_be_bytes())]).await.unwrap();
    changer.advance(1);
    tokio::select! {
        _ = changer.outwait(1) => panic!("the other node may still write on its old cache"),
        () = async { other.outdated().await; tokio::time::sleep(Duration::from_millis(300)).await } => {}
    }
    other.advance(1);
    changer.outwait(1).await.unwrap();
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn a_row_deleted_on_a_new_cache_is_not_written_on_an_old_one() {
    let [ahead, behind] = two_nodes().await;
    let epoch = put(EPOCH_KEY.to_vec(), 1u64.to_be_bytes());
    write(&*ahead, vec![put(key(1), "old"), epoch]).await.unwrap();
    ahead.node().unwrap().begin(1);
    ahead.node().unwrap().advance(1);
    ahead.update(vec![key(1)], |_, changes| changes.delete(key(1))).await.unwrap();
    let mut late = pin!(behind.update(vec![key(1)], |_, changes| changes.put(key(1), "new")));
    assert!(timeout(Duration::from_millis(500), &mut late).await.is_err());
    behind.node().unwrap().advance(1);
    late.await.unwrap();
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn the_first_count_of_a_large_space_goes_past_its_first_rows() {
    let [writer, counter] = two_nodes().await;
    for thousand in 0..11u8 {
        let row = |at: u16| put([&key(thousand)[..], &at.to_be_bytes()].concat(), "ab");
        write(&*writer, (0..1000).map(row).collect()).await.unwrap();
    }
    let first = counter.tally(SPACE).await.unwrap();
    assert!(first.rows >= 10_000, "{first:?}");
    eventually(async || counter.tally(SPACE).await.unwrap() == tally(11_000, 22_000)).await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn a_node_that_stays_behind_loses_its_lease_and_its_work() {
    let url = new_database().expect("STATORDB_TEST_MONGODB names a deployment");
    let brief = ClusterOptions { lease: Duration::from_secs(3), ..ClusterOptions::default() };
    let stale: Arc<dyn Store> = Arc::new(Cluster::connect(&url, &brief).await.unwrap());
    let fresh = join(&url).await;
    let (began, has_begun) = oneshot::channel();
    let endless = Box::pin(async {
        began.send(()).unwrap();
        std::future::pending().await
    });
    let take_over = async {
        has_begun.await.unwrap();
        write(&*fresh, vec![put(EPOCH_KEY.to_vec(), 1u64.to_be_bytes())]).await.unwrap();
        fresh.node().unwrap().advance(1);
        let work = Box::pin(async { assert!(stale.health().is_err()) });
        fresh.node().unwrap().exclusively("work", work).await.unwrap();
        assert!(write(&*stale, vec![put(key(1), "stale")]).await.is_err());
        stale.node().unwrap().advance(1);
    };
    let (lost, ()) = tokio::join!(stale.node().unwrap().exclusively("work", endless), take_over);
    assert!(lost.is_err());
    assert_eq!(get(&*fresh, key(1)).await.unwrap(), None);
    eventually(async || write(&*stale, vec![put(key(1), "back")]).await.is_ok()).await;
}
