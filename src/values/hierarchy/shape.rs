//! Checks the types of fields, so that their readers can take a missing value for an absent one.

use super::Problem;
use super::object::Object;
use crate::values::yaml::Value;

pub const TEXT: &str = "text";
pub const BOOLEAN: &str = "a boolean";
pub const MAP: &str = "a map";
const LIST: &str = "a list";

/// Dotted paths with the type at the end of each. The step `[]` is each item of a list, `*` each value of a map.
pub type Shape = [(&'static str, &'static str)];

pub fn check(object: &Object, code: u16, shape: &Shape) -> Result<(), Problem> {
    shape
        .iter()
        .try_for_each(|(path, wanted)| descend(&object.value, "", &path.split('.').collect::<Vec<_>>(), wanted))
        .map_err(|mismatch| object.problem(code, mismatch))
}

fn descend(value: &Value, at: &str, steps: &[&str], leaf: &str) -> Result<(), String> {
    let wanted = steps
        .first()
        .map_or(leaf, |step| if *step == "[]" { LIST } else { MAP });
    if *value != Value::Null && value.kind() != wanted {
        let fix = if wanted == TEXT && value.depth() == 0 {
            "quote it".into()
        } else {
            format!("make it {wanted}")
        };
        return Err(format!("has {} at {}; {fix}", value.kind(), at.trim_start_matches('.')));
    }
    match (steps, value) {
        ([_, rest @ ..], Value::List(items)) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| descend(item, &format!("{at}[{index}]"), rest, leaf)),
        ([step, rest @ ..], Value::Map(map)) => (map.iter().filter(|(key, _)| *step == "*" || key == step))
            .try_for_each(|(key, member)| descend(member, &format!("{at}.{key}"), rest, leaf)),
        _ => Ok(()),
    }
}

/// The members of the map at a dotted path. Anything else has none.
pub fn members<'a>(value: &'a Value, path: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    let map = if let Some(Value::Map(map)) = value.at(path) {
        Some(map)
    } else {
        None
    };
    map.into_iter().flatten()
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(_) => false,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
    }
}
