//! `${a:b}`, reclass's reference to another parameter. Only the parameters that are read are filled in.

use super::inventory::Instance;
use super::quoted;
use crate::support::error::{Error, Result};
use crate::values::yaml::{Map, Value};

/// Ends a circle of references before the stack does.
const MAX_DEPTH: usize = 200;
/// For one parameter, since a few lines of references can double at every step.
const MAX_VALUES: usize = 1_000_000;

pub struct Resolver<'a> {
    parameters: &'a Map,
    instance: Option<&'a Instance>,
    depth: usize,
    values: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(parameters: &'a Map, instance: Option<&'a Instance>) -> Self {
        Self {
            parameters,
            instance,
            depth: 0,
            values: 0,
        }
    }

    pub fn get(&mut self, path: &[&str]) -> Result<Option<Value>> {
        let mut parameters = self.parameters;
        for (index, step) in path.iter().enumerate() {
            let rest = &path[index + 1..];
            match parameters.get(*step) {
                Some(Value::Map(below)) if !rest.is_empty() => parameters = below,
                Some(value) => {
                    let filled = self.fill(value)?;
                    return Ok(rest.iter().try_fold(&filled, |value, step| value.get(step)).cloned());
                }
                None => break,
            }
        }
        Ok(None)
    }

    fn fill(&mut self, value: &Value) -> Result<Value> {
        self.depth += 1;
        self.values += 1 + value.as_str().map_or(0, str::len) / size_of::<Value>();
        if self.depth > MAX_DEPTH || self.values > MAX_VALUES {
            return Err(Error::failed("its references do not end").hint("look for a parameter that refers to itself"));
        }
        let filled = match value {
            Value::String(text) => self.fill_text(text)?,
            Value::List(items) => Value::List(items.iter().map(|item| self.fill(item)).collect::<Result<_>>()?),
            Value::Map(map) => Value::Map(
                map.iter()
                    .map(|(key, item)| Ok((key.clone(), self.fill(item)?)))
                    .collect::<Result<_>>()?,
            ),
            other => other.clone(),
        };
        self.depth -= 1;
        Ok(filled)
    }

    fn fill_text(&mut self, text: &str) -> Result<Value> {
        // The text so far, then the name of each reference that is open.
        let (mut current, mut outer, mut rest) = (String::new(), Vec::new(), text);
        while let Some(next) = rest.chars().next() {
            if let Some(after) = rest.strip_prefix("\\${") {
                current.push_str("${");
                rest = after;
            } else if let Some(after) = rest.strip_prefix("${") {
                outer.push(std::mem::take(&mut current));
                rest = after;
            } else {
                rest = &rest[next.len_utf8()..];
                let Some(before) = outer.pop_if(|_| next == '}') else {
                    current.push(next);
                    continue;
                };
                current = match self.follow(&current)? {
                    whole if before.is_empty() && outer.is_empty() && rest.is_empty() => return Ok(whole),
                    Value::String(part) => before + &part,
                    Value::Number(part) => before + part.as_str(),
                    other => {
                        let problem = format!("the reference to {} gives {}", quoted(&current), other.kind());
                        return Err(Error::failed(problem).hint("inside text, refer to text or a number"));
                    }
                };
            }
        }
        if !outer.is_empty() {
            return Err(Error::failed("a `${` is not closed").hint("close it, or write `\\${` for the characters"));
        }
        Ok(Value::String(current))
    }

    fn follow(&mut self, name: &str) -> Result<Value> {
        if let ("_instance", Some(instance)) = (name, self.instance) {
            return Ok(instance.name.as_str().into());
        }
        self.get(&Vec::from_iter(name.split(':')))?.ok_or_else(|| {
            Error::failed(format!("it refers to {}, which no file sets", quoted(name)))
                .hint("add the file that does with --inventory")
        })
    }
}
