//! The commonly used functions of Sprig 3, and Helm's `toYaml`, `fromYaml` and `required`.

mod collections;
mod encoding;
mod logic;
mod numbers;
mod patterns;
mod strings;
mod versions;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Data, Function, MAX_BYTES, Outcome, too_large};

/// A name, how many arguments it takes, and the function.
type Entry = (&'static str, Arity, fn(&[Data]) -> Outcome);
type Arity = std::ops::RangeInclusive<usize>;
type Dict = BTreeMap<Arc<str>, Data>;

const MANY: usize = usize::MAX;

pub(super) fn functions() -> impl Iterator<Item = (String, Function)> {
    let tables = [
        strings::TABLE,
        logic::TABLE,
        collections::TABLE,
        encoding::TABLE,
        numbers::TABLE,
        patterns::TABLE,
        versions::TABLE,
    ];
    tables.into_iter().flatten().flat_map(|(name, arity, function)| {
        let checked: Function = Arc::new(move |arguments| match arity.contains(&arguments.len()) {
            true => function(arguments),
            false => Err(format!(
                "it takes {}{} arguments, not {}",
                if arity.start() == arity.end() { "" } else { "at least " },
                arity.start(),
                arguments.len()
            )),
        });
        // Sprig's `must` forms return an error where the others panic. Here both fail the render.
        [
            (
                format!("must{}{}", name[..1].to_uppercase(), &name[1..]),
                checked.clone(),
            ),
            ((*name).to_owned(), checked),
        ]
    })
}

fn wrong<T>(expected: &str, data: &Data) -> Result<T, String> {
    Err(format!("expected {expected}, not {}", data.type_name()))
}

fn text(data: &Data) -> Result<&str, String> {
    data.as_str().map_or_else(|| wrong("a string", data), Ok)
}

fn list(data: &Data) -> Result<&[Data], String> {
    if let Data::List(items) = data {
        Ok(items)
    } else {
        wrong("a list", data)
    }
}

fn dict(data: &Data) -> Result<&Dict, String> {
    if let Data::Map(map) = data {
        Ok(map)
    } else {
        wrong("a dict", data)
    }
}

/// For an argument that Go declares as an int.
fn whole(data: &Data) -> Result<i64, String> {
    match data {
        Data::Int(number) => Ok(*number),
        Data::Float(number) if number.fract() == 0.0 => Ok(*number as i64),
        _ => wrong("a whole number", data),
    }
}

fn string(text: impl AsRef<str>) -> Outcome {
    Ok(Data::String(text.as_ref().into()))
}

fn strings<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> Outcome {
    Ok(Data::List(
        items
            .into_iter()
            .map(|item| Data::String(item.as_ref().into()))
            .collect(),
    ))
}

fn boolean(value: bool) -> Outcome {
    Ok(Data::Bool(value))
}

/// Refuses before the memory is taken.
fn within_limit(count: usize, bytes_each: usize) -> Result<(), String> {
    if count.saturating_mul(bytes_each) > MAX_BYTES {
        Err(too_large())
    } else {
        Ok(())
    }
}
