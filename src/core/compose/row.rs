//! One row of the source, checked.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::pacing::{NOT_BEFORE, RING};
use super::{MAX_ENTRY_DEPTH, Pacing, Problem};
use crate::core::tenant::{ClusterName, LIVE, Layout, Namespace, TenantId};
use crate::support::error::{Context, Error, Result};
use crate::support::names::{is_dns_label, is_system_namespace};
use crate::support::text::one_line;
use crate::values::yaml::{self, Map, Value};

const DNS_LABEL: &str = "a DNS label (1 to 63 of a-z, 0-9 and -, with no - at either end)";

pub struct Row {
    pub cluster: String,
    /// None if each tenant has its own file, or if the source has no such column and so has its tenants placed for it.
    pub batch: Option<u64>,
    pub namespace: String,
    pub state: String,
    /// The columns that have no meaning of their own, nested at their dots.
    pub columns: Map,
    pub values: Map,
    pub routing: Map,
    pub labels: Map,
    pub group: Option<String>,
    pub pacing: Pacing,
}

struct Columns<'a>(BTreeMap<String, &'a RawValue>);

impl Row {
    pub fn parse(json: &str, layout: Layout) -> Result<(TenantId, Result<Self, Problem>)> {
        let mut columns = Columns(serde_json::from_str(json).context("cannot read a row of source.query")?);
        if layout == Layout::Tenant {
            columns.0.remove("batch");
        }
        let tenant = match columns.take("tenant") {
            Ok(Some(Value::String(id))) => TenantId::bounded(&id),
            Ok(Some(Value::Number(id))) if id.is_integer() => TenantId::bounded(id.as_str()),
            Ok(None) => {
                return Err(Error::failed(
                    "source.query returned a row whose `tenant` is null, and that could be anyone",
                )
                .hint("give the row a tenant, or leave it out of the query"));
            }
            _ => {
                return Err(
                    Error::failed("source.query returned a `tenant` that is not text, an integer or a uuid")
                        .hint("cast the column to text"),
                );
            }
        };
        let row = Self::check(&tenant, columns);
        Ok((tenant, row))
    }

    /// The namespace that a row asks for, whatever else is wrong with it.
    pub fn namespace(tenant: &TenantId, json: &str) -> Option<Namespace> {
        let mut columns = Columns(serde_json::from_str(json).ok()?);
        Some(Namespace {
            cluster: ClusterName::new(&columns.cluster().ok()?),
            name: columns.namespace(tenant).ok()?.into(),
        })
    }

    /// What the row itself says of its values.
    pub fn entry_values(&self) -> Map {
        let mut values = self.columns.clone();
        yaml::merge(&mut values, self.values.clone());
        values
    }

    /// A number or a boolean counts as its text.
    pub fn label(&self, name: &str) -> Result<Option<String>, Problem> {
        match self.labels.get(name) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(Value::Number(number)) => Ok(Some(number.as_str().to_owned())),
            Some(Value::Bool(value)) => Ok(Some(value.to_string())),
            Some(other) => Err(format!(
                "its label {} is {}; make it text",
                one_line(name, 80),
                other.kind()
            )),
        }
    }

    fn check(tenant: &TenantId, mut columns: Columns<'_>) -> Result<Self, Problem> {
        if !tenant.is_valid() {
            return Err(format!(
                "its id must be 1 to {} characters, none of them control characters; rename it",
                TenantId::MAX_CHARS
            ));
        }
        if let Some(problem) = columns.text("problem")? {
            return Err(if problem.is_empty() {
                "its column `problem` is not null".into()
            } else {
                one_line(&problem, 500)
            });
        }
        let cluster = columns.cluster()?;
        let batch = columns.batch()?;
        let state = columns.text("state")?.unwrap_or_else(|| LIVE.into());
        if !(1..=63).contains(&state.len()) || state.contains(char::is_control) {
            return Err(
                "`state` must be 1 to 63 bytes with no control characters; use a word such as live or stopped".into(),
            );
        }
        let namespace = columns.namespace(tenant)?;
        let (values, routing) = (columns.object("values")?, columns.object("routing")?);
        let (labels, group) = (columns.object("labels")?, columns.text("group")?);
        let pacing = Pacing::new(columns.take(RING)?, columns.take(NOT_BEFORE)?)?;
        Ok(Self {
            pacing,
            cluster,
            batch,
            namespace,
            state,
            values,
            routing,
            labels,
            group,
            columns: columns.nested()?,
        })
    }
}

