//! The source's columns, and a row of them as one JSON object.
//!
//! `row_to_json` alone takes Postgres longer than reading the fleet does. So the common types come as
//! they are and are put together here, and only the others are converted by the server.

use std::io::Write;

use sqlx::postgres::{PgColumn, PgRow};
use sqlx::{Column as _, Row, ValueRef};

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
            Type::Jsonb | Type::Other => None,
        }
    }

    /// What to select from `source` for `write_json`.
    pub(super) fn select_list(&self) -> String {
        let item = |column: &Column| {
            let name = format!("source.\"{}\"", column.name.replace('"', "\"\""));
            if matches!(column.kind, Type::Uuid | Type::Other) {
                format!("to_json({name})")
            } else {
                name
            }
        };
        self.0.iter().map(item).collect::<Vec<_>>().join(", ")
    }

    /// Replaces `json` with the row's first columns, which are in Postgres's binary format. Nulls are left out.
    pub(super) fn write_json(&self, row: &PgRow, json: &mut Vec<u8>) -> sqlx::Result<()> {
        json.clear();
        json.push(b'{');
        for (index, column) in self.0.iter().enumerate() {
            let value = row.try_get_raw(index)?;
            if value.is_null() {
                continue;
            }
            json.extend((json.len() > 1).then_some(b','));
            json.extend_from_slice(column.json_key.as_bytes());
            let bytes = value.as_bytes().map_err(sqlx::Error::Decode)?;
            match column.kind {
                Type::Text => serde_json::to_writer(&mut *json, value.as_str().map_err(sqlx::Error::Decode)?)
                    .map_err(std::io::Error::from)?,
                Type::Integer => {
                    let sign = if bytes.first().is_some_and(|first| *first >= 0x80) {
                        -1
                    } else {
                        0
                    };
                    write!(
                        json,
                        "{}",
                        bytes
                            .iter()
                            .fold(sign, |number: i64, byte| number << 8 | i64::from(*byte))
                    )?;
                }
                // After a byte for the format's version.
                Type::Jsonb => json.extend_from_slice(bytes.get(1..).unwrap_or_default()),
                Type::Uuid | Type::Other => json.extend_from_slice(bytes),
            }
        }
        json.push(b'}');
        Ok(())
    }
}
