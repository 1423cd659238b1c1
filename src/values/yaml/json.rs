//! To and from JSON.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{Number, Value};

impl Value {
    /// Converts checked JSON without passing its numbers through a float. Errors show no values.
    pub fn from_json(json: &RawValue, max_depth: usize) -> Result<Self, &'static str> {
        const BAD_TEXT: &str = "holds text that is not valid Unicode";
        let text = json.get();
        let below = || max_depth.checked_sub(1).ok_or("is nested too deeply");
        Ok(match text.as_bytes().first() {
            Some(b'{') => {
                let depth = below()?;
                let map: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(|_| BAD_TEXT)?;
                let members = map
                    .into_iter()
                    .map(|(key, json)| Ok((key, Self::from_json(json, depth)?)));
                Self::Map(members.collect::<Result<_, &str>>()?)
            }
            Some(b'[') => {
                let depth = below()?;
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|_| BAD_TEXT)?;
                Self::List(
                    items
                        .into_iter()
                        .map(|json| Self::from_json(json, depth))
                        .collect::<Result<_, _>>()?,
                )
            }
            Some(b'"') => Self::String(serde_json::from_str(text).map_err(|_| BAD_TEXT)?),
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            Some(b'n') => Self::Null,
            _ => Self::Number(Number::parse(text).ok_or("holds a number too large for Helm")?),
        })
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(number) => number.as_str().parse().unwrap_or_default(),
            Self::String(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map.iter().map(|(key, value)| (key.as_str(), value.to_json())).collect(),
        }
    }
}
