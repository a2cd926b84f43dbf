//! The meter, and the subcommands that read it.

mod advice;
mod commands;
mod designs;
mod meter;
mod variants;

use serde_json::{Value, json};
use statordb::Server;
use statordb_testing::{Client, eventually};

use crate::support::{self, statordb};

/// An application with a server of its own. Items are written in plain JSON.
struct App {
    client: Client,
    _server: Server,
}

fn typed(value: &Value) -> Value {
    match value {
        Value::String(text) => json!({"S": text}),
        Value::Number(number) => json!({"N": number.to_string()}),
        Value::Bool(truth) => json!({"BOOL": truth}),
        Value::Array(all) => json!({"L": Value::from_iter(all.iter().map(typed))}),
        _ => json!({"M": attributes(value)}),
    }
}

fn attributes(item: &Value) -> Value {
    let members = item.as_object().into_iter().flatten();
    members.map(|(name, value)| (name.clone(), typed(value))).collect()
}

fn text(bytes: usize) -> String {
    "x".repeat(bytes)
}

fn amount(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn assert_near(measured: f64, predicted: f64) {
    assert!(
        (measured - predicted).abs() <= predicted * 0.1,
        "measured {measured}, predicted {predicted}"
    );
}

impl App {
    /// With one table, `app`.
    fn new(sketch: &str) -> Self {
        let server = Server::in_memory().expect("the server starts");
        let client = Client::new(server.endpoint());
        client.create_table("app", sketch);
        Self { client, _server: server }
    }

    /// Types the request's values, and defines `#name` wherever an expression has it.
    fn request(mut request: Value) -> Value {
        let members = request.as_object_mut().expect("a request is an object");
        let expressions = members.iter().filter(|(name, _)| name.ends_with("Expression"));
        let words =
            expressions.flat_map(|(_, text)| text.as_str().unwrap_or_default().split('#').skip(1));
        let names = words.filter_map(|word| word.split(|c: char| !c.is_alphanumeric()).next());
        let names = serde_json::Map::from_iter(names.map(|name| (format!("#{name}"), name.into())));
        members
            .extend((!names.is_empty()).then(|| ("ExpressionAttributeNames".into(), names.into())));
        for (short, member) in
            [("Item", "Item"), ("Key", "Key"), ("Values", "ExpressionAttributeValues")]
        {
            let typed = members.remove(short).map(|plain| (member.to_owned(), attributes(&plain)));
            members.extend(typed);
        }
        members.entry("TableName").or_insert("app".into());
        request
    }

    #[track_caller]
    fn call(&self, operation: &str, request: Value) -> Value {
        self.client.call(operation, Self::request(request))
    }

    fn put(&self, item: Value) {
        self.call("PutItem", json!({"Item": item}));
    }

    fn get(&self, key: Value) {
        self.call("GetItem", json!({"Key": key}));
    }

    fn load(&self, items: impl Iterator<Item = Value>) {
        let puts =
            Vec::from_iter(items.map(|item| json!({"PutRequest": {"Item": attributes(&item)}})));
        for batch in puts.chunks(25) {
            self.client.call("BatchWriteItem", json!({"RequestItems": {"app": batch}}));
        }
    }

    fn query(&self, condition: &str, values: Value) -> Vec<Value> {
        let page =
            self.call("Query", json!({"KeyConditionExpression": condition, "Values": values}));
        list(&page["Items"]).to_vec()
    }

    /// Whether the subcommand succeeded, and all that it printed.
    fn try_run(&self, arguments: &[&str]) -> (bool, String) {
        let mut command = statordb(&std::env::temp_dir());
        match support::printed(
            command.args(arguments).env("AWS_ENDPOINT_URL", self.client.endpoint()),
        ) {
            Ok(printed) => (true, printed),
            Err((_, printed)) => (false, printed),
        }
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> String {
        let (succeeded, printed) = self.try_run(arguments);
        assert!(succeeded, "{printed}");
        printed
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat())).expect("it prints JSON")
    }

    fn reset(&self) {
        self.run(&["reset", "--usage"]);
    }

    /// The read and write units since the meter was cleared.
    fn units(&self) -> f64 {
        let cost = self.json(&["cost"]);
        amount(&cost["read_units"]) + amount(&cost["write_units"])
    }

    /// The finding of one rule. It also checks that the text fits a terminal.
    #[track_caller]
    fn finding(&self, rule: &str) -> Value {
        let printed = self.run(&["advise"]);
        println!("{printed}");
        assert!(printed.lines().all(|line| line.chars().count() <= 100), "{printed}");
        let report = self.json(&["advise"]);
        let found = list(&report["findings"]).iter().find(|finding| finding["rule"] == rule);
        found.unwrap_or_else(|| panic!("no {rule} in:\n{printed}")).clone()
    }

    #[track_caller]
    fn assert_no_findings(&self) {
        assert!(self.run(&["advise", "--fail-on-findings"]).starts_with("No findings"));
    }

    /// Sends the requests of a fix that define tables, and gives its Query once that works.
    fn apply(&self, finding: &Value) -> Value {
        let mut query = Value::Null;
        for step in list(&finding["fix"]["requests"]) {
            let (operation, request) =
                (step["operation"].as_str().unwrap_or_default(), &step["request"]);
            eventually(|| self.client.try_call(operation, request.clone()))
                .expect("the request is taken");
            if operation == "Query" {
                query = request.clone();
            }
        }
        query
    }

    /// Runs the fixed traffic, which must cost what the finding said, and get no finding.
    #[track_caller]
    fn assert_fixed(&self, finding: &Value, times: u32, traffic: impl Fn(u32)) {
        self.reset();
        (0..times).for_each(traffic);
        let after = &finding["cost"]["now"]["after"];
        assert_near(
            self.units() / f64::from(times),
            amount(&after["read_units"]) + amount(&after["write_units"]),
        );
        self.assert_no_findings();
    }
}
