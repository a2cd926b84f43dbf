//! The console's logins, and what it needs of the engine. `tests/clients` has it in a browser.

use serde_json::json;
use statordb_server::KeyEntry;
use statordb_testing::{Client, Exchange};

use crate::keyed::{Keyed, allow, assert_denied};

/// Gives the cookie that is set.
fn log_in(client: &Client, key: &KeyEntry, header: &str) -> String {
    let secret = key.secret_access_key.replace('+', "%2B");
    let form = format!("id={}&secret={secret}", key.access_key_id);
    let length = format!("Content-Length: {}", form.len());
    let headers = [header, "Sec-Fetch-Site: same-origin", &length];
    let mut exchange = Exchange::open(client, "POST /console/login", &headers);
    exchange.send(form.as_bytes());
    exchange.reply().headers.remove("set-cookie").expect("the key is accepted")
}

#[test]
fn the_cookie_is_secure_if_the_browser_uses_tls() {
    let keyed = Keyed::start(&[]);
    for (header, is_secure) in [
        ("Origin: http://db.test", false),
        ("Origin: https://db.test", true),
        ("X-Forwarded-Proto: http", false),
        ("X-Forwarded-Proto: https", true),
    ] {
        let cookie = log_in(&keyed.client("admin"), &keyed.key("admin"), header);
        assert_eq!(cookie.ends_with("; Secure"), is_secure, "{header}");
    }
}

#[test]
fn logins_with_one_key_end_only_its_own_sessions() {
    let keyed = Keyed::start(&[("busy", allow("*", "*"))]);
    let (client, busy) = (keyed.client("admin"), keyed.key("busy"));
    let begin = |key: &KeyEntry| log_in(&client, key, "Accept: */*");
    let is_live = |cookie: &str| {
        let header = format!("Cookie: {cookie}");
        Exchange::open(&client, "GET /console", &[&header]).reply().status == 200
    };
    let quiet = begin(&keyed.key("admin"));
    let many = Vec::from_iter((0..1025).map(|_| begin(&busy)));
    assert!(is_live(&quiet));
    assert_eq!([768, 769, 1024].map(|at| is_live(&many[at])), [false, true, true]);
}

#[test]
fn an_item_that_has_gained_an_attribute_is_not_deleted() {
    const DELETE: &str = "Statordb.DeleteExactItem";
    let keyed =
        Keyed::start(&[("deleter", allow("DeleteItem", "*")), ("putter", allow("PutItem", "*"))]);
    let [admin, deleter, putter] = ["admin", "deleter", "putter"].map(|name| keyed.client(name));
    admin.create_table("things", "pk:S");
    let seen = json!({"TableName": "things", "Item": {"pk": {"S": "a"}, "n": {"N": "1"}}});
    let mut grown = seen.clone();
    grown["Item"]["added"] = json!({"BOOL": true});
    putter.call("PutItem", grown.clone());
    let refusal = deleter.try_call(DELETE, seen).unwrap_err();
    assert_eq!(refusal.kind, "ConditionalCheckFailedException");
    assert_denied(&putter, DELETE, grown.clone());
    deleter.call(DELETE, grown);
    assert_eq!(admin.call("Scan", json!({"TableName": "things"}))["Count"], 0);
}
