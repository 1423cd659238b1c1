//! Lists and dicts.

use std::sync::Arc;

use super::logic::is_same;
use super::{Data, Dict, Entry, MANY, Outcome, boolean, dict, list, string, strings, text, whole};

pub(super) const TABLE: &[Entry] = &[
    ("list", 0..=MANY, |a| items(a)),
    ("tuple", 0..=MANY, |a| items(a)),
    ("first", 1..=1, |a| {
        Ok(list(&a[0])?.first().cloned().unwrap_or(Data::Nil))
    }),
    ("last", 1..=1, |a| Ok(list(&a[0])?.last().cloned().unwrap_or(Data::Nil))),
    ("rest", 1..=1, |a| items(list(&a[0])?.iter().skip(1))),
    ("initial", 1..=1, |a| items(list(&a[0])?.iter().rev().skip(1).rev())),
    ("append", 2..=2, |a| items(list(&a[0])?.iter().chain(&a[1..]))),
    ("push", 2..=2, |a| items(list(&a[0])?.iter().chain(&a[1..]))),
    ("prepend", 2..=2, |a| items(a[1..].iter().chain(list(&a[0])?))),
    ("concat", 0..=MANY, |a| {
        items(a.iter().map(list).collect::<Result<Vec<_>, _>>()?.into_iter().flatten())
    }),
    ("reverse", 1..=1, |a| items(list(&a[0])?.iter().rev())),
    ("compact", 1..=1, |a| {
        items(list(&a[0])?.iter().filter(|item| item.is_truthy()))
    }),
    ("uniq", 1..=1, |a| {
        let mut seen = std::collections::HashSet::new();
        items(
            list(&a[0])?
                .iter()
                .filter(|item| seen.insert(crate::values::template::value(item).to_json().to_string())),
        )
    }),
    ("without", 1..=MANY, |a| {
        items(
            list(&a[0])?
                .iter()
                .filter(|item| !a[1..].iter().any(|unwanted| is_same(item, unwanted))),
        )
    }),
    ("has", 2..=2, |a| {
        boolean(a[1] != Data::Nil && list(&a[1])?.iter().any(|item| is_same(item, &a[0])))
    }),
    ("chunk", 2..=2, |a| {
        let size = usize::try_from(whole(&a[0])?)
            .ok()
            .filter(|size| *size > 0)
            .ok_or("the size must be above zero")?;
        Ok(Data::List(
            list(&a[1])?
                .chunks(size)
                .map(|chunk| Data::List(chunk.into()))
                .collect(),
        ))
    }),
    ("dict", 0..=MANY, |a| {
        map(a
            .chunks(2)
            .map(|pair| {
                (
                    pair[0].to_string().into(),
                    pair.get(1).cloned().unwrap_or(Data::String("".into())),
                )
            })
            .collect())
    }),
    ("get", 2..=2, |a| {
        dict(&a[0])?.get(text(&a[1])?).cloned().map_or_else(|| string(""), Ok)
    }),
    ("hasKey", 2..=2, |a| {
        boolean(a[0] != Data::Nil && dict(&a[0])?.contains_key(text(&a[1])?))
    }),
    ("set", 3..=3, |a| {
        map(dict(&a[0])?
            .clone()
            .into_iter()
            .chain([(text(&a[1])?.into(), a[2].clone())])
            .collect())
    }),
    ("unset", 2..=2, |a| select(a, false)),
    ("omit", 1..=MANY, |a| select(a, false)),
    ("pick", 1..=MANY, |a| select(a, true)),
    ("keys", 0..=MANY, |a| {
        strings(dicts(a)?.into_iter().flat_map(Dict::keys))
    }),
    ("values", 1..=1, |a| items(dict(&a[0])?.values())),
    ("pluck", 1..=MANY, |a| {
        let key = text(&a[0])?;
        items(dicts(&a[1..])?.into_iter().filter_map(|dict| dict.get(key)))
    }),
    ("dig", 3..=MANY, |a| {
        let (keys, [fallback, top]) = a.split_last_chunk().ok_or("it takes keys, a default and a dict")?;
        let mut found = top;
        for key in keys {
            let Some(inner) = dict(found)?.get(text(key)?) else {
                return Ok(fallback.clone());
            };
            found = inner;
        }
        Ok(found.clone())
    }),
    ("merge", 1..=MANY, |a| {
        map(dicts(&a[1..])?
            .into_iter()
            .fold(dict(&a[0])?.clone(), |under, over| merged(under, over, false)))
    }),
    ("mergeOverwrite", 1..=MANY, |a| {
        map(dicts(&a[1..])?
            .into_iter()
            .fold(dict(&a[0])?.clone(), |under, over| merged(under, over, true)))
    }),
    ("deepCopy", 1..=1, |a| Ok(a[0].clone())),
];

fn items<'a>(items: impl IntoIterator<Item = &'a Data>) -> Outcome {
    Ok(Data::List(items.into_iter().cloned().collect()))
}

fn map(dict: Dict) -> Outcome {
    Ok(Data::Map(Arc::new(dict)))
}

fn dicts(arguments: &[Data]) -> Result<Vec<&Dict>, String> {
    arguments.iter().map(dict).collect()
}

fn select(arguments: &[Data], keep_named: bool) -> Outcome {
    let named: Vec<&str> = arguments[1..].iter().map(text).collect::<Result<_, _>>()?;
    map(dict(&arguments[0])?
        .clone()
        .into_iter()
        .filter(|(key, _)| named.contains(&&**key) == keep_named)
        .collect())
}

/// Without `overwrite`, only what is missing or empty is filled in.
fn merged(mut target: Dict, source: &Dict, overwrite: bool) -> Dict {
    for (key, new) in source {
        let value = match (target.get(key), new) {
            (Some(Data::Map(old)), Data::Map(new)) => Data::Map(Arc::new(merged((**old).clone(), new, overwrite))),
            (Some(old), _) if !overwrite && old.is_truthy() => continue,
            _ => new.clone(),
        };
        target.insert(key.clone(), value);
    }
    target
}
