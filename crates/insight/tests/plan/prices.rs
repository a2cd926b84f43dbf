//! The arithmetic from usage to dollars.

use statordb_insight::prices::{BUILT_IN, Prices, Stored, TableUsage, Units};
use statordb_insight::quantity::MONTH_SECONDS;
use statordb_insight::text::dollars;
use statordb_model::schema::BillingMode::{PayPerRequest, Provisioned};
use statordb_model::schema::TableClass::{InfrequentAccess, Standard};

const GB: f64 = 1024.0 * 1024.0 * 1024.0;

#[test]
fn every_charge_is_billed_in_both_classes() {
    let usage = TableUsage {
        units: vec![Units { read: 80e6, write: 8e6 }, Units::writes(8e6)],
        // With their overhead, these items weigh 10 GB.
        stored: Stored { items: GB / 100.0, bytes: 9.0 * GB },
        stored_in_global_indexes: Stored { items: 0.0, bytes: 2.0 * GB },
        vector_write_bytes: 10.0 * GB,
        vector_search_bytes: 1000.0 * GB,
        stream_reads: 5e6,
        point_in_time_recovery: true,
        backups: 3.0,
        ..TableUsage::default()
    };
    let lines = |class| {
        Prices::default().bill(&usage, PayPerRequest, class).lines().map(|line| dollars(line.1))
    };
    assert_eq!(lines(Standard), ["$10.00", "$10.00", "$3.00", "$7.20", "$1.00", "$5.00", "$0.00"]);
    assert_eq!(
        lines(InfrequentAccess),
        ["$12.40", "$12.48", "$1.20", "$9.00", "$1.00", "$5.00", "$0.00"]
    );
}

#[test]
fn each_other_region_pays_for_its_writes_and_storage() {
    let usage = TableUsage {
        units: vec![Units::writes(8e6)],
        // With both overheads, these items weigh 10 GB.
        stored: Stored { items: GB / 148.0, bytes: 9.0 * GB },
        replicas: 2,
        replicated_write_units: 16e6,
        ..TableUsage::default()
    };
    let bill = Prices::default().bill(&usage, PayPerRequest, Standard);
    assert_eq!(
        [bill.writes, bill.storage, bill.replicas].map(dollars),
        ["$5.00", "$2.50", "$15.00"]
    );
    let bill = Prices::default().bill(&usage, Provisioned, Standard);
    assert_eq!(dollars(bill.replicas), dollars(2.0 * (bill.writes + bill.storage)));
}

#[test]
fn provisioning_covers_the_peak_with_headroom_and_at_least_one_unit() {
    let busy = Units { read: 350.0, write: 35.0 } * MONTH_SECONDS;
    let usage = TableUsage { units: vec![busy, Units::default()], peak: 2.0, ..Default::default() };
    let bill = Prices::default().bill(&usage, Provisioned, Standard);
    assert_eq!(dollars(bill.reads), dollars(1001.0 * 730.0 * 0.00013));
    assert_eq!(dollars(bill.writes), dollars(101.0 * 730.0 * 0.00065));
    let alternatives = Prices::default().alternatives(&[usage]);
    let cheapest =
        alternatives.iter().min_by(|a, b| a.monthly_dollars.total_cmp(&b.monthly_dollars));
    assert_eq!(
        cheapest.map(|one| (one.billing_mode, one.table_class)),
        Some((Provisioned, Standard))
    );
}

#[test]
fn transfer_is_priced_tier_by_tier() {
    let price = |gigabytes: f64| dollars(Prices::default().transfer_out(gigabytes * GB));
    assert_eq!([100.0, 200.0, 10_440.0].map(price), ["$0.00", "$9.00", "$930.10"]);
}

#[test]
fn a_price_file_replaces_the_built_in_one() {
    let prices = Prices::parse(BUILT_IN.replace("= 0.125", "= 2").as_bytes()).unwrap();
    assert_eq!(prices.requests(Units::reads(3e6), Standard), 6.0);
}

#[test]
fn a_mistake_in_a_price_file_is_reported_with_its_line() {
    for (right, wrong, blamed, message) in [
        ("= 0.125", "= -1", "= 0.125", "from 0"),
        ("= 0.125", "= nan", "= 0.125", "from 0"),
        ("backup_per", "bakup_per", "backup_per", "unknown key"),
        ("from_gb = 100,", "from_gb = 0,", "transfer_out", "rise"),
    ] {
        let mistake = Prices::parse(BUILT_IN.replace(right, wrong).as_bytes()).unwrap_err();
        assert!(BUILT_IN.lines().nth(mistake.line - 1).unwrap().contains(blamed), "{mistake}");
        assert!(mistake.message.contains(message), "{mistake}");
    }
}
