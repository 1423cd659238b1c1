//! JSON Patch, strictly as in RFC 6902. Ours, since a library would take numbers through a float.

use crate::support::text::one_line;
use crate::values::yaml::{Number, Value};

/// Copying a map into itself doubles it, so a few dozen operations could fill the memory.
const MAX_COPIED: usize = 8 << 20;
const MAX_DEPTH: usize = 100;

/// Applies a list of operations in order; null is an empty list. After an error, discard the document.
pub fn apply(document: &mut Value, operations: &Value) -> Result<(), String> {
    let operations = match operations {
        Value::Null => return Ok(()),
        Value::List(operations) => operations,
        other => {
            return Err(format!(
                "the patch is {}; write a list of operations with op and path",
                other.kind()
            ));
        }
    };
    let mut copied = 0;
    operations.iter().enumerate().try_for_each(|(index, operation)| {
        perform(document, operation, &mut copied).map_err(|problem| format!("operation {}: {problem}", index + 1))
    })
}

fn perform(document: &mut Value, operation: &Value, copied: &mut usize) -> Result<(), String> {
    if !matches!(operation, Value::Map(_)) {
        return Err(format!("it is {}; write a map with op and path", operation.kind()));
    }
    let path = Pointer::of(operation, "path")?;
    let value = || {
        operation
            .get("value")
            .ok_or_else(|| path.error("has no `value`; add one, even if it is null"))
    };
    match operation.text_at("op") {
        Some("add") => path.add(document, value()?.clone()),
        Some("remove") => path.remove(document).map(drop),
        Some("replace") => {
            path.check_depth(value()?)?;
            *path.find(document)? = value()?.clone();
            Ok(())
        }
        Some("move") => {
            let from = Pointer::of(operation, "from")?;
            if from.steps == path.steps {
                return from.find(document).map(drop);
            }
            if path.steps.starts_with(&from.steps) {
                return Err(from.error("cannot move into itself; use copy"));
            }
            let value = from.remove(document)?;
            path.add(document, value)
        }
        Some("copy") => {
            let value = Pointer::of(operation, "from")?.find(document)?.clone();
            *copied += size(&value);
            if *copied > MAX_COPIED {
                return Err(path.error(&format!("takes the copies past {} MiB; copy less", MAX_COPIED >> 20)));
            }
            path.add(document, value)
        }
        Some("test") if equal(path.find(document)?, value()?) => Ok(()),
        Some("test") => Err(path.error("has another value than the test expects; correct one of them")),
        _ => Err("`op` must be add, remove, replace, move, copy or test".to_owned()),
    }
}

/// An RFC 6901 pointer.
struct Pointer<'a> {
    text: &'a str,
    steps: Vec<String>,
}

impl<'a> Pointer<'a> {
    fn of(operation: &'a Value, member: &str) -> Result<Self, String> {
        let text = operation
            .text_at(member)
            .ok_or_else(|| format!("`{member}` must be text, such as /image/tag"))?;
        let steps = text
            .split('/')
            .skip(1)
            .map(|step| step.replace("~1", "/").replace("~0", "~"))
            .collect();
        let pointer = Self { text, steps };
        if !text.is_empty() && !text.starts_with('/') {
            return Err(pointer.error("must start with a slash, as in /image/tag"));
        }
        if !text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1'])) {
            return Err(pointer.error("has a bare ~; write ~0 for a tilde and ~1 for a slash"));
        }
        Ok(pointer)
    }

    fn error(&self, problem: &str) -> String {
        format!("\"{}\" {problem}", one_line(self.text, 200))
    }

    /// Says why `step` leads nowhere from `parent`.
    fn dead_end(&self, parent: &Value, step: &str) -> String {
        let step = one_line(step, 80);
        self.error(&match parent {
            Value::Map(_) => format!("does not exist: there is no key \"{step}\"; add it first, or correct the path"),
            Value::List(items) => {
                format!(
                    "does not exist: \"{step}\" is no index in a list of {}; count from 0",
                    items.len()
                )
            }
            other => format!(
                "does not exist: \"{step}\" is looked for in {}; correct the path",
                other.kind()
            ),
        })
    }

    fn walk<'v>(&self, document: &'v mut Value, steps: &[String]) -> Result<&'v mut Value, String> {
        steps.iter().try_fold(document, |parent, step| {
            if child(parent, step).is_none() {
                return Err(self.dead_end(parent, step));
            }
            Ok(child(parent, step).expect("it was just found"))
        })
    }

    fn find<'v>(&self, document: &'v mut Value) -> Result<&'v mut Value, String> {
        self.walk(document, &self.steps)
    }

    fn check_depth(&self, value: &Value) -> Result<(), String> {
        if self.steps.len() + value.depth() > MAX_DEPTH {
            return Err(self.error(&format!(
                "would be nested more than {MAX_DEPTH} levels deep; flatten it"
            )));
        }
        Ok(())
    }

    fn add(&self, document: &mut Value, value: Value) -> Result<(), String> {
        self.check_depth(&value)?;
        let Some((last, way)) = self.steps.split_last() else {
            *document = value;
            return Ok(());
        };
        match (self.walk(document, way)?, index(last)) {
            (Value::Map(map), _) => drop(map.insert(last.clone(), value)),
            (Value::List(items), _) if last == "-" => items.push(value),
            (Value::List(items), Some(index)) if index <= items.len() => items.insert(index, value),
            (parent, _) => return Err(self.dead_end(parent, last)),
        }
        Ok(())
    }

    fn remove(&self, document: &mut Value) -> Result<Value, String> {
        let (last, way) = self
            .steps
            .split_last()
            .ok_or_else(|| self.error("is the whole document; replace it with {} instead"))?;
        let parent = self.walk(document, way)?;
        let removed = match parent {
            Value::Map(map) => map.remove(last),
            Value::List(items) => index(last)
                .filter(|index| *index < items.len())
                .map(|index| items.remove(index)),
            _ => None,
        };
        removed.ok_or_else(|| self.dead_end(parent, last))
    }
}

fn child<'v>(parent: &'v mut Value, step: &str) -> Option<&'v mut Value> {
    match parent {
        Value::Map(map) => map.get_mut(step),
        Value::List(items) => items.get_mut(index(step)?),
        _ => None,
    }
}

/// Digits only, with no sign and no leading zero.
fn index(step: &str) -> Option<usize> {
    step.parse().ok().filter(|index: &usize| index.to_string() == step)
}

fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => exact(a) == exact(b),
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Map(a), Value::Map(b)) => a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| equal(a, b)),
        _ => a == b,
    }
}

/// Sign, significant digits and power of ten, so that `1.0` equals `1` and long integers stay apart. Zero is `None`.
fn exact(number: &Number) -> Option<(bool, String, i64)> {
    let (mantissa, exponent) = number.as_str().split_once('e').unwrap_or((number.as_str(), "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches(['-', '0']);
    let power = i64::from(exponent.parse::<i32>().ok()?) + digits.len() as i64 - fraction.len() as i64;
    (!digits.is_empty()).then(|| (whole.starts_with('-'), digits.trim_end_matches('0').to_owned(), power))
}

fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Null | Value::Bool(_) => 0,
            Value::Number(number) => number.as_str().len(),
            Value::String(text) => text.len(),
            Value::List(items) => items.iter().map(size).sum(),
            Value::Map(map) => map.iter().map(|(key, value)| key.len() + size(value)).sum(),
        }
}
