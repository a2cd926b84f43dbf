//! Lays out nested lists and objects, in JSON or in a language that writes them alike.

use serde_json::Value as Json;

const WIDTH_COLUMNS: usize = 76;
/// The order in which people write these members of a request. Others follow.
const FIRST_MEMBERS: [&str; 11] = [
    "TableName",
    "IndexName",
    "AttributeDefinitions",
    "KeySchema",
    "KeyConditionExpression",
    "FilterExpression",
    "ProjectionExpression",
    "ProjectionType",
    "Projection",
    "ExpressionAttributeNames",
    "ExpressionAttributeValues",
];

pub enum Literal {
    Atom(String),
    List(Vec<Literal>),
    /// The names are already quoted.
    Object(Vec<(String, Literal)>),
}

impl Literal {
    pub fn string(text: &str) -> Self {
        Self::Atom(quoted(text))
    }

    pub fn json(json: &Json) -> Self {
        match json {
            Json::Array(elements) => Self::List(elements.iter().map(Self::json).collect()),
            Json::Object(members) => Self::Object(
                members.iter().map(|(name, one)| (quoted(name), Self::json(one))).collect(),
            ),
            _ => Self::Atom(json.to_string()),
        }
    }

    /// With the members of each object in their usual order.
    pub(crate) fn request(json: &Json) -> Self {
        let member = |(name, one)| (quoted(name), Self::request(one));
        match json {
            Json::Array(elements) => Self::List(elements.iter().map(Self::request).collect()),
            Json::Object(_) => Self::Object(request_members(json).map(member).collect()),
            _ => Self::json(json),
        }
    }

    pub fn on_one_line(&self) -> String {
        Layout { width: usize::MAX, lowers_atoms: false }.lay_out(self, 0, 0)
    }

    /// A line for each member, and for those of members that do not fit on one.
    pub fn on_lines(&self) -> String {
        Layout { width: WIDTH_COLUMNS, lowers_atoms: false }.lay_out(self, 0, WIDTH_COLUMNS)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub width: usize,
    /// Whether a value that cannot be broken gets the next line if it does not fit after its name.
    pub lowers_atoms: bool,
}

impl Layout {
    /// Starts at `column` of a line that has `indent`, and breaks only what does not fit.
    pub fn lay_out(self, literal: &Literal, indent: usize, column: usize) -> String {
        let inner = indent + 2;
        let (open, close, parts): (_, _, Vec<_>) = match literal {
            Literal::Atom(text) => return text.clone(),
            Literal::List(all) => {
                ('[', ']', all.iter().map(|one| self.lay_out(one, inner, inner)).collect())
            }
            Literal::Object(all) => {
                ('{', '}', all.iter().map(|(name, one)| self.member(name, one, inner)).collect())
            }
        };
        let flat = format!("{open}{}{close}", parts.join(", "));
        if parts.is_empty() || self.fits(&flat, column) {
            return flat;
        }
        let gap = format!("\n{:inner$}", "");
        format!("{open}{gap}{}\n{:indent$}{close}", parts.join(&format!(",{gap}")), "")
    }

    fn member(self, name: &str, value: &Literal, indent: usize) -> String {
        let column = indent + name.chars().count() + 2;
        let text = self.lay_out(value, indent, column);
        match self.lowers_atoms && matches!(value, Literal::Atom(_)) && !self.fits(&text, column) {
            true => format!("{name}:\n{:indent$}  {text}", ""),
            false => format!("{name}: {text}"),
        }
    }

    fn fits(self, text: &str, column: usize) -> bool {
        !text.contains('\n') && column + text.chars().count() < self.width
    }
}

/// The members of a request, or of an object in one, in their usual order.
pub fn request_members(request: &Json) -> impl Iterator<Item = (&str, &Json)> {
    let members = request.as_object().into_iter().flatten();
    let mut members = Vec::from_iter(members.map(|(name, value)| (name.as_str(), value)));
    members.sort_by_key(|(name, _)| {
        FIRST_MEMBERS.iter().position(|first| first == name).unwrap_or(FIRST_MEMBERS.len())
    });
    members.into_iter()
}

/// A JSON string, which Python and JavaScript read in the same way.
pub fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}
