//! Spells expressions in three ways from one walk: into a hash, for people, and for a request.

use std::hash::Hasher;

use foldhash::quality::FoldHasher;
use statordb_language::{Change, Condition, Operand, Path, Projection, Source, Step, Update};
use statordb_model::{Encoded, WireEnum};

use crate::text::unused_name;
use crate::usage::Expression;

/// Longer names are cut, so that spelling takes time in proportion to the expression.
const NAME_BYTES_MAX: usize = 255;
const EXAMPLE_VALUE_BYTES_MAX: usize = 200;

pub(super) trait Spelling {
    fn text(&mut self, text: &str);

    fn name(&mut self, name: &str) {
        self.text(short(name));
    }

    fn value(&mut self, _: &Encoded) {
        self.text("?");
    }

    /// Positions, and map keys that look like ids, vary within a pattern.
    fn step(&mut self, step: &Step) {
        match step {
            Step::Index(_) => self.text("[*]"),
            Step::Key(key) if short(key).contains(|c: char| c.is_ascii_digit()) => self.text(".*"),
            Step::Key(key) => {
                self.text(".");
                self.name(key);
            }
        }
    }
}

fn short(name: &str) -> &str {
    &name[..name.floor_char_boundary(NAME_BYTES_MAX)]
}

impl Spelling for String {
    fn text(&mut self, text: &str) {
        self.push_str(text);
    }
}

impl Spelling for FoldHasher<'_> {
    fn text(&mut self, text: &str) {
        self.write(text.as_bytes());
    }
}

/// Spells one expression after another, with placeholders that agree among them all.
#[derive(Default)]
pub(super) struct Examples {
    current: Expression,
    names: Vec<String>,
    values: Vec<String>,
    /// A value is named after the attribute before it.
    last_name: String,
}

impl Examples {
    pub fn of(&mut self, condition: &Condition) -> Expression {
        operand_of_and(condition, self);
        std::mem::take(&mut self.current)
    }
}

impl Spelling for Examples {
    fn text(&mut self, text: &str) {
        self.current.text += text;
    }

    fn name(&mut self, name: &str) {
        let name = short(name);
        let at = self.names.iter().position(|other| other == name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        let is_plain =
            name.len() <= 32 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        self.last_name =
            if is_plain && !name.starts_with('_') { name.into() } else { format!("_{at}") };
        let placeholder = format!("#{}", self.last_name);
        self.text(&placeholder);
        self.current.names.insert(placeholder, name.to_owned());
    }

    fn value(&mut self, value: &Encoded) {
        let base = format!(":{}", if self.last_name.is_empty() { "v" } else { &self.last_name });
        let placeholder =
            unused_name(&base, "", |name| self.values.iter().any(|other| other == name));
        let json = Some(value.view().json()).filter(|json| json.len() <= EXAMPLE_VALUE_BYTES_MAX);
        let example = json.and_then(|json| serde_json::from_slice(json).ok());
        let elided = || serde_json::json!({ value.value().value_type().as_str(): "..." });
        self.text(&placeholder);
        self.current.values.insert(placeholder.clone(), example.unwrap_or_else(elided));
        self.values.push(placeholder);
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Index(index) => self.text(&format!("[{index}]")),
            Step::Key(key) => {
                self.text(".");
                self.name(key);
            }
        }
    }
}

/// What `spell` writes, for people.
pub(super) fn spelt<T: ?Sized>(subject: &T, spell: fn(&T, &mut String)) -> String {
    let mut text = String::new();
    spell(subject, &mut text);
    text
}

pub(super) fn path(path: &Path, out: &mut impl Spelling) {
    out.name(&path.name);
    path.steps.iter().for_each(|step| out.step(step));
}

pub(super) fn projection(projection: &Projection, out: &mut impl Spelling) {
    joined(projection.paths(), ", ", path, out);
}

