//! A place in the schema file, which knows its line.

use super::super::error::{LayerError, Result};
use crate::support::text::nearest;
use crate::values::yaml::{self, Scalars, Value};

#[derive(Clone)]
pub struct Node<'a> {
    file: &'a str,
    text: &'a str,
    path: Vec<String>,
    /// Null where the field is left out.
    value: &'a Value,
}

impl<'a> Node<'a> {
    pub fn root(file: &'a str, text: &'a str, value: &'a Value) -> Self {
        Self {
            file,
            text,
            path: Vec::new(),
            value,
        }
    }

    pub fn error(&self, problem: impl AsRef<str>) -> LayerError {
        let field = if self.path.is_empty() {
            "the schema".to_owned()
        } else {
            self.path.join(".")
        };
        LayerError::in_file(self.file, format!("{field}: {}", problem.as_ref()))
            .line(yaml::line_of(self.text, &self.path))
    }

    fn wrong<T>(&self, expected: &str) -> Result<T> {
        Err(self.error(format!("expected {expected}, not {}", self.value.kind())))
    }

    fn child(&self, step: &str, value: &'a Value) -> Self {
        Self {
            path: [&self.path[..], &[step.to_owned()]].concat(),
            value,
            ..*self
        }
    }

    pub fn members(&self) -> Result<Vec<(&'a str, Self)>> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Map(map) => Ok(map
                .iter()
                .map(|(key, value)| (key.as_str(), self.child(key, value)))
                .collect()),
            _ => self.wrong("a map"),
        }
    }

    /// The fields of a map that has no others.
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Result<[Self; N]> {
        if let Some((key, node)) = self.members()?.iter().find(|(key, _)| !names.contains(key)) {
            return Err(node.error(format!(
                "unknown key; did you mean {}?",
                nearest(key, names).unwrap_or_default()
            )));
        }
        Ok(names.map(|name| self.child(name, self.value.get(name).unwrap_or(&Value::Null))))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::List(items) => Ok((0..)
                .zip(items)
                .map(|(at, item)| self.child(&at.to_string(), item))
                .collect()),
            _ => self.wrong("a list"),
        }
    }

    pub fn text(&self) -> Result<&'a str> {
        match self.value {
            Value::Null => Ok(""),
            Value::String(text) => Ok(text),
            _ => self.wrong("text"),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.text().map(|text| yaml::read(text, Scalars::Typed)) {
            Ok(Ok(Value::Null)) => Ok(false),
            Ok(Ok(Value::Bool(value))) => Ok(value),
            _ => self.wrong("true or false"),
        }
    }

    /// What the text names among the choices, in any case.
    pub fn choice<T: Clone>(&self, default: Option<T>, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text))
            .map(|(_, value)| value.clone());
        chosen.or(default.filter(|_| text.is_empty())).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.error(format!("{text:?} is not one of {}", names.join(", ")))
        })
    }
}
