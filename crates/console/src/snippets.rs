//! A request as a command or program that sends it.

use serde_json::Value as Json;
use statordb_insight::literal::{Literal, quoted, request_members};

use crate::context::list;

pub struct Snippet<'a> {
    pub operation: &'a str,
    pub request: &'a Json,
    pub endpoint: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Python,
    JavaScript,
}

impl Snippet<'_> {
    /// For a POSIX shell.
    pub fn command(&self) -> String {
        let mut lines = vec![format!("aws dynamodb {}", words(self.operation, '-'))];
        for (name, value) in request_members(self.request) {
            let option = words(name, '-');
            lines.push(match value {
                Json::Bool(true) => format!("--{option}"),
                Json::Bool(false) => format!("--no-{option}"),
                Json::String(text) => shell_option(&option, text),
                _ => shell_option(&option, &Literal::json(value).on_one_line()),
            });
        }
        lines.push(shell_option("endpoint-url", self.endpoint));
        lines.join(" \\\n  ")
    }

    pub fn python(&self) -> String {
        let argument = |(name, value): (&str, &Json)| {
            format!("    {name}={},\n", literal(value, Language::Python).on_one_line())
        };
        let arguments = String::from_iter(request_members(self.request).map(argument));
        let imports = if arguments.contains("base64.") { "base64, boto3" } else { "boto3" };
        format!(
            "import {imports}\n\nclient = boto3.client(\"dynamodb\", endpoint_url={})\nreply = client.{}(\n{arguments})",
            quoted(self.endpoint),
            words(self.operation, '_'),
        )
    }

    pub fn javascript(&self) -> String {
        let member =
            |(name, value): (&str, &Json)| (name.to_owned(), literal(value, Language::JavaScript));
        let input = Literal::Object(request_members(self.request).map(member).collect()).on_lines();
        let (command, endpoint) = (format!("{}Command", self.operation), quoted(self.endpoint));
        format!(
            "import {{ DynamoDBClient, {command} }} from \"@aws-sdk/client-dynamodb\";\n\nconst client = new DynamoDBClient({{ endpoint: {endpoint} }});\nconst reply = await client.send(new {command}({input}));"
        )
    }
}

fn literal(json: &Json, language: Language) -> Literal {
    let binary = |base64: &Json| {
        Literal::Atom(match language {
            Language::Python => format!("base64.b64decode({base64})"),
            Language::JavaScript => format!("Buffer.from({base64}, \"base64\")"),
        })
    };
    let member = |(name, value): (&String, &Json)| {
        let value = match (name.as_str(), value) {
            ("B", Json::String(_)) => binary(value),
            ("BS", Json::Array(_)) => Literal::List(list(value).iter().map(binary).collect()),
            _ => literal(value, language),
        };
        // Written plainly, this name would set a JavaScript object's prototype.
        let is_special = language == Language::JavaScript && name == "__proto__";
        (if is_special { format!("[{}]", quoted(name)) } else { quoted(name) }, value)
    };
    match json {
        Json::Bool(truth) if language == Language::Python => {
            Literal::Atom(if *truth { "True" } else { "False" }.to_owned())
        }
        Json::Array(all) => Literal::List(all.iter().map(|one| literal(one, language)).collect()),
        Json::Object(members) => Literal::Object(members.iter().map(member).collect()),
        _ => Literal::json(json),
    }
}

/// `table-name` from `TableName`.
fn words(name: &str, joint: char) -> String {
    let mut joined = String::new();
    for letter in name.chars() {
        joined.extend((letter.is_ascii_uppercase() && !joined.is_empty()).then_some(joint));
        joined.push(letter.to_ascii_lowercase());
    }
    joined
}

fn shell_option(option: &str, value: &str) -> String {
    // A value that stood alone and began with a dash would be taken for an option.
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "-_./:".contains(letter);
    match !value.is_empty() && value.chars().all(is_safe) {
        true => format!("--{option}{joint}{value}"),
        false => format!("--{option}{joint}'{}'", value.replace('\'', r"'\''")),
    }
}
