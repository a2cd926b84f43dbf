//! The same mistakes in other forms, and on as little data as a test suite has.

use serde_json::{Value, json};

use super::{App, amount, list, text};

fn person(n: u32) -> Value {
    json!({"id": format!("team{}#{n:02}", n % 4), "age": n, "tenant": "acme", "address": {"city": format!("C{}", n % 5)}})
}

fn scanned(filter: &str, values: Value) -> (App, Value) {
    let app = App::new("id:S");
    app.load((0..20).map(person));
    app.call("Scan", json!({"FilterExpression": filter, "Values": values}));
    let finding = app.finding("scan-instead-of-query");
    (app, finding)
}

#[track_caller]
fn assert_says(finding: &Value, words: &str) {
    let summary = finding["fix"]["summary"].as_str().unwrap_or_default();
    assert!(summary.contains(words), "{summary}");
}

#[test]
fn a_query_on_a_new_attribute_finds_what_the_scan_did() {
    type Source = fn(u32) -> String;
    let cases: [(_, _, _, Source, _); _] = [
        ("address.city = :v", "C1", "addressKey", |n| format!("C{}", n % 5), 4),
        ("begins_with(id, :v)", "team1#", "idKey", |n| format!("team{}", n % 4), 5),
    ];
    for (filter, value, attribute, source, count) in cases {
        let (app, finding) = scanned(filter, json!({":v": value}));
        assert_says(&finding, attribute);
        let query = app.apply(&finding);
        app.load((0..20).map(|n| json!({"id": person(n)["id"], attribute: source(n)})));
        assert_eq!(app.client.call("Query", query)["Count"], count, "{filter}");
    }
}

