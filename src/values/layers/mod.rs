//! Layered configuration as konfigure defines it: a schema, a tree and variables give a plain and a secret
//! document. Pure: the caller hands over the files, and the means to decrypt them.

mod cache;
mod error;
mod explain;
mod includes;
mod load;
mod paths;
mod schema;
mod secrets;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use cache::Cache;
pub use error::LayerError;
use error::Result;
pub use explain::explain;
use includes::Includes;
use load::{Access, Loaded};
use paths::Files;
use schema::{Schema, Side};
use secrets::SecretNames;
pub use steps::Origins;
use steps::{Plan, Row};

use crate::support::tree::Tree;
use crate::values::yaml::{Map, Value};

type Variables = BTreeMap<String, String>;

pub struct Layers {
    schema: Schema,
    tree: Arc<Tree>,
    secret_names: Arc<SecretNames>,
    /// For templates that can't see secrets, and for those that can.
    includes: [Includes; 2],
    /// The plain side's files of each layer whose paths have no variable.
    fixed_files: Vec<Option<Result<Files>>>,
    loaded: Loaded,
    plans: Cache<Vec<Files>, Result<Arc<Plan>>>,
    warnings: Mutex<BTreeSet<String>>,
}

/// What it takes to render the secret side.
pub struct Secrets<'a> {
    /// Turns a SOPS file into its plain text. The error must not quote either.
    pub decrypt: &'a dyn Fn(&str) -> Result<String, String>,
    /// Lets the configMap side's templates read secret values, and so print them in clear.
    pub may_reach_config_map: bool,
}

pub struct Document {
    pub values: Map,
    pub origins: Origins,
}

impl Layers {
    pub fn new(schema_name: &str, schema_text: &str, tree: Arc<Tree>) -> Result<Self> {
        let schema = Schema::parse(schema_name, schema_text)?;
        let secret_names =
            Arc::new(SecretNames::of(&schema).map_err(|problem| LayerError::in_file(schema_name, problem))?);
        let includes = [Some(&secret_names), None].map(|shunned| Includes::new(&schema, &tree, shunned));
        let fixed = |layer: &schema::Layer| layer.is_fixed().then(|| layer.find(Side::ConfigMap, &[], &tree));
        Ok(Self {
            fixed_files: schema.layers.iter().map(fixed).collect(),
            schema,
            tree,
            secret_names,
            includes,
            loaded: Loaded::default(),
            plans: Cache::default(),
            warnings: Mutex::default(),
        })
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.schema.variables.iter().map(|variable| variable.name.as_str())
    }

    /// The configMap side alone, for which no secret file is read. `row` is called only if a template may read it.
    pub fn plain(&self, variables: &Variables, row: &dyn Fn() -> Value) -> Result<Arc<Map>> {
        let files = self.find(Side::ConfigMap, variables)?;
        let plan = self
            .plans
            .get_or(&files, || self.plan(self.plain_steps(&files)?).map(Arc::new))?;
        self.finish(&plan, &Row::new(row))
    }

    /// For each leaf of `plain`, its keys and the layer and file that last set it.
    pub fn origins(&self, variables: &Variables, row: &dyn Fn() -> Value) -> Result<Origins> {
        let steps = self.plain_steps(&self.find(Side::ConfigMap, variables)?)?;
        Ok(self.trace(&steps, Some(&Row::new(row)))?.origins)
    }

    /// The configMap side and the secret side.
    pub fn render(&self, variables: &Variables, secrets: &Secrets<'_>) -> Result<[Document; 2]> {
        let files = [
            self.find(Side::ConfigMap, variables)?,
            self.find(Side::Secret, variables)?,
        ];
        let access = Access {
            files: [&files[0], &files[1]],
            secrets: Some(secrets),
        };
        let steps = [
            self.steps(Side::ConfigMap, &access)?,
            self.steps(Side::Secret, &access)?,
        ];
        Ok([self.trace(&steps[0], None)?, self.trace(&steps[1], None)?])
    }

    /// What was doubtful in the files read since the last call.
    pub fn take_warnings(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn warn(&self, warning: &LayerError) {
        self.warnings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(warning.to_string());
    }

    fn find(&self, side: Side, variables: &Variables) -> Result<Vec<Files>> {
        let values = self.schema.resolve(variables)?;
        let find = |(layer, fixed): (&schema::Layer, &Option<Result<Files>>)| match fixed {
            Some(files) if side == Side::ConfigMap => files.clone(),
            _ => layer.find(side, &values, &self.tree),
        };
        self.schema.layers.iter().zip(&self.fixed_files).map(find).collect()
    }

    fn plain_steps(&self, files: &[Files]) -> Result<Vec<steps::Step>> {
        for (layer, files) in self.schema.layers.iter().zip(files) {
            for path in [&files.values, &files.template, &files.patch].into_iter().flatten() {
                self.secret_names
                    .refuse(path)
                    .map_err(|problem| LayerError::in_file(path, problem).of(layer))?;
            }
        }
        self.steps(
            Side::ConfigMap,
            &Access {
                files: [files, &[]],
                secrets: None,
            },
        )
    }
}
