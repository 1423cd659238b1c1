//! Layered values under a tenant's row. Only the plain side: the secret side is never read here.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::row::Row;
use super::{Problem, injection};
use crate::core::tenant::TenantId;
use crate::support::text::one_line;
use crate::support::tree::Tree;
use crate::values::layers::Layers;
use crate::values::yaml::{Map, Number, Value};

/// The variables that each tenant has. A label `tier` is `labels.tier`.
const FROM_THE_ROW: [&str; 4] = ["tenant", "cluster", "batch", "group"];

#[derive(Clone, Debug)]
pub struct LayerSettings {
    /// From the root of the repository.
    pub dir: String,
    /// From `dir`.
    pub schema: String,
    pub variables: BTreeMap<String, String>,
}

impl LayerSettings {
    pub fn is_from_the_row(variable: &str) -> bool {
        FROM_THE_ROW.contains(&variable) || variable.starts_with("labels.")
    }
}

pub struct Layering {
    /// Every tenant uses the schema, so a broken one is a problem of them all.
    layers: Result<Layers, Problem>,
    fixed: BTreeMap<String, String>,
}

fn broken(problem: impl std::fmt::Display) -> Problem {
    one_line(&format!("its layers fail: {problem}"), 700)
}

impl Layering {
    pub fn new(settings: &LayerSettings, tree: Result<Arc<Tree>, String>) -> Self {
        let LayerSettings { dir, schema, variables } = settings;
        let load = |tree: Arc<Tree>| {
            let missing =
                || format!("the repository has no {dir}/{schema}; push it, or correct layers.dir and layers.schema");
            let text = tree
                .text(schema)
                .ok_or_else(missing)?
                .map_err(|problem| format!("{schema}: {problem}"))?;
            let layers = Layers::new(schema, &text, tree).map_err(|error| error.to_string())?;
            match variables
                .keys()
                .find(|name| layers.variable_names().all(|declared| declared != *name))
            {
                Some(name) => Err(format!(
                    "{schema} does not declare the variable {name}; declare it, or take it out of layers.variables"
                )),
                None => Ok(layers),
            }
        };
        Self {
            layers: tree.and_then(load).map_err(broken),
            fixed: variables.clone(),
        }
    }

    /// What has been noticed in the files since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        self.layers
            .iter()
            .flat_map(Layers::take_warnings)
            .map(|warning| warning.to_string())
            .collect()
    }

    pub(super) fn values(&self, tenant: &TenantId, row: &Row) -> Result<Arc<Map>, Problem> {
        let layers = self.layers.as_ref().map_err(Clone::clone)?;
        let (variables, read) = (self.variables(layers, tenant, row)?, OnceCell::new());
        let values = layers
            .plain(&variables, &|| read.get_or_init(|| context(tenant, row)).clone())
            .map_err(broken)?;
        // A template that parses the text, as with fromJson, fails on the marks. That says nothing of its quoting.
        if let Some(marked) = read
            .get()
            .map(injection::marked)
            .filter(|marked| Some(marked) != read.get())
            && let Ok(marked) = layers.plain(&variables, &|| marked.clone())
            && !injection::is_text_whole(&values, &marked)
        {
            return Err(broken(
                "text from its row would be read as YAML; pass it through `quote` in the template",
            ));
        }
        Ok(values)
    }

    /// The keys of each value, with the layer and file that set it.
    pub(super) fn origins(&self, tenant: &TenantId, row: &Row) -> Result<Vec<(Vec<String>, String)>, Problem> {
        let layers = self.layers.as_ref().map_err(Clone::clone)?;
        layers
            .origins(&self.variables(layers, tenant, row)?, &|| context(tenant, row))
            .map_err(broken)
    }

    fn variables(&self, layers: &Layers, tenant: &TenantId, row: &Row) -> Result<BTreeMap<String, String>, Problem> {
        let mut variables = BTreeMap::new();
        for name in layers.variable_names() {
            let value = match (name, name.strip_prefix("labels.")) {
                ("tenant", _) => Some(tenant.as_str().to_owned()),
                ("cluster", _) => Some(row.cluster.clone()),
                ("batch", _) => row.batch.map(|batch| batch.to_string()),
                ("group", _) => row.group.clone(),
                (_, Some(label)) => row.label(label)?,
                _ => self.fixed.get(name).cloned(),
            };
            // Or one tenant could name the folder of another.
            let is_plain = |value: &String| {
                value.split('/').all(|step| !matches!(step, "" | ".")) && (name == "group" || !value.contains('/'))
            };
            if LayerSettings::is_from_the_row(name)
                && value
                    .as_ref()
                    .is_some_and(|value| !value.is_empty() && !is_plain(value))
            {
                return Err(broken(format!(
                    "its {name} can't be part of a path; take out the `/` or the lone `.`"
                )));
            }
            variables.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(variables)
    }
}

/// What a template sees as `.row`.
fn context(tenant: &TenantId, row: &Row) -> Value {
    let mut context = row.entry_values();
    let batch = row.batch.and_then(|batch| Number::parse(&batch.to_string()));
    context.extend([
        ("tenant".to_owned(), tenant.as_str().into()),
        ("cluster".to_owned(), row.cluster.as_str().into()),
        ("batch".to_owned(), batch.map_or(Value::Null, Value::Number)),
        ("namespace".to_owned(), row.namespace.as_str().into()),
        ("state".to_owned(), row.state.as_str().into()),
        ("group".to_owned(), row.group.as_deref().unwrap_or_default().into()),
        ("labels".to_owned(), Value::Map(row.labels.clone())),
    ]);
    Value::Map(context)
}
