//! `statordb plan` and `statordb prices`, as a user runs them.

use std::fs;

use serde_json::Value;

use crate::support::{self, printed};

const ACCOUNT: &str = "examples/plans/account.toml";

fn statordb(arguments: &[&str]) -> Result<String, String> {
    let mut command = support::statordb(env!("CARGO_MANIFEST_DIR").as_ref());
    printed(command.args(arguments)).map_err(|(_, error)| error)
}

fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&statordb(arguments).expect("it succeeds")).expect("it prints JSON")
}

#[test]
fn two_designs_are_compared() {
    let [list, items] =
        ["list", "items"].map(|kind| format!("examples/plans/invoices-{kind}.toml"));
    assert!(statordb(&["plan", &list, &items]).unwrap().contains("B costs $"));
    let comparison = json(&["plan", &list, &items, "--json"]);
    assert!(comparison["monthly_difference_dollars"].as_f64().unwrap() < 0.0);
    assert_eq!(comparison["designs"][0]["findings"][0]["rule"], "item-limit");
    assert_eq!(comparison["designs"][1]["patterns"][0]["read_units"], 0.5);
}

#[test]
fn the_printed_prices_can_be_edited_and_used() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("prices.toml");
    fs::write(&path, statordb(&["prices"]).unwrap().replace("= 0.125", "= 0.25")).unwrap();
    let reads = |report: Value| report["bill"]["reads"].as_f64().unwrap();
    let doubled = reads(json(&["plan", ACCOUNT, "--json", "--prices", path.to_str().unwrap()]));
    assert!((doubled - 2.0 * reads(json(&["plan", ACCOUNT, "--json"]))).abs() < 1e-9);
}

#[test]
fn a_request_is_printed_for_one_table() {
    assert_eq!(json(&["plan", ACCOUNT, "--create-table"])["TableName"], "Accounts");
    let error = statordb(&["plan", ACCOUNT, "--create-table", "--table", "Other"]).unwrap_err();
    assert!(error.contains("one of: Accounts"), "{error}");
    assert!(statordb(&["plan", ACCOUNT, ACCOUNT, "--create-table"]).is_err());
    assert!(statordb(&["plan", ACCOUNT, "--table", "Accounts"]).is_err());
}

#[test]
fn a_mistake_names_its_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bad.toml");
    let run = || statordb(&["plan", ACCOUNT, path.to_str().unwrap()]).unwrap_err();
    assert!(run().contains("cannot read"));
    fs::write(&path, "[table.Shop]\nsortkey = 'SK'\n").unwrap();
    assert!(run().contains("bad.toml:2: unknown key `sortkey`"));
}
