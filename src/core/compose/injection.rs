//! Text from a row must stay text, even in a template that forgets to quote it.
//!
//! The layers run a second time with a harmless mark in place of each character that YAML gives a
//! meaning. Wherever a mark arrives, the real result must have that same text, whole.

use crate::values::yaml::{Map, Value};

const MARK: char = '^';

fn has_meaning(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '"' | '\'' | '{' | '}' | '[' | ']' | '#' | ',' | ':' | '\u{2028}' | '\u{2029}'
        )
}

pub(super) fn marked(value: &Value) -> Value {
    let mark = |text: &str| text.replace(has_meaning, &MARK.to_string());
    match value {
        Value::String(text) => Value::String(mark(text)),
        Value::List(items) => Value::List(items.iter().map(marked).collect()),
        Value::Map(map) => Value::Map(map.iter().map(|(key, item)| (mark(key), marked(item))).collect()),
        other => other.clone(),
    }
}

/// What is left of a text whichever way a template trims or replaces those characters.
fn essence(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| !has_meaning(*c) && !c.is_whitespace() && *c != MARK && *c != '\\')
}

pub(super) fn is_text_whole(real: &Map, marked: &Map) -> bool {
    marked.iter().all(|(key, marked)| match real.get(key) {
        real @ Some(_) => is_whole(real, marked),
        None if key.contains(MARK) => real
            .iter()
            .any(|(other, real)| essence(other).eq(essence(key)) && is_whole(Some(real), marked)),
        None => is_whole(None, marked),
    })
}

fn is_whole(real: Option<&Value>, marked: &Value) -> bool {
    match (real, marked) {
        (Some(Value::String(real)), Value::String(marked)) if marked.contains(MARK) => {
            essence(real).eq(essence(marked))
        }
        (_, Value::String(marked)) => !marked.contains(MARK),
        (Some(Value::Map(real)), Value::Map(marked)) => is_text_whole(real, marked),
        (_, Value::Map(marked)) => is_text_whole(&Map::new(), marked),
        // A template may split a text into items on purpose.
        (Some(Value::List(real)), Value::List(marked))
            if real.len() != marked.len() && real.iter().all(|item| item.as_str().is_some()) =>
        {
            let joined = |items: &[Value]| items.iter().filter_map(Value::as_str).collect::<String>();
            essence(&joined(real)).eq(essence(&joined(marked)))
        }
        (Some(Value::List(real)), Value::List(marked)) => marked
            .iter()
            .enumerate()
            .all(|(index, marked)| is_whole(real.get(index), marked)),
        (_, Value::List(marked)) => marked.iter().all(|marked| is_whole(None, marked)),
        _ => true,
    }
}
