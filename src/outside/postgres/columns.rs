//! The source's columns, and a row of them as one JSON object.
//!
//! `row_to_json` alone takes Postgres longer than reading the fleet does. So the common types come as
//! they are and are put together here, and only the others are converted by the server.

use std::fmt::Write;

use sqlx::postgres::{PgColumn, PgRow};
use sqlx::{Column as _, Row, ValueRef};

use super::connection::Encoding;
use super::quote;
use crate::core::compose::{MAX_ROW_BYTES, Problem, too_large};
use crate::support::text::one_line;

/// How the source's `tenant` can be compared so that its indexes are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyType {
    Text,
    Integer,
    Uuid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Type {
    Text,
    Integer,
    Uuid,
    Jsonb,
    /// A float or a numeric, or an array of those.
    Fraction,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Column {
    name: String,
    /// `"name":`
    json_key: String,
    kind: Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape(Vec<Column>);

impl Shape {
    pub(super) fn new(columns: &[PgColumn]) -> Self {
        let column = |column: &PgColumn| {
            // The oids of built-in types never change, while a name could be a user's.
            let kind = match column.type_info().oid().map(|oid| oid.0) {
                Some(25 | 1043) => Type::Text,
                Some(20 | 21 | 23) => Type::Integer,
                Some(2950) => Type::Uuid,
                Some(3802) => Type::Jsonb,
                Some(700 | 701 | 1700 | 1021 | 1022 | 1231) => Type::Fraction,
                _ => Type::Other,
            };
            Column {
                name: column.name().to_owned(),
                json_key: format!("{}:", serde_json::Value::from(column.name())),
                kind,
            }
        };
        Self(columns.iter().map(column).collect())
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|column| column.name.as_str()).collect()
    }

    /// None for a type that we can't filter by, so that every pass is a full one.
    pub fn key(&self) -> Option<KeyType> {
        match self.0.iter().find(|column| column.name == "tenant")?.kind {
            Type::Text => Some(KeyType::Text),
            Type::Integer => Some(KeyType::Integer),
            Type::Uuid => Some(KeyType::Uuid),
            Type::Jsonb | Type::Fraction | Type::Other => None,
        }
    }

    /// What to select from `source` for `write_json`. The server cuts each column just past the limit of a row,
    /// so that a huge value is refused without being sent.
    pub(super) fn select_list(&self, encoding: Encoding) -> String {
        let cut = format!("varchar({})", MAX_ROW_BYTES + 1);
        let item = |column: &Column| {
            let name = format!("source.{}", quote::identifier(&column.name));
            let text = match column.kind {
                Type::Integer => return name,
                Type::Text | Type::Jsonb => format!("{name}::{cut}"),
                Type::Uuid | Type::Fraction | Type::Other => format!("to_json({name})::{cut}"),
            };
            match encoding {
                // As bytes, or the server would fail the whole statement over one row that is not UTF-8.
                Encoding::Unchecked => format!("convert_to({text}, 'SQL_ASCII')"),
                Encoding::Utf8 | Encoding::Narrow => text,
            }
        };
        self.0.iter().map(item).collect::<Vec<_>>().join(", ")
    }

    /// Replaces `json` with the row, and returns what makes it a bad one. Nulls are left out,
    /// but for a `batch`: a row without that key is from a source that has its tenants placed for it.
    /// Of a row that is too large, only `tenant` is written.
    pub(super) fn write_json(&self, row: &PgRow, json: &mut String) -> sqlx::Result<Option<Problem>> {
        let problem = self.write_columns(row, json, |_| true)?;
        if json.len() <= MAX_ROW_BYTES {
            return Ok(problem);
        }
        self.write_columns(row, json, |column| column.name == "tenant")?;
        Ok(Some(too_large()))
    }

    fn write_columns(
        &self,
        row: &PgRow,
        json: &mut String,
        is_wanted: impl Fn(&Column) -> bool,
    ) -> sqlx::Result<Option<Problem>> {
        let mut problem = None;
        json.clear();
        json.push('{');
        for (index, column) in self.0.iter().enumerate().filter(|(_, column)| is_wanted(column)) {
            let value = row.try_get_raw(index)?;
            if value.is_null() && column.name != "batch" {
                continue;
            }
            if json.len() > 1 {
                json.push(',');
            }
            json.push_str(&column.json_key);
            if value.is_null() {
                json.push_str("null");
            } else if let Some(fault) = column.kind.push(json, value.as_bytes().map_err(sqlx::Error::Decode)?) {
                problem.get_or_insert(format!("`{}` {fault}", one_line(&column.name, 80)));
            }
        }
        json.push('}');
        Ok(problem)
    }
}

impl Type {
    /// Appends a value as JSON. Returns what is wrong with it.
    fn push(self, json: &mut String, bytes: &[u8]) -> Option<&'static str> {
        if self == Self::Integer {
            push_integer(json, bytes);
            return None;
        }
        let Ok(text) = str::from_utf8(bytes) else {
            push_string(json, &String::from_utf8_lossy(bytes));
            return Some("holds bytes that are not UTF-8; store it as UTF-8");
        };
        match self {
            Self::Text => push_string(json, text),
            _ => json.push_str(text),
        }
        // Postgres writes NaN and the infinities as strings.
        let is_not_finite = self == Self::Fraction && text.contains('"');
        is_not_finite.then_some("holds NaN or Infinity, which is no number to Helm; make it finite, or null")
    }
}

/// `bytes` is an integer of any width in Postgres's binary format.
fn push_integer(json: &mut String, bytes: &[u8]) {
    let is_negative = bytes.first().is_some_and(|first| *first >= 0x80);
    let number = bytes
        .iter()
        .fold(-i64::from(is_negative), |number, byte| number << 8 | i64::from(*byte));
    let _ = write!(json, "{number}");
}

fn push_string(json: &mut String, text: &str) {
    // Nearly all text needs no escape, and a full pass does this for every column of every row.
    if text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        json.extend(["\"", text, "\""]);
    } else {
        let _ = write!(json, "{}", serde_json::Value::from(text));
    }
}
