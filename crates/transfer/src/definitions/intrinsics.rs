//! CloudFormation's functions, as far as they can be worked out without a stack.

use std::cell::Cell;

use serde_json::Value;
use statordb_model::arn::ACCOUNT;

use super::{FILE_BYTES_MAX, Parameters, elements};

/// Conditions can refer to each other, in a circle too.
const DEPTH_MAX: usize = 100;

pub(super) struct Scope<'a> {
    template: &'a Value,
    parameters: &'a Parameters,
    depth: Cell<usize>,
    /// The text made so far, plus one for each step.
    work: Cell<usize>,
}

impl<'a> Scope<'a> {
    pub fn new(template: &'a Value, parameters: &'a Parameters) -> Self {
        Self { template, parameters, depth: Cell::new(0), work: Cell::new(0) }
    }

    /// The value with its functions worked out, and without what is `AWS::NoValue`.
    pub fn resolve(&self, value: &Value) -> Result<Value, String> {
        self.spend(1 + value.as_str().map_or(0, str::len))?;
        if self.depth.replace(self.depth.get() + 1) > DEPTH_MAX {
            return Err("its functions are nested too deeply, or refer to each other".to_owned());
        }
        let resolved = self.resolve_parts(value);
        self.depth.set(self.depth.get() - 1);
        resolved
    }

    fn spend(&self, work: usize) -> Result<(), String> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() > FILE_BYTES_MAX {
            Err("its functions make too much text".into())
        } else {
            Ok(())
        }
    }

    fn resolve_parts(&self, value: &Value) -> Result<Value, String> {
        match value {
            Value::Array(list) => {
                let resolved = list.iter().map(|element| self.resolve(element));
                resolved.filter(|element| !matches!(element, Ok(Value::Null))).collect()
            }
            Value::Object(members) => match members.iter().next() {
                Some((name, argument)) if members.len() == 1 && is_function(name) => {
                    self.apply(name, argument)
                }
                _ => {
                    let resolved =
                        members.iter().map(|(name, it)| Ok((name.clone(), self.resolve(it)?)));
                    resolved.filter(|member| !matches!(member, Ok((_, Value::Null)))).collect()
                }
            },
            scalar => Ok(scalar.clone()),
        }
    }

    fn text(&self, value: &Value) -> Result<String, String> {
        match self.resolve(value)? {
            Value::String(text) => Ok(text),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Ok(scalar.to_string()),
            _ => Err(format!("{value} is not text")),
        }
    }

    pub fn holds(&self, condition: &Value) -> Result<bool, String> {
        let name = self.text(condition)?;
        let test = self.template["Conditions"].get(&name);
        self.is_true(test.ok_or_else(|| format!("there is no condition {name}"))?)
    }

    fn is_true(&self, test: &Value) -> Result<bool, String> {
        Ok(self.text(test)? == "true")
    }

    fn apply(&self, function: &str, argument: &Value) -> Result<Value, String> {
        let truths = || -> Result<Vec<bool>, String> {
            elements(argument).iter().map(|test| self.is_true(test)).collect()
        };
        Ok(match (function, elements(argument)) {
            ("Ref", _) => self.reference(&self.text(argument)?)?,
            ("Condition", _) => self.holds(argument)?.into(),
            ("Fn::If", [test, yes, no]) => {
                self.resolve(if self.holds(test)? { yes } else { no })?
            }
            ("Fn::Equals", [left, right]) => (self.text(left)? == self.text(right)?).into(),
            ("Fn::Not", [test]) => (!self.is_true(test)?).into(),
            ("Fn::And", _) => (!truths()?.contains(&false)).into(),
            ("Fn::Or", _) => truths()?.contains(&true).into(),
            ("Fn::Sub", []) => self.substitute(&self.text(argument)?, &Value::Null)?.into(),
            ("Fn::Sub", [text, variables]) => self.substitute(&self.text(text)?, variables)?.into(),
            ("Fn::Join", [separator, list]) => {
                let (separator, list) = (self.text(separator)?, self.resolve(list)?);
                self.spend(separator.len().saturating_mul(elements(&list).len()))?;
                let parts = elements(&list).iter().map(|part| self.text(part));
                parts.collect::<Result<Vec<_>, _>>()?.join(&separator).into()
            }
            ("Fn::Split", [separator, text]) => {
                self.text(text)?.split(&self.text(separator)?).collect()
            }
            ("Fn::Select", [position, list]) => {
                let (position, list) = (self.text(position)?, self.resolve(list)?);
                let found = position.parse::<usize>().ok().and_then(|position| list.get(position));
                found.ok_or_else(|| format!("Fn::Select finds no element {position}"))?.clone()
            }
            ("Fn::FindInMap", [map, outer, inner, rest @ ..]) => {
                let (map, outer, inner) = (self.text(map)?, self.text(outer)?, self.text(inner)?);
                let found = self.template["Mappings"][&map][&outer].get(&inner);
                let found = found.or_else(|| rest.first()?.get("DefaultValue"));
                self.resolve(
                    found.ok_or_else(|| format!("Mappings has no {map}.{outer}.{inner}"))?,
                )?
            }
            _ => {
                return Err(format!(
                    "{function} of {argument} cannot be worked out without a stack"
                ));
            }
        })
    }

    fn reference(&self, name: &str) -> Result<Value, String> {
        let declared = &self.template["Parameters"][name];
        let kind = declared["Type"].as_str().unwrap_or_default();
        // The default of such a parameter is where AWS keeps the value, not the value.
        let default = declared.get("Default").filter(|_| !kind.starts_with("AWS::SSM::"));
        let text = match (self.parameters.get(name), default, name) {
            (Some(given), ..) => given.clone(),
            (_, Some(default), _) => self.text(default)?,
            (.., "AWS::NoValue") => return Ok(Value::Null),
            (.., "AWS::StackName") => "local".to_owned(),
            (.., "AWS::Region") => "us-east-1".to_owned(),
            (.., "AWS::StackId") => {
                let arn = "arn:aws:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/0";
                self.substitute(arn, &Value::Null)?
            }
            (.., "AWS::Partition") => "aws".to_owned(),
            (.., "AWS::AccountId") => ACCOUNT.to_string(),
            _ => return Err(format!("{name} has no value: give --parameter {name}=VALUE")),
        };
        let is_list = kind == "CommaDelimitedList" || kind.starts_with("List<");
        Ok(if is_list { text.split(',').map(str::trim).collect() } else { text.into() })
    }

    fn substitute(&self, mut rest: &str, variables: &Value) -> Result<String, String> {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${")
            && let Some((name, after)) = after.split_once('}')
        {
            text += before;
            text += &match (name.strip_prefix('!'), variables.get(name)) {
                (Some(literal), _) => format!("${{{literal}}}"),
                (_, Some(value)) => self.text(value)?,
                _ => self.text(&self.reference(name)?)?,
            };
            rest = after;
        }
        Ok(text + rest)
    }
}

fn is_function(name: &str) -> bool {
    name == "Ref" || name == "Condition" || name.starts_with("Fn::")
}