#[test]
fn a_range_says_what_to_set_and_that_its_bounds_change() {
    let (_, finding) = scanned("age > :a AND age < :b", json!({":a": 3, ":b": 7}));
    assert_says(&finding, r#"ageKey to "all""#);
    assert_says(&finding, "BETWEEN includes its bounds");
}

#[test]
fn a_choice_of_values_calls_for_no_new_table() {
    let (app, _) = scanned("age IN (:a, :b)", json!({":a": 3, ":b": 7}));
    assert_eq!(list(&app.json(&["advise"])["findings"]).len(), 1);
}

#[test]
fn a_scan_for_the_only_tenant_of_a_test_is_still_a_search() {
    let (_, finding) = scanned("tenant = :t", json!({":t": "acme"}));
    assert_eq!(finding["cost"]["production"]["after"]["read_units"], 0.5);
}

#[test]
fn a_long_key_condition_fits_the_terminal() {
    let app = App::new("customerId:S orderDate:S");
    app.load(
        (10..30).map(
            |n| json!({"customerId": "c1", "orderDate": format!("2024-01-{n}"), "sent": n > 12}),
        ),
    );
    let condition = "customerId = :c AND orderDate BETWEEN :a AND :b";
    let values = json!({":c": "c1", ":a": "2024", ":b": "2025", ":no": false});
    app.call("Query", json!({"KeyConditionExpression": condition, "FilterExpression": "sent = :no", "Values": values}));
    let finding = app.finding("filter-discards-most");
    assert_says(&finding, r#"sentKey to "yes""#);
    let query = app.apply(&finding);
    app.put(json!({"customerId": "c1", "orderDate": "2024-01-10", "sentKey": "yes"}));
    assert_eq!(app.client.call("Query", query)["Count"], 1);
}

#[test]
fn the_append_that_starts_a_list_counts_and_setting_one_does_not() {
    let updated = |update: &str| {
        let app = App::new("id:S");
        for n in 0..3 {
            let values = json!({":none": [], ":new": [{"number": n}]});
            app.call("UpdateItem", json!({"Key": {"id": format!("u{n}")}, "UpdateExpression": update, "Values": values}));
        }
        app
    };
    updated("SET bills = :new, notes = :none").assert_no_findings();
    let app = updated("SET bills = list_append(if_not_exists(bills, :none), :new)");
    assert_eq!(app.finding("growing-list")["cost"]["times"], 3.0);
}

#[test]
fn a_set_grows_like_a_list_once_it_has_twenty_members() {
    let app = App::new("id:S");
    let like = |n: u32| {
        let request = json!({"TableName": "app", "Key": {"id": {"S": "p1"}}, "UpdateExpression": "ADD likes :u", "ExpressionAttributeValues": {":u": {"SS": [format!("u{n}")]}}});
        app.client.call("UpdateItem", request);
    };
    (0..19).for_each(like);
    app.assert_no_findings();
    like(19);
    app.finding("growing-list");
}

#[test]
fn a_wide_item_that_is_put_again_for_one_number_is_split() {
    let app = App::new("id:S");
    for views in 0..10 {
        app.get(json!({"id": "u1"}));
        app.put(json!({"id": "u1", "views": views, "bio": text(40_000)}));
    }
    let finding = app.finding("wide-item");
    assert_eq!(finding["cost"]["now"]["before"]["write_units"], 40.0);
    app.assert_fixed(&finding, 10, |views| app.put(json!({"id": "u1#summary", "views": views})));
}

#[test]
fn a_wide_query_is_sent_to_a_partition_of_summaries() {
    let app = App::new("pk:S sk:S");
    app.load((10..20).map(
        |n| json!({"pk": "BLOG#1", "sk": format!("POST#{n}"), "title": "Hi", "body": text(20_000)}),
    ));
    let request = json!({"KeyConditionExpression": "pk = :p AND begins_with(sk, :s)", "ProjectionExpression": "title", "Values": {":p": "BLOG#1", ":s": "POST#"}});
    (0..5).for_each(|_| drop(app.call("Query", request.clone())));
    assert_eq!(
        app.finding("wide-item")["fix"]["keys"],
        json!(["pk = BLOG#*#summary", "sk begins POST#"])
    );
}

#[test]
fn a_join_that_drops_repeated_keys_is_priced_by_the_reads_it_made() {
    let app = App::new("pk:S sk:S");
    let author = |n: u32| format!("USER#u{}", n % 10);
    app.load((0..10).map(|n| json!({"pk": author(n), "sk": "PROFILE", "name": "Ada"})));
    app.load((10..30).map(|n| json!({"pk": "POST#1", "sk": format!("c{n}"), "author": author(n)})));
    app.query("pk = :p", json!({":p": "POST#1"}));
    (0..10).for_each(|n| app.get(json!({"pk": author(n), "sk": "PROFILE"})));
    assert_eq!(app.finding("client-side-join")["cost"]["now"]["before"]["read_units"], 5.5);
}

#[test]
fn a_join_by_queries_copies_their_sort_keys() {
    let app = App::new("pk:S sk:S");
    app.load((10..20).flat_map(|n| {
        [
            json!({"pk": "TEAM#1", "sk": format!("USER#{n}")}),
            json!({"pk": format!("USER#{n}"), "sk": "ROLE#admin"}),
        ]
    }));
    for member in app.query("pk = :p", json!({":p": "TEAM#1"})) {
        app.query("pk = :p", json!({":p": member["sk"]["S"]}));
    }
    assert_says(&app.finding("client-side-join"), "Copy sk (12 B)");
}

#[test]
fn queries_of_the_few_partitions_that_a_scan_showed_are_no_join() {
    for (partitions, index, attribute) in
        [(2, None, "pk"), (4, None, "pk"), (2, Some("by_state"), "state")]
    {
        let app = App::new("pk:S sk:N gsi by_state state:S");
        let name = |n: u32| format!("p{}", n % partitions);
        app.load((0..12).map(|n| json!({"pk": name(n), "sk": n, "state": name(n)})));
        app.call("Scan", json!({}));
        for n in 0..12 {
            let condition = format!("#{attribute} = :v");
            app.call("Query", json!({"IndexName": index, "KeyConditionExpression": condition, "Values": {":v": name(n)}}));
        }
        let advice = app.run(&["advise"]);
        assert!(!advice.contains("client-side-join"), "{advice}");
    }
}

#[test]
fn a_widened_index_keeps_the_order_and_replaces_the_old_one() {
    let app = App::new("pk:S gsi by_state state:S placed:N keys");
    app.load(
        (0..10).map(|n| json!({"pk": format!("o{n}"), "state": "open", "placed": n, "total": n})),
    );
    let request = json!({"IndexName": "by_state", "KeyConditionExpression": "#state = :s", "Values": {":s": "open"}, "ScanIndexForward": false});
    list(&app.call("Query", request)["Items"])
        .iter()
        .for_each(|one| app.get(json!({"pk": one["pk"]["S"]})));
    let finding = app.finding("client-side-join");
    let query = app.apply(&finding);
    assert_eq!(app.client.call("Query", query)["Items"][0]["total"]["N"], "9");
    assert_eq!(
        finding["fix"]["requests"][2]["request"]["GlobalSecondaryIndexUpdates"][0]["Delete"]["IndexName"],
        "by_state"
    );
}

#[test]
fn an_index_that_is_too_wide_only_in_production_is_narrowed() {
    let app = App::new("pk:S gsi by_author author:S");
    app.load((0..20).map(|n| json!({"pk": format!("p{n}"), "author": format!("a{}", n % 4), "title": "Hi", "body": text(700)})));
    app.call("Query", json!({"IndexName": "by_author", "KeyConditionExpression": "author = :a", "ProjectionExpression": "title", "Values": {":a": "a1"}}));
    let cost = &app.finding("costly-index")["cost"];
    assert_eq!(cost["now"]["before"], cost["now"]["after"]);
    assert!(amount(&cost["production"]["before"]["read_units"]) > 80.0);
}

#[test]
fn a_shared_key_is_hot_with_twenty_items() {
    let app = App::new("pk:S sk:N");
    app.load((0..20).map(|n| json!({"pk": "events", "sk": n})));
    assert_eq!(app.finding("hot-partition")["subject"], "pk = events");
}

#[test]
fn months_are_written_as_iso_does() {
    for (keys, fixed) in [(["01-2020", "02-2020"], "YYYY-MM"), (["2020-9", "2020-10"], "2020-09")] {
        let app = App::new("pk:S sk:S");
        app.load(keys.into_iter().map(|key| json!({"pk": "u1", "sk": format!("BILL#{key}")})));
        assert_eq!(app.finding("missorted-key")["fix"]["keys"][0], format!("sk = BILL#{fixed}"));
    }
}