impl Columns<'_> {
    fn cluster(&mut self) -> Result<String, Problem> {
        let cluster = match self.take("cluster")? {
            Some(Value::Number(index)) if index.as_u64().is_some() => format!("cluster-{}", index.as_str()),
            Some(Value::String(name)) if is_dns_label(&name) => name,
            other => {
                return Err(format!(
                    "`cluster` is {}; make it an integer that is not negative, or {DNS_LABEL}",
                    shown(other.as_ref())
                ));
            }
        };
        Ok(cluster)
    }

    fn batch(&mut self) -> Result<Option<u64>, Problem> {
        if !self.0.contains_key("batch") {
            return Ok(None);
        }
        match self.take("batch")? {
            Some(Value::Number(batch)) if batch.as_u64().is_some() => Ok(batch.as_u64()),
            other => Err(format!(
                "`batch` is {}; make it an integer that is not negative",
                shown(other.as_ref())
            )),
        }
    }

    fn namespace(&mut self, tenant: &TenantId) -> Result<String, Problem> {
        let namespace = self
            .text("namespace")?
            .unwrap_or_else(|| format!("tenant-{}", tenant.as_str()));
        if !is_dns_label(&namespace) {
            return Err(format!(
                "its namespace \"{}\" is not {DNS_LABEL}; set `namespace` to one",
                one_line(&namespace, 80)
            ));
        }
        if is_system_namespace(&namespace) {
            return Err(format!("the namespace {namespace} is the system's; give it another"));
        }
        Ok(namespace)
    }

    fn take(&mut self, name: &str) -> Result<Option<Value>, Problem> {
        self.0.remove(name).map_or(Ok(None), |json| convert(name, json))
    }

    fn text(&mut self, name: &str) -> Result<Option<String>, Problem> {
        match self.take(name)? {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(other) => Err(format!("`{name}` is {}; make it text", other.kind())),
        }
    }

    fn object(&mut self, name: &str) -> Result<Map, Problem> {
        match self.take(name)? {
            None => Ok(Map::new()),
            Some(Value::Map(map)) => Ok(map),
            Some(other) => Err(format!("`{name}` is {}; make it a JSON object", other.kind())),
        }
    }

    /// Columns come in the order of their names, so `image` is in place before `image.tag` goes into it.
    fn nested(self) -> Result<Map, Problem> {
        let mut top = Map::new();
        for (name, json) in self.0 {
            let Some(value) = convert(&name, json)? else { continue };
            let mut steps = name.split('.');
            let key = steps.next_back().unwrap_or_default();
            let mut map = &mut top;
            for step in steps {
                map = match map.entry(step.to_owned()).or_insert_with(|| Value::Map(Map::new())) {
                    Value::Map(inner) => inner,
                    other => {
                        return Err(format!(
                            "the column {name:?} goes inside `{step}`, which is {}; rename one of them",
                            other.kind()
                        ));
                    }
                };
            }
            match (map.get_mut(key), value) {
                (Some(Value::Map(under)), Value::Map(over)) => yaml::merge(under, over),
                (_, value) => drop(map.insert(key.to_owned(), value)),
            }
        }
        Ok(top)
    }
}

fn convert(name: &str, json: &RawValue) -> Result<Option<Value>, Problem> {
    match Value::from_json(json, MAX_ENTRY_DEPTH) {
        Ok(Value::Null) => Ok(None),
        Ok(value) => Ok(Some(value)),
        Err(problem) => Err(format!(
            "`{name}` {problem}; an entry takes Unicode text, finite numbers and {MAX_ENTRY_DEPTH} levels"
        )),
    }
}

fn shown(value: Option<&Value>) -> String {
    match value {
        None => "null".into(),
        Some(Value::Number(number)) => one_line(number.as_str(), 40),
        Some(Value::String(text)) => format!("the text \"{}\"", one_line(text, 80)),
        Some(other) => other.kind().into(),
    }
}
