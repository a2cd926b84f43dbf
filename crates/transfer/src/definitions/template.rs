//! The tables of a CloudFormation or SAM template.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::intrinsics::Scope;
use super::{Definition, Parameters, on_demand_table, pick};

const TABLE: &str = "AWS::DynamoDB::Table";
const GLOBAL_TABLE: &str = "AWS::DynamoDB::GlobalTable";
const SIMPLE_TABLE: &str = "AWS::Serverless::SimpleTable";

/// The properties that CreateTable takes as they are.
const DIRECT: [&str; 14] = [
    "AttributeDefinitions",
    "BillingMode",
    "DeletionProtectionEnabled",
    "GlobalSecondaryIndexes",
    "KeySchema",
    "LocalSecondaryIndexes",
    "OnDemandThroughput",
    "ProvisionedThroughput",
    "StreamSpecification",
    "TableClass",
    "TableName",
    "Tags",
    "VectorIndexes",
    "WarmThroughput",
];
/// The same, for an index of the table.
const INDEX: [&str; 6] = [
    "IndexName",
    "KeySchema",
    "OnDemandThroughput",
    "Projection",
    "ProvisionedThroughput",
    "WarmThroughput",
];
const EXPIRY: &str = "TimeToLiveSpecification";
const RECOVERY: &str = "PointInTimeRecoverySpecification";
const SIMPLE_KEY: &str = "PrimaryKey";

pub(super) fn tables(template: &Value, parameters: &Parameters) -> Result<Vec<Definition>, String> {
    let scope = Scope::new(template, parameters);
    let mut tables = Vec::<Definition>::new();
    for (id, resource) in template["Resources"].as_object().into_iter().flatten() {
        if id.starts_with("Fn::ForEach") && resource.to_string().contains("DynamoDB::") {
            return Err(format!("{id} makes tables in a loop, which is not supported"));
        }
        if [TABLE, GLOBAL_TABLE, SIMPLE_TABLE].iter().any(|kind| resource["Type"] == *kind) {
            tables.extend(table(id, resource, &scope).map_err(|cause| format!("{id}: {cause}"))?);
        }
    }
    // Not a refusal, since one list of parameters can serve several templates.
    if let Some(first) = tables.first_mut() {
        let unknown = parameters.keys().filter(|name| !is_known(template, name));
        first.notes.extend(unknown.map(|name| format!("the template has no parameter {name}")));
    }
    Ok(tables)
}

/// A parameter may also stand for a resource, or for one of its attributes.
fn is_known(template: &Value, parameter: &str) -> bool {
    let name = parameter.split('.').next().unwrap_or_default();
    name.starts_with("AWS::")
        || ["Parameters", "Resources"].iter().any(|part| template[part].get(name).is_some())
}

fn table(id: &str, resource: &Value, scope: &Scope<'_>) -> Result<Option<Definition>, String> {
    if let Some(condition) = resource.get("Condition")
        && !scope.holds(condition)?
    {
        return Ok(None);
    }
    // CloudFormation would make up a name, which no code could know in advance.
    let mut properties = json!({"TableName": id});
    let mut notes = Vec::new();
    for (name, value) in resource["Properties"].as_object().into_iter().flatten() {
        if !DIRECT.contains(&&**name) && ![EXPIRY, RECOVERY, SIMPLE_KEY].contains(&&**name) {
            notes.push(format!("{name} is not applied"));
            continue;
        }
        let mut value = value.clone();
        let removed = remove_unapplied(name, &mut value).into_iter();
        notes.extend(removed.map(|member| format!("{name}.{member} is not applied")));
        let value = scope.resolve(&value).map_err(|cause| format!("{name}: {cause}"))?;
        if !value.is_null() && value != json!([]) {
            properties[name] = typed(name, value)?;
        }
    }
    let mut request = pick(&properties, &DIRECT);
    if resource["Type"] == SIMPLE_TABLE {
        request = simple_table(&properties);
    } else if resource["Type"] == GLOBAL_TABLE {
        // Its capacity is given as rules for auto scaling.
        request["BillingMode"] = "PAY_PER_REQUEST".into();
    }
    if let Some(stream) = request.get_mut("StreamSpecification").and_then(Value::as_object_mut) {
        stream.insert("StreamEnabled".to_owned(), true.into());
    }
    Ok(Some(Definition { settings: settings(&properties), notes, ..Definition::new(request) }))
}

/// Gives the names of what it removes, which often needs resources that exist only in a stack.
fn remove_unapplied(property: &str, value: &mut Value) -> BTreeSet<String> {
    let mut removed = BTreeSet::new();
    match value {
        Value::Array(list) => {
            removed.extend(list.iter_mut().flat_map(|it| remove_unapplied(property, it)));
        }
        Value::Object(members) => {
            let is_index = property.ends_with("SecondaryIndexes") && members.contains_key(INDEX[0]);
            members.retain(|name, inner| {
                let is_applied =
                    if is_index { INDEX.contains(&&**name) } else { name != "ResourcePolicy" };
                if is_applied {
                    removed.extend(remove_unapplied(property, inner));
                } else {
                    removed.insert(name.clone());
                }
                is_applied
            });
        }
        _ => {}
    }
    removed
}

fn settings(properties: &Value) -> Vec<(&'static str, Value)> {
    let all = [
        ("UpdateTimeToLive", EXPIRY, "Enabled"),
        ("UpdateContinuousBackups", RECOVERY, "PointInTimeRecoveryEnabled"),
    ];
    let enabled = all.into_iter().filter(|(_, name, switch)| properties[*name][*switch] == true);
    enabled
        .map(|(operation, name, _)| (operation, pick(properties, &["TableName", name])))
        .collect()
}

fn simple_table(properties: &Value) -> Value {
    let key = &properties[SIMPLE_KEY];
    let kind = match key["Type"].as_str().unwrap_or("String") {
        "String" => "S",
        "Number" => "N",
        "Binary" => "B",
        other => other,
    };
    let key = (key["Name"].as_str().unwrap_or("id").into(), kind.into());
    let mut request = on_demand_table(properties["TableName"].as_str().unwrap_or_default(), &[key]);
    if let Some(units) = properties.get("ProvisionedThroughput") {
        request["BillingMode"] = "PROVISIONED".into();
        request["ProvisionedThroughput"] = units.clone();
    }
    if let Some(tags) = properties["Tags"].as_object() {
        request["Tags"] =
            tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    }
    request
}

/// A template may write any scalar as text, and the API may not. A member's name gives its type.
fn typed(name: &str, value: Value) -> Result<Value, String> {
    let text = match value {
        Value::Array(list) => return list.into_iter().map(|value| typed(name, value)).collect(),
        Value::Object(members) => {
            // The members of a simple table's tags have names of the user's choosing.
            let member = |(inner, value): (String, Value)| {
                typed(if name == "Tags" { "" } else { &inner }, value).map(|value| (inner, value))
            };
            return members.into_iter().map(member).collect();
        }
        Value::String(text) => text,
        scalar => scalar.to_string(),
    };
    if ["Units", "PerSecond", "InDays", "Dimensions"].iter().any(|end| name.ends_with(end)) {
        return text
            .parse::<i64>()
            .map(Value::from)
            .map_err(|_| format!("{name} is {text:?}, not a whole number"));
    }
    match &*text.to_ascii_lowercase() {
        _ if !name.ends_with("Enabled") => Ok(text.into()),
        "true" | "yes" | "on" => Ok(true.into()),
        "false" | "no" | "off" => Ok(false.into()),
        _ => Err(format!("{name} is {text:?}, not true or false")),
    }
}
