//! Defaults, types and comparison. Numbers compare across types, which Go's own `eq` refuses.

use std::cmp::Ordering;

use super::{Data, Entry, MANY, Outcome, boolean, string, text, wrong};
use crate::values::template::OWN_WORDS;

pub(super) const TABLE: &[Entry] = &[
    ("default", 1..=2, |a| {
        Ok(a.get(1).filter(|given| given.is_truthy()).unwrap_or(&a[0]).clone())
    }),
    ("empty", 1..=1, |a| boolean(!a[0].is_truthy())),
    ("coalesce", 0..=MANY, |a| {
        Ok(a.iter().find(|item| item.is_truthy()).cloned().unwrap_or(Data::Nil))
    }),
    ("all", 0..=MANY, |a| boolean(a.iter().all(Data::is_truthy))),
    ("any", 0..=MANY, |a| boolean(a.iter().any(Data::is_truthy))),
    ("ternary", 3..=3, |a| {
        if let Data::Bool(test) = a[2] {
            Ok(a[usize::from(!test)].clone())
        } else {
            wrong("a boolean", &a[2])
        }
    }),
    ("fail", 1..=1, |a| give_up(&a[0], "the template gave up")),
    ("required", 2..=2, |a| {
        if a[1] == Data::Nil || a[1].as_str() == Some("") {
            give_up(&a[0], "a value is missing")
        } else {
            Ok(a[1].clone())
        }
    }),
    ("kindOf", 1..=1, |a| string(kind(&a[0]))),
    ("kindIs", 2..=2, |a| boolean(is_kind(text(&a[0])?, kind(&a[1])))),
    ("typeOf", 1..=1, |a| string(type_name(&a[0]))),
    ("typeIs", 2..=2, |a| boolean(is_kind(text(&a[0])?, type_name(&a[1])))),
    ("deepEqual", 2..=2, |a| boolean(is_same(&a[0], &a[1]))),
    ("eq", 2..=MANY, |a| {
        a[1..]
            .iter()
            .try_fold(false, |found, other| Ok(found || is_equal(&a[0], other)?))
            .map(Data::Bool)
    }),
    ("ne", 2..=2, |a| boolean(!is_equal(&a[0], &a[1])?)),
    ("lt", 2..=2, |a| boolean(order(&a[0], &a[1])?.is_lt())),
    ("le", 2..=2, |a| boolean(order(&a[0], &a[1])?.is_le())),
    ("gt", 2..=2, |a| boolean(order(&a[0], &a[1])?.is_gt())),
    ("ge", 2..=2, |a| boolean(order(&a[0], &a[1])?.is_ge())),
];

fn give_up(words: &Data, problem: &str) -> Outcome {
    OWN_WORDS.set(Some(crate::support::text::one_line(&words.to_string(), 500)));
    Err(problem.into())
}

fn kind(data: &Data) -> &'static str {
    match data {
        Data::Nil | Data::Function(_) => "invalid",
        Data::Bool(_) => "bool",
        Data::Int(_) | Data::Uint(_) => "int",
        Data::Float(_) => "float64",
        Data::String(_) => "string",
        Data::List(_) => "slice",
        Data::Map(_) => "map",
    }
}

fn type_name(data: &Data) -> &'static str {
    match kind(data) {
        "invalid" => "<nil>",
        "slice" => "[]interface {}",
        "map" => "map[string]interface {}",
        other => other,
    }
}

/// In Helm and konfigure every number of a values file is a float64, and templates test for that.
fn is_kind(asked: &str, actual: &str) -> bool {
    asked == actual || actual == "int" && matches!(asked, "int64" | "float64")
}

fn order(left: &Data, right: &Data) -> Result<Ordering, String> {
    let exact = |data: &Data| match data {
        Data::Int(number) => Some(i128::from(*number)),
        Data::Uint(number) => Some(i128::from(*number)),
        _ => None,
    };
    let float = |data: &Data| {
        if let Data::Float(number) = data {
            Some(*number)
        } else {
            exact(data).map(|number| number as f64)
        }
    };
    (exact(left).zip(exact(right)).map(|(left, right)| left.cmp(&right)))
        .or_else(|| float(left)?.partial_cmp(&float(right)?))
        .or_else(|| Some(left.as_str()?.cmp(right.as_str()?)))
        .ok_or_else(|| format!("{} and {} can't be compared", kind(left), kind(right)))
}

fn is_equal(left: &Data, right: &Data) -> Result<bool, String> {
    match (left, right) {
        (Data::Nil, _) | (_, Data::Nil) | (Data::Bool(_), Data::Bool(_)) => Ok(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

pub(super) fn is_same(left: &Data, right: &Data) -> bool {
    is_equal(left, right).unwrap_or_else(|_| left == right)
}