pub(super) fn condition<S: Spelling>(condition: &Condition, out: &mut S) {
    let function = |name, arguments: [&Operand; 2], out: &mut S| {
        out.text(name);
        joined(arguments, ", ", operand, out);
        out.text(")");
    };
    match condition {
        Condition::Compare(left, comparator, right) => {
            operand(left, out);
            [" ", comparator.as_str(), " "].into_iter().for_each(|text| out.text(text));
            operand(right, out);
        }
        Condition::Between(tested, low, high) => {
            joined([tested, low], " BETWEEN ", operand, out);
            out.text(" AND ");
            operand(high, out);
        }
        // The number of choices varies within a pattern.
        Condition::In(tested, choices) => {
            operand(tested, out);
            within(" IN (", choices.iter().take(1), operand, out);
        }
        Condition::Exists(tested) => within("attribute_exists(", [tested], path, out),
        Condition::Is(_) => out.text("the whole item = ?"),
        Condition::NotExists(tested) => within("attribute_not_exists(", [tested], path, out),
        Condition::HasType(a, b) => function("attribute_type(", [a, b], out),
        Condition::BeginsWith(a, b) => function("begins_with(", [a, b], out),
        Condition::Contains(a, b) => function("contains(", [a, b], out),
        Condition::Not(inner) => within("NOT (", [&**inner], self::condition, out),
        Condition::And(all) => joined(all, " AND ", operand_of_and, out),
        Condition::Or(all) => joined(all, " OR ", self::condition, out),
    }
}

fn operand_of_and<S: Spelling>(inner: &Condition, out: &mut S) {
    match inner {
        Condition::Or(_) => within("(", [inner], condition, out),
        _ => condition(inner, out),
    }
}

fn operand<S: Spelling>(operand: &Operand, out: &mut S) {
    match operand {
        Operand::Path(inner) => path(inner, out),
        Operand::Value(value) => out.value(value),
        Operand::Size(inner) => within("size(", [&**inner], self::operand, out),
    }
}

pub(super) fn update(update: &Update, out: &mut impl Spelling) {
    let mut last_verb = "";
    for action in update.actions() {
        let verb = match action.change {
            Change::Set(_) => "SET ",
            Change::Remove => "REMOVE ",
            Change::Add(_) => "ADD ",
            Change::Delete(_) => "DELETE ",
        };
        out.text(if last_verb.is_empty() { "" } else { ", " });
        out.text(if verb == last_verb { "" } else { verb });
        last_verb = verb;
        path(&action.path, out);
        match &action.change {
            Change::Set(value) => {
                out.text(" = ");
                source(value, out);
            }
            Change::Remove => {}
            Change::Add(_) | Change::Delete(_) => out.text(" ?"),
        }
    }
}

fn source<S: Spelling>(source: &Source, out: &mut S) {
    match source {
        Source::Value(value) => out.value(value),
        Source::Path(inner) => path(inner, out),
        Source::IfNotExists(inner, otherwise) => {
            out.text("if_not_exists(");
            path(inner, out);
            within(", ", [&**otherwise], self::source, out);
        }
        Source::ListAppend(a, b) => within("list_append(", [&**a, &**b], self::source, out),
        Source::Sum(a, b) => joined([&**a, &**b], " + ", self::source, out),
        Source::Difference(a, b) => joined([&**a, &**b], " - ", self::source, out),
    }
}

fn joined<T, S: Spelling>(
    all: impl IntoIterator<Item = T>,
    separator: &str,
    spell: fn(T, &mut S),
    out: &mut S,
) {
    for (position, one) in all.into_iter().enumerate() {
        if position > 0 {
            out.text(separator);
        }
        spell(one, out);
    }
}

/// Spells a list after `opening`, and closes the parenthesis.
fn within<T, S: Spelling>(
    opening: &str,
    all: impl IntoIterator<Item = T>,
    spell: fn(T, &mut S),
    out: &mut S,
) {
    out.text(opening);
    joined(all, ", ", spell, out);
    out.text(")");
}
