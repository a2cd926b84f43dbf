//! A cluster as one region of a global table.

use serde_json::json;
use statordb_testing::{Process, eventually};

use super::{Rig, batch, insist, key, number, write_all};
use crate::regions::{TABLE, change_replica, converged, free_ports};
use crate::support::statordb;

#[test]
#[ignore = "needs MongoDB"]
fn a_cluster_replicates_both_ways_and_outlives_the_node_that_sends() {
    let rig = Rig::start();
    let [sender_port, receiver_port, west_port] = free_ports();
    let start = |port: u16, flags: &str| {
        let flags = format!("--port {port} {flags}");
        Process::start(statordb(rig.folder.path()).args(flags.split(' ')))
    };
    let east = format!(
        "--region east --peer west=http://127.0.0.1:{west_port} --cluster {}/east --cluster-lease 6",
        rig.mongodb.url(0)
    );
    // The first node takes the jobs before the second has started.
    let (sender, receiver) = (start(sender_port, &east), start(receiver_port, &east));
    let west = format!("--region west --peer east=http://127.0.0.1:{receiver_port} --in-memory");
    let west = start(west_port, &west);
    let both = [&receiver.client, &west.client];
    let fill = |client, batches: std::ops::Range<usize>| {
        for at in batches {
            eventually(|| write_all(client, batch(TABLE, 25 * at, &number(at)))).unwrap();
        }
    };

    receiver.client.create_table(TABLE, "pk:S gsi by_v v:N");
    fill(&receiver.client, 0..4);
    change_replica(&receiver.client, "Create", "west");
    fill(&receiver.client, 3..6);
    fill(&west.client, 5..8);
    assert_eq!(converged(&both).len(), 200);

    drop(sender);
    for (client, name) in both.into_iter().zip([0, 199]) {
        insist(client, "DeleteItem", &json!({"TableName": TABLE, "Key": key(name)}));
    }
    assert_eq!(converged(&both).len(), 198);

    change_replica(&west.client, "Delete", "east");
    change_replica(&west.client, "Create", "east");
    assert_eq!(converged(&both).len(), 198);
}
